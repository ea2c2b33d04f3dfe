import { once } from "node:events";
import { inspect } from "node:util";
import Anthropic from "@anthropic-ai/sdk";
import {
  anthropic,
  Chat,
  defineTool,
  fallback,
  FewShot,
  Media,
  openai,
  withOptions,
  type Options,
} from "llmethod";
import OpenAI from "openai";
import { call, failure, gather, stored } from "../support/runs";
import { APIS, httpError, sendEvents, sendJson, type ApiName, type Step } from "../support/servers";
import { Reader, Shop, useServer } from "./fixtures";

const server = useServer();
const PNG = Media.fromBytes(Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), "image/png");
const PDF = Media.fromBytes(Buffer.from("%PDF-1.7"), "application/pdf");
const KEY = "key-0123456789";

function usersClient(api: ApiName, maxRetries?: number) {
  const { origin } = server();
  return api === "anthropic"
    ? anthropic("test-model", { client: new Anthropic({ baseURL: origin, apiKey: KEY, maxRetries }) })
    : openai("test-model", { api, client: new OpenAI({ baseURL: `${origin}/v1`, apiKey: KEY, maxRetries }) });
}

const hosts = ["the vendor", "a compatible server", "the user's client"] as const;
const cases = APIS.flatMap((api) => hosts.map((host) => ({ api, host })));

describe.each(cases)("$api through $host", ({ api, host }) => {
  const vendor = host === "the vendor";
  const model = (maxRetries?: number) =>
    host === "the user's client"
      ? usersClient(api, maxRetries)
      : server().model(api, { vendor, apiKey: KEY, maxRetries });

  describe.each([false, true])("streaming: %s", (streaming) => {
    const view = <T extends object>(instance: T, options: Options = {}): T =>
      withOptions(instance, { model: model(), onEvent: streaming ? () => {} : undefined, ...options });

    test("gives a typed result and its usage", async () => {
      server().play('{"name":"Zoë 🙂","age":null,"role":null}');
      const run = view(new Reader()).person("Zoë");
      expect(await run).toStrictEqual({ name: "Zoë 🙂" });
      const usage = {
        inputTokens: 100,
        outputTokens: 20,
        totalTokens: 120,
        cachedTokens: 60,
        reasoningTokens: 5,
        ...(api === "anthropic" && { cacheWriteTokens: 10 }),
      };
      expect(run.usage).toEqual(usage);
      const [request] = server().requests;
      expect(request.format?.strict).toBe(true);
      expect(request.system.includes("In years.")).toBe(!vendor);
      expect(request.body.stream ?? false).toBe(streaming);
      expect(request.headers.authorization).toBe(`Bearer ${KEY}`);
    });

    test("runs parallel calls after text, and sends reasoning back", async () => {
      const calls = [
        { name: "add", args: { x: 1, y: 2 } },
        { name: "search", args: { query: "", cursor: null } },
        { name: "now", args: "" },
      ];
      server().play(
        { thought: "Let me see.", text: "I'll look.", calls },
        { thought: "More.", ...call("now") },
        '{"result":3}',
      );
      const shop = new Shop();
      expect(await view(shop).total("?")).toBe(3);
      expect(shop.ran).toEqual([["add", 1, 2], ["search", "", undefined], ["now"], ["now"]]);
      const last = server().requests[2];
      expect(last.results).toEqual(["3", expect.stringContaining("The query is empty."), "noon", "noon"]);
      expect(JSON.stringify(last.body)).toContain("Let me see.");
      expect(last.format !== undefined).toBe(vendor);
      expect(server().rejections).toEqual([]);
    });

    test("mends missing and repeated ids, and survives a bad call", async () => {
      const add = (id: string, y = 1) => ({ name: "add", args: { x: 1, y }, id });
      const bad = { name: "no such.tool", args: '{"x":', id: "same" };
      server().play({ calls: [add(""), add("same"), add("same", 2)] }, { calls: [bad] }, '{"result":2}');
      const run = view(new Shop()).total("?");
      expect(await run).toBe(2);
      expect(new Set(run.messages.flatMap((each) => (each.role === "tool" ? [each.callId] : []))).size).toBe(
        4,
      );
    });

    test("runs a call that was sent twice once, and every call with an id of its own", async () => {
      const add = (id: string, args: string) => ({ name: "add", args, id });
      const [a, b] = [add("a", '{"x":1,"y":2}'), add("b", '{"x":1,"y":2}')];
      server().play({ calls: [a, b, add("a", '{"y": 2, "x": 1}'), b] }, '{"result":2}');
      const shop = new Shop();
      await view(shop).total("?");
      expect(shop.ran).toEqual([
        ["add", 1, 2],
        ["add", 1, 2],
      ]);
    });

    test("runs no call of a reply that was cut off", async () => {
      server().play({ ...call("search", '{"query":"Dear Jo'), finish: "length" });
      const shop = new Shop();
      expect((await failure(view(shop).total("?"))).code).toBe("truncated");
      expect(shop.ran).toEqual([]);
    });

    test("reports a refusal", async () => {
      server().play({ text: "Not this one.", finish: "refusal" });
      const error = await failure(view(new Reader()).person("?"));
      expect(error).toMatchObject({ code: "refused", message: expect.stringContaining("Not this one.") });
    });
  });

  const reader = (options: Options = {}) => withOptions(new Reader(), { model: model(), ...options });

  test("is strict only where that says the type exactly", async () => {
    const examples = [
      ["labels", { a: "b" }, false],
      ["patch", { price: null }, api === "anthropic"],
      ["shape", { result: { kind: "line", length: 2 } }, true],
      ["pair", { result: ["a", 1] }, false],
      ["tree", { label: "a", children: [{ label: "b", children: [] }] }, api !== "anthropic"],
    ] as const;
    for (const [method, reply, strict] of examples) {
      server().play(JSON.stringify(reply));
      expect(await reader()[method]("?")).toEqual("result" in reply ? reply.result : reply);
      const { format, system } = server().requests[0];
      expect([method, format?.strict ?? false, server().rejections]).toEqual([method, strict, []]);
      if (!format) expect(system).toContain('"type":"object"');
    }
  });

  test("offers a tool whose parameters are a union, and holds its calls to that", async () => {
    const by = (name: string) => ({ properties: { [name]: { type: "string" } }, required: [name] });
    const parameters = { type: "object", oneOf: [by("id"), by("email")] } as const;
    const find = defineTool({ name: "find", parameters, run: () => "Found." });
    const calls = [{ id: "1" }, { id: "1", email: "a" }].map((args) => ({ name: "find", args }));
    server().play({ calls }, "Done.");
    await reader({ tools: [find] }).say("?");
    const { tools, results } = server().requests[1];
    expect(Object.keys(tools[0].schema.properties)).toEqual(["id", "email"]);
    expect(tools[0].schema.description).toContain(JSON.stringify(parameters.oneOf));
    expect(results).toEqual(["Found.", expect.stringContaining("did not run")]);
  });

  test("takes examples, and a history that another API wrote", async () => {
    const shop = new Shop();
    const shots = new FewShot(shop);
    shots.llmCall("total", "1 and 2");
    await shots.toolCall("add", 1, 2);
    shots.llmReturn("total", 3);
    const other = server().model(APIS[(APIS.indexOf(api) + 1) % 3], { maxRetries: 0 });
    server().play(
      { thought: "Private.", calls: [{ name: "now", id: "first" }] },
      httpError(503, "Down."),
      '{"result":4}',
    );
    expect(
      await withOptions(shop, { model: fallback(other, model()), context: shots.messages }).total("?"),
    ).toBe(4);
    expect(shop.ran).toEqual([["add", 1, 2], ["now"]]);
    const last = server().requests[2];
    expect([last.api, last.results]).toEqual([api, ["3", "noon"]]);
    expect(JSON.stringify(last.body)).not.toContain("Private.");
  });

  test("carries a chat between methods, whose prompts differ", async () => {
    const chat = new Chat();
    server().play({ thought: "Hm.", text: "Hello." }, { thought: "Hm.", text: '{"name":"Ann"}' }, "");
    await reader({ chat }).say("Hi.");
    expect(await reader({ chat: Chat.from(stored(chat.toJSON())) }).person("Ann")).toEqual({ name: "Ann" });
  });

  test("sends images and PDFs, in arguments and in results", async () => {
    const scan = defineTool({ name: "scan", run: () => PNG });
    server().play({ calls: [{ name: "scan" }, { name: "scan" }] }, "A cat.");
    expect(await reader({ tools: [scan] }).look(PNG, PDF)).toBe("A cat.");
    const sent = JSON.stringify(server().requests[1].body);
    const [image, paper] = {
      chat: ['{"url":"data:image/png;base64,iVBORw0KGgo="}', '"file_data":"data:application/pdf;base64,'],
      responses: [
        '"image_url":"data:image/png;base64,iVBORw0KGgo="',
        '"file_data":"data:application/pdf;base64,',
      ],
      anthropic: ['"media_type":"image/png","data":"iVBORw0KGgo="', '"type":"document"'],
    }[api];
    expect([sent.split(image).length - 1, sent.split(paper).length - 1]).toEqual([3, 1]);
  });

  test("sends the settings that were given, and no others", async () => {
    server().play("Hi.");
    await reader().say("?");
    await reader({
      maxTokens: 50_000,
      providerOptions: { openai: { seed: 1 }, anthropic: { speed: "fast" } },
    }).say("?");
    const [plain, set] = server().requests.map(
      ({ body: { model, messages, input, system, instructions, ...rest } }) => rest,
    );
    const always = {
      chat: vendor ? { store: false } : {},
      responses: { store: false },
      anthropic: { max_tokens: 16_384 },
    }[api];
    const limit =
      api === "responses"
        ? "max_output_tokens"
        : api === "chat" && vendor
          ? "max_completion_tokens"
          : "max_tokens";
    expect(plain).toEqual(always);
    expect(set).toEqual({
      ...always,
      [limit]: 50_000,
      ...(api === "anthropic" ? { speed: "fast", stream: true } : { seed: 1 }),
    });
  });

  test("streams text, and closes the connection when the reader leaves", async () => {
    server().play("One, two, three.");
    expect((await gather(reader().write("?"))).join("")).toBe("One, two, three.");
    let closed: Promise<unknown> | undefined;
    server().play((request, response) => {
      closed = once(
        sendEvents(response, request.render({ text: "One, two, three." }).events.slice(0, 4)),
        "close",
      );
    });
    for await (const text of reader().write("?")) if (text) break;
    expect(await closed).toEqual([]);
  });

  test.each(["ends", "is cut", "fails"])("rejects when a stream %s half way", async (how) => {
    server().play((request, response) => {
      sendEvents(response, request.render({ text: '{"name":"Ann"}' }).events.slice(0, -3));
      if (how === "fails")
        sendEvents(response, [{ type: "error", error: { type: "overloaded_error", message: "Busy." } }]);
      if (how === "is cut") response.write("\n", () => response.destroy());
      else response.end();
    });
    const error = await failure(reader({ model: model(0), onEvent() {} }).person("?"));
    expect([error.code, error.transient, error.usage.incomplete]).toEqual(["model", true, true]);
    if (how === "fails") expect(error.message).toContain("Busy");
  });

  test("rejects with what onDelta throws, and a fallback does not move on", async () => {
    server().play("One, two, three.");
    const stop = new Error("Enough.");
    const onDelta = () => {
      throw stop;
    };
    const request = { system: "", messages: [{ role: "user", content: "?" } as const], tools: [], onDelta };
    expect(await failure(fallback(model(), model()).reply(request))).toBe(stop);
    expect(server().requests).toHaveLength(1);
  });

  test("cancels a request that is aborted", async () => {
    const controller = new AbortController();
    let closed: Promise<unknown> | undefined;
    server().play((_, response) => {
      closed = once(response, "close");
      controller.abort();
    });
    expect((await failure(reader({ signal: controller.signal }).say("?"))).code).toBe("aborted");
    await closed;
    expect(server().requests).toHaveLength(1);
  });

  test("retries twice, and no more", async () => {
    server().play(httpError(429, "Slow down."), "Hi.");
    expect(await reader().say("?")).toBe("Hi.");
    server().play(httpError(500, "Oops."));
    expect(await failure(reader().say("?"))).toMatchObject({ code: "model", status: 500, transient: true });
    expect(server().requests).toHaveLength(3);
  });

  const secret = "My card number is 4111 1111";
  const page =
    (status: number): Step =>
    (_, response) =>
      void response
        .writeHead(status, { "content-type": "text/html" })
        .end("<html><title>Gateway</title><p>Sorry</p></html>");
  const echo: Step = (request, response) =>
    sendJson(response, 400, { error: { message: `Bad: ${JSON.stringify(request.body).slice(-350)}` } });

  test.each<[string, Step, RegExp, boolean]>([
    [
      "a wrong key",
      httpError(401, `Incorrect API key provided: ${KEY}`),
      /rejected the API key.*Check apiKey/,
      false,
    ],
    [
      "an unknown model",
      httpError(404, "model: test-model"),
      /not a model that the server knows.*listModels/,
      false,
    ],
    [
      "a setting",
      httpError(400, "Unsupported parameter: 'temperature'"),
      /not take this temperature.*Leave/,
      false,
    ],
    ["a rate limit", httpError(429, "Slow down."), /limiting the rate.*fallback/, true],
    ["an error page", page(502), /HTML page titled "Gateway"/, true],
    ["a web site", page(200), /not answer as a model server.*Check baseURL/, false],
    ["a dropped connection", (_, response) => void response.destroy(), /could not be reached.*running/, true],
    [
      "a reply of another shape",
      (_, response) => sendJson(response, 200, { hello: secret }),
      /Check baseURL/,
      false,
    ],
    ["an echo of the request", echo, /HTTP 400: Bad/, false],
  ])("explains %s, and shows neither key nor conversation", async (_, step, message, transient) => {
    server().play(step);
    const error = await failure(reader({ model: model(0) }).say(secret));
    expect([error.code, error.transient]).toEqual(["model", transient]);
    expect(error.message).toMatch(message);
    expect(inspect(error, { depth: null })).not.toMatch(/0123456789|4111/);
  });

  if (!vendor) {
    test("asks again with the schema and without tools, only if the answer does not decode", async () => {
      server().play({ thought: "Hm.", ...call("now") }, "I cannot say.", '{"result":1}');
      expect(await withOptions(new Shop(), { model: model() }).total("?")).toBe(1);
      const sent = server().requests.map(({ tools, format }) => [tools.length, format !== undefined]);
      expect(sent).toEqual([
        [3, false],
        [3, false],
        [0, true],
      ]);
    });
  }

  test("does without a schema that the server rejects, and remembers", async () => {
    server().play((request, response) =>
      request.format
        ? sendJson(response, 400, { error: { message: "This response_format or grammar is unavailable" } })
        : '{"name":"Ann"}',
    );
    const view = reader();
    await view.person("?");
    const before = server().requests.length;
    expect(await view.person("?")).toEqual({ name: "Ann" });
    expect(
      server()
        .requests.slice(before)
        .map(({ system }) => system),
    ).toEqual([expect.stringContaining("In years.")]);
  });
});
