import {
  configure,
  fallback,
  llm,
  LlmethodError,
  tool,
  withOptions,
  type Model,
  type Options,
  type Run,
} from "llmethod";
import { score } from "llmethod/evals";
import { failure } from "../support/runs";

/** Every reply has a million input tokens (a quarter read from the cache, and a quarter written) and 100,000 of output. */
function modelOf(id: string, endpoint?: string, calls: string[] = []): Model & { requests: number } {
  const usage = {
    inputTokens: 1e6,
    cachedTokens: 25e4,
    cacheWriteTokens: 25e4,
    outputTokens: 1e5,
    totalTokens: 11e5,
    reasoningTokens: 0,
  };
  return {
    id,
    endpoint,
    requests: 0,
    async reply() {
      const name = calls[this.requests++];
      const made = name && { calls: [{ id: `call${this.requests}`, name, arguments: "{}" }] };
      return { message: { role: "assistant", content: name ? "" : "Done.", ...made }, finish: "stop", usage };
    },
  };
}

const OPENAI = "https://api.openai.com/v1";
/** It makes each reply cost 0.5 + 0.025 + 0.5 + 1 dollars. */
const price = { input: 1, cacheRead: 0.1, cacheWrite: 2, output: 10 };
const REPLY_COST = 2.025;
const unpriced = modelOf("own");

class Clerk {
  @tool()
  now(): string {
    return "noon";
  }

  @tool()
  @llm({ tools: [] })
  async colleague(): Promise<string> {
    return llm.body();
  }

  @tool()
  @llm({ tools: [], model: unpriced })
  async outsider(): Promise<string> {
    return llm.body();
  }

  @llm()
  work(): Run<string> {
    return llm.body();
  }
}

const start = (options: Options) => withOptions(new Clerk(), options).work();

async function usageWith(options: Options) {
  const run = start(options);
  await run;
  return run.usage;
}

test("a vendor's model has its list price, at the rate for the size of the request", async () => {
  const { cost } = await usageWith({ model: modelOf("openai:gpt-6-luna", OPENAI) });
  expect(cost).toBeCloseTo(0.5 * 0.2 + 0.25 * 0.02 + 0.25 * 0.25 + 0.1 * 0.75, 9);
});

test("a server that borrows a vendor's id has no cost", async () => {
  expect(
    await usageWith({ model: modelOf("openai:gpt-6-luna", "http://localhost:8080/v1") }),
  ).not.toHaveProperty("cost");
});

test("price covers every request of the call's model, a sub-agent's too", async () => {
  const usage = await usageWith({ model: modelOf("own:big", undefined, ["colleague"]), price });
  expect([usage.cost, usage.incomplete]).toEqual([expect.closeTo(3 * REPLY_COST), undefined]);
});

test("price does not cover a sub-agent's other model, and the sum says that it is incomplete", async () => {
  const usage = await usageWith({ model: modelOf("own:big", undefined, ["outsider"]), price });
  expect([usage.cost, usage.incomplete]).toEqual([expect.closeTo(2 * REPLY_COST), true]);
});

describe("the vendor's own settings", () => {
  const luna = modelOf("openai:gpt-6-luna", OPENAI);
  const costWith = async (model: Model, providerOptions?: Options["providerOptions"]) =>
    (await usageWith({ model, providerOptions })).cost!;

  test("halve the cost on the flex tier", async () => {
    expect(await costWith(luna, { openai: { service_tier: "flex" } })).toBeCloseTo(
      (await costWith(luna)) / 2,
      9,
    );
  });

  test("make a write to the one-hour cache cost twice as much as input", async () => {
    const claude = modelOf("anthropic:claude-haiku-4-5", "https://api.anthropic.com");
    const anthropic = { cache_control: { type: "ephemeral", ttl: "1h" } };
    expect(await costWith(claude, { anthropic })).toBeCloseTo(0.5 * 1 + 0.25 * 0.1 + 0.25 * 2 + 0.1 * 5, 9);
  });

  test("leave no cost, and refuse maxCost, if their rates are not known", async () => {
    const providerOptions = { openai: { service_tier: "priority" } };
    expect(await costWith(luna, providerOptions)).toBeUndefined();
    const error = await failure(start({ model: luna, providerOptions, maxCost: 1 }));
    expect(error.message).toContain("with these providerOptions");
  });

  test("do not change the price of another vendor's model", async () => {
    expect(await costWith(luna, { anthropic: { speed: "fast" } })).toBe(await costWith(luna));
  });
});

test("a fallback costs what the model that answered does", async () => {
  const down: Model = {
    id: "down",
    reply: () => Promise.reject(new LlmethodError("model", "Down.", { transient: true })),
  };
  const prices = { down: { input: 99, output: 99 }, up: price };
  expect((await usageWith({ model: fallback(down, modelOf("up")), price: prices })).cost).toBeCloseTo(
    REPLY_COST,
  );
});

test("a reply from the cache costs nothing", async () => {
  const options = { model: modelOf("own"), price, cache: new Map() };
  expect([(await usageWith(options)).cost, (await usageWith(options)).cost]).toEqual([
    expect.closeTo(REPLY_COST),
    0,
  ]);
});

test("maxCost stops the run before the request after the one that reached it", async () => {
  const model = modelOf("own", undefined, ["now", "colleague", "now", "now"]);
  const error = await failure(start({ model, price, maxCost: 4 }));
  expect([error.code, error.usage.cost, model.requests]).toEqual([
    "limit",
    expect.closeTo(2 * REPLY_COST),
    2,
  ]);
  expect(error.message).toMatch(/\$4\.05.*maxCost/);
});

test("maxCost is refused before any request if a model that may answer has no price", async () => {
  const first = modelOf("openai:gpt-6-luna", OPENAI);
  const error = await failure(start({ model: fallback(first, modelOf("own:spare")), maxCost: 1 }));
  expect([error.code, error.message, first.requests]).toEqual([
    "setup",
    expect.stringContaining("none is known for own:spare"),
    0,
  ]);
});

test.each([{ input: 1 }, { input: 1, output: -1 }, { input: 1, output: 1, cached: 1 }, { own: 3 }, 3])(
  "the price %j is refused",
  (given) => {
    expect(() => configure({ price: given as never })).toThrow('"price" must be');
  },
);

test("debug output shows the cost of each request and of the run", async () => {
  const write = jest.spyOn(process.stderr, "write").mockImplementation(() => true);
  await start({ model: modelOf("own", undefined, ["now"]), price: { input: 0.001, output: 0 }, debug: true });
  const shown = write.mock.calls.join("");
  write.mockRestore();
  expect(shown.match(/\$[\d.]+/g)).toEqual(["$0.001", "$0.001", "$0.002"]);
});

test("a score report shows the cost of all its cases", async () => {
  const cases = [1, 2].map(() => ({ args: [] as [], expected: "Done." }));
  expect(String(await score(new Clerk(), "work", cases, { model: modelOf("own"), price }))).toContain(
    "$4.05",
  );
});
