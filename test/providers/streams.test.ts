import { once } from "node:events";
import { openai, withOptions, type Delta } from "llmethod";
import { failure } from "../support/runs";
import { APIS, sendEvents, type ApiName, type Step, type Turn, type Wire } from "../support/servers";
import { chat } from "../support/servers/chat";
import { messages } from "../support/servers/messages";
import { responses } from "../support/servers/responses";
import { Reader, Shop, useServer } from "./fixtures";
import { ask, fakeHost } from "./requests";

const server = useServer();
const streamed = { onDelta() {} };
const FACES = { chat, responses, anthropic: messages };
const DONE = "data: [DONE]\n\n";

const frame = (event: Wire) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;
const stream = (text: string) => new Response(text, { headers: { "content-type": "text/event-stream" } });

function framesOf(api: ApiName, turn: Turn): string[] {
  const body = { model: "m", messages: [], stream_options: { include_usage: true } };
  return FACES[api].events(FACES[api].respond(turn, body, 1), body).map(frame);
}

/** Park and Miller's generator, so that a failure can be repeated. */
function seeded(seed: number): (below: number) => number {
  return (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
}

describe.each(APIS)("%s", (api) => {
  const ENDING = { chat: /"finish_reason":"/, responses: /response\.completed/, anthropic: /message_delta/ }[
    api
  ];

  test.each([1, 2, 3, 4])(
    "no prefix of a valid stream gives a value or runs a tool (seed %i)",
    async (seed) => {
      const random = seeded(seed * 7919);
      const calls = [
        { name: "now", args: "" },
        { name: "add", args: { x: random(999), y: 2 } },
      ].slice(random(2));
      const turn = { thought: random(2) ? "Let me see." : undefined, text: `Take ${random(9999)} 🙂.` };
      const frames = framesOf(api, seed % 2 ? turn : { ...turn, calls });
      const before = frames.slice(0, frames.findIndex((each) => ENDING.test(each)) + 1);
      const whole = before.join("").trimEnd();
      // After each event, and at random places inside them.
      const cuts = before.flatMap((each, index) => {
        const start = before.slice(0, index).join("").length;
        return [start, start + random(each.length - 2)];
      });

      let text = "";
      const { model } = fakeHost({ api, maxRetries: 0 }, () => stream(text));
      const shop = new Shop();
      const reader = withOptions(new Reader(), { model, tools: [shop], onEvent() {} });
      for (const cut of cuts) {
        text = whole.slice(0, cut) + ["", `\n\n${DONE}`][random(2)];
        expect({ cut, code: (await failure(reader.say("?"))).code }).toEqual({ cut, code: "model" });
      }
      expect(shop.ran).toEqual([]);
      text = whole;
      expect((await ask(model, streamed)).message.content).toBe(turn.text);
    },
  );

  test.each([
    'event: error\ndata: {"message":"It died"}\n\n',
    "event: error\ndata: It died\n\n",
    frame({ error: "It died" }),
    frame({ type: "error", message: "It died" }),
    frame({ object: "error", message: "It died", code: 500 }),
    frame({ detail: "It died" }),
    frame([{ error: { message: "It died" } }]),
    'error: {"code":500,"message":"It died"}\n\n',
    '{"error":{"message":"It died"}}\n',
  ])("fails on the error frame %j, though the stream then ends well", async (error) => {
    const frames = framesOf(api, { text: "One, two." }).toSpliced(3, 0, error);
    const { model } = fakeHost({ api, maxRetries: 0 }, () => stream(frames.join("")));
    expect((await failure(ask(model, streamed))).message).toContain("It died");
  });

  test("retries a stream that breaks, withdraws its text, and marks the usage incomplete", async () => {
    const broken: Step = ({ render }, response) => {
      response.writeHead(200, { "content-type": "text/event-stream" });
      sendEvents(response, render({ text: "Wrong words" }).events.slice(0, 4));
      response.write("\n", () => response.destroy());
    };
    server().play(broken, "Hi.");
    const deltas: Delta[] = [];
    const { message, usage } = await ask(server().model(api), {
      onDelta: (delta) => void deltas.push(delta),
    });
    expect([message.content, usage.incomplete]).toEqual(["Hi.", true]);
    expect(deltas.slice(-2)).toEqual([{ type: "restart" }, { type: "text", text: "Hi." }]);
  });

  test("ends at the last event, though the server keeps the response open", async () => {
    server().play(({ render }, response) => void sendEvents(response, render({ text: "Hi." }).events));
    expect((await ask(server().model(api), streamed)).message.content).toBe("Hi.");
  });

  test("times out a stream that only keeps itself alive", async () => {
    const idle = {
      chat: { choices: [{ delta: { content: "" } }] },
      responses: { type: "keepalive" },
      anthropic: { type: "ping" },
    }[api];
    let closed: Promise<unknown> | undefined;
    server().play((_, response) => {
      const timer = setInterval(() => sendEvents(response, [idle]).write(": ping\n\n"), 10);
      closed = once(response, "close").then(() => clearInterval(timer));
    });
    const error = await failure(ask(server().model(api, { timeoutMs: 150, maxRetries: 0 }), streamed));
    expect(error.message).toContain("did not answer in time");
    await closed;
  });

  test("reads a stream that it did not ask for", async () => {
    const { model } = fakeHost({ api }, () => stream(framesOf(api, { text: "Hi." }).join("")));
    expect((await ask(model)).message.content).toBe("Hi.");
  });
});

describe("Chat Completions", () => {
  const chunks = (...choices: object[]) =>
    fakeHost({ maxRetries: 0 }, () =>
      stream(choices.map((choice) => frame({ choices: [choice] })).join("") + DONE),
    ).model;

  test.each([
    { form: "each the whole so far", pieces: ['{"x', '{"x":1', '{"x":1}'], whole: '{"x":1}' },
    { form: "after an empty placeholder", pieces: ["{}", '{"x":1}'], whole: '{"x":1}' },
    { form: "nested so as to look repeated", pieces: ['{"x":', '{"x":1}', "}"], whole: '{"x":{"x":1}}' },
  ])("reads arguments that come $form", async ({ pieces, whole }) => {
    const deltas = pieces.map((piece, index) => ({
      delta: { tool_calls: [{ index: 0, function: { name: index ? undefined : "add", arguments: piece } }] },
    }));
    const { message } = await ask(chunks(...deltas, { finish_reason: "tool_calls" }), streamed);
    expect(message.calls).toMatchObject([{ name: "add", arguments: whole }]);
  });

  test("keeps a token limit as the finish reason, though a gateway adds a stop", async () => {
    const model = chunks({ delta: { content: "Once" }, finish_reason: "length" }, { finish_reason: "stop" });
    expect((await ask(model, streamed)).finish).toBe("length");
  });

  test("times out a whole reply that sends only blank lines", async () => {
    const blanks = new ReadableStream({
      pull: (controller) =>
        new Promise((resolve) => setTimeout(resolve, 10)).then(() => controller.enqueue(Uint8Array.of(10))),
    });
    const fetch = async () => new Response(blanks, { headers: { "content-type": "application/json" } });
    const model = openai("m", { baseURL: "https://host.test", fetch, timeoutMs: 100, maxRetries: 0 });
    expect((await failure(ask(model))).message).toContain("did not answer in time");
  });
});
