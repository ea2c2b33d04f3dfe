// Two chat servers share one Redis. The first is killed with four chats open, and the second carries them on.
import { fork, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { aiSdkClient, until, type Client } from "../support/chat-clients";
import { sendEvents, startServer, type Server, type Step } from "../support/servers";
import { kill, Redis } from "./redis";

const redis = new Redis();
const log = path.join(os.tmpdir(), `llmethod-chat-${process.pid}.log`);
const children: ChildProcess[] = [];
let model: Server;
let killed = false;
/** The clients of the second server, by the first message of their chats. */
const chats: Record<string, Client> = {};

const timesDone = (deed: string) =>
  fs
    .readFileSync(log, "utf8")
    .split("\n")
    .filter((line) => line === deed).length;

/** Does what the first message says, such as "ship 1". Until the kill, it never ends an answer. */
const obey: Step = (request, response) => {
  const { messages } = request.body;
  const [name, order] = JSON.parse(messages[1].content).message.split(" ");
  if (messages.length === 2) return { calls: [{ name, args: { order: Number(order) } }] };
  if (killed) return "All done.";
  sendEvents(response, request.render({ text: "Lost words" }).events.slice(0, -3));
};

async function startChatServer(...flags: string[]) {
  const args = [redis.url, `${model.origin}/v1`, log, ...flags];
  const child = fork(path.join(__dirname, "chat-server.ts"), args, {
    execArgv: ["--import", "llmethod/register"],
  });
  children.push(child);
  const [port] = await once(child, "message");
  const local: typeof fetch = (url, init) =>
    fetch(`http://127.0.0.1:${port}${new URL(String(url)).pathname}`, init);
  return (message: string) => aiSdkClient(local, message.replace(" ", "-"));
}

beforeAll(async () => {
  fs.writeFileSync(log, "");
  [model] = await Promise.all([startServer(obey), redis.start()]);
  const [first, second] = await Promise.all([startChatServer("hang"), startChatServer()]);
  for (const message of ["ship 1", "ship 2", "refund 3", "refund 4"]) {
    const client = await first(message);
    const sent = client.send(message);
    if (message.startsWith("refund")) await sent;
    else await until(() => client.lines().includes("assistant: Lost words"));
    if (message === "refund 4") void client.approve(true);
    chats[message] = await second(message);
  }
  await until(() => timesDone("refund 4"));
  const watching = chats["ship 1"].load();
  await until(() => chats["ship 1"].lines().includes("assistant: Lost words"));
  await kill(children[0]);
  killed = true;
  await Promise.all([
    watching,
    chats["ship 2"].send("Hello?"),
    chats["refund 3"].load(),
    chats["refund 4"].load(),
  ]);
});

afterAll(async () => {
  await Promise.all(children.map(kill));
  await Promise.all([redis.remove(), model.close()]);
  fs.rmSync(log);
});

test("a client that was watching gets the answer anew, and no finished call runs again", () => {
  expect(chats["ship 1"].lines()).toEqual(["user: ship 1", "ship({}): null", "assistant: All done."]);
  expect(timesDone("ship 1")).toBe(1);
});

test("a new message ends the lost answer, and the model hears of the call that it had made", () => {
  const { results } = model.requests.find(
    ({ body }) => body.messages.at(-1).content === '{"message":"Hello?"}',
  )!;
  expect(results).toEqual(["Done."]);
  expect(chats["ship 2"].lines().at(-1)).toBe("assistant: All done.");
  expect(timesDone("ship 2")).toBe(1);
});

test("an approval that was pending is answered on the other server", async () => {
  await chats["refund 3"].approve(true);
  expect(chats["refund 3"].lines().slice(1)).toEqual(['refund({"order":3}): null', "assistant: All done."]);
  expect(timesDone("refund 3")).toBe(1);
});

test("an approved call that was cut off is asked for again, with a warning", async () => {
  expect(chats["refund 4"].lines().slice(1)).toEqual([
    'refund({"order":4}): This call was interrupted, and may have had its effect.',
    expect.stringMatching(/^approval: .*"mayHaveRun":true/),
    'refund({"order":4}): open',
  ]);
  await chats["refund 4"].approve(false);
  expect(chats["refund 4"].lines().at(-1)).toBe("assistant: All done.");
  expect(timesDone("refund 4")).toBe(1);
});
