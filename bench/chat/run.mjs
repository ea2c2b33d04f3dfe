// The CPU time of a chat server that streams many answers at once. See docs/performance.md.
import { fork } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";

const count = (value) => ({ type: "string", default: String(value) });
const { values } = parseArgs({ options: { chats: count(1000), deltas: count(100), blocks: count(3) } });
const [chats, deltas, blocks] = [values.chats, values.deltas, values.blocks].map(Number);
const WARM_UP_CHATS = 200;
const words = Array.from({ length: deltas }, (_, index) => (index === 0 ? "Once." : ` Word ${index}.`));

const event = (choices, more) =>
  `data: ${JSON.stringify({ id: "1", created: 1, model: "bench", object: "chat.completion.chunk", choices, ...more })}\n\n`;
const delta = (change, finish = null) => event([{ index: 0, delta: change, finish_reason: finish }]);
const pieces = words.map((content) => delta({ content }));
const usage = { prompt_tokens: 20, completion_tokens: deltas, total_tokens: 20 + deltas };

/** Emits a chat's id when its client gets a delta. The model waits for that, so no server can join two deltas. */
const received = new EventEmitter().setMaxListeners(0);
/** No answer of a block begins before all of its requests are in, so that all of them are open at once. */
let gate;

const model = createServer(async (incoming, response) => {
  const [, id] = /Story ([\w-]+)/.exec(await text(incoming));
  response
    .writeHead(200, { "content-type": "text/event-stream" })
    .write(delta({ role: "assistant", content: "" }));
  if (--gate.missing === 0) gate.resolve();
  await gate.promise;
  for (const piece of pieces) {
    response.write(piece);
    await once(received, id);
  }
  response.end(`${delta({}, "stop")}${event([], { usage })}data: [DONE]\n\n`);
}).listen({ port: 0, host: "127.0.0.1", backlog: 4096 });
await once(model, "listening");

/** Sends what `useChat` would, and checks that every delta arrives. */
async function chat(port) {
  const id = crypto.randomUUID();
  const messages = [{ id, role: "user", parts: [{ type: "text", text: `Story ${id}` }] }];
  const headers = { "content-type": "application/json" };
  const sent = request({ host: "127.0.0.1", port, method: "POST", headers, agent: false });
  const [response] = await once(
    sent.end(JSON.stringify({ id, messages, trigger: "submit-message" })),
    "response",
  );
  let body = "";
  response.setEncoding("utf8").on("data", (chunk) => {
    body += chunk;
    if (chunk.includes('"text-delta"')) received.emit(id);
  });
  await once(response, "end");
  const got = [...body.matchAll(/"delta":"(.*?)"/g)].map(([, piece]) => piece);
  if (got.join("|") !== words.join("|")) throw new Error(`A wrong answer: ${body}`);
}

const contenders = [
  { name: "llmethod", file: "llmethod.mts", args: [], execArgv: ["--import", "llmethod/register"] },
  { name: "AI SDK, as a Response", file: "ai-sdk.mjs", args: [] },
  { name: "AI SDK, piped to Node", file: "ai-sdk.mjs", args: ["pipe"] },
];

async function cpuMs({ child }) {
  child.send("cpu");
  return (await once(child, "message"))[0];
}

/** The CPU ms of one chat, when `size` run at once. */
async function block(contender, size) {
  gate = { missing: size, ...Promise.withResolvers() };
  const before = await cpuMs(contender);
  await Promise.all(Array.from({ length: size }, () => chat(contender.port)));
  return ((await cpuMs(contender)) - before) / size;
}

for (const contender of contenders) {
  const { file, args, execArgv } = contender;
  const baseURL = `http://127.0.0.1:${model.address().port}/v1`;
  contender.child = fork(new URL(file, import.meta.url), [baseURL, ...args], { execArgv });
  [contender.port] = await once(contender.child, "message");
  contender.times = [];
  await block(contender, Math.min(chats, WARM_UP_CHATS));
}
for (let round = 0; round < blocks; round++)
  for (const contender of contenders) contender.times.push(await block(contender, chats));

for (const { name, times, child } of contenders) {
  const median = times.toSorted((a, b) => a - b)[times.length >> 1];
  console.log(
    `${name}: ${median.toFixed(2)} ms of CPU a chat (${times.map((ms) => ms.toFixed(2)).join(", ")})`,
  );
  child.kill();
}
model.close();
