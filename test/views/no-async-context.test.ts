// As in Cloudflare Workers without the nodejs_compat flag.
import { configure, defineTool, llm, withOptions, type Options } from "llmethod";
import { scripted } from "llmethod/testing";
import { call, failure, tick } from "../support/runs";

jest.mock("node:async_hooks", () => ({}));

class Bot {
  @llm({ tools: [] })
  async ask(): Promise<string> {}
  @llm()
  async go(): Promise<string> {}

  async later<T>(work: () => Promise<T>) {
    await tick();
    return work();
  }
  async *lazily() {
    yield await this.ask();
  }
}

const answering = (answer: string) =>
  scripted(({ tools, messages }) => messages[2]?.content ?? (tools.length > 0 ? call("work") : answer));

/** Does `work` in a tool, after an `await`. */
function inTool(options: Options, work: (nest: <T extends object>(target: T) => T) => Promise<string>) {
  const tools = [defineTool({ name: "work", run: async (_, { nest }) => (await tick(), work(nest)) })];
  return withOptions(new Bot(), { ...options, tools }).go();
}

const model = answering("tenant");

beforeAll(() => configure({ model: answering("platform") }));

test.each([
  { what: "no view", work: () => new Bot().ask() },
  { what: "a view that names no model", work: () => withOptions(new Bot(), { temperature: 0 }).ask() },
])("a call with $what is refused while a tool of a tenant's run is open", async ({ work }) => {
  expect(await failure(inTool({ model }, work))).toMatchObject({
    code: "setup",
    message: expect.stringMatching(/nest.*detached: true.*nodejs_compat/),
  });
  expect(await work()).toBe("platform");
});

test("a call that is nested, detached or has its own model goes ahead", async () => {
  expect([
    await inTool({ model }, (nest) => nest(new Bot()).ask()),
    await inTool({ model }, () => withOptions(new Bot(), { detached: true }).ask()),
    await inTool({ model }, () => withOptions(new Bot(), { model: answering("other") }).ask()),
  ]).toEqual(["tenant", "platform", "other"]);
});

test("a run that uses the process's model holds up no other call", async () => {
  expect(await inTool({ temperature: 0 }, () => new Bot().ask())).toBe("platform");
});

test("a call on the plain instance is refused while a tenant's method is under way on it", async () => {
  const bot = new Bot();
  const view = withOptions(bot, { model });
  expect((await failure(view.later(() => bot.ask()))).code).toBe("setup");
  expect(await view.later(() => new Bot().ask())).toBe("platform");
});

test("a generator that was abandoned holds up no other call", async () => {
  const bot = new Bot();
  expect((await withOptions(bot, { model }).lazily().next()).value).toBe("tenant");
  expect(await bot.ask()).toBe("platform");
});
