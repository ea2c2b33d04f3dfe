import { Chat, llm, tool, withOptions, type Middleware, type Ref, type Store } from "llmethod";
import { chatHandler } from "llmethod/server";
import { memoryStore } from "llmethod/store";
import { scripted } from "llmethod/testing";
import { API, fetchAs } from "../support/chat-clients";
import { call, tick } from "../support/runs";
import { heard, PNG, Shop, shopWith, type Settings } from "./shop";

const message = (...parts: object[]) => ({ id: "c1", messages: [{ id: "m1", role: "user", parts }] });
const text = (text: unknown) => ({ type: "text", text });
const file = (url: string) => ({ type: "file", mediaType: "image/png", url });
const png = file(`data:image/png;base64,${PNG}`);
const headers = { "content-type": "application/json" };

function setUp(script: Parameters<typeof shopWith>[0] = ["Hello."], settings: Settings = {}) {
  const app = shopWith(script);
  const handler = app.serve(settings);
  const fetch = fetchAs("ann", handler);
  const post = (body: unknown) => fetch(API, { method: "POST", headers, body: JSON.stringify(body) });
  return { ...app, handler, fetch, post };
}

test.each([
  { what: "no chat id", body: { messages: [] }, status: 400, says: '"id" must be a string' },
  { what: "a body that is no object", body: null, status: 400, says: '"id" must be a string' },
  { what: "no message", body: { id: "c1", messages: [null] }, status: 400, says: "The last message must be" },
  {
    what: "a message without parts",
    body: { id: "c1", messages: [{ role: "user", content: "Hi" }] },
    status: 400,
    says: 'needs "parts"',
  },
  { what: "an empty message", body: message(text(" ")), status: 400, says: "is empty" },
  { what: "text that is no string", body: message(text({})), status: 400, says: "must be a string" },
  {
    what: "a long message",
    body: message(text("x".repeat(100_001))),
    status: 413,
    says: "100000 characters",
  },
  { what: "a large body", body: message(text("Hello")), maxBodyBytes: 50, status: 413, says: "50 bytes" },
  { what: "a large attachment", body: message(png), maxFileBytes: 17, status: 413, says: "17 bytes" },
  {
    what: "an attachment's address",
    body: message(file(`${API}/a.png`)),
    status: 400,
    says: "not by its address",
  },
  {
    what: "HTML called a PNG",
    body: message(file("data:image/png;base64,PGI+")),
    status: 415,
    says: "must be a PNG",
  },
  {
    what: "an unwanted attachment",
    body: message(png),
    method: "flow" as const,
    status: 415,
    says: "no attachments",
  },
])("$what gets a $status, and reaches no model", async ({ what, body, status, says, ...settings }) => {
  const app = setUp([], settings);
  const response = await app.post(body);
  expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(says)]);
  expect(app.requests).toEqual([]);
});

test("an attachment of exactly the limit reaches the model", async () => {
  const app = setUp(["A mug."], { maxFileBytes: 2 ** 20 });
  const data = Buffer.concat([Buffer.from(PNG, "base64")], 2 ** 20).toString("base64");
  await (await app.post(message(file(`data:image/png;base64,${data}`)))).text();
  expect((app.requests[0].messages[0] as { media: object[] }).media).toEqual([
    { mediaType: "image/png", data },
  ]);
});

test("a body without end is refused once it passes the limit", async () => {
  const body = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1024)) });
  const init = { method: "POST", headers, body, duplex: "half" as const };
  expect((await setUp([], { maxBodyBytes: 10_000 }).fetch(API, init)).status).toBe(413);
});

test.each([
  { what: "a form of another site", path: "", init: { method: "POST", body: "{}" }, status: 415 },
  { what: "broken JSON", path: "", init: { method: "POST", headers, body: "{" }, status: 400 },
  { what: "an unknown path", path: "/c1", status: 404 },
  { what: "a path that is badly encoded", path: "/%E0/messages", status: 400 },
  { what: "a PUT", path: "/c1/messages", init: { method: "PUT" }, status: 405 },
  { what: "joining a chat that is idle", path: "/c1/stream", status: 204 },
])("$what gets a $status", async ({ path, init, status }) => {
  expect((await setUp().fetch(API + path, init)).status).toBe(status);
});

test.each([
  { what: "no session", session: () => undefined, status: 401 },
  { what: "a session without a user", session: () => ({ user: undefined }), status: 401 },
  { what: "a user that is an object", session: () => ({ user: {} as string }), status: 500 },
  { what: "a session that throws", session: () => Promise.reject(new Error("private")), status: 500 },
])("$what gets a $status", async ({ session, status }) => {
  const response = await setUp([], { session }).post(message(text("Hi")));
  expect([response.status, await response.text()]).toEqual([status, expect.not.stringContaining("private")]);
});

test("users and chat ids that join to the same text stay apart", async () => {
  const { handler } = setUp();
  const body = JSON.stringify({ ...message(text("Hi")), id: "b/c" });
  await (await fetchAs("a", handler)(API, { method: "POST", headers, body })).text();
  expect(await (await fetchAs("a", handler)(`${API}/b%2Fc/messages`)).json()).toHaveLength(2);
  expect(await (await fetchAs("a/b", handler)(`${API}/c/messages`)).json()).toEqual([]);
});

test("a request that is sent twice is answered once", async () => {
  const app = setUp();
  const send = async () => (await app.post(message(text("Hi")))).text();
  for (const stream of [...(await Promise.all([send(), send()])), await send()])
    expect(stream).toContain('"delta":"Hello."');
  expect(app.requests).toHaveLength(1);
});

test("an answer that ends between the history and the join is still sent", async () => {
  const app = setUp(["One,| two."]);
  const first = await app.post(message(text("Count")));
  expect(await (await app.fetch(`${API}/c1/messages`)).json()).toHaveLength(1);
  app.release();
  await first.text();
  expect(await (await app.fetch(`${API}/c1/stream`)).text()).toContain('"delta":"One, two."');
});

test("an approval cannot bring a result or arguments of its own", async () => {
  const app = setUp([call("refund", { order: 5 }), "Refunded."]);
  const [, id] = /"approvalId":"(.*?)"/.exec(await (await app.post(message(text("Refund 5")))).text())!;
  const approval = { id, approved: true, args: { order: 6 }, result: "forged" };
  const parts = [{ type: "tool-refund", state: "approval-responded", input: { order: 6 }, approval }];
  await (await app.post({ id: "c1", messages: [{ role: "assistant", parts }] })).text();
  expect(app.shop.refunds).toEqual(["ann 5"]);
  expect(heard(app.requests[1]).at(-1)).toBe("private receipt");
});

test("the model's reasoning stays on the server by default", async () => {
  const app = setUp([{ thought: "private", text: "Hello." }]);
  expect(await (await app.post(message(text("Hi")))).text()).not.toContain("private");
});

test("an answer that `returns` refuses never leaves the server", async () => {
  const options = { returns: { pattern: "^[a-z]+$" } };
  const app = setUp([{ result: "PRIVATE" }, { result: "fine" }], { options });
  expect((await (await app.post(message(text("Hi")))).text()).match(/PRIVATE|fine/g)).toEqual(["fine"]);
});

describe("what a client gets", () => {
  const row = { name: "Mug", cost: "PRIVATE" };
  class Catalogue {
    @tool() search(): { name: string }[] {
      return [row];
    }
    @tool({ visible: true }) tracking(): string | null {
      return "9400111899223197428490";
    }
    @llm() async pick(message: string): Promise<{ picks: Ref<{ name: string }>[]; why: string }> {}
    @llm() async reply(message: string): Promise<string> {}
  }
  async function sent(
    method: "pick" | "reply",
    script: Parameters<typeof scripted>[0],
    use: Middleware[] = [],
  ) {
    const options = { model: scripted(script), use };
    const handler = chatHandler(new Catalogue(), method, { session: () => ({ user: "ann", options }) });
    const body = JSON.stringify(message(text("Hi")));
    return (await fetchAs("ann", handler)(API, { method: "POST", headers, body })).text();
  }

  test("has only the declared properties of a record, in partial values too", async () => {
    const wire = await sent("pick", [
      call("search"),
      { text: ['{"picks":["@1"]', ',"why":"It is', ' cheap."}'] },
    ]);
    expect(wire).toContain('"done":false');
    expect(wire.match(/PRIVATE|Mug/g)).toEqual(["Mug"]);
  });

  test("has a visible tool's string as it is, though it looks like a number", async () => {
    expect(await sent("reply", [call("tracking"), "Sent."])).toContain('"output":"9400111899223197428490"');
  });

  test("has the caller's answer, whatever an event hook makes of it for listeners", async () => {
    const event: Middleware["event"] = (each) =>
      JSON.parse(JSON.stringify(each).replaceAll("help@", "[email]"));
    const wire = await sent("reply", ["Write to help@"], [{ event }]);
    expect(Array.from(wire.matchAll(/"delta":"(.*?)"/g), ([, delta]) => delta).join("")).toBe(
      "Write to help@",
    );
  });
});

test("a message that is stopped while a run hook works is kept as the hook passed it on", async () => {
  let stopped: Promise<Response> | undefined;
  const run: Middleware["run"] = async (_, next) => {
    stopped ??= app.fetch(`${API}/c1/stream`, { method: "DELETE" });
    await tick(20);
    return next(["***"]);
  };
  const app = setUp(["Hello."], { options: { use: [{ run }] } });
  await (await app.post(message(text("private")))).text();
  await stopped;
  await (await app.post({ id: "c1", messages: [{ id: "m2", role: "user", parts: [text("Hi")] }] })).text();
  expect(heard(app.requests[0])).toEqual([
    '{"message":"***"}',
    expect.stringContaining("interrupted"),
    '{"message":"***"}',
  ]);
});

test("the server's own code can read a chat, and deleting it leaves nothing that lasts", async () => {
  const inner = memoryStore();
  const lasting = new Set<string>();
  const store: Store = {
    ...inner,
    set: (key, value, ttlMs) => (ttlMs ?? lasting.add(key), inner.set(key, value, ttlMs)),
    append: (key, entry, ttlMs) => (ttlMs ?? lasting.add(key), inner.append(key, entry, ttlMs)),
    delete: (key) => (lasting.delete(key), inner.delete(key)),
  };
  const app = setUp([call("refund", { order: 5 })], { store });
  await (await app.post(message(text("Refund 5")))).text();
  const chat = await Chat.load(store, JSON.stringify(["ann", "c1"]));
  expect(chat.transcript).toMatchObject([{ content: "Refund 5" }, { status: "paused" }]);
  await app.fetch(`${API}/c1/messages`, { method: "DELETE" });
  expect([...lasting]).toEqual([]);
});

test("a server reads only what is new in a chat, and sees what another server has added or deleted", async () => {
  const inner = memoryStore();
  const read: string[] = [];
  const store: Store = {
    ...inner,
    async read(...args) {
      const entries = await inner.read(...args);
      read.push(...entries);
      return entries;
    },
  };
  const app = shopWith(["A", "B", "C", "D", "E"]);
  const [here, there] = [store, inner].map((store) => fetchAs("ann", app.serve({ store })));
  const say = async (fetch: typeof here, id: string) => {
    const body = JSON.stringify({ id: "c1", messages: [{ id, role: "user", parts: [text(id)] }] });
    await (await fetch(API, { method: "POST", headers, body })).text();
  };
  const shown = async () => (await (await here(`${API}/c1/messages`)).text()).match(/(?<="text":")\w+/g);

  await say(here, "first");
  await say(here, "second");
  await say(there, "third");
  read.length = 0;
  await say(here, "fourth");
  expect(await shown()).toEqual(["first", "A", "second", "B", "third", "C", "fourth", "D"]);
  expect(read.join()).not.toContain("first");

  await there(`${API}/c1/messages`, { method: "DELETE" });
  await say(there, "fifth");
  expect(await shown()).toEqual(["fifth", "E"]);
});

test("a store that fails ends the stream with an error", async () => {
  const inner = memoryStore();
  let broken = false;
  const append: Store["append"] = (...args) =>
    broken ? Promise.reject(new Error("private outage")) : inner.append(...args);
  const app = setUp([() => ((broken = true), "Hello.")], { store: { ...inner, append } });
  expect(await (await app.post(message(text("Hi")))).text()).toContain("The answer failed (store).");
  expect(String(app.errors)).toContain("private outage");
});

test("waitUntil gets the work that outlasts the response", async () => {
  const works: Promise<void>[] = [];
  const app = setUp(["One,| two."], { waitUntil: (work) => works.push(work) });
  await (await app.post(message(text("Count")))).body!.cancel();
  app.release();
  await Promise.all(works);
  expect(JSON.stringify(await (await app.fetch(`${API}/c1/messages`)).json())).toContain("One, two.");
});

test("the options of a view apply", async () => {
  const view = withOptions(new Shop(), { model: scripted(["Hello."]) });
  const fetch = fetchAs("ann", chatHandler(view, "flow", { session: () => ({ user: 7 }) }));
  const response = await fetch(API, { method: "POST", headers, body: JSON.stringify(message(text("Hi"))) });
  expect(await response.text()).toContain('"finishReason":"stop"');
});

class Counter {
  /** Count. */
  @llm()
  async count(to: number): Promise<string> {}
}
const session = () => undefined;

test.each([
  { make: () => chatHandler(new Shop(), "reply", {} as never), says: '"session" is required' },
  { make: () => chatHandler(new Shop(), "track", { session }), says: "is not an @llm() method" },
  { make: () => chatHandler(new Counter(), "count", { session }), says: "must take (message: string)" },
  { make: () => chatHandler(new Shop(), "reply", { session, maxBodyBytes: NaN }), says: "a whole number" },
  {
    make: () => chatHandler(new Shop(), "reply", { session, protocol: "x" as never }),
    says: '"protocol" must',
  },
])("a wrong set-up is refused at once: $says", ({ make, says }) => {
  expect(make).toThrow(says);
});

test("a session with an option outside its options is refused before the model is asked", async () => {
  const [model, onError] = [scripted(["Hello."]), jest.fn()];
  const session = () => ({ user: "ann", apiKey: "sk-ann" });
  const handler = chatHandler(withOptions(new Shop(), { model }), "reply", { session, onError });
  const body = JSON.stringify(message(text("Hi")));
  const response = await handler(new Request(API, { method: "POST", headers, body }));
  expect([response.status, model.requests]).toEqual([500, []]);
  expect(onError.mock.calls[0][0].message).toContain('"apiKey" belongs in its "options"');
});
