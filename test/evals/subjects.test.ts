import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import PQueue from "p-queue";
import {
  configure,
  FewShot,
  human,
  llm,
  LlmethodError,
  tool,
  withOptions,
  type ModelRequest,
} from "llmethod";
import { readRows } from "llmethod/bulk";
import { compare, optimize, score } from "llmethod/evals";
import { scripted } from "llmethod/testing";
import { call, failure, tick } from "../support/runs";

class Shop {
  @tool()
  price(item: string): number {
    return item.length;
  }

  @llm()
  async total(item: string, count: number): Promise<number> {}

  @llm({ tools: [] })
  async fair(total: number): Promise<boolean> {}
}

const shop = new Shop();
const folder = mkdtempSync(join(tmpdir(), "llmethod-subjects-"));
afterAll(() => rmSync(folder, { recursive: true }));

const argsOf = ({ messages }: ModelRequest) => JSON.parse(messages.at(-1)!.content);
const clerk = () =>
  scripted(async (request) => {
    const { item, count } = argsOf(request);
    await tick(5 - count);
    return { result: item.length * count, usage: { inputTokens: count, cost: 0.5 } };
  });
const cases = [1, 2, 3].map((count) => ({ args: ["tea", count] as [string, number], expected: 3 * count }));

describe("a function", () => {
  test("is scored, and each case has the usage of the runs that it started", async () => {
    const view = withOptions(shop, { model: clerk() });
    const twice = async (item: string, count: number) => (
      await view.total(item, count),
      view.total(item, count)
    );
    const [report] = await Promise.all([score(twice, cases), view.total("not a case", 4)]);
    expect(report).toMatchObject({ method: "twice", accuracy: 1, usage: { inputTokens: 12, cost: 3 } });
    expect(report.results.map(({ usage }) => usage.inputTokens)).toEqual([2, 4, 6]);
    const single = await score(view, "total", cases);
    expect(compare(single, report)).toMatchObject({ paired: 3, cost: { a: 1.5, b: 3 } });
  });

  test("has each run counted under its own case, though its calls share a queue", async () => {
    const [view, queue] = [withOptions(shop, { model: clerk() }), new PQueue({ concurrency: 1 })];
    const report = await score(
      (item: string, count: number) => queue.add(() => view.total(item, count)),
      cases,
    );
    expect(report.results.map(({ usage }) => usage.inputTokens)).toEqual([1, 2, 3]);
  });

  test("may stream, and its result may be expected as JSON", async () => {
    async function* spell(word: string) {
      yield* word;
    }
    expect((await score(spell, [{ args: ["tea"], expected: "tea" }])).passed).toBe(1);
    const dated = [0, 1].map((time) => ({
      args: [time] as [number],
      expected: { at: new Date(0).toJSON() },
    }));
    expect(
      (await score((time: number) => ({ at: new Date(time) }), dated)).results.map(({ score }) => score),
    ).toEqual([1, 0]);
  });

  test("is refused options that could not reach its calls", async () => {
    await expect(score(String, cases as never[], { model: "openai:x" } as object)).rejects.toThrow(
      /"model" cannot reach/,
    );
  });
});

describe("metrics", () => {
  test("have names, give reasons and see the tool calls", async () => {
    const model = scripted(({ messages }) =>
      messages.length === 1 && messages[0].content.includes("1")
        ? call("price", { item: "tea" })
        : { result: 3 },
    );
    const seen: unknown[] = [];
    const report = await score(shop, "total", cases.slice(0, 2), {
      model,
      metrics: {
        positive: (total) => total > 0,
        lookedUp: (_, __, { toolCalls }) => (
          seen.push(...toolCalls),
          toolCalls.length > 0 || { score: 0, reason: "It guessed." }
        ),
      },
    });
    expect(seen).toEqual([{ name: "price", args: { item: "tea" }, result: "3", isError: false }]);
    expect(report).toMatchObject({
      accuracy: 0.75,
      passed: 1,
      metrics: { positive: { accuracy: 1 }, lookedUp: { accuracy: 0.5 } },
    });
    expect(report.failures[0].metrics).toEqual({
      positive: { score: 1 },
      lookedUp: { score: 0, reason: "It guessed." },
    });
  });

  test("a judge's tokens and cost count, apart from the method's events", async () => {
    const judge = withOptions(shop, {
      model: scripted(() => ({ result: true, usage: { inputTokens: 100, cost: 1 } })),
    });
    const report = await score(shop, "total", cases, {
      model: clerk(),
      metric: (total) => judge.fair(total),
    });
    expect(report.usage).toMatchObject({ inputTokens: 306, cost: 4.5 });
    const methods = (events: { method: string }[] = []) => [...new Set(events.map(({ method }) => method))];
    expect([report.results[0].events, report.results[0].metricEvents].map(methods)).toEqual([
      ["Shop.total"],
      ["Shop.fair"],
    ]);
  });
});

test("trials ask afresh in spite of a cache, and do not narrow the interval as further cases would", async () => {
  const model = scripted((request, index) => ({ result: index % 2 ? 0 : 3 * argsOf(request).count }));
  const report = await score(shop, "total", cases, { model, trials: 2, concurrency: 1, cache: new Map() });
  expect(report.results.map(({ index, trial, score }) => [index, trial, score].join())).toEqual(
    "0,0,1 0,1,0 1,0,1 1,1,0 2,0,1 2,1,0".split(" "),
  );
  expect(report.interval).toEqual([expect.closeTo(0.125, 3), expect.closeTo(0.875, 3)]);
});

describe("rows of a file", () => {
  const rowsOf = (name: string, text: string) => (
    writeFileSync(join(folder, name), text),
    readRows(join(folder, name))
  );

  test.each([
    { name: "clean.csv", text: "item,count,expected\ntea,2,6\njam,1,4\n" },
    { name: "saved.csv", text: "\uFEFFNote;Count;Item;Expected\r\na;2;tea;6,0\r\n\r\nb;1;jam; 4\r\n" },
    { name: "rows.jsonl", text: '{"item":"tea","count":2,"expected":6}\n{"args":["jam",1],"expected":4}\n' },
  ])("$name gives typed cases", async ({ name, text }) => {
    const { results } = await score(shop, "total", rowsOf(name, text), { model: clerk() });
    expect(results).toMatchObject([
      { args: { item: "tea", count: 2 }, expected: 6, score: 1 },
      { args: { item: "jam", count: 1 }, expected: 4, score: 0 },
    ]);
  });

  test("the column of the right result may have any name, and a function gets the others", async () => {
    const rows = rowsOf("named.csv", "item,Long\ntea,FALSE\ncoffee,TRUE\njam,TRUE\n");
    const report = await score((row) => Object.values(row).join().length > 3, rows, { expected: "long" });
    expect(report.results.map(({ score }) => score)).toEqual([1, 1, 0]);
  });

  test.each([
    { text: "item,expected\ntea,6", message: /case 1: no single column is named "count"/ },
    { text: "item,count,sum\ntea,2,6", message: /case 1: it has no "expected". Name its column/ },
    { text: "item,count,expected\ntea,2,6\ntea,2,six", message: /case 2: the row must fit/ },
  ])("are refused before any call: $message", async ({ text, message }) => {
    await expect(score(shop, "total", rowsOf("bad.csv", text), { model: scripted([]) })).rejects.toThrow(
      message,
    );
  });
});

describe("an outage rejects", () => {
  const many = Array.from({ length: 20 }, (_, at) => cases[at % 3]);
  const down = (details: object) => new LlmethodError("model", "The server is down.", details);

  test.each([
    { name: "a server's fault", error: down({ transient: true, status: 503 }), requests: 3 },
    { name: "a spent quota", error: down({ transient: false, status: 429 }), requests: 3 },
    { name: "a user's model that keeps throwing", error: new Error("The server is down."), requests: 5 },
  ])("when it is $name, and makes no further call", async ({ error, requests }) => {
    const model = scripted((_, index) => (index < 2 ? { result: 3 } : error));
    expect(await failure(score(shop, "total", many, { model, concurrency: 1 }))).toMatchObject({
      code: "model",
      message: expect.stringContaining("The server is down."),
    });
    expect(model.requests).toHaveLength(requests);
  });

  test("when it hits the judge, or a function wraps its error", async () => {
    const judge = withOptions(shop, {
      model: scripted((_, index) => (index ? down({ transient: true }) : { result: true })),
    });
    await expect(
      score(shop, "total", cases, { model: clerk(), metric: (total) => judge.fair(total) }),
    ).rejects.toThrow(/is down/);
    const wrapping = (item: string, count: number) =>
      judge.fair(count).catch((cause) => Promise.reject(new Error("No luck.", { cause })));
    await expect(score(wrapping, cases.slice(0, 1))).rejects.toThrow(/is down/);
  });

  test("but a request that the server refuses for its content fails only its case", async () => {
    const model = scripted((_, index) =>
      index < 5 ? down({ transient: false, status: 400 }) : { result: 3 },
    );
    expect((await score(shop, "total", many, { model })).results.filter(({ error }) => error)).toHaveLength(
      5,
    );
  });
});

test("a surplus argument is refused by score, optimize and FewShot", async () => {
  const args = ["tea", 1, "gift"] as never;
  const message = /it has 3 arguments, and the method takes 2 \(item, count\)/;
  await expect(score(shop, "total", [{ args, expected: 3 }])).rejects.toThrow(message);
  await expect(optimize(shop, "total", [...cases, { args, expected: 3 }])).rejects.toThrow(message);
  expect(() => new FewShot(shop).example("total", args, 3)).toThrow(message);
  expect(() => new FewShot(shop).llmCall("total", "tea", 1).toolResult("price", args, 3)).toThrow(/takes 1/);
});

test("optimize gives no examples for a lead that chance explains", async () => {
  const counts = Array.from({ length: 30 }, (_, at) => ({ args: [at] as [number], expected: true }));
  // Examples mend one validation case of the ten.
  const model = scripted((request) => ({
    result: argsOf(request).total !== 0 || request.messages.length > 1,
  }));
  expect(
    await optimize(shop, "fair", counts, { model, validation: counts.slice(0, 10), maxCalls: 120 }),
  ).toBeUndefined();
});

test("an empty cell is null for a result that may be null", async () => {
  class Inbox {
    @llm()
    async address(text: string): Promise<string | null> {}
  }
  const file = join(folder, "addresses.csv");
  writeFileSync(file, "text,expected\nHello,\n");
  expect(
    (await score(new Inbox(), "address", readRows(file), { model: scripted([{ result: null }]) })).passed,
  ).toBe(1);
});

describe("a score", () => {
  class Desk {
    @tool() @llm({ tools: [] }) async guess(): Promise<string> {}
    @tool() @human({ sensitive: true }) async pin(): Promise<string> {}
    @llm() async reply(message: string): Promise<string> {}
  }
  const cases = [{ args: ["Hi"] as [string], expected: "884213" }];
  const relaying = (name: string) =>
    scripted(({ tools, messages }) =>
      messages.length > 1 ? messages.at(-1)!.content : tools.length > 0 ? call(name) : "7",
    );
  afterEach(() => configure({ cache: undefined }));

  test("asks sub-agents and a function's calls afresh in each trial", async () => {
    configure({ cache: new Map() });
    const model = relaying("guess");
    const desk = withOptions(new Desk(), { model });
    await score(desk, "reply", cases, { trials: 2, concurrency: 1 });
    await score((message: string) => desk.reply(message), cases, { trials: 2 });
    expect(model.requests).toHaveLength(12);
  });

  test("grades a value that quotes a sensitive answer, and reports it with that hidden", async () => {
    const { results } = await score(new Desk(), "reply", cases, {
      model: relaying("pin"),
      prompt: () => "884213",
    });
    expect(results).toMatchObject([{ score: 1, value: "[hidden]" }]);
  });
});
