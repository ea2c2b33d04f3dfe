// Stores, and the chats and bulk jobs that are kept in them.
import { Chat } from "llmethod";
import { map, readRows } from "llmethod/bulk";
import { chatHandler } from "llmethod/server";
import { fileStore, memoryStore, type Store } from "llmethod/store";
import { equal, match } from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { answering, csvOf, desk, Desk, newPath, pageOf, prose, times, type Features } from "./inputs";

const ANSWER = prose(0, 600);
const model = answering(() => ({ text: [ANSWER] }), 32_000);
const question = (turn: number): string => pageOf(turn).slice(0, 300);

async function talk(chat: Chat, turns: number): Promise<Chat> {
  const view = desk(model, { chat });
  for (let turn = 0; turn < turns; turn++) await view.answer(question(turn));
  return chat;
}

/** Sends `count` messages to one handler, each to the chat that `chatOf` names. */
const served = (protocol: "ai-sdk" | "ag-ui", chatOf: (at: number) => string): Features[string] => ({
  size: 50,
  prepare: (count) => async () => {
    const session = () => ({ user: "ann", options: { model } });
    const handler = chatHandler(new Desk(), "answer", { protocol, session });
    for (let at = 0; at < count; at++) {
      const [id, text] = [`m${at}`, question(at)];
      const body =
        protocol === "ai-sdk"
          ? { id: chatOf(at), messages: [{ id, role: "user", parts: [{ type: "text", text }] }] }
          : { threadId: chatOf(at), runId: id, messages: [{ id, role: "user", content: text }] };
      const init = { method: "POST", headers: { "content-type": "application/json" } };
      const response = await handler(
        new Request("http://bench.test/", { ...init, body: JSON.stringify(body) }),
      );
      match(await response.text(), /"finish"|RUN_FINISHED/);
    }
  },
});

async function mapRows(count: number, store?: Store): Promise<void> {
  const inputs = times(count, (at): [string] => [question(at)]);
  const options = { model: answering(() => ({ result: "a" })), progress: false, store, id: store && "job" };
  for await (const { value } of map(new Desk(), "label", inputs, options)) equal(value, "a");
}

export const lasting: Features = {
  "A whole `Chat`, turns": { size: 100, prepare: (turns) => () => talk(new Chat(), turns) },
  "A whole `Chat` in a `fileStore`, turns": {
    size: 30,
    prepare: (turns) => async () => talk(await Chat.load(fileStore(newPath()), "ann"), turns),
  },
  "`Chat.from` and `transcript`, turns": {
    size: 100,
    async prepare(turns) {
      const saved = JSON.stringify(await talk(new Chat(), turns));
      return () => equal(Chat.from(JSON.parse(saved)).transcript.length, 2 * turns);
    },
  },
  "`chatHandler`, turns of one chat": served("ai-sdk", () => "chat"),
  "`chatHandler`, chats of one turn": served("ai-sdk", (at) => `chat${at}`),
  "`chatHandler` for AG-UI, chats of one turn": served("ag-ui", (at) => `chat${at}`),
  "`fileStore` `append` and `read`, entries": {
    size: 200,
    prepare: (count) => async () => {
      const store = fileStore(newPath());
      for (let at = 0; at < count; at++) await store.append("log", question(at));
      for (let at = 0; at < count; at += 10) equal((await store.read("log", at, 10)).length, 10);
    },
  },
  "`fileStore` `set` and `get`, keys that expire": {
    size: 100,
    prepare: (count) => async () => {
      const store = fileStore(newPath());
      for (let at = 0; at < count; at++) await store.set(`key/${at}`, question(at), 60_000);
      for (let at = 0; at < count; at++) equal(await store.get(`key/${at}`), question(at));
    },
  },
  "`memoryStore` `set` past `maxKeys`, keys": {
    size: 10_000,
    prepare: (count) => async () => {
      const store = memoryStore({ maxKeys: count / 2, ttlMs: 60_000 });
      for (let at = 0; at < count; at++) await store.set(`key/${at}`, "value");
    },
  },
  "`map`, rows": { size: 1_000, prepare: (count) => () => mapRows(count) },
  "`map` with a `fileStore`, rows": {
    size: 100,
    prepare: (count) => () => mapRows(count, fileStore(newPath())),
  },
  "`map` started again, saved rows": {
    size: 100,
    async prepare(count) {
      const store = fileStore(newPath());
      await mapRows(count, store);
      return () => mapRows(count, store);
    },
  },
  "`readRows` of CSV, rows": {
    size: 2_000,
    prepare(count) {
      const file = newPath(".csv");
      writeFileSync(file, csvOf(count));
      return async () => equal((await readRows(file)).length, count);
    },
  },
};
