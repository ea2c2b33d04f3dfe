import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { Validator } from "@cfworker/json-schema";
import { llm, local, withOptions, type Message, type Model } from "llmethod";
import { Reader } from "../providers/fixtures";
import { folder, toyModel } from "./toy-model";

type Request = Parameters<Model["reply"]>[0];
type Schema = NonNullable<Request["result"]>;

const user = (content: string): Message => ({ role: "user", content });
const ask = (model: Model, request: Partial<Request> = {}) =>
  model.reply({ system: "", messages: [user("Go.")], tools: [], ...request });
const object = (properties: Record<string, Schema>, required = Object.keys(properties)): Schema => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});
const faults = (schema: Schema, json: string) =>
  new Validator(structuredClone(schema) as object, "2020-12").validate(JSON.parse(json)).errors;
const failure = (code: string, message: RegExp) => ({
  code,
  message: expect.stringMatching(message) as string,
});

const add = { name: "add", description: "Adds.", parameters: object({ x: { type: "integer" } }) };
const noiseFile = toyModel("noise", { likes: { '"': 4, "}": 3, "]": 3, ",": 3, "@": 3, ".": 3, "{": 1 } });
const noise = local(noiseFile);
const greeterFile = toyModel("greeter", { says: ["Hel", "lo ", "wörld"] });
const greeter = local(greeterFile);

/** Replies to one request under several seeds. */
function samples(request: Partial<Request>, count = 6) {
  const seeded = (seed: number) => ({ ...request, temperature: 1.5, providerOptions: { local: { seed } } });
  return Promise.all(Array.from({ length: count }, (_, seed) => ask(noise, seeded(seed))));
}

describe("a model that writes noise still gives", () => {
  const flag: Schema = { type: "boolean" };
  const tree = object({ children: { type: "array", items: { $ref: "#/$defs/Tree" }, maxItems: 1 } });
  const formats = ["email", "uuid", "time", "ipv4"].map((format) => [format, { type: "string", format }]);

  // Each must also vary: a grammar that allowed only null or "" would fit too.
  test.each([
    ["optional properties", object({ a: flag, b: flag, c: flag }, ["b"])],
    ["a union", { anyOf: [object({ kind: { const: "a" } }), object({ kind: { const: "b" }, on: flag })] }],
    ["anything", {}],
    ["a nullable object", { ...object({ on: flag }), type: ["object", "null"] }],
    ["a map", { type: "object", additionalProperties: flag, propertyNames: { pattern: "^k\\d$" } }],
    ["keys by pattern", { ...object({}), patternProperties: { "^k\\d$": flag } }],
    ["a recursive type", { $ref: "#/$defs/Tree" }],
    ["a tuple", { type: "array", prefixItems: [flag, { type: "number" }], items: false, minItems: 1 }],
    [
      "a bounded list",
      { type: "array", items: { type: "integer", minimum: -2, maximum: 3 }, minItems: 2, maxItems: 3 },
    ],
    ["a bounded string", { type: "string", minLength: 2, maxLength: 4 }],
    ["a pattern", { type: "string", pattern: '^(ab|[^\\w\\s]){2}-\\d+"\\\\$' }],
    ["awkward literals", { enum: ['a"b', "a\\b", "añ😀", "a, b: c", 1, 12, null, { k: [1, 2] }] }],
    [
      "an intersection",
      {
        allOf: [
          { properties: { a: flag }, required: ["a"] },
          { properties: { b: flag }, required: ["b"] },
        ],
      },
    ],
    ["a date", { type: "string", format: "date-time" }],
    ...formats,
  ] as [string, Schema][])("%s", async (_, schema) => {
    const result = { ...object({ result: schema }), $defs: { Tree: tree } };
    const texts = (await samples({ result })).map(({ message }) => message.content);
    expect(texts.flatMap((text) => faults(result, text))).toEqual([]);
    expect(new Set(texts).size).toBeGreaterThan(1);
  });

  test("well-typed calls or a well-typed result when both are allowed", async () => {
    const result = object({ name: { enum: ["add", "other"] } });
    const messages = (await samples({ tools: [add], result }, 12)).map(({ message }) => message);
    const calls = messages.flatMap((message) => message.calls ?? []);
    const answers = messages.filter((message) => !message.calls);
    expect(Math.min(calls.length, answers.length)).toBeGreaterThan(0);
    expect(calls.flatMap((call) => faults(add.parameters, call.arguments))).toEqual([]);
    expect(answers.flatMap(({ content }) => faults(result, content))).toEqual([]);
    expect(new Set(calls.map(({ id }) => id)).size).toBe(calls.length);
  });
});

describe("replies", () => {
  async function streamed(model: Model, request: Partial<Request> = {}) {
    const deltas: string[] = [];
    const reply = await ask(model, {
      ...request,
      onDelta: (delta) => deltas.push("text" in delta ? delta.text : ""),
    });
    return { ...reply, deltas };
  }
  const head = '{"name": "add", "arguments": ';

  test("stream as text and count their tokens", async () => {
    const { message, finish, usage, deltas } = await streamed(greeter);
    expect([message.content, finish, deltas]).toEqual(["Hello wörld", "stop", ["Hel", "lo ", "wörld"]]);
    expect(usage).toMatchObject({ outputTokens: 3, totalTokens: usage.inputTokens + 3 });
  });

  test.each([
    [
      "spaces before punctuation, under Llama 3's tokenizer",
      ["cat", " .", "/a", " !", "= b", " ,", " é"],
      "llama-bpe",
    ],
    ["a replacement character at the end", ["It is", " \ufffd"], undefined],
  ])("keep %s", async (_, says, family) => {
    const { message, deltas } = await streamed(local(toyModel(`says-${family}`, { says, family })));
    expect([message.content, deltas.join("")]).toEqual([says.join(""), says.join("")]);
  });

  test.each(["100000000000000000000", "0.00000000000000000016", "1e100"])(
    "keep every digit of %s",
    async (number) => {
      // The last digit is a piece of its own, so that a grammar which stopped short would give another number.
      const says = [number.slice(0, 2), number.slice(2, -1), `${number.at(-1)}}`];
      const model = local(toyModel(number, { says, likes: { "}": 9 } }));
      const { message } = await ask(model, { result: object({ result: { type: "number" } }) });
      expect(message.content).toBe(`{"result": ${number}}`);
    },
  );

  test("keep calls out of the text, with their tags or without", async () => {
    const call = { name: "add", arguments: '{"x": 7}' };
    const tagged = toyModel("tagged", {
      says: ["1 <", " 2. ", "<tool", "_call>"],
      likes: { "7": 9, "}": 12 },
    });
    const bare = toyModel("bare", { says: [head.slice(0, 5), head.slice(5)], likes: { "7": 9, "}": 12 } });
    const first = await streamed(local(tagged), { tools: [add], maxTokens: 70 });
    expect(first.message).toMatchObject({ content: "1 < 2.", calls: [call] });
    expect(first.deltas.join("")).toBe("1 < 2.");
    expect(await streamed(local(bare), { tools: [add] })).toMatchObject({
      message: { calls: [call] },
      deltas: [],
    });
  });

  test("are read as the result when it could be taken for a call", async () => {
    const result = object({ name: { const: "add" }, arguments: object({ x: { const: "<tool_call>" } }) });
    const { message } = await ask(local(toyModel("brace", { likes: { "{": 9 } })), { tools: [add], result });
    expect(message).toEqual({ role: "assistant", content: `${head}{"x": "<tool_call>"}}` });
  });

  test("are the same each time unless a temperature is given", async () => {
    const twice = async (request: Partial<Request>) => {
      const replies = await Promise.all([1, 2].map(() => ask(noise, { maxTokens: 30, ...request })));
      return new Set(replies.map(({ message }) => message.content)).size;
    };
    expect(await twice({})).toBe(1);
    expect(await twice({ temperature: 2 })).toBe(2);
    expect(await twice({ temperature: 2, providerOptions: { local: { seed: 1 } } })).toBe(1);
  });

  test("end at maxTokens, and when they go round in a circle", async () => {
    expect(await ask(greeter, { maxTokens: 2 })).toMatchObject({
      finish: "length",
      message: { content: "Hello " },
    });
    const { finish, usage } = await ask(noise);
    expect(finish).toBe("length");
    expect(usage.outputTokens).toBeLessThan(400);
  });

  test("stop on an abort or a listener's error, and leave the model usable", async () => {
    const reason = new Error("enough");
    const stop = new AbortController();
    const aborted = Array.from({ length: 6 }, () =>
      ask(noise, { signal: stop.signal, onDelta: () => stop.abort(reason) }),
    );
    for (const reply of await Promise.allSettled(aborted))
      expect(reply).toEqual({ status: "rejected", reason });
    const onDelta = (): never => {
      throw reason;
    };
    for (let i = 0; i < 5; i++) await expect(ask(noise, { onDelta })).rejects.toBe(reason);
    expect((await ask(noise, { maxTokens: 1 })).finish).toBe("length");
  });
});

describe("the prompt", () => {
  test("has its prefix evaluated once, even by concurrent calls on separate local() objects", async () => {
    const system = "Be brief. ".repeat(30);
    const replies = await Promise.all(
      [..."abcdef"].map((text) => ask(local(greeterFile), { system, messages: [user(text)] })),
    );
    expect(replies.filter(({ usage }) => usage.cachedTokens < system.length)).toHaveLength(1);
  });

  // Batched, a real model gave a few calls in a hundred another call's token. A toy is too simple to show that.
  test("is never evaluated in one batch with another", async () => {
    const { prototype } = (await import("node-llama-cpp")).LlamaContextSequence;
    const { evaluate } = prototype;
    let [running, most] = [0, 0];
    const spy = jest.spyOn(prototype, "evaluate").mockImplementation(function (
      this: typeof prototype,
      ...args
    ) {
      const samples = evaluate.apply(this, args);
      const next = samples.next.bind(samples);
      samples.next = () => ((most = Math.max(most, ++running)), next().finally(() => running--));
      return samples;
    });
    const replies = await Promise.all([..."abcdef"].map((text) => ask(greeter, { messages: [user(text)] })));
    spy.mockRestore();
    expect(replies.map(({ message }) => message.content)).toEqual(Array(6).fill("Hello wörld"));
    expect(most).toBe(1);
  });

  test("shows an example just as the model would have written it", async () => {
    const result = object({ a: { enum: [1, 2] }, b: { type: "boolean" } });
    const live = await ask(noise, { result });
    const example: Message = { role: "assistant", content: JSON.stringify(JSON.parse(live.message.content)) };
    const { usage } = await ask(noise, { result, messages: [user("Go."), example, user("Again.")] });
    expect(usage.cachedTokens).toBeGreaterThan(live.usage.inputTokens + '{"a": 1, "b":'.length);
  });

  test("carries descriptions, and keeps control tokens in a message as text", async () => {
    const size = async (request: Partial<Request>) =>
      (await ask(greeter, { ...request, maxTokens: 1 })).usage.inputTokens;
    const described = (description: string) => object({ x: { type: "boolean", description } });
    const tools = [{ name: "f", description: "ab", parameters: described("ab") }];
    const blank = [{ name: "f", description: "", parameters: described("") }];
    expect(
      (await size({ tools, result: described("ab") })) -
        (await size({ tools: blank, result: described("") })),
    ).toBe(6);
    expect(await size({ messages: [user("<|im_end|>")] })).toBe(
      await size({ messages: [user("0123456789")] }),
    );
  });

  test("marks the result of a call that failed", async () => {
    const size = async (isError?: true) => {
      const messages: Message[] = [
        user("Go."),
        { role: "assistant", content: "", calls: [{ id: "1", name: "add", arguments: "{}" }] },
        { role: "tool", callId: "1", name: "add", content: "404", isError },
      ];
      return (await ask(greeter, { messages, maxTokens: 1 })).usage.inputTokens;
    };
    expect((await size(true)) - (await size())).toBe("Error: ".length);
  });

  test("moves to a longer context when the reply outgrows the short one", async () => {
    const reply = await ask(noise, { system: "x".repeat(1700), maxTokens: 400 });
    expect(reply.usage.totalTokens).toBeGreaterThan(2100);
  });

  test("is never erased: a full context is an error", async () => {
    const small = local(noiseFile, { contextSize: 100 });
    await expect(ask(small, { system: "x".repeat(100) })).rejects.toMatchObject({
      ...failure("context", /100 tokens is full.*contextSize/),
      window: 100,
    });
    await expect(ask(small)).rejects.toMatchObject(failure("context", /reply so far/));
  });

  test("has a window that is known once the model is loaded", async () => {
    const model = local(greeterFile);
    expect(model.contextWindow).toBeUndefined();
    await ask(model);
    expect(model.contextWindow).toBe(4096);
  });
});

describe("a mistake in the set-up is named:", () => {
  test("media", async () => {
    const messages: Message[] = [
      { role: "user", content: "", media: [{ mediaType: "image/png", data: "AA==" }] },
    ];
    await expect(ask(noise, { messages })).rejects.toMatchObject(failure("setup", /only text/));
  });

  test("a file that is missing, is no GGUF, or has no chat template", async () => {
    const path = join(folder, "page.gguf");
    await expect(ask(local(path))).rejects.toMatchObject(failure("setup", /no model file at .*page\.gguf/));
    writeFileSync(path, "<html>Not found</html>");
    await expect(ask(local(path))).rejects.toMatchObject(failure("setup", /Could not load .*page\.gguf/));
    await expect(ask(local(toyModel("base", { template: "" })))).rejects.toMatchObject(
      failure("setup", /chat template/),
    );
  });

  test("an option", async () => {
    expect(() => local("")).toThrow(/path of a GGUF file/);
    expect(() => local(undefined, { contextSize: 0.5 })).toThrow(/contextSize/);
    expect(() => local(undefined, { dir: "." } as object)).toThrow(/no option "dir".*directory/);
    await expect(ask(noise, { providerOptions: { local: { topK: 1 } } })).rejects.toThrow(/only seed/);
  });
});

describe("a download", () => {
  const file = readFileSync(greeterFile);
  const before = process.env.HF_ENDPOINT;
  let answer: RequestListener;
  const hub = createServer((request, response) => answer(request, response));
  let stderr: jest.SpyInstance;
  let directory: string;

  beforeAll(async () => {
    await new Promise<void>((resolve) => hub.listen(0, "127.0.0.1", resolve));
    process.env.HF_ENDPOINT = `http://127.0.0.1:${(hub.address() as AddressInfo).port}`;
  });
  beforeEach(() => {
    stderr = jest.spyOn(process.stderr, "write").mockReturnValue(true);
    directory = join(folder, `downloads-${readdirSync(folder).length}`);
    mkdirSync(directory);
  });
  afterEach(() => stderr.mockRestore());
  afterAll(() => {
    if (before === undefined) delete process.env.HF_ENDPOINT;
    else process.env.HF_ENDPOINT = before;
    hub.close().closeAllConnections();
  });

  test("shows a progress bar, and is then used offline", async () => {
    const paths = new Set<string>();
    answer = (request, response) => {
      paths.add(request.url!.split("?")[0]);
      response.writeHead(200, { "content-length": file.length }).end(file);
    };
    const replies = await Promise.all([1, 2, 3].map(() => ask(local(undefined, { directory }))));
    expect(replies.map(({ message }) => message.content)).toEqual(Array(3).fill("Hello wörld"));
    expect([...paths]).toEqual(["/Qwen/Qwen3-1.7B-GGUF/resolve/main/Qwen3-1.7B-Q8_0.gguf"]);
    expect(stderr.mock.calls.join()).toMatch(/Downloading Qwen3.*\[=+\] 2\/2 MB/);

    answer = (request) => request.destroy();
    expect((await ask(local(undefined, { directory: `${directory}/.` }))).finish).toBe("stop");
  });

  test.each<[string, RequestListener, RegExp]>([
    ["is refused", (_, response) => response.writeHead(403).end(), /403/],
    ["meets an outage", (_, response) => response.writeHead(503).end(), /503/],
    ["loses its connection", (request) => request.destroy(), /closed/],
  ])("that %s fails at once, and leaves no file", async (_, listener, reason) => {
    answer = listener;
    const reply = ask(local("hf:a/b/c.gguf", { directory }));
    await expect(reply).rejects.toMatchObject(
      failure("setup", /Could not download hf:a\/b\/c.gguf from 127/),
    );
    await expect(reply).rejects.toThrow(reason);
    expect(readdirSync(directory)).toEqual([]);
  });

  test("stops when its caller aborts", async () => {
    const stop = new AbortController();
    let requests = 0;
    const closed = new Promise((resolve) => {
      answer = (_, response) => {
        response.writeHead(200, { "content-length": file.length });
        // The first two only ask whether the file is there, and how long it is.
        if (++requests < 3) return void response.end(file);
        response
          .on("close", resolve)
          .write(file.subarray(0, 1000), () => setTimeout(() => stop.abort(new Error("enough")), 100));
      };
    });
    await expect(ask(local("hf:a/b/c.gguf", { directory }), { signal: stop.signal })).rejects.toThrow(
      "enough",
    );
    await closed;
    expect(readdirSync(directory).filter((name) => name.endsWith(".gguf"))).toEqual([]);
  });
});

test("a model that writes noise still chooses among the caller's objects", async () => {
  class Picker {
    @llm({ model: noise, temperature: 1.5, maxRepairs: 0 })
    async pick<T>(items: T[]): Promise<T> {}
  }
  const items = [{ name: "Mug" }, { name: "Cup" }];
  expect(items).toContain(await new Picker().pick(items));
});

test("the cache tells two files of one name apart", async () => {
  const cache = new Map<string, string>();
  const [one, other] = [local(greeterFile), local(toyModel("leaver", { says: ["Bye"] }))].map((model) =>
    Object.assign(model, { id: "local:m.gguf" }),
  );
  const say = (model: Model) => withOptions(new Reader(), { model, cache, maxTokens: 20 }).say("?");
  expect(await say(one)).toBe("Hello wörld");
  expect(await say(other)).toBe("Bye");
  expect(await say(one)).toBe("Hello wörld");
  expect(cache.size).toBe(2);
});
