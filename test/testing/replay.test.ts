import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defineTool, human, llm, tool, withOptions, type ModelRequest, type Run } from "llmethod";
import { replay, scripted } from "llmethod/testing";
import { call, failure, gather, tick, toolResults } from "../support/runs";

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

  @llm()
  echo(text: string): AsyncIterable<string> {}
}

const folder = mkdtempSync(join(tmpdir(), "llmethod-replay-"));
afterAll(() => rmSync(folder, { recursive: true }));

/** Looks the price up, and answers with it. */
const clerk = (request: ModelRequest) =>
  request.messages.at(-1)!.role === "tool"
    ? { result: Number(toolResults(request).at(-1)), usage: { inputTokens: 7 } }
    : call("price", JSON.parse(request.messages[0].content));

describe("replay", () => {
  const file = join(folder, "recordings", "shop.json");
  const providerOptions = { openai: { authorization: "sk-secret" } };
  const quote = (shop: Shop, options: object, item: string) =>
    withOptions(shop, { providerOptions, ...options }).quote(item);
  const environment = { ...process.env };
  afterEach(() => void (process.env = { ...environment }));

  beforeAll(async () => {
    const model = replay(file, { model: scripted(clerk), record: true });
    await Promise.all(["tea", "coffee"].map((item) => quote(new Shop(), { model }, item)));
  });

  test("plays back in any order, streaming, with real tools and no model", async () => {
    const [shop, real] = [new Shop(), scripted([])];
    const model = replay(file, { model: real, record: false });
    const runs = ["coffee", "tea", "tea"].map((item) => quote(shop, { model }, item));
    const events = await gather(runs[0].events());
    expect(await Promise.all(runs)).toEqual([6, 3, 3]);
    expect(events.filter(({ type }) => type === "text").length).toBeGreaterThan(1);
    expect([shop.lookups, runs[0].usage.inputTokens, real.requests.length]).toEqual([3, 7, 0]);
    expect(readFileSync(file, "utf8")).not.toContain("sk-secret");
  });

  test("a changed prompt fails with a diff against the closest request", async () => {
    const { message } = await failure(
      quote(new Shop(), { model: replay(file, { record: false }), system: "In euros." }, "coffee"),
    );
    expect(message).toContain("LLMETHOD_RECORD=1");
    expect(message.match(/^[-+]\w.*/gm)).toEqual(["+system: ", "+system: In euros."]);
  });

  test("a changed tool result fails with a diff too, however long it is", async () => {
    const path = join(folder, "list.json");
    const list = (record: boolean, mark: string) => {
      const tools = [defineTool({ name: "list", run: () => [..."123456"].join(`${mark}\n`) })];
      const model = replay(path, { model: scripted([call("list", {}), { result: 6 }]), record });
      return quote(new Shop(), { model, tools }, "tea");
    };
    await list(true, "");
    await expect(list(false, "!")).rejects.toThrow(/^-tool: 1$[^]*^\+tool: 1!$/m);
  });

  test("identical concurrent calls each get the reply that they got while recording", async () => {
    const real = scripted(async (_, index) => (await tick(index === 0 ? 20 : 0), { result: index }));
    for (const record of [true, false]) {
      const model = replay(join(folder, "samples.json"), { model: real, record });
      expect(await Promise.all([0, 1].map(() => quote(new Shop(), { model }, "tea")))).toEqual([0, 1]);
    }
  });

  test("tests that each call replay() share its file, and each plays alone, whatever ids the model made up", async () => {
    const real = scripted((request, index) =>
      request.messages.length > 1 ? clerk(request) : { calls: [{ name: "price", id: `random${index}` }] },
    );
    const priced = (price: number, record: boolean) => {
      const model = replay(join(folder, "shared.json"), { model: real, record });
      return quote(new Shop(), { model, tools: [defineTool({ name: "price", run: () => price })] }, "tea");
    };
    expect([await priced(1, true), await priced(2, true)]).toEqual([1, 2]);
    expect([await priced(2, false), await priced(1, false)]).toEqual([2, 1]);
  });

  test("a warm cache keeps no request out of a new recording", async () => {
    const cache = new Map<string, string>();
    const path = join(folder, "cached.json");
    for (const record of [true, true]) {
      rmSync(path, { force: true });
      await quote(new Shop(), { model: replay(path, { model: scripted(clerk), record }), cache }, "tea");
    }
    expect(await quote(new Shop(), { model: replay(path, { record: false }) }, "tea")).toBe(3);
  });

  test("a recording that broke off is named as such", async () => {
    const partial = join(folder, "partial.json");
    const model = replay(partial, { model: scripted([clerk, new Error("down")]), record: true });
    await expect(quote(new Shop(), { model }, "tea")).rejects.toThrow("down");
    await expect(quote(new Shop(), { model: replay(partial, { record: false }) }, "tea")).rejects.toThrow(
      /ends before this conversation does/,
    );
  });

  test("records only if asked, or if the file is absent outside CI", async () => {
    const [absent, model] = [join(folder, "twice.json"), scripted(["one", "two"])];
    expect(() => replay(absent, { recrod: false } as object)).toThrow(/no option "recrod"/);
    process.env = { CI: "true" };
    expect(() => replay(absent, { model })).toThrow(/no recording at .*twice.json/);
    process.env = { CI: "true", LLMETHOD_RECORD: "1" };
    expect(replay(file, { model }).recording).toBe(true);
    process.env = {};
    for (const recording of [true, false]) {
      const played = replay(absent, { model });
      const view = withOptions(new Shop(), { model: played });
      expect(played.recording).toBe(recording);
      for (const reply of ["one", "two"]) expect((await gather(view.echo("same"))).join("")).toBe(reply);
    }
  });

  test("reads a file as editors save it, and names what is wrong with another", async () => {
    const copy = join(folder, "copy.json");
    const saved = (text: string) => (writeFileSync(copy, text), replay(copy, { record: false }));
    const text = readFileSync(file, "utf8");
    expect(await quote(new Shop(), { model: saved(`\uFEFF${text.replaceAll("\n", "\r\n")}`) }, "tea")).toBe(
      3,
    );
    expect(() => saved(text.replace(",", ""))).toThrow(/copy.json cannot be read as JSON/);
    expect(() => saved(text.replace('"version": 2', '"version": 3'))).toThrow(/version 3/);
    expect(() => saved(text.replace('"reply"', '"answer"'))).toThrow(/lacks part of exchange 1/);
  });
});

test("a recording plays that has a Map's integer keys in ascending order, as they used to be sent", async () => {
  class Search {
    @llm() async describe(hits: Map<string, number>): Promise<string> {}
  }
  const file = join(folder, "ranking.json");
  const hits: [string, number][] = [
    ["12", 1],
    ["907", 9],
  ];
  const describe = (record: boolean, entries: typeof hits) =>
    withOptions(new Search(), { model: replay(file, { record, model: scripted(["Two hits."]) }) }).describe(
      new Map(entries),
    );
  await describe(true, hits);
  expect(await describe(false, hits.toReversed())).toBe("Two hits.");
});

test("each dummy takes the place of its own sensitive answer, whichever is longer", async () => {
  class Door {
    @tool() @human({ sensitive: true }) async login(): Promise<{ user: string; password: string }> {}
    @llm() async enter(): Promise<string> {}
  }
  const file = join(folder, "login.json");
  const enter = (record: boolean, user: string, password: string) => {
    const model = replay(file, { record, model: scripted([call("login"), "Hello, alice."]) });
    return withOptions(new Door(), { model, prompt: () => ({ user, password }) }).enter();
  };
  await enter(true, "alice", "correct-horse-battery");
  expect(await enter(false, "test-user", "dummy")).toBe("Hello, test-user.");
});
