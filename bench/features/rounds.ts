// Tool loops, and what stands round their requests.
import { anthropic, openai, PausedError, resume, Toolbox, type Middleware, type Options } from "llmethod";
import { saveEvents } from "llmethod/evals";
import { connect, serve } from "llmethod/mcp";
import { evaluate, format, parse } from "llmethod/script";
import { fileStore, memoryStore } from "llmethod/store";
import { traced } from "llmethod/telemetry";
import { replay, scripted } from "llmethod/testing";
import { files, sandbox } from "llmethod/tools";
import { equal, ok } from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  answering,
  desk,
  Desk,
  find,
  finding,
  newPath,
  pageOf,
  prose,
  scriptOf,
  times,
  toolsOf,
} from "./inputs";
import type { Features } from "./inputs";

const usage = { input_tokens: 1, output_tokens: 1, prompt_tokens: 1, completion_tokens: 1 };
const chatCall = (id: string) => ({
  id,
  type: "function" as const,
  function: { name: "find", arguments: '{"id":1}' },
});

/** A response of each API: a call with this id, or else the answer. */
const responses = {
  chat: (id?: string) => ({
    choices: [
      {
        message: { role: "assistant", content: id ? null : "ok", tool_calls: id && [chatCall(id)] },
        finish_reason: "stop",
      },
    ],
  }),
  responses: (id?: string) => ({
    status: "completed",
    output: [
      id
        ? { type: "function_call", call_id: id, ...chatCall(id).function }
        : { type: "message", role: "assistant", content: [{ type: "output_text", text: "ok" }] },
    ],
  }),
  anthropic: (id?: string) => ({
    stop_reason: id ? "tool_use" : "end_turn",
    content: [id ? { type: "tool_use", id, name: "find", input: { id: 1 } } : { type: "text", text: "ok" }],
  }),
};

const overApi = (api: keyof typeof responses): Features[string] => ({
  size: 20,
  prepare(count) {
    let sent = 0;
    const fetch = async () =>
      Response.json({ ...responses[api](++sent % (count + 1) ? `c${sent}` : undefined), usage });
    const settings = { baseURL: "http://bench.test/v1", apiKey: "bench", fetch };
    const view = desk(api === "anthropic" ? anthropic("m", settings) : openai("m", { ...settings, api }));
    return async () => equal(await view.answer("?"), "ok");
  },
});

const loopWith = (options: () => Options, size = 20, contextWindow?: number): Features[string] => ({
  size,
  prepare: (count) => async () =>
    equal(await desk(finding(count, contextWindow), options()).answer("?"), "ok"),
});

const passOn: Middleware = {
  run: (args, next) => next(args),
  request: (request, next) => next(request),
  tool: (call, next) => next(call),
};

export const rounds: Features = {
  "Chat Completions, rounds": overApi("chat"),
  "Responses, rounds": overApi("responses"),
  "Anthropic Messages, rounds": overApi("anthropic"),
  "A tool loop, rounds": loopWith(() => ({})),
  "With three middleware, rounds": loopWith(() => ({ use: times(3, () => ({ ...passOn })) })),
  "With a listener, rounds": loopWith(() => ({ onEvent() {} })),
  "With `saveEvents`, rounds": loopWith(() => ({ onEvent: saveEvents(newPath(".jsonl")) })),
  "With `traced()`, rounds": loopWith(() => ({ onEvent: traced({ content: true }) })),
  "With `cache`, rounds": loopWith(() => ({ cache: new Map() })),
  "With `memoryStore`, rounds": loopWith(() => ({ store: memoryStore() })),
  "With `fileStore`, rounds": loopWith(() => ({ store: fileStore(newPath()) })),
  "Compacted in a window of 32,000, rounds": loopWith(() => ({}), 200, 32_000),
  "After a sensitive answer, rounds": {
    size: 20,
    prepare: (count) => () =>
      desk(scripted([{ calls: [{ name: "pin" }] }, ...times(count, find), "ok"]), {
        prompt: () => "471108",
      }).answer("?"),
  },
  "A `recall` by handle and by query, results": {
    size: 100,
    prepare: (count) => () => {
      const recalls = [{ handle: "r2" }, { query: "Page 1. nowhere" }].map((args) => ({
        name: "recall",
        args,
      }));
      const calls = times(count, (id) => find(id).calls[0]);
      return desk(scripted([{ calls }, { calls: recalls }, "ok"]), { maxToolResultChars: 1_000 }).answer("?");
    },
  },
  "Recorded by `replay`, rounds": {
    size: 20,
    prepare: (count) => () =>
      desk(replay(newPath(".json"), { model: finding(count), record: true })).answer("?"),
  },
  "Pause and `resume`, earlier rounds": {
    size: 20,
    prepare: (count) => async () => {
      const view = desk(scripted([...times(count, find), { calls: [{ name: "close" }] }, "ok"]));
      const { state, pending } = (await view.answer("?").catch((error) => error)) as PausedError;
      equal(await resume(view, JSON.parse(JSON.stringify(state)), { [pending[0].id]: true }), "ok");
    },
  },
  "One reply with `memoryStore`, tool calls": {
    size: 20,
    prepare: (count) => () => {
      const calls = times(count, (id) => find(id).calls[0]);
      return desk(scripted([{ calls }, "ok"]), { store: memoryStore() }).answer("?");
    },
  },
  "`Promise.all` under `rateLimit`, calls": {
    size: 500,
    prepare(count) {
      const view = desk(
        answering(() => ({ result: "a" })),
        { rateLimit: { requests: 1e9, perMs: 1_000 } },
      );
      return () => Promise.all(times(count, (at) => view.label(`Text ${at}`)));
    },
  },
  "`defineTool` and a first tool search, tools": {
    size: 300,
    prepare: (count) => () => desk(scripted(["ok"]), { tools: toolsOf(count) }).answer(prose(0, 100)),
  },
  "A later call with a new list and `find_tools`, tools": {
    size: 300,
    prepare(count) {
      const tools = toolsOf(count);
      const search = { calls: [{ name: "find_tools", args: { query: prose(1, 40) } }] };
      return () => desk(scripted([search, "ok"]), { tools: [...tools, new Desk()] }).answer(prose(0, 100));
    },
  },
  "`Toolbox.call`, calls": {
    size: 10,
    prepare(count) {
      const toolbox = new Toolbox(new Desk());
      const calls = times(count, (at) => chatCall(`c${at}`));
      const message = { role: "assistant" as const, content: null, tool_calls: calls };
      return async () =>
        equal(
          (await toolbox.call({ choices: [{ message, finish_reason: "tool_calls" }] })).length,
          count + 1,
        );
    },
  },
  "Script `parse` and `format`, tools": {
    size: 100,
    prepare(count) {
      const text = scriptOf(count);
      return () => format(parse(text));
    },
  },
  "A script's run, rounds": {
    size: 20,
    prepare: (count) => async () => {
      const model = scripted([...times(count, () => ({ calls: [{ name: "t0" }] })), "ok"]);
      const options = { model, maxSteps: Infinity, cache: false };
      equal(await evaluate(`Tools: t0\n\nGo.\n---\n${scriptOf(1)}`, options), "ok");
    },
  },
  "`files()` `find` and `read`, files": {
    size: 200,
    prepare(count) {
      const root = newPath();
      for (let at = 0; at < count; at++) {
        mkdirSync(join(root, `${at % 20}`), { recursive: true });
        writeFileSync(join(root, `${at % 20}/${at}.txt`), pageOf(at));
      }
      const reads = times(count / 10, (at) => ({
        calls: [{ name: "read", args: { filename: `${at % 20}/${at}.txt` } }],
      }));
      const replies = [{ calls: [{ name: "find", args: { pattern: "*.txt" } }] }, ...reads, "ok"];
      return () => desk(scripted(replies), { tools: [files({ root })] }).answer("?");
    },
  },
  "`sandbox()`, calls from its code": {
    size: 100,
    prepare(count) {
      const code = `let chars = 0; for (let id = 0; id < ${count}; id++) chars += tools.find({ id }).length; chars`;
      const tools = [sandbox({ tools: [new Desk()] })];
      const model = answering(
        ({ messages }) => messages[2]?.content ?? { calls: [{ name: "javascript", args: { code } }] },
      );
      return async () => ok(Number(await desk(model, { tools, maxSteps: Infinity }).answer("?")) > count);
    },
  },
  "MCP over HTTP, both ends, calls": {
    size: 5,
    async prepare(count) {
      const tools = [await connect((await serve(new Desk(), { port: 0 })).url!)];
      return () => desk(finding(count), { tools }).answer("?");
    },
  },
};
