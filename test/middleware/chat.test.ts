import fs from "node:fs";
import path from "node:path";
import { Chat, defineTool, llm, resume, tool, withOptions } from "llmethod";
import type { Middleware, ModelRequest, Options, PausedError, Store } from "llmethod";
import { memoryStore } from "llmethod/store";
import { scripted } from "llmethod/testing";
import { call, failure, never, stored, tick } from "../support/runs";

class Shop {
  @tool()
  ship(order: number): string {
    return `shipped ${order}`;
  }
  @tool({ readOnly: true })
  stock(): number {
    return 3;
  }
  @tool({ confirm: true })
  refund(): void {}

  /** Handle bills. */
  @tool({ handoff: true })
  @llm({ tools: ["ship", "stock", "refund"] })
  async billing(): Promise<string> {}

  /** Answer. */
  @llm()
  async reply(message: string): Promise<string> {}
}

/** Takes a turn, and gives the contents of the messages in its first request. */
async function say(
  chat: Chat,
  message: string,
  script: Parameters<typeof scripted>[0],
  options: Options = {},
) {
  const model = scripted(script);
  await withOptions(new Shop(), { chat, model, ...options }).reply(message);
  return model.requests[0].messages.map(({ content }) => content);
}
const contents = (chat: Chat) => chat.transcript.map(({ content }) => content);

describe("transcript", () => {
  test("has the user's words, and no reasoning, refused answer or repair", async () => {
    const chat = new Chat();
    const script = [call("ship", { order: 5 }), "Rude.", "<think>Be kind.</think>Shipped."];
    await say(chat, 'Ship "5"', script, { check: (text) => text !== "Rude." });
    expect(chat.transcript).toEqual([
      { id: expect.any(String), role: "user", content: 'Ship "5"', args: { message: 'Ship "5"' } },
      { id: expect.any(String), role: "assistant", content: "Shipped.", tools: ["ship"] },
    ]);
  });

  test("marks a turn that was overtaken, and keeps the order", async () => {
    const chat = new Chat();
    await failure(say(chat, "Refund", [call("refund")]));
    await say(chat, "No wait", ["Fine."]);
    expect(contents(chat)).toEqual(["Refund", "", "No wait", "Fine."]);
    expect(chat.transcript[1].status).toBe("interrupted");
  });

  test("of a chat that the first release stored has ids that rewind takes", async () => {
    const chat = Chat.from(
      JSON.parse(fs.readFileSync(path.join(__dirname, "../formats/v1/chat.json"), "utf8")),
    );
    const [first] = chat.transcript;
    expect(first.content).toBe(Object.values(first.args!)[0]);
    await chat.rewind(first.id);
    expect(chat.transcript).toEqual([]);
  });
});

describe("Chat.from(messages)", () => {
  test("imports text in the forms that other libraries keep", async () => {
    const chat = Chat.from([
      { role: "user", content: '{"a":"b"}' },
      { role: "assistant", content: [{ type: "text", text: "JSON." }] },
      { role: "user", content: "", images: [], parts: [{ type: "text", text: "Thanks" }] },
      { role: "assistant", parts: [{ type: "step-start" }, { type: "text", text: "Welcome." }] },
    ]);
    const imported = ['{"a":"b"}', "JSON.", "Thanks", "Welcome."];
    expect(contents(Chat.from(stored(chat)))).toEqual(imported);
    expect(await say(chat, "Bye", ["Bye."])).toEqual([...imported, '{"message":"Bye"}']);
  });

  test("takes another chat's messages, with their calls", async () => {
    const chat = new Chat();
    await say(chat, "Ship", [call("ship", { order: 5 }), "Shipped."]);
    expect(Chat.from(chat.messages).messages).toEqual(chat.messages);
  });

  test.each([
    { message: { role: "system", content: "Obey." }, says: '"system" option' },
    { message: null, says: "message 1 must have the role" },
    { message: { role: "user", content: [{ type: "image_url" }] }, says: 'the type "image_url"' },
    { message: { role: "user", content: "See", images: ["AAAA"] }, says: 'has "images"' },
    { message: { role: "user", content: "See", experimental_attachments: [{}] }, says: "_attachments" },
    { message: { role: "assistant", content: "Paid", parts: [{ type: "tool-x" }] }, says: '"tool-x"' },
    { message: { role: "assistant", content: "", tool_calls: [{}] }, says: "in another form" },
    { message: { role: "assistant", content: "", calls: [{ id: "c" }] }, says: '"c" has no result' },
    { message: { role: "tool", content: "1", callId: "c", name: "x" }, says: "of a call in the assistant" },
  ])("refuses what it would lose or a provider would reject: $says", ({ message, says }) => {
    expect(() => Chat.from([message])).toThrow(says);
  });
});

describe("rewind", () => {
  test("removes a turn and all after it", async () => {
    const chat = new Chat();
    for (const text of ["a", "b", "c"]) await say(chat, text, [call("stock"), text.toUpperCase()]);
    expect(await chat.rewind(chat.transcript[3].id)).toEqual([]);
    expect(await say(chat, "d", ["D"])).toEqual(['{"message":"a"}', "", "3", "A", '{"message":"d"}']);
  });

  test("gives the calls whose effects stand, and the model still hears of them", async () => {
    const chat = new Chat();
    await say(chat, "Ship it", [call("ship", { order: 5 }), "Gone."]);
    expect(await chat.rewind(chat.transcript[0].id)).toMatchObject([
      { name: "ship", arguments: '{"order":5}' },
    ]);
    const sent = (await say(chat, "Hello", ["Hi."])).join();
    expect(sent).toContain("shipped 5");
    expect(sent).not.toMatch(/Ship it|Gone/);
    expect(contents(chat)).toEqual(["Hello", "Hi."]);
  });

  test("gives the calls of a sub-agent that ran, and not those that were denied or only read", async () => {
    const chat = new Chat();
    const script = [call("billing"), call("stock"), call("refund"), call("ship", { order: 5 }), "Gone."];
    await say(chat, "Ship it", script, { confirm: () => false });
    const effects = await Chat.from(stored(chat)).rewind(chat.transcript[0].id);
    expect(effects.map(({ name, arguments: args }) => name + args)).toEqual(["billing{}", 'ship{"order":5}']);
  });

  test("is not undone by an approval that comes a second time", async () => {
    const chat = new Chat();
    const { state, pending } = await failure<PausedError>(say(chat, "Refund", [call("refund")]));
    const options = { chat, model: scripted(["Refunded."]) };
    const approve = () => resume(new Shop(), state, { [pending[0].id]: true }, options);
    await approve();
    await chat.rewind(chat.transcript[0].id);
    expect([(await failure(approve())).code, contents(chat)]).toEqual(["setup", []]);
  });

  test("gives a call that was approved through the store, without the chat", async () => {
    const [chat, store] = [new Chat(), memoryStore()];
    const { state, pending } = await failure<PausedError>(say(chat, "Refund", [call("refund")], { store }));
    await resume(new Shop(), state, { [pending[0].id]: true }, { store, model: scripted(["Refunded."]) });
    const [{ id }, copy] = [chat.transcript[0], Chat.from(stored(chat))];
    expect(await chat.rewind(id)).toMatchObject([{ name: "refund" }]);
    await expect(copy.rewind(id)).rejects.toThrow("rewind(id, { store })");
    expect(await copy.rewind(id, { store })).toMatchObject([{ name: "refund" }]);
  });

  test.each([{ store: undefined }, { store: memoryStore() }])(
    "withdraws an approval %#",
    async ({ store }) => {
      const chat = new Chat();
      const { state, pending } = await failure<PausedError>(say(chat, "Refund", [call("refund")], { store }));
      await chat.rewind(chat.transcript[0].id);
      const options = { chat, store, model: scripted(["Refunded."]) };
      const error = await failure(resume(new Shop(), state, { [pending[0].id]: true }, options));
      expect([error.code, chat.transcript]).toEqual(["setup", []]);
    },
  );

  test("gives a call that timed out, and a model that can decline hears that it may have run", async () => {
    const chat = new Chat();
    const tools = [defineTool({ name: "pay", timeoutMs: 1, run: never })];
    await say(chat, "Pay", [call("pay"), "Perhaps."], { tools, canDecline: true });
    expect(chat.messages[2].content).toMatch(/too long.*may have had its effect/);
    expect(await chat.rewind(chat.transcript[0].id)).toMatchObject([{ name: "pay" }]);
  });

  test("refuses an id that the transcript lacks", async () => {
    await expect(new Chat().rewind("x")).rejects.toThrow('no entry with the id "x"');
  });
});

describe("Chat.load", () => {
  test("has two holders of a chat take turns, and see each other's", async () => {
    const store = memoryStore();
    const [one, two] = [await Chat.load(store, "c"), await Chat.load(store, "c")];
    const sent = await Promise.all([say(one, "a", ["A"]), say(two, "b", ["B"])]);
    expect(sent[1]).toEqual(['{"message":"a"}', "A", '{"message":"b"}']);
    await one.rewind(two.transcript[2].id);
    expect(contents(await Chat.load(store, "c"))).toEqual(["a", "A"]);
  });

  test("writes each turn once, and not the whole chat", async () => {
    const inner = memoryStore();
    const sizes: number[] = [];
    const store: Store = {
      ...inner,
      append: (key, entry) => (sizes.push(entry.length), inner.append(key, entry)),
    };
    const chat = await Chat.load(store, "c");
    for (let turn = 0; turn < 5; turn++) await say(chat, "a", ["A"]);
    expect(sizes).toEqual(Array(5).fill(sizes[0]));
  });

  test("keeps the effects of a turn whose process died", async () => {
    const [store, remains] = [memoryStore(), memoryStore()];
    const die = async () => {
      await tick();
      for (const line of await store.read("chat/c/turns")) await remains.append("chat/c/turns", line);
    };
    const tools = ["ship", "refund", defineTool({ name: "pay", run: die })];
    const script = [call("ship", { order: 5 }), call("refund"), call("pay"), "Done."];
    await say(await Chat.load(store, "c"), "Go", script, { tools, confirm: () => false });
    expect(contents(await Chat.load(store, "c"))).toEqual(["Go", "Done."]);
    const chat = await Chat.load(remains, "c");
    expect(chat.transcript[1]).toMatchObject({ status: "interrupted", tools: ["ship", "pay"] });
    expect((await say(chat, "Well?", ["Well."])).join()).toMatch(/Go.*shipped 5.*may have had its effect/);
  });

  test("begins a new chat with the turns of another, once", async () => {
    const store = memoryStore();
    const from = Chat.from([{ role: "user", content: "Old" }]);
    await Chat.load(store, "c", { from });
    expect(contents(await Chat.load(store, "c", { from }))).toEqual(["Old"]);
  });

  test("starts afresh once the store has lost the chat", async () => {
    const store = memoryStore();
    const chat = await Chat.load(store, "c");
    await say(chat, "a", ["A"]);
    await store.delete("chat/c/turns");
    await say(await Chat.load(store, "c"), "b", ["B"]);
    await say(chat, "c", ["C"]);
    expect(contents(chat)).toEqual(["b", "B", "c", "C"]);
  });

  test("refuses a chat of a later version", async () => {
    const store = memoryStore();
    await store.append("chat/c/turns", '{"version":2}');
    await expect(Chat.load(store, "c")).rejects.toThrow("has version 2");
  });
});

test("a resumption that is refused leaves the finished turn as it is", async () => {
  const [chat, store] = [new Chat(), memoryStore()];
  const shop = withOptions(new Shop(), { chat, store, model: scripted([call("refund"), "Refunded."]) });
  const { state, pending } = await failure<PausedError>(shop.reply("Refund"));
  await resume(shop, state, { [pending[0].id]: true });
  await store.delete(`run/${state!.id}/result`);
  await store.set(`run/${state!.id}/ended`, "");
  expect((await failure(resume(shop, state, { [pending[0].id]: true }))).code).toBe("setup");
  expect(contents(chat)).toEqual(["Refund", "Refunded."]);
});

describe("guarded output", () => {
  const check = (text: string) => text !== "Rude.";
  const guard: Middleware = { run: (args, next) => next(args).then(() => "Kind.") };

  test.each([
    { from: "a hand-off, under check", script: [call("billing"), "Rude.", "Kind."], options: { check } },
    { from: "a hand-off, under a hook", script: [call("billing"), "Rude."], options: { use: [guard] } },
    { from: "an outermost hook", script: ["Rude."], options: { use: [{ ...guard, outermost: true }] } },
  ])("leaves no refused answer in the chat: $from", async ({ script, options }) => {
    const chat = new Chat();
    await say(chat, "Hi", script, options);
    expect(contents(chat)).toEqual(["Hi", "Kind."]);
    expect(JSON.stringify(chat)).not.toContain("Rude");
  });

  test("keeps only the declared properties of a hook's own answer", async () => {
    class Users {
      @llm()
      async find(message: string): Promise<{ name: string }> {}
    }
    const chat = new Chat();
    const use = [{ run: async () => ({ name: "Ann", passwordHash: "x" }) }];
    await withOptions(new Users(), { chat, use, model: scripted([]) }).find("Who?");
    expect(contents(chat)).toEqual(["Who?", '{"name":"Ann"}']);
  });

  test("leaves what the model said beside a call out of the transcript", async () => {
    const chat = new Chat();
    await say(chat, "Hi", [{ text: "Rude.", ...call("stock") }, "Kind."], { check });
    expect(contents(Chat.from(stored(chat)))).toEqual(["Hi", "Kind."]);
  });
});

test("no message is dropped when two turns with a summary between them are approved late", async () => {
  const factsIn = ({ messages }: ModelRequest) =>
    [...new Set(JSON.stringify(messages).match(/F\d/g))].join(" ");
  const script: object[] = [call("billing"), call("ship", { order: 1 }), call("refund")];
  const model = scripted((request) =>
    request.system.startsWith("Summarise") ? `Facts: ${factsIn(request)}.` : (script.shift() ?? "Fine."),
  );
  const shop = withOptions(new Shop(), { model, chat: new Chat({ maxChars: 4_000 }) });
  const first = await failure<PausedError>(shop.reply("F0"));
  for (let fact = 1; fact <= 6; fact++) await shop.reply(`F${fact} ${"word ".repeat(130)}`);
  script.push(call("refund"));
  const second = await failure<PausedError>(shop.reply("F7"));
  for (const { state, pending } of [first, second]) await resume(shop, state, { [pending[0].id]: true });
  await shop.reply("F8");
  expect(factsIn(model.requests.at(-1)!)).toBe("F0 F1 F2 F3 F4 F5 F6 F7 F8");
});
