import { Chat, defineTool, llm, Media, resume, tool, withOptions } from "llmethod";
import type { Model, ModelRequest, Options, PausedError, RunEvent } from "llmethod";
import { scripted } from "llmethod/testing";
import { call, failure, stored, toolNames } from "../../support/runs";
import { prefixChanges, strictModel, textOf } from "../../support/strict-model";

class Friend {
  @tool()
  read(chars: number): string {
    return "first words ".padEnd(chars, "x") + " last words";
  }
  @llm({ tools: [] })
  async talk(message: string): Promise<string> {}
  @llm({ tools: [] })
  async show(picture: Media): Promise<string> {}
  @llm({ check: (answer) => answer !== "Wrong." })
  async work(message: string): Promise<string> {}
}

const friend = (model: Model, chat: Chat, options?: Options) =>
  withOptions(new Friend(), { model, chat, ...options });
const line = (turn: number) => `Turn ${turn}. `.padEnd(200, "and so on ");
/** Says which turns it covers, by the first and the last that the transcript or the summary so far names. */
const summary = (transcript: string) => {
  const turns = [...transcript.matchAll(/Turn (\d+)/g)].map((match) => match[1]);
  return `From Turn ${turns[0]} to Turn ${turns.at(-1)}`;
};
const turnsIn = (request: ModelRequest) =>
  [...textOf(request).matchAll(/Turn (\d+)/g)].map((match) => Number(match[1]));

/** The summary begins at the first turn, and each later turn follows it. */
function expectNoGap(request: ModelRequest, last: number) {
  const [from, to, ...whole] = turnsIn(request);
  expect([from, whole]).toEqual([0, Array.from({ length: last - to }, (_, index) => to + 1 + index)]);
}

async function talk(model: Model, chat: Chat, from: number, to: number, options?: Options) {
  for (let turn = from; turn < to; turn++) await friend(model, chat, options).talk(line(turn));
}

describe("a long chat", () => {
  test("goes on past the window, with a summary of every turn that is left out", async () => {
    const model = strictModel({ window: 3_000, tells: "error", signs: true, summary }, () => "I see.");
    let chat = new Chat();
    for (let turn = 0; turn < 150; turn += 10) {
      await talk(model, chat, turn, turn + 10);
      chat = Chat.from(stored(chat));
    }
    expectNoGap(model.steps.at(-1)!, 149);
    expect([model.overflows.length, prefixChanges(model.steps)]).toEqual([1, model.summaries.length - 1]);
    expect(model.summaries.length).toBeLessThan(6);
    expect(chat.messages).toHaveLength(300);
    expect(toolNames(model.steps.at(-1)!)).toEqual([]);
  });

  test("stores each summary once", async () => {
    const model = strictModel({ window: 2_000, summary: () => "THE SUMMARY" }, () => "I see.");
    const chat = new Chat();
    await talk(model, chat, 0, 100);
    expect(JSON.stringify(chat).split("THE SUMMARY")).toHaveLength(model.summaries.length + 1);
  });

  test("forgets what a summary said of turns that were removed", async () => {
    const model = strictModel({ window: 2_000, summary }, () => "I see.");
    const chat = new Chat();
    await talk(model, chat, 0, 100);
    const json = chat.toJSON();
    await talk(model, Chat.from({ ...json, turns: json.turns.slice(0, 40) }), 40, 41);
    expectNoGap(model.steps.at(-1)!, 40);
  });

  test("summarises afresh if an earlier turn was removed", async () => {
    const model = strictModel({ window: 2_000, summary }, () => "I see.");
    const chat = new Chat();
    await talk(model, chat, -1, 40);
    const json = chat.toJSON();
    await talk(model, Chat.from({ ...json, turns: json.turns.slice(1) }), 40, 41);
    expectNoGap(model.steps.at(-1)!, 40);
  });

  test("stays within maxChars, with a prefix that seldom changes", async () => {
    const model = strictModel({ window: 100_000, summary }, () => "I see.");
    await talk(model, new Chat({ maxChars: 8_000 }), 0, 100);
    expect(Math.max(...model.steps.map((step) => textOf(step).length))).toBeLessThan(8_400);
    expect(prefixChanges(model.steps)).toBe(2);
    expectNoGap(model.steps.at(-1)!, 99);
  });

  test("keeps its history after one turn that is larger than maxChars", async () => {
    const model = strictModel({ window: 100_000 }, () => "I see.");
    const chat = new Chat({ maxChars: 8_000 });
    for (const message of ["I am Ada.", "x".repeat(20_000), "Who am I?"])
      await friend(model, chat).talk(message);
    expect(textOf(model.steps[2])).toMatch(
      /I am Ada.*Cut off: 20014 characters in all. Use recall.*Who am I/s,
    );
  });

  test("recalls a result from a turn that a summary has replaced", async () => {
    const replies = [{ text: "Wrong." }, call("read", { chars: 1_000 })];
    const model = strictModel({ window: 3_000, signs: true }, ({ messages }, index) => {
      const { role, content } = messages.at(-1)!;
      if (content.includes("Recall")) return call("recall", { handle: "r2" });
      return replies[index] ?? (role === "tool" ? content.slice(-10) : "I see.");
    });
    const chat = new Chat();
    for (let turn = 0; turn < 60; turn++) await friend(model, chat).work(line(turn));
    expect(textOf(model.steps.at(-1)!)).not.toContain("words");
    expect(await friend(model, chat).work("Recall it.")).toBe("last words");
  });

  test("recalls a picture from a turn that a summary has replaced", async () => {
    const model = strictModel({ window: 8_000 }, ({ messages }) =>
      messages.at(-1)!.content.includes("Recall") ? call("recall", { handle: "r0" }) : "I see.",
    );
    const chat = new Chat();
    await friend(model, chat).show(Media.fromBytes(new Uint8Array([1]), "image/png"));
    while (model.summaries.length === 0) await friend(model, chat).talk(line(0).repeat(10));
    await friend(model, chat).talk("Recall it.");
    expect(textOf(model.summaries[0])).toContain("attachments in r0");
    expect(model.steps.at(-1)!.messages.at(-1)).toHaveProperty("media.length", 1);
  });

  test("goes on after a turn that was itself summarised", async () => {
    const model = strictModel({ window: 3_000, signs: true }, (_, index) =>
      index < 90 ? call("read", { chars: 100 }) : "Done.",
    );
    const chat = new Chat();
    for (const message of ["Read all.", "Thanks."])
      await friend(model, chat, { maxSteps: 200 }).work(message);
    expect(model.summaries.length).toBeGreaterThan(0);
    expect(prefixChanges(model.steps.slice(-2))).toBe(0);
  });

  test("keeps a summary that a failed turn paid for", async () => {
    const chat = new Chat();
    await talk(
      strictModel({ window: 100_000 }, () => "I see."),
      chat,
      0,
      30,
    );
    const model = strictModel({ window: 2_000, summary }, (_, index) =>
      index ? "I see." : new Error("Down."),
    );
    await failure(talk(model, chat, 30, 31));
    const paid = model.summaries.length;
    await talk(model, chat, 30, 31);
    expect(model.summaries).toHaveLength(paid);
    expectNoGap(model.steps.at(-1)!, 30);
  });

  test("is as it was after a message that is too long for the model", async () => {
    const model = strictModel({ window: 2_000, tells: "never" }, () => "I see.");
    const chat = new Chat();
    await talk(model, chat, 0, 10);
    const before = JSON.stringify(chat);
    expect((await failure(friend(model, chat).talk("x".repeat(9_000)))).code).toBe("context");
    expect(JSON.stringify(chat)).toBe(before);
  });

  test("that is loaded at many times the window is summarised from its newest part, and says so", async () => {
    const messages = (turn: number) => [
      { role: "user", content: line(turn) },
      { role: "assistant", content: "I see." },
    ];
    const chat = Chat.from({
      version: 1,
      turns: Array.from({ length: 2_000 }, (_, turn) => ({ messages: messages(turn) })),
    });
    const model = strictModel({ window: 2_000 }, () => "I see.");
    const types: string[] = [];
    await talk(model, chat, 2_000, 2_001, { onEvent: ({ type }) => types.push(type) });
    expect([model.summaries.length, toolNames(model.steps[0])]).toEqual([3, ["recall"]]);
    expect(types.filter((type) => type === "warning")).toHaveLength(1);
  });
});

describe("a long chat with compact: false", () => {
  test("leaves old turns out in bulk, with a warning each time", async () => {
    const events: RunEvent[] = [];
    const model = strictModel({ window: 100_000 }, () => "I see.");
    const onEvent = (event: RunEvent) => event.type === "warning" && events.push(event);
    await talk(model, new Chat({ maxChars: 8_000 }), 0, 100, { compact: false, onEvent });
    expect([prefixChanges(model.steps), events.length, model.summaries]).toEqual([4, 4, []]);
  });

  test("passes over only the turn that is too large", async () => {
    const model = strictModel({ window: 100_000 }, () => "I see.");
    const view = friend(model, new Chat({ maxChars: 8_000 }), { compact: false });
    for (const message of ["I am Ada.", "x".repeat(20_000), "Who am I?"]) await view.talk(message);
    expect(textOf(model.steps[2])).toBe('{"message":"I am Ada."}\nI see.\n{"message":"Who am I?"}');
  });
});

describe("a chat's summary", () => {
  async function requestAfter(reply: { text: string; finish?: "length" }) {
    const model = scripted(({ system }) => (system.startsWith("Summarise") ? reply : "I see."));
    await talk(model, new Chat({ maxChars: 4_000 }), 0, 40);
    return model.requests.at(-1)!;
  }

  test.each([
    { fault: "is cut off", text: "The booking is", finish: "length" as const },
    { fault: "is too long to keep", text: line(0).repeat(101) },
    { fault: "is only reasoning", text: "<think>Let me see." },
    { fault: "is a tool call", text: '<tool_call>{"name":"read","arguments":{}}</tool_call>' },
    { fault: "is a refusal", text: "I'm sorry, but I can't help with that." },
  ])("that $fault leaves the old turns within reach", async ({ text, finish }) => {
    expect(toolNames(await requestAfter({ text, finish }))).toEqual(["recall"]);
  });

  test("that only looks like a refusal is kept", async () => {
    expect(textOf(await requestAfter({ text: 'Ann (ZX81) said "I cannot log in".' }))).toContain("ZX81");
  });

  test("is kept without its reasoning", async () => {
    const request = await requestAfter({ text: `<think>${"Let me see. ".repeat(400)}</think>Booking ZX81.` });
    expect([textOf(request).match(/Let me see|Booking ZX81/g), request.tools]).toEqual([
      ["Booking ZX81"],
      [],
    ]);
  });
});

test("after a resume without the chat, recall says that it could not search the summarised turns", async () => {
  const script: object[] = [];
  const model = scripted(({ system }) =>
    system.startsWith("Summarise") ? "They talked." : (script.shift() ?? "Fine."),
  );
  const tools = [defineTool({ name: "pay", confirm: true, run: () => "Paid." })];
  const view = friend(model, new Chat({ maxChars: 4_000 }), { tools });
  for (let turn = 0; turn < 30; turn++) await view.talk(line(turn));
  script.push(call("pay"), call("recall", { query: "Turn 0." }));
  const { state, pending } = await failure<PausedError>(view.talk("Pay."));
  await resume(new Friend(), stored(state), { [pending[0].id]: true }, { model, tools });
  expect(model.requests.at(-1)!.messages.at(-1)!.content).toContain("could not be searched");
});
