import fc from "fast-check";
import { Chat, defineTool, llm, resume, task, withOptions } from "llmethod";
import type { Middleware, Model, ModelRequest, Options, PausedError, Quote, Run } from "llmethod";
import { scripted } from "llmethod/testing";
import { call, failure, gather, stored } from "../support/runs";
import { strictModel } from "../support/strict-model";

class Contracts {
  /** List the payment terms. */
  @llm({ split: "contract" })
  async terms(party: string, contract: string): Promise<{ days: number }[]> {}
  @llm({ split: "contract" })
  async cite(contract: string): Promise<{ note: string; evidence: Quote }[]> {}
  @llm({ split: "contract" })
  stream(contract: string): AsyncIterable<{ days: number }> {}
  @llm({ split: "contract" })
  async fees(contract: string): Promise<{ payee: string; fee: number }[]> {}
  @llm({ split: "contract" })
  async periods(contract: string): Promise<Set<number>> {}
  @llm({ split: "contract" })
  async title(contract: string): Promise<string> {}
}

const contracts = (model: Model, options?: Options) => withOptions(new Contracts(), { model, ...options });
const clause = (days: number) => `The buyer pays within ${days} days. `.padEnd(98, "So be it. ");
const contractOf = (days: number[], between = "\n\n") => days.map(clause).join(between);
const DAYS = Array.from({ length: 200 }, (_, index) => 1_000 + index);
const TERMS = DAYS.map((days) => ({ days }));

const partOf = ({ messages }: ModelRequest): string => JSON.parse(messages[0].content).contract;
const extract = (request: ModelRequest) => ({
  result: [...partOf(request).matchAll(/within (\d+) days/g)].map((match) => ({ days: Number(match[1]) })),
});

describe("split", () => {
  test("sends a text that fits in one request", async () => {
    const model = strictModel({ window: 100_000 }, extract);
    expect([await contracts(model).terms("buyer", contractOf(DAYS)), model.steps.length]).toEqual([TERMS, 1]);
  });

  test.each([{ tells: "model" }, { tells: "error" }, { tells: "never" }] as const)(
    "gives each item once and in order when the window is told by: $tells",
    async ({ tells }) => {
      const model = strictModel({ window: 2_000, tells }, extract);
      expect(await contracts(model).terms("buyer", contractOf(DAYS))).toEqual(TERMS);
    },
  );

  test.each([{ between: "\n\n" }, { between: "\r\n\r\n" }, { between: "\n" }])(
    "cuts between clauses that are parted by $between, with an overlap",
    async ({ between }) => {
      const model = strictModel({ window: 2_000 }, extract);
      await contracts(model).terms("buyer", contractOf(DAYS, between));
      const parts = model.steps.map(partOf);
      expect(parts.filter((part) => !part.startsWith("The buyer"))).toEqual([]);
      expect(
        parts.filter((part, index) => index > 0 && !parts[index - 1].includes(part.slice(0, 98))),
      ).toEqual([]);
    },
  );

  test("never cuts a character in two", async () => {
    const model = strictModel({ window: 2_000 }, extract);
    await contracts(model).terms("buyer", `x${"😀".repeat(5_000)}`);
    expect(model.steps.length).toBeGreaterThan(4);
    expect(model.steps.map(partOf).filter((part) => !part.isWellFormed())).toEqual([]);
  });

  test.each([
    { what: "throughout", days: DAYS.map(() => 30) },
    { what: "now and then", days: DAYS.map((days, index) => (index % 17 ? days : 30)) },
  ])("keeps equal items that come from different places $what", async ({ days }) => {
    const terms = await contracts(strictModel({ window: 2_000 }, extract)).terms("buyer", contractOf(days));
    expect(terms.map((term) => term.days)).toEqual(days);
  });

  const lookUp = defineTool({ name: "lookUp", readOnly: true, run: () => "Nothing new." });

  test.each([
    { when: "it answers at once", tools: [] },
    { when: "it first calls a tool that only reads", tools: [lookUp] },
  ])(
    "joins exactly what a model that is always right finds in the whole text, if $when",
    async ({ tools }) => {
      const amounts: Record<string, number> = { $5: 5, five: 5, $20: 20, twenty: 20, $2025: 2025 };
      const payment = fc
        .tuple(fc.constantFrom(...Object.keys(amounts)), fc.constantFrom("Ann", "Anna", "Bartholomew"))
        .map(([amount, payee]) => `Paid ${amount} to ${payee}.`);
      const filler = fc.constantFrom(
        "Ann's annual meeting of 2025.",
        "Anna left on 5 May.",
        "Nothing happened.",
      );
      const texts = fc
        .tuple(fc.integer({ min: 1, max: 30 }), fc.constantFrom("\n\n", "\n", " "))
        .chain(([weight, between]) =>
          fc
            .array(fc.oneof(payment, { arbitrary: filler, weight }), { minLength: 100, maxLength: 150 })
            .map((lines) => lines.join(between)),
        );
      const feesIn = (text: string) =>
        [...text.matchAll(/Paid (\S+) to (\w+)\./g)].map(([, amount, payee]) => ({
          payee,
          fee: amounts[amount],
        }));
      const model = scripted((request) =>
        request.messages.length <= tools.length ? call("lookUp") : { result: feesIn(partOf(request)) },
      );
      const reader = contracts(model, { compact: { atTokens: tools.length > 0 ? 400 : 200 }, tools });
      const isExact = async (text: string) => expect(await reader.fees(text)).toEqual(feesIn(text));
      await fc.assert(fc.asyncProperty(texts, isExact), { seed: 16, numRuns: 40 });
    },
  );

  test("keeps equal items if even an overlap's list is too long for one reply", async () => {
    const days = Array.from({ length: 600 }, (_, index) => (index % 7 ? 30 : 60));
    const model = scripted((request) => {
      const { result } = extract(request);
      return result.length > 12 ? { text: '{"result":[', finish: "length" } : { result };
    });
    const terms = await contracts(model).terms("buyer", contractOf(days));
    expect(terms.map((term) => term.days)).toEqual(days);
  });

  describe("with @minItems", () => {
    /** @minItems 5 */
    type Terms = { days: number }[];
    class Reader {
      @llm({ split: "contract" }) async terms(contract: string): Promise<Terms> {}
    }
    const reader = withOptions(new Reader(), { model: scripted(extract), compact: { atTokens: 1_000 } });
    const preamble = "Nothing is owed here.\n\n".repeat(500);

    test("lets a part or an overlap have fewer items", async () => {
      const days = DAYS.map(() => 30);
      expect((await reader.terms(preamble + contractOf(days))).map((term) => term.days)).toEqual(days);
    });

    test("refuses a joined list that has too few", async () => {
      const { code, value } = await failure(reader.terms(preamble + contractOf([30, 60])));
      expect([code, value]).toEqual(["invalid_output", [{ days: 30 }, { days: 60 }]]);
    });
  });

  test("gives the parts a message from run.send that comes while an overlap is read", async () => {
    class Reader {
      @llm({ split: "contract" }) terms(contract: string): Run<{ days: number }[]> {}
    }
    let isSent = false;
    const model = scripted((request) => {
      if (partOf(request).length < 500 && !isSent) run.send("Only 60 days.");
      isSent ||= partOf(request).length < 500;
      const hasHeard = request.messages.some(({ content }) => content === "Only 60 days.");
      return { result: extract(request).result.filter(({ days }) => !hasHeard || days === 60) };
    });
    const days = DAYS.map((_, index) => (index % 5 ? 30 : 60));
    const run = withOptions(new Reader(), { model, compact: { atTokens: 1_000 } }).terms(contractOf(days));
    expect(await run).toEqual(Array(40).fill({ days: 60 }));
  });

  test("reads no overlap by itself when the items show where they are from", async () => {
    const model = strictModel({ window: 2_000 }, extract);
    expect(await contracts(model).terms("buyer", contractOf(DAYS))).toEqual(TERMS);
    expect(model.steps.map(partOf).filter((part) => part.length < 500)).toEqual([]);
  });

  test.each<{ when: string; use: Middleware[] }>([
    { when: "it is where two parts meet", use: [] },
    { when: "a run hook asks again", use: [{ run: (args, next) => next(args).then(() => next(args)) }] },
    {
      when: "a run hook changes another argument",
      use: [{ run: (args, next) => next(args).then(() => next(["seller", args[1]])) }],
    },
  ])("has a tool act once on a passage when $when", async ({ use }) => {
    const filed: number[] = [];
    const parameters = { type: "object", properties: { days: { type: "number" } } };
    const tools = [defineTool({ name: "file", parameters, run: ({ days }) => void filed.push(days) })];
    const model = scripted((request) => {
      const { result } = extract(request);
      return request.messages.length > 1
        ? { result }
        : { calls: result.map((args) => ({ name: "file", args })) };
    });
    const reader = contracts(Object.assign(model, { contextWindow: 6_000 }), { tools, use });
    expect(await reader.terms("buyer", contractOf(DAYS))).toEqual(TERMS);
    expect(new Set(model.requests.map(partOf)).size).toBeGreaterThan(1);
    expect(filed.sort()).toEqual(DAYS);
  });

  test("gives every part each message from run.send once, whenever it comes", async () => {
    class Reader {
      @llm({ split: "contract" }) heard(contract: string): Run<string[]> {}
    }
    const model = scripted(({ messages }, index) => {
      if (index === 0) run.send("late");
      return {
        result: [
          messages
            .slice(1)
            .flatMap(({ role, content }) => (role === "user" ? content : []))
            .join(),
        ],
      };
    });
    const run: Run<string[]> = withOptions(new Reader(), { model, compact: { atTokens: 2_000 } }).heard(
      contractOf(DAYS),
    );
    run.send("early");
    expect(new Set(await run)).toEqual(new Set(["early,late"]));
  });

  test("joins the sets of the parts into one", async () => {
    const model = strictModel({ window: 2_000 }, () => ({ result: [30, 60] }));
    expect(await contracts(model).periods(contractOf(DAYS))).toEqual(new Set([30, 60]));
  });

  test("gives quotations the offsets of the whole text, and each once however it is described", async () => {
    const model = strictModel({ window: 2_000 }, (request, index) => ({
      result: extract(request).result.map(({ days }) => ({
        note: `Reply ${index}`,
        evidence: `within ${days} days`,
      })),
    }));
    const cited = await contracts(model).cite(contractOf(DAYS));
    expect(cited.map(({ evidence }) => evidence)).toEqual(
      DAYS.map((days, index) => ({
        text: `within ${days} days`,
        start: 100 * index + 15,
        end: 100 * index + 31,
        source: "contract",
      })),
    );
  });

  test("gives a passage that the text repeats once for each time", async () => {
    const model = strictModel({ window: 2_000 }, (request) => ({
      result: extract(request).result.map(() => ({ note: "", evidence: "within 30 days" })),
    }));
    expect(await contracts(model).cite(contractOf(DAYS.map(() => 30)))).toHaveLength(DAYS.length);
  });

  test("cuts again where the list is too long for one reply", async () => {
    const model = scripted((request) =>
      partOf(request).length > 6_000 ? { text: "[", finish: "length" } : extract(request),
    );
    expect(await contracts(model).terms("buyer", contractOf(DAYS))).toEqual(TERMS);
  });

  test("reads parts together, each with the call's options and other arguments", async () => {
    let [open, most] = [0, 0];
    const model = scripted(async (request) => {
      most = Math.max(most, ++open);
      await new Promise(setImmediate);
      open--;
      return extract(request);
    });
    await contracts(model, { compact: { atTokens: 400 }, temperature: 0.3, system: "Be exact." }).terms(
      "buyer",
      contractOf(DAYS),
    );
    expect(most).toBe(8);
    for (const { temperature, system, messages } of model.requests)
      expect([temperature, system.split("Be exact.").length, JSON.parse(messages[0].content).party]).toEqual([
        0.3,
        2,
        "buyer",
      ]);
  });

  test("names the part that failed, and a resume pays only for what is missing", async () => {
    const model = strictModel({ window: 2_000 }, (request, index) =>
      index === 5 ? new Error("Down.") : extract(request),
    );
    const { message, state } = await failure(contracts(model).terms("buyer", contractOf(DAYS)));
    expect(message).toMatch(/^Contracts.terms: in the part from character \d+ to \d+, strict failed: Down\./);
    expect(await resume(contracts(model), stored(state!))).toEqual(TERMS);
    expect(model.steps.map(partOf).slice(6)).toEqual([partOf(model.steps[5])]);
  });

  test("pauses for an approval in a part", async () => {
    const tools = [defineTool({ name: "ask", confirm: true, run: () => "Yes." })];
    const model = strictModel({ window: 2_000 }, (request, index) =>
      index === 1 ? call("ask") : extract(request),
    );
    const { state, pending } = await failure<PausedError>(
      contracts(model, { tools }).terms("buyer", contractOf(DAYS)),
    );
    expect(await resume(contracts(model, { tools }), stored(state), { [pending[0].id]: true })).toEqual(
      TERMS,
    );
  });

  test("has check judge the joined list", async () => {
    const check = (terms: unknown[]) => `There are ${terms.length}.`;
    const error = await failure(
      contracts(strictModel({ window: 2_000 }, extract), { check }).terms("buyer", contractOf(DAYS)),
    );
    expect([error.code, error.issues]).toEqual(["invalid_output", [{ path: "", message: "There are 200." }]]);
    expect(error.message).not.toContain("There are");
  });

  test("reads the parts again when a run hook calls next with another text", async () => {
    const others = DAYS.map((days) => days + 1_000);
    const use: Middleware[] = [
      { run: async (args, next) => (await next(args), next(["buyer", contractOf(others)])) },
    ];
    const terms = await contracts(strictModel({ window: 2_000 }, extract), { use }).terms(
      "buyer",
      contractOf(DAYS),
    );
    expect(terms.map(({ days }) => days)).toEqual(others);
  });

  test("yields the items of a stream, and is one turn of a chat", async () => {
    const chat = new Chat();
    expect(
      await gather(contracts(strictModel({ window: 2_000 }, extract), { chat }).stream(contractOf(DAYS))),
    ).toEqual(TERMS);
    expect(chat.messages.map(({ role }) => role)).toEqual(["user", "assistant"]);
  });

  test("stays in a chat if it fails after a part has had an effect", async () => {
    const chat = new Chat();
    const tools = [defineTool({ name: "pay", run: () => "Paid." })];
    const model = scripted((request) => {
      if (request.messages.length > 1) throw new Error("Down.");
      return partOf(request).includes("1000 days") ? call("pay") : { result: [] };
    });
    await failure(
      contracts(model, { chat, tools, compact: { atTokens: 2_000 } }).terms("", contractOf(DAYS)),
    );
    expect(chat.transcript[1]).toMatchObject({ status: "interrupted", tools: ["pay"] });
    expect(await chat.rewind(chat.transcript[0].id)).toMatchObject([{ name: "pay" }]);
  });

  test("gives a chat the arguments as a run hook passed them on", async () => {
    const chat = new Chat();
    const use: Middleware[] = [{ run: ([, contract], next) => next(["***", contract]) }];
    await contracts(strictModel({ window: 2_000 }, extract), { chat, use }).terms("Ann", contractOf(DAYS));
    expect(chat.transcript[0].content).toBe("***");
  });

  test("shows each part a chat's earlier turns, but not an earlier long text", async () => {
    const chat = Chat.from([
      { role: "user", content: "Count working days only." },
      { role: "assistant", content: "I will." },
    ]);
    const model = strictModel({ window: 2_000 }, () => ({ result: [] }));
    for (const party of ["buyer", "seller"]) await contracts(model, { chat }).terms(party, contractOf(DAYS));
    const openings = model.steps.map(({ messages }) => `${messages.length} ${messages[0].content}`);
    expect(new Set(openings)).toEqual(new Set(["3 Count working days only."]));
  });

  test("fails with the code context if another argument is what is too long", async () => {
    const model = strictModel({ window: 2_000 }, extract);
    expect((await failure(contracts(model).terms("x".repeat(9_000), contractOf(DAYS)))).code).toBe("context");
  });

  test("refuses a name that is no string parameter, and a result that is no list", async () => {
    const model = scripted([]);
    await expect(contracts(model, { split: "text" }).terms("a", "b")).rejects.toThrow(
      /string parameters are: party, contract/,
    );
    await expect(contracts(model).title("b")).rejects.toThrow(/must return an array/);
  });
});

test("a task refuses to split its text", () => {
  expect(() => task("List the names.", { split: "text" } as object)).toThrow(/needs an @llm method/);
});
