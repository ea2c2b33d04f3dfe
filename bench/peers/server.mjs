// A stateless Chat Completions server. The first part of the path names the work.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { expectedList, works } from "./works.mjs";

const usage = { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120 };
const envelope = { id: "chatcmpl-1", created: 1, model: "bench" };
const extraHeaders = Object.fromEntries(
  Array.from({ length: 20 }, (_, index) => [`x-extra-header-${index}`, "a value of the usual length"]),
);
const streams = new Map();
let bytes = 0;
let serial = 0;

const textOf = ({ content }) =>
  Array.isArray(content) ? content.map((part) => part.text).join("") : (content ?? "");

function events(work) {
  const event = (choices, more) =>
    `data: ${JSON.stringify({ ...envelope, object: "chat.completion.chunk", choices, ...more })}\n\n`;
  const delta = (change, finish = null) => event([{ index: 0, delta: change, finish_reason: finish }]);
  const pieces = JSON.stringify(expectedList(work)).match(/.{1,4}/g);
  const all = [
    delta({ role: "assistant", content: "" }),
    ...pieces.map((content) => delta({ content })),
    delta({}, "stop"),
  ];
  return Buffer.from(`${all.join("")}${event([], { usage })}data: [DONE]\n\n`);
}

/** `native` is false for BAML, which has the model write calls as text and reads results as text. */
function reply(work, { messages }, native) {
  const said = messages.map(textOf).join("\n");
  const results = [...said.matchAll(/(\d+):(?:x|語|"|$)/gm)].map((match) => Number(match[1]));
  const round = work.calls ? results.length / work.calls : 0;
  if (round >= work.rounds) {
    const total = results.reduce((sum, each) => sum + each, 0);
    return {
      content: JSON.stringify({ name: said.match(/customer \d+/)[0], total, tags: ["checked", "open"] }),
    };
  }
  const calls = Array.from({ length: work.calls }, (_, place) => ({
    name: `lookup${(round + place) % work.tools}`,
    args: { key: `k${round}`, count: round + place + 1 },
  }));
  if (!native) return { content: JSON.stringify(calls.map(({ name, args }) => ({ tool: name, ...args }))) };
  const toolCalls = calls.map(({ name, args }, place) => ({
    id: `call_${round}_${place}`,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  }));
  return { content: null, tool_calls: toolCalls };
}

const server = createServer(async (request, response) => {
  const [, name, contender] = request.url.split("/");
  if (name === "counted") return response.end(String([bytes, (bytes = 0)][0]));
  const work = works[name];
  const body = await text(request);
  bytes += Buffer.byteLength(body);
  if (work.streamBytes) {
    if (!streams.has(work)) streams.set(work, events(work));
    return response.writeHead(200, { "content-type": "text/event-stream" }).end(streams.get(work));
  }
  const message = { role: "assistant", ...reply(work, JSON.parse(body), contender !== "baml") };
  if (work.latencyMs) await sleep(work.latencyMs);
  const choices = [{ index: 0, message, finish_reason: message.tool_calls ? "tool_calls" : "stop" }];
  const id = `chatcmpl-${++serial}`;
  const json = JSON.stringify({ ...envelope, id, object: "chat.completion", choices, usage });
  const gzip = work.hosted && request.headers["accept-encoding"]?.includes("gzip");
  response.writeHead(200, {
    "content-type": "application/json",
    ...(work.hosted && extraHeaders),
    ...(gzip && { "content-encoding": "gzip" }),
  });
  response.end(gzip ? gzipSync(json) : json);
});
server.keepAliveTimeout = 600_000;
server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, () => process.send(server.address().port));
process.on("disconnect", () => process.exit());
