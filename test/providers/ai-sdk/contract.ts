import { once } from "node:events";
import { inspect } from "node:util";
import { Chat, defineTool, fallback, FewShot, Media, withOptions, type Options } from "llmethod";
import { call, failure, gather, stored } from "../../support/runs";
import { Reader, Shop, useServer } from "../fixtures";
import { ask, NOW } from "../requests";
import * as faces from "./faces";
import { sendFrames, useNativeServer, type Step } from "./server";
import type { Wire } from "../../support/servers";

const PNG = Media.fromBytes(Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), "image/png");
const PDF = Media.fromBytes(Buffer.from("%PDF-1.7"), "application/pdf");
const KEY = "key-0123456789";

export type ProviderName = keyof typeof MODEL_IDS;
/** Such as `createMistral`. */
export type CreateProvider = (settings: { baseURL: string; apiKey: string; region: string }) => Wire;

const MODEL_IDS = {
  google: "gemini-3.8-flash",
  bedrock: "us.amazon.nova-pro-v1:0",
  mistral: "mistral-large-2512",
};

/** The contract of a `Model`, as in ../contract.test.ts, for one real provider package. */
export function describeContract(name: ProviderName, create: () => CreateProvider): void {
  const server = useNativeServer(faces[name]);
  const openaiServer = useServer();
  const model = (id = MODEL_IDS[name], apiKey = KEY) =>
    create()({ baseURL: server.origin, apiKey, region: "us-east-1" })(id);
  const reader = (options: Options = {}) => withOptions(new Reader(), { model: model(), ...options });
  const sent = (index: number) => JSON.stringify(server.requests[index].body);

  describe.each([false, true])("streaming: %s", (streaming) => {
    const view = <T extends object>(instance: T, options: Options = {}): T =>
      withOptions(instance, { model: model(), onEvent: streaming ? () => {} : undefined, ...options });

    test("gives a typed result and its usage", async () => {
      server.play('{"name":"Zoë"}');
      const run = view(new Reader()).person("Zoë");
      expect(await run).toStrictEqual({ name: "Zoë" });
      expect(run.usage).toMatchObject({
        inputTokens: 100,
        outputTokens: 20,
        totalTokens: 120,
        cachedTokens: 60,
      });
      expect(run.usage.reasoningTokens).toBe(name === "google" ? 5 : 0);
      expect(run.usage.cacheWriteTokens ?? 0).toBe(name === "bedrock" ? 10 : 0);
      const [request] = server.requests;
      expect([Object.keys(request.format.properties), request.streaming]).toEqual([
        ["name", "age", "role"],
        streaming,
      ]);
    });

    test("runs parallel calls after text, and sends reasoning back from a stored chat", async () => {
      const calls = [
        { name: "add", args: { x: 1, y: 2 } },
        { name: "search", args: { query: "" } },
        { name: "now" },
      ];
      server.play(
        { thought: "Let me see.", text: "I'll look.", calls },
        { thought: "More.", ...call("now") },
        '{"result":3}',
      );
      const [shop, chat] = [new Shop(), new Chat()];
      expect(await view(shop, { chat }).total("?")).toBe(3);
      expect(shop.ran).toEqual([["add", 1, 2], ["search", "", undefined], ["now"], ["now"]]);
      await view(shop, { chat: Chat.from(stored(chat.toJSON())) }).total("Again?");
      expect(server.requests[3].results).toEqual(["3", "Error: The query is empty.", "noon", "noon"]);
      expect(sent(3)).toContain("Let me see.");
      expect(sent(3)).not.toContain("skip_thought_signature");
    });

    test("mends repeated ids, and survives a call of no such tool", async () => {
      const add = { name: "add", args: { x: 1, y: 1 }, id: "same" };
      server.play(
        { calls: [add] },
        { calls: [add] },
        { calls: [{ name: "no such.tool", id: "same" }] },
        '{"result":2}',
      );
      const run = view(new Shop()).total("?");
      expect(await run).toBe(2);
      expect(new Set(run.messages.flatMap((each) => (each.role === "tool" ? [each.callId] : []))).size).toBe(
        3,
      );
    });

    test("runs no call of a reply that was cut off", async () => {
      server.play({ ...call("search", { query: "Dear Jo" }), finish: "length" });
      const shop = new Shop();
      expect([(await failure(view(shop).total("?"))).code, shop.ran]).toEqual(["truncated", []]);
    });

    test("takes no value from a reply with an unknown ending", async () => {
      server.play({ text: "Half an ans", finish: "SOMETHING_NEW" as never });
      expect(await failure(view(new Reader()).say("?"))).toMatchObject({ code: "model", transient: false });
    });

    // Mistral's API has no such ending.
    if (name !== "mistral") {
      test("reports a filter as a refusal", async () => {
        server.play({ text: "Not this one.", finish: "refusal" });
        expect((await failure(view(new Reader()).person("?"))).code).toBe("refused");
      });
    }
  });

  test("takes examples, and a history that another API wrote", async () => {
    const shop = new Shop();
    const shots = new FewShot(shop);
    shots.llmCall("total", "1 and 2");
    await shots.toolCall("add", 1, 2);
    shots.llmReturn("total", 3);
    openaiServer().play(
      { thought: "Private.", calls: [{ name: "now", id: "first" }] },
      (_, response) => void response.writeHead(503).end(),
    );
    server.play('{"result":4}');
    const both = fallback(openaiServer().model("chat", { maxRetries: 0 }), model());
    expect(await withOptions(shop, { model: both, context: shots.messages }).total("?")).toBe(4);
    expect(server.requests[0].results).toEqual(["3", "noon"]);
    expect(sent(0)).not.toContain("Private.");
  });

  test("keeps the tools' results when it asks again with the schema and without tools", async () => {
    server.play(call("now"), "I cannot say.", '{"result":1}');
    expect(await withOptions(new Shop(), { model: model() }).total("?")).toBe(1);
    expect(server.requests.at(-1)).toMatchObject({ tools: [], format: { type: "object" } });
    expect(sent(server.requests.length - 1)).toContain("Result of now: noon");
  });

  test("sends images and PDFs, in arguments and in results", async () => {
    const scan = defineTool({ name: "scan", run: () => PNG });
    server.play({ calls: [{ name: "scan" }, { name: "scan" }] }, "A cat.");
    expect(await reader({ tools: [scan] }).look(PNG, PDF)).toBe("A cat.");
    expect([sent(1).split("iVBORw0KGgo=").length - 1, sent(1).split("JVBERi0xLjc=").length - 1]).toEqual([
      3, 1,
    ]);
  });

  test("asks again when a reply disobeys toolChoice", async () => {
    server.play("Hi.", { calls: [{ name: "now", args: {} }] });
    const reply = await ask(fallback(model()), { tools: [NOW], toolChoice: "required" });
    expect(reply.message.calls).toMatchObject([{ name: "now" }]);
    expect(sent(1)).toContain("Call one of the tools now.");
  });

  test("sends the settings that were given", async () => {
    server.play({ calls: [{ name: "now", args: {} }] });
    const parameters = { type: "object", properties: {} };
    const request = {
      system: "",
      messages: [{ role: "user", content: "?" } as const],
      temperature: 0.25,
      maxTokens: 777,
    };
    await fallback(model()).reply({
      ...request,
      tools: [{ name: "now", parameters }],
      toolChoice: { name: "now" },
    });
    const choice = {
      google: '"allowedFunctionNames":["now"]',
      bedrock: '"toolChoice":{"tool":{"name":"now"}}',
      mistral: '"tool_choice":',
    };
    for (const part of [":0.25", ":777", choice[name]]) expect(sent(0)).toContain(part);
  });

  test("streams text, and closes the connection when the reader leaves", async () => {
    server.play("One, two, three.");
    expect((await gather(reader().write("?"))).join("")).toBe("One, two, three.");
    let closed: Promise<unknown> | undefined;
    server.play((request, response) => {
      closed = once(sendFrames(response, request.frames({ text: "One, two, three." }).slice(0, 2)), "close");
    });
    for await (const text of reader().write("?")) if (text) break;
    expect(await closed).toEqual([]);
  });

  test.each(["ends", "is cut", "fails"])(
    "a stream that %s half way runs no tool, and is asked for again",
    async (how) => {
      const broken: Step = (request, response) => {
        sendFrames(
          response,
          request.frames({ text: "I'll add.", ...call("add", { x: 1, y: 2 }) }).slice(0, -2),
        );
        if (how === "fails") sendFrames(response, [faces[name].errorFrame("Busy.")]);
        if (how === "is cut") response.write("", () => response.destroy());
        else response.end();
      };
      server.play(broken, '{"result":3}');
      const shop = new Shop();
      const run = withOptions(shop, { model: model(), onEvent() {} }).total("?");
      expect([await run, shop.ran, run.usage.incomplete]).toEqual([3, [], true]);
    },
  );

  test("rejects with what onDelta throws, and a fallback does not move on", async () => {
    server.play("One, two, three.");
    const stop = new Error("Enough.");
    const onDelta = () => {
      throw stop;
    };
    const request = { system: "", messages: [{ role: "user", content: "?" } as const], tools: [], onDelta };
    expect(await failure(fallback(model(), model()).reply(request))).toBe(stop);
    expect(server.requests).toHaveLength(1);
  });

  test("cancels a request that is aborted", async () => {
    const controller = new AbortController();
    let closed: Promise<unknown> | undefined;
    server.play((_, response) => {
      closed = once(response, "close");
      controller.abort();
    });
    expect((await failure(reader({ signal: controller.signal }).say("?"))).code).toBe("aborted");
    await closed;
    expect(server.requests).toHaveLength(1);
  });

  test("retries a passing fault twice", async () => {
    server.play(server.fails(429, "Slow down."), "Hi.");
    expect(await reader().say("?")).toBe("Hi.");
    server.play(server.fails(500, "Oops."));
    expect(await failure(reader().say("?"))).toMatchObject({ code: "model", status: 500, transient: true });
    expect(server.requests).toHaveLength(3);
  });

  const secret = "My card number is 4111 1111";
  test.each([
    {
      fault: "a wrong key",
      status: 401,
      said: `Incorrect API key: ${KEY}`,
      code: "model",
      message: /rejected the API key/,
    },
    {
      fault: "an echo of the request",
      status: 400,
      said: `Bad: ${secret}`,
      code: "model",
      message: /HTTP 400: Bad/,
    },
    {
      fault: "an overlong prompt",
      status: 400,
      said: "Input is too long for requested model.",
      code: "context",
      message: /context/,
    },
  ])(
    "explains $fault at once, and shows neither key nor conversation",
    async ({ status, said, code, message }) => {
      server.play(server.fails(status, said));
      const error = await failure(reader().say(secret));
      expect([error.code, error.message, server.requests.length]).toEqual([
        code,
        expect.stringMatching(message),
        1,
      ]);
      expect(inspect(error, { depth: null })).not.toMatch(/0123456789|4111/);
    },
  );

  test("does without a schema that the server rejects, and remembers", async () => {
    server.play((request, response) =>
      request.format
        ? (server.fails(400, "The schema has too many states.") as Wire)(request, response)
        : '{"name":"Ann"}',
    );
    const view = reader();
    expect([await view.person("?"), await view.person("?")]).toEqual([{ name: "Ann" }, { name: "Ann" }]);
    expect(server.requests.map(({ format }) => format !== undefined)).toEqual([true, false, false]);
    expect(server.requests[2].system).toContain("In years.");
  });

  test("refuses an apiKey that it cannot apply", async () => {
    expect((await failure(reader({ apiKey: "a tenant's" }).say("?"))).code).toBe("setup");
  });

  test("shares no cached reply between two keys", async () => {
    server.play("For Ann.", "For Bob.");
    const cache = new Map();
    const [ann, bob] = ["key-of-ann", "key-of-bob"].map((key) =>
      reader({ model: model(undefined, key), cache }),
    );
    expect([await ann.say("?"), await bob.say("?"), await ann.say("?")]).toEqual([
      "For Ann.",
      "For Bob.",
      "For Ann.",
    ]);
  });

  if (name === "google") {
    test("tells the model of a call that the server could not parse", async () => {
      server.play({ finish: "MALFORMED_FUNCTION_CALL" as never }, '{"result":1}');
      expect(await withOptions(new Shop(), { model: model() }).total("?")).toBe(1);
      expect(sent(1)).toContain("MALFORMED_FUNCTION_CALL");
    });
  }

  if (name === "bedrock") {
    test("marks the instructions for Claude's prompt cache", async () => {
      server.play('{"result":1}');
      await withOptions(new Shop(), { model: model("us.anthropic.claude-sonnet-4-6") }).total("?");
      expect(server.requests[0].body.system.at(-1)).toEqual({ cachePoint: { type: "default" } });
    });
  }
}
