import { Chat, human, llm, resume, tool, withOptions } from "llmethod";
import type { Options, PausedError, Run } from "llmethod";
import { memoryStore } from "llmethod/store";
import { scripted } from "llmethod/testing";
import { call, failure, stored, toolResults } from "../support/runs";

const PIN = "sesame-42";
const API_KEY = "sk-0123456789abcdefghijklmnop";

class Bank {
  readonly paidWith: string[] = [];

  @tool()
  @human({ sensitive: true })
  async pin(): Promise<string> {}
  @tool()
  async quotePin(): Promise<string> {
    return `It is ${await this.pin()}.`;
  }
  @tool({ confirm: true })
  pay(pin: string): void {
    this.paidWith.push(pin);
  }
  @llm()
  serve(message: string): Run<string> {}
}

const paying = (asks = "pin") => scripted([call(asks), call("pay", { pin: PIN }), `Paid with ${PIN}.`]);
const bank = (options: Options = {}) =>
  withOptions(new Bank(), { model: paying(), prompt: () => PIN, ...options });

/** A store, and all that has been written to it. */
function watchedStore() {
  const store = memoryStore();
  const writes = [jest.spyOn(store, "append"), jest.spyOn(store, "set")];
  return { store, written: () => JSON.stringify(writes.map(({ mock }) => mock.calls)) };
}

const environment = { ...process.env };
afterEach(() => (process.env = { ...environment }));

/** The library as a process on another machine loads it: one that cannot read this machine's secret. */
function onAnotherMachine(): typeof import("llmethod") {
  process.env.XDG_STATE_HOME = __filename;
  let library!: typeof import("llmethod");
  jest.isolateModules(() => (library = require("llmethod")));
  return library;
}

test.each([
  { source: "a sensitive tool", asks: "pin" },
  { source: "a tool that quotes a sensitive answer", asks: "quotePin" },
])("the result of $source is in no state or store, and the resumed call gets it", async ({ asks }) => {
  const { store, written } = watchedStore();
  const view = bank({ store, model: paying(asks) });
  const { state, pending } = await failure<PausedError>(view.serve("Pay"));
  const approve = (saved: typeof state | string) => resume(view, saved, { [pending[0].id]: true });
  expect([await approve(state.id), await approve(stored(state))]).toEqual(Array(2).fill(`Paid with ${PIN}.`));
  expect(view.paidWith).toEqual([PIN]);
  expect(JSON.stringify(state) + written()).not.toContain(PIN);
});

test("a state that is opened without its secret is refused, and can be resumed with it", async () => {
  process.env.LLMETHOD_SECRET = "the first of two long secrets";
  const view = bank();
  const { state, pending } = await failure<PausedError>(view.serve("Pay"));
  process.env.LLMETHOD_SECRET = "the second of two long secrets";
  await expect(resume(view, state, { [pending[0].id]: true })).rejects.toThrow("the same LLMETHOD_SECRET");
  process.env.LLMETHOD_SECRET = "the first of two long secrets";
  expect(await resume(view, state, { [pending[0].id]: true })).toBe(`Paid with ${PIN}.`);
});

test("a state that has a sensitive answer as plain text still resumes", async () => {
  let plain: unknown;
  const view = bank({ use: [{ save: (run) => (plain = stored(run.liveState)) }] });
  const { pending } = await failure<PausedError>(view.serve("Pay"));
  expect(JSON.stringify(plain)).toContain(PIN);
  expect(await resume(view, plain as never, { [pending[0].id]: true })).toBe(`Paid with ${PIN}.`);
});

describe("a stored chat", () => {
  async function savedChat() {
    const chat = new Chat();
    await bank({ chat, confirm: () => true }).serve("Pay");
    return stored(chat);
  }

  test("hides the answer in every turn, and gives it to the model when it is loaded", async () => {
    const { store, written } = watchedStore();
    await bank({ chat: await Chat.load(store, "ann"), confirm: () => true }).serve("Pay");
    const [chat, model] = [await Chat.load(store, "ann"), scripted([`It was ${PIN}.`])];
    await bank({ chat, model, store }).serve("What was it?");
    expect(toolResults(model.requests[0])[0]).toBe(PIN);
    expect(JSON.stringify(chat) + written()).not.toContain(PIN);
  });

  test("opens whole on another machine that has the same API key", async () => {
    process.env.OPENAI_API_KEY = API_KEY;
    const saved = await savedChat();
    expect(onAnotherMachine().Chat.from(saved).messages[2].content).toBe(PIN);
  });

  test("opens without the answer where no secret is shared, and is saved again whole", async () => {
    delete process.env.OPENAI_API_KEY;
    delete process.env.ANTHROPIC_API_KEY;
    const saved = await savedChat();
    const chat = onAnotherMachine().Chat.from(saved);
    expect(chat.transcript.map(({ content }) => content)).toEqual(["Pay", "Paid with [hidden]."]);
    expect(Chat.from(stored(chat)).messages[2].content).toBe(PIN);
  });
});
