import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Chat, human, llm, resume, tool, withOptions } from "llmethod";
import type { Options, PausedError, Run, RunEvent } from "llmethod";
import { memoryStore } from "llmethod/store";
import { replay, scripted } from "llmethod/testing";
import { call, failure, stored, toolResults } from "../support/runs";

const PIN = "sesame-42";

const folder = mkdtempSync(join(tmpdir(), "llmethod-secrets-"));
afterAll(() => rmSync(folder, { recursive: true }));

class Bank {
  readonly signedInWith: string[] = [];

  @tool()
  @human({ sensitive: true })
  async pin(): Promise<string> {}
  @tool()
  async signIn(): Promise<string> {
    this.signedInWith.push(await this.pin());
    return "Signed in.";
  }
  @tool({ confirm: true })
  pay(): void {}
  @llm()
  serve(message: string): Run<string> {}
}

const bank = (options: Options) => withOptions(new Bank(), { prompt: () => PIN, ...options });

test("an answer that another tool asks for is in no request, state, store entry, chat, event or recording", async () => {
  const store = memoryStore();
  const writes = [jest.spyOn(store, "append"), jest.spyOn(store, "set")];
  const [states, events]: unknown[][] = [[], []];
  const chat = await Chat.load(store, "ann");
  const model = scripted([call("signIn"), call("pay"), "Paid."]);
  const file = join(folder, "recording.json");
  const view = bank({
    store,
    chat,
    model: replay(file, { record: true, model }),
    onEvent: (event) => void events.push(event),
    use: [{ save: (run) => states.push(run.state) }],
  });

  const { state, pending } = await failure<PausedError>(view.serve("Pay"));
  const run = resume(view, stored(state), { [pending[0].id]: true });
  expect([await run, view.signedInWith]).toEqual(["Paid.", [PIN]]);

  const written = writes.map(({ mock }) => mock.calls);
  const recording = readFileSync(file, "utf8");
  for (const kept of [model.requests, state, run.state, states, written, chat, events, recording]) {
    expect(JSON.stringify(kept)).toContain("Signed in.");
    expect(JSON.stringify(kept)).not.toContain(PIN);
  }
});

test("an answer to a sensitive tool is part of a stored chat, and reaches the model in later turns", async () => {
  const chat = new Chat();
  await bank({ chat, model: scripted([call("pin"), "Thanks."]) }).serve("Sign in");
  const model = scripted(["Yes."]);
  await bank({ chat: Chat.from(stored(chat)), model }).serve("Do you have it?");
  expect(toolResults(model.requests[0])).toEqual([PIN]);
});

test("an earlier turn's answer stays out of events when a later turn is resumed without its chat", async () => {
  const chat = new Chat();
  const model = scripted([call("pin"), "Thanks.", call("pay"), `Paid with ${PIN}.`]);
  await bank({ chat, model }).serve("Sign in");
  const { state, pending } = await failure<PausedError>(bank({ chat, model }).serve("Pay"));
  const events: RunEvent[] = [];
  const view = bank({ model, onEvent: (event) => void events.push(event) });
  await resume(view, stored(state), { [pending[0].id]: true });
  expect(JSON.stringify(events)).toContain("Paid with [hidden].");
  expect(JSON.stringify(events)).not.toContain(PIN);
});

test("an answer that another tool passes on stays out of the events of later turns", async () => {
  class Teller extends Bank {
    @tool()
    async askPin(): Promise<string> {
      return `It is ${await this.pin()}.`;
    }
  }
  const events: RunEvent[] = [];
  const model = scripted([call("askPin"), "Thanks.", `It was ${PIN}.`]);
  const teller = withOptions(new Teller(), {
    model,
    chat: new Chat(),
    prompt: () => PIN,
    onEvent: (event) => void events.push(event),
  });
  await teller.serve("Sign in");
  expect(await teller.serve("What was it?")).toContain(PIN);
  expect(JSON.stringify(events)).not.toContain(PIN);
});

test("an answer that the model writes with other JSON escapes is in no event or recording", async () => {
  const events: RunEvent[] = [];
  const file = join(folder, "escaped.json");
  const model = scripted([
    call("pin"),
    call("login", String.raw`{"pin":"sesame\u0026s\u00e4lt\/"}`),
    "Done.",
  ]);
  const options = { prompt: () => "sesame&sält/", onEvent: (event: RunEvent) => void events.push(event) };
  await bank({ ...options, model: replay(file, { record: true, model }) }).serve("Sign in");
  expect(JSON.stringify(events) + readFileSync(file, "utf8")).not.toContain("sesame");
  expect(await bank({ ...options, model: replay(file, { record: false }) }).serve("Sign in")).toBe("Done.");
});

test("a short part of a sensitive answer does not damage the numbers that have its digits", async () => {
  class Till {
    @tool() @human({ sensitive: true }) async card(): Promise<{ month: number }> {}
    @llm() async pay(): Promise<string> {}
  }
  const values: unknown[] = [];
  const model = scripted([{ calls: [{ name: "card" }] }, "Order 1042 is paid, with a card of month 4."]);
  const onEvent = (event: RunEvent) => void (event.type === "runEnd" && values.push(event.value));
  await withOptions(new Till(), { model, prompt: () => ({ month: 4 }), onEvent }).pay();
  expect(values.at(-1)).toBe("Order 1042 is paid, with a card of month [hidden].");
});
