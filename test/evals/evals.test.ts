import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Chat, defineTool, FewShot, llm, tool, withOptions, type ModelRequest, type Run } from "llmethod";
import { optimize, saveEvents, score, type Trial } from "llmethod/evals";
import { scripted } from "llmethod/testing";
import { call, failure, gather, tick, toolResults } from "../support/runs";

class Tagged {
  tags = new Set<string>();
}

class Coin {
  private readonly serial = Math.random();
  #cents = 0;

  get cents(): number {
    return this.#cents;
  }

  set cents(cents: number) {
    this.#cents = cents;
  }
}

class Sorter {
  /** Name the kind of thing. */
  @llm()
  async kind(text: string): Promise<"animal" | "plant" | "rock"> {}

  @llm()
  async tag(text: string): Promise<Tagged> {}

  @llm()
  async due(from: Date): Promise<{ at: Date; note: string }> {}

  @llm()
  async coin(text: string): Promise<Coin> {}

  @llm()
  echo(text: string): AsyncIterable<string> {}
}

class Shop {
  lookups = 0;

  @tool()
  price(item: string): number {
    this.lookups++;
    return item.length;
  }

  /** Give the price of the item. */
  @llm()
  quote(item: string): Run<number> {}
}

const sorter = new Sorter();
const folder = mkdtempSync(join(tmpdir(), "llmethod-evals-"));
afterAll(() => rmSync(folder, { recursive: true }));

const inputs = ({ messages }: ModelRequest): string[] =>
  messages.flatMap(({ role, content }) =>
    role === "user" ? Object.values<string>(JSON.parse(content)) : [],
  );

/** Looks the price up, and answers with it. */
const clerk = (request: ModelRequest) =>
  request.messages.at(-1)!.role === "tool"
    ? { result: Number(toolResults(request).at(-1)), usage: { inputTokens: 7 } }
    : call("price", { item: inputs(request).at(-1) });

describe("score", () => {
  test("reports accuracy, failures and tokens, with bounded concurrency, past a case that throws", async () => {
    let [running, most] = [0, 0];
    const model = scripted(async (request) => {
      most = Math.max(most, ++running);
      await tick(2);
      running--;
      if (inputs(request)[0] === "3") return new Error("overloaded");
      return {
        result: inputs(request)[0] === "5" ? "rock" : "plant",
        usage: { inputTokens: 10, outputTokens: 1 },
      };
    });
    const cases = [..."0123456789"].map((text) => ({ args: [text] as [string], expected: "plant" as const }));
    const report = await score(sorter, "kind", cases, { model, concurrency: 3 });
    expect(most).toBe(3);
    expect(report).toMatchObject({
      accuracy: 0.8,
      passed: 8,
      total: 10,
      usage: { totalTokens: 99, incomplete: true },
    });
    expect(report.interval).toEqual([expect.closeTo(0.4902, 4), expect.closeTo(0.9433, 4)]);
    expect(report.latency.p95Ms).toBe(Math.max(...report.results.map(({ durationMs }) => durationMs)));
    expect(report.failures).toMatchObject([
      {
        index: 3,
        args: { text: "3" },
        error: { code: "model", message: expect.stringContaining("overloaded") },
      },
      { index: 5, expected: "plant", value: "rock" },
    ]);
    expect(String(report)).toMatch(
      /^Sorter.kind: 80.0% \(95% interval 49.0% to 94.3%\), 8 of 10 passed, 1 ended in/,
    );
    expect(String(report)).toMatch(/commonest error.*overloaded/);
    expect(JSON.parse(JSON.stringify(report))).toMatchObject({
      version: 1,
      accuracy: 0.8,
      results: { length: 10 },
    });
  });

  test("equality is of the declared type, and a stream is read to its end", async () => {
    const cases = [{ args: ["x"] as [string], expected: { tags: new Set(["a", "b"]) } }];
    for (const [tags, accuracy] of [
      [["b", "a"], 1],
      [["b"], 0],
    ] as const) {
      expect(await score(sorter, "tag", cases, { model: scripted([{ result: { tags } }]) })).toMatchObject({
        accuracy,
      });
    }
    const model = scripted(["hello there"]);
    expect((await score(sorter, "echo", [{ args: ["x"], expected: "hello there" }], { model })).passed).toBe(
      1,
    );
  });

  test("instances are compared by their declared properties, and not by their private state", async () => {
    const cases = [5, 6].map((cents) => ({ args: ["x"] as [string], expected: { cents } as Coin }));
    const { results } = await score(sorter, "coin", cases, {
      model: scripted(() => ({ result: { cents: 5 } })),
    });
    expect(results.map(({ score }) => score)).toEqual([1, 0]);
  });

  test("with a metric, `expected` need not be JSON", async () => {
    const circle = { test: () => true, self: {} };
    circle.self = circle;
    const predicate = Object.assign(() => true, { test: () => true });
    const cases = [/^a/, circle, predicate].map((expected) => ({ args: ["x"] as [string], expected }));
    const report = await score(sorter, "echo", cases, {
      model: scripted(() => "ab"),
      metric: (value, { expected }) => expected.test(value),
    });
    expect(JSON.parse(JSON.stringify(report)).passed).toBe(3);
  });

  test("a metric may give part marks, and one that breaks fails only its case", async () => {
    const report = await score(sorter, "echo", [{ args: ["1"] }, { args: ["0.5"] }, { args: ["7"] }], {
      model: scripted((request) => inputs(request)[0]),
      metric: async (value, { args }) => (value === args[0] ? Number(value) : false),
    });
    expect(report).toMatchObject({ accuracy: 0.5, passed: 1 });
    expect(report.failures[1].error).toMatchObject({
      code: "metric",
      message: expect.stringContaining("not 7"),
    });
  });

  test("cases may come from JSON, and with a metric `expected` is of any shape", async () => {
    const result = { at: new Date(5), note: "soon" };
    const model = scripted(() => ({ result }));
    const loaded = JSON.parse(JSON.stringify([{ args: [new Date(0)], expected: result }]));
    expect((await score(sorter, "due", loaded, { model })).passed).toBe(1);
    const report = await score(sorter, "due", [{ args: [new Date(0)], expected: { letters: 4 } }], {
      model,
      metric: ({ note }, { expected }) => note.length === expected.letters,
    });
    expect(report.results).toMatchObject([{ score: 1, expected: { letters: 4 } }]);
  });

  test("cases that do not fit are refused before any call", async () => {
    const model = scripted([]);
    const good = { args: ["a"] as [string], expected: "rock" as const };
    // @ts-expect-error -- not one of the labels
    await expect(score(sorter, "kind", [good, { ...good, expected: "Rock" }], { model })).rejects.toThrow(
      /case 2: "expected"/,
    );
    // @ts-expect-error -- a number for a string
    await expect(score(sorter, "kind", [{ ...good, args: [1] }], { model })).rejects.toThrow(
      /case 1: the arguments/,
    );
    await expect(score(sorter, "kind", [{ args: ["a"] }], { model })).rejects.toThrow(/no "expected"/);
    await expect(score(sorter, "kind", [], { model })).rejects.toThrow(/at least one case/);
    await expect(score(sorter, "kind", [good], { concurrency: 0 })).rejects.toThrow(/"concurrency"/);
    await expect(score(withOptions(sorter, { chat: new Chat() }), "kind", [good], { model })).rejects.toThrow(
      /share a "chat"/,
    );
    expect(model.requests).toEqual([]);
  });

  test.each(["its options", "a view"])("a signal in %s stops it", async (place) => {
    const stop = new AbortController();
    const model = scripted(() => (stop.abort(), "a"));
    const cases = [..."abc"].map((text) => ({ args: [text] as [string], expected: text }));
    const [own, viewed] = place === "a view" ? [{}, { signal: stop.signal }] : [{ signal: stop.signal }, {}];
    const scoring = score(withOptions(sorter, viewed), "echo", cases, { model, concurrency: 1, ...own });
    expect(await failure(scoring)).toMatchObject({ code: "aborted" });
    expect(model.requests).toHaveLength(1);
  });
});

describe("optimize", () => {
  const kinds = ["animal", "plant", "rock"] as const;
  const cases = Array.from({ length: 90 }, (_, at) => ({
    args: [`thing${at % 15} number${at}`] as [string],
    expected: kinds[at % 3],
  }));

  test("finds nearest when that is what helps, within its budget and without giving answers away", async () => {
    // Copies the answer of the last example.
    const model = scripted(({ messages }) => messages.at(-2)?.content ?? { result: "rock" });
    const trials: Trial[] = [];
    const validation = cases.slice(0, 45);
    const best = await optimize(sorter, "kind", cases, {
      model,
      validation,
      maxCalls: 120,
      onTrial: (trial) => trials.push(trial),
    });
    expect(model.requests.length).toBeLessThanOrEqual(120);
    for (const request of model.requests) expect(new Set(inputs(request)).size).toBe(inputs(request).length);
    expect(
      trials.filter(({ stage }) => stage === "final").map(({ name, report }) => [name, report.total]),
    ).toEqual([
      ["zero-shot", 30],
      ["nearest(4)", 30],
      ["nearest(8)", 30],
    ]);
    const context = FewShot.from(sorter, JSON.stringify(best));
    expect(context.size).toBe(45);
    expect((await score(sorter, "kind", validation, { model, context })).accuracy).toBe(1);
  });

  test("gives none when none beats zero-shot, and an error when no call is answered", async () => {
    expect(
      await optimize(sorter, "kind", cases, { model: scripted(() => ({ result: "rock" })), maxCalls: 40 }),
    ).toBeUndefined();
    const down = scripted(() => new Error("no route"));
    await expect(optimize(sorter, "kind", cases, { model: down })).rejects.toThrow(
      /every call failed.*no route/,
    );
  });

  test.each([
    ["heats", 10],
    ["final", 60],
    ["final", 80],
  ])("an outage in the %s, from call %i on, is an error and not a finding", async (stage, from) => {
    const model = scripted(({ messages }, index) =>
      index >= from ? new Error("no credit") : (messages.at(-2)?.content ?? { result: "rock" }),
    );
    await expect(optimize(sorter, "kind", cases, { model, maxCalls: 120 })).rejects.toThrow(
      new RegExp(`in the ${stage}, every call failed.*no credit`),
    );
  });

  test("so are calls that all wait for a person, and a mistake in `teacher` costs no call", async () => {
    const model = scripted(() => call("pay", {}));
    const tools = [defineTool({ name: "pay", confirm: true, run: () => "Paid." })];
    await expect(
      optimize(sorter, "kind", cases, { model, teacher: { modle: "x" } as object }),
    ).rejects.toThrow(/optimize: teacher: there is no option "modle"/);
    expect(model.requests).toEqual([]);
    await expect(optimize(sorter, "kind", cases, { model, tools })).rejects.toThrow(
      /every call failed.*approval/,
    );
  });

  test("bootstraps tool calls from the teacher's runs that pass", async () => {
    const items = Array.from({ length: 24 }, (_, at) => "x".repeat(at + 1));
    const teacher = scripted((request) => (inputs(request)[0].length % 2 ? clerk(request) : { result: -1 }));
    const model = scripted((request) => (inputs(request).length > 1 ? clerk(request) : { result: 0 }));
    const priced = items.map((item) => ({ args: [item] as [string], expected: item.length }));
    const best = await optimize(new Shop(), "quote", priced, {
      model,
      teacher: { model: teacher },
      k: 2,
      maxCalls: 80,
    });
    const { examples } = best!.toJSON();
    expect(examples).toHaveLength(2);
    for (const { args, calls, result } of examples) {
      expect(calls).toEqual([[{ tool: "price", args, result }]]);
      expect(Number(result) % 2).toBe(1);
    }
  });
});

test("saveEvents appends versioned lines, and causes no streaming", async () => {
  const file = join(folder, "new", "events.jsonl");
  const model = scripted(clerk);
  for (const item of ["a", "b"])
    await withOptions(new Shop(), { model, onEvent: saveEvents(file) }).quote(item);
  const events = readFileSync(file, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(events.filter(({ type }) => type === "runEnd")).toMatchObject([
    { version: 1, value: 1 },
    { version: 1, value: 1 },
  ]);
  expect(model.requests[0].onDelta).toBeUndefined();
});

describe("scripted", () => {
  test("streams while the clock is faked", async () => {
    jest.useFakeTimers();
    const pieces = gather(withOptions(sorter, { model: scripted(["hello"]) }).echo("x"));
    await expect(pieces.finally(() => jest.useRealTimers())).resolves.toEqual(["hell", "o"]);
  });

  test("never gets another script's replies from a cache", async () => {
    const cache = new Map<string, string>();
    const [plant, rock] = ["plant", "rock"].map((result) => scripted([{ result }]));
    const kinds = [];
    for (const model of [plant, rock, plant])
      kinds.push(await withOptions(sorter, { model, cache }).kind("x"));
    expect(kinds).toEqual(["plant", "rock", "plant"]);
  });

  test("refuses a reply in place of a list", () => {
    expect(() => scripted("hello" as never)).toThrow(/a list of replies/);
  });
});
