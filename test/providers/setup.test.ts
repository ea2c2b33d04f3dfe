import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { brotliCompressSync, gzipSync } from "node:zlib";
import Keyv from "keyv";
import {
  anthropic,
  configure,
  fallback,
  listModels,
  openai,
  promptedTools,
  task,
  withOptions,
  type Options,
} from "llmethod";
import { call, failure, gather } from "../support/runs";
import { APIS, httpError, sendEvents, sendJson, startServer, type Step } from "../support/servers";
import { Reader, Shop, useServer } from "./fixtures";

const server = useServer();
afterEach(() => {
  jest.restoreAllMocks();
  configure({ model: undefined, apiKey: undefined, baseURL: undefined });
});

const say = (options: Options = {}, text = "?") => withOptions(new Reader(), options).say(text);

describe("a caller whose apiKey is undefined", () => {
  beforeEach(() => server().play("Hi."));

  test("does not get the process's key", async () => {
    configure({ model: server().model("chat", { apiKey: "the-platform" }) });
    const tenant = withOptions(new Reader(), { apiKey: undefined });
    const calls = [
      tenant.say("?"),
      withOptions(tenant, { temperature: 0 }).say("?"),
      task("?", { apiKey: undefined }),
    ];
    for (const error of await Promise.all(calls.map(failure)))
      expect([error.code, error.message]).toEqual([
        "setup",
        expect.stringContaining('"apiKey" is undefined'),
      ]);
    expect(server().requests).toEqual([]);
  });

  test("keeps the key of the view beneath", async () => {
    const tenant = withOptions(new Reader(), { model: server().model("chat"), apiKey: "ann" });
    expect(await withOptions(tenant, { apiKey: undefined }).say("?")).toBe("Hi.");
  });

  test("may use a server that gets no key", async () => {
    expect(await say({ model: server().model("chat", { apiKey: undefined }), apiKey: undefined })).toBe(
      "Hi.",
    );
  });
});

describe("choosing a model", () => {
  const [OPENAI, ANTHROPIC] = [
    "https://api.openai.com/v1/responses",
    "https://api.anthropic.com/v1/messages",
  ];
  const [A, B] = ["https://a.test/v1", "https://b.test/v1"];
  const chat = (base: string) => `${base}/chat/completions`;
  const keys = { OPENAI_API_KEY: "env-openai", ANTHROPIC_API_KEY: "env-anthropic" };
  const house = { Authorization: "Bearer house" };
  let urls: string[];

  beforeEach(() => {
    urls = [];
    server().play("Hi.");
    jest
      .spyOn(globalThis, "fetch")
      .mockImplementation((url, init) => (urls.push(String(url)), server().fetch(url, init)));
  });

  test.each<[string, object, Options, Options, string, string | undefined]>([
    ["OpenAI comes first", keys, {}, {}, OPENAI, "env-openai"],
    ["then Anthropic", { OPENAI_API_KEY: "", ANTHROPIC_API_KEY: "k\r\n" }, {}, {}, ANTHROPIC, "k"],
    [
      "LLMETHOD_MODEL outranks both",
      { ...keys, LLMETHOD_MODEL: "Anthropic:x\r" },
      {},
      {},
      ANTHROPIC,
      "env-anthropic",
    ],
    ["a base URL needs no key", { OPENAI_BASE_URL: `${A}/` }, {}, {}, chat(A), undefined],
    [
      "the environment's key goes to its base URL",
      { ...keys, OPENAI_BASE_URL: A },
      {},
      { baseURL: A },
      chat(A),
      "env-openai",
    ],
    ["and to no other", { ...keys, OPENAI_BASE_URL: A }, {}, { baseURL: B }, chat(B), undefined],
    [
      "nor to a look-alike",
      keys,
      {},
      { baseURL: "https://api.openai.com.a.test/v1" },
      chat("https://api.openai.com.a.test/v1"),
      undefined,
    ],
    [
      "nor Anthropic's",
      keys,
      {},
      { model: "anthropic:x", baseURL: "https://a.test" },
      `${A}/messages`,
      undefined,
    ],
    [
      "a key stays with its vendor",
      keys,
      { model: "openai:x", apiKey: "k" },
      { model: "anthropic:x" },
      ANTHROPIC,
      "env-anthropic",
    ],
    [
      "as does a base URL",
      keys,
      { baseURL: A, apiKey: "k" },
      { model: "anthropic:x" },
      ANTHROPIC,
      "env-anthropic",
    ],
    ["a key stays with its host", keys, { baseURL: A, apiKey: "k" }, { baseURL: B }, chat(B), undefined],
    [
      "even inside a model",
      keys,
      { model: openai("x", { apiKey: "k" }) },
      { baseURL: B },
      chat(B),
      undefined,
    ],
    ["or beneath one", keys, { apiKey: "k" }, { model: openai("x", { baseURL: B }) }, chat(B), undefined],
    ["another model keeps both", keys, { baseURL: A, apiKey: "k" }, { model: "openai:y" }, chat(A), "k"],
    [
      "a tenant's key replaces a model's",
      keys,
      { model: anthropic("x", { apiKey: "k" }) },
      { apiKey: "t" },
      ANTHROPIC,
      "t",
    ],
    [
      "a key for a model's server ends with it",
      keys,
      { model: openai("x", { baseURL: A }), apiKey: "k" },
      { model: "openai:y" },
      OPENAI,
      "env-openai",
    ],
    [
      "a base URL reaches into a wrapper",
      keys,
      { baseURL: A },
      { model: fallback("openai:x", "anthropic:x") },
      chat(A),
      undefined,
    ],
    [
      "but not to another vendor in it",
      keys,
      { apiKey: "sk-1" },
      { model: fallback("anthropic:x", "openai:x") },
      ANTHROPIC,
      "env-anthropic",
    ],
    [
      "a tenant's key reaches a wrapper's only model",
      keys,
      { model: promptedTools("openai:x") },
      { apiKey: "t" },
      OPENAI,
      "t",
    ],
    [
      "a model's own key is not drawn to a weaker base URL",
      keys,
      { baseURL: A },
      { model: openai("x", { apiKey: "k" }) },
      OPENAI,
      "k",
    ],
    [
      "a wrapper's server outlives it",
      keys,
      { model: promptedTools("openai:x"), baseURL: A, apiKey: "k" },
      { model: "openai:y" },
      chat(A),
      "k",
    ],
    [
      "a model's headers stay with its host",
      keys,
      { model: openai("x", { baseURL: A, headers: house }) },
      { baseURL: B },
      chat(B),
      undefined,
    ],
    [
      "on any of its paths",
      keys,
      { model: openai("x", { baseURL: "https://a.test", headers: house }) },
      { baseURL: A },
      chat(A),
      "house",
    ],
    [
      "and give way to a tenant's key",
      keys,
      { model: openai("x", { baseURL: A, headers: house }) },
      { apiKey: "t" },
      chat(A),
      "t",
    ],
    [
      "but not to a weaker one",
      keys,
      { apiKey: "k" },
      { model: openai("x", { headers: house }) },
      OPENAI,
      "house",
    ],
    ["Anthropic's key is known by its prefix", keys, {}, { apiKey: "sk-ant-1" }, ANTHROPIC, "sk-ant-1"],
  ])("%s", async (_, env, configured, options, url, key) => {
    Object.assign(process.env, env);
    configure(configured);
    await say(options);
    expect([urls, server().requests[0].headers.authorization]).toEqual([[url], key && `Bearer ${key}`]);
  });

  test.each<[Options, Options, string]>([
    [{ model: "openai:x", baseURL: A, apiKey: "first" }, { baseURL: undefined }, "env-openai"],
    [{ model: "anthropic:x", apiKey: "first" }, { model: undefined }, "env-openai"],
    [
      { model: "anthropic:x", baseURL: A, apiKey: "first" },
      { model: "openai:y", apiKey: "second" },
      "second",
    ],
    [{ model: "openai:x", apiKey: "first" }, { model: "openai:y" }, "first"],
  ])("after configure(%j) and configure(%j), OpenAI gets the key %s", async (first, second, key) => {
    Object.assign(process.env, keys);
    configure(first);
    configure(second);
    await say();
    expect([urls, server().requests[0].headers.authorization]).toEqual([[OPENAI], `Bearer ${key}`]);
  });

  test("the environment's ids and headers go only where its key would", async () => {
    const headers = "X-Team: secret\nAuthorization: Bearer secret";
    Object.assign(process.env, keys, {
      OPENAI_ORG_ID: "secret",
      OPENAI_PROJECT_ID: "secret",
      OPENAI_ADMIN_KEY: "secret",
    });
    Object.assign(process.env, {
      OPENAI_CUSTOM_HEADERS: headers,
      ANTHROPIC_CUSTOM_HEADERS: headers,
      ANTHROPIC_AUTH_TOKEN: "secret",
    });
    await say({ baseURL: A });
    await say({ model: "anthropic:x", baseURL: "https://a.test" });
    expect(JSON.stringify(server().requests.map((request) => request.headers))).not.toMatch(/secret|env-/);
    await say({ apiKey: "mine" });
    const sent = { "x-team": "secret", "openai-organization": "secret", authorization: "Bearer mine" };
    expect(server().requests[2].headers).toMatchObject(sent);
  });

  test("a model follows changes to the environment", async () => {
    const model = openai();
    for (const key of ["one", "two"]) {
      process.env.OPENAI_API_KEY = key;
      await say({ model });
    }
    expect(server().requests.map(({ headers }) => headers.authorization)).toEqual([
      "Bearer one",
      "Bearer two",
    ]);
    expect(inspect(openai("x", { apiKey: "hidden" }), { depth: null, showHidden: true })).not.toContain(
      "hidden",
    );
  });

  test.each<[Options, RegExp]>([
    [{}, /No model is chosen.*OPENAI_API_KEY.*LLMETHOD_MODEL.*local/],
    [{ model: "llama3:8b" }, /"llama3:8b" does not name a model.*openai:ID/],
    [{ model: "anthropic:x" }, /no API key.*ANTHROPIC_API_KEY/],
    [{ apiKey: "" }, /no API key/],
    [{ apiKey: "secret\nsecret" }, /line break/],
    [{ model: "openai:x", apiKey: "sk-ant-secret" }, /another vendor's/],
    [{ model: "anthropic:x", apiKey: "sk-proj-secret" }, /another vendor's/],
    [{ apiKey: "secret", cache: { ttl: 1 } as object }, /no setting "ttl".*ttlMs/],
    [{ baseURL: "localhost:8080" }, /must be an http or https URL/],
    [{ baseURL: "https://me:secret@a.test" }, /cannot hold a user name/],
    [
      { model: fallback("openai:x", "anthropic:x"), apiKey: "secret" },
      /cannot be applied to the model fallback/,
    ],
  ])("%j is refused before anything is sent", async (options, message) => {
    const error = await failure(say(options));
    expect([error.code, urls]).toEqual(["setup", []]);
    expect(error.message).toMatch(message);
    expect(inspect(error)).not.toContain("secret");
  });

  test.each<[object, RegExp]>([
    [{ baseUrl: A }, /no option "baseUrl".*baseURL/],
    [{ maxRetries: -1 }, /maxRetries must be/],
    [{ timeoutMs: Infinity }, /"timeoutMs" must be/],
  ])("a model refuses the options %j", (options, message) => {
    expect(() => openai("x", options)).toThrow(message);
    expect(() => anthropic("x", options)).toThrow(message);
  });

  test.each([
    ["openai", "after"],
    ["anthropic", "after_id"],
  ])("listModels follows %s's pages", async (model, cursor) => {
    server().play((request, response) => {
      const id = request.url.endsWith(`?${cursor}=a`) ? "b" : "a";
      sendJson(response, 200, { data: [{ id }], has_more: id === "a", last_id: id });
    });
    expect(await listModels({ model, apiKey: "k" })).toEqual([`${model}:a`, `${model}:b`]);
  });
});

describe("the connection", () => {
  const redirect =
    (status: number, location: string): Step =>
    (_, response) =>
      void response.writeHead(status, { location }).end();

  test.each([
    ["gzip", gzipSync],
    ["br", brotliCompressSync],
  ])("reads %s", async (encoding, compress) => {
    server().play((request, response) => {
      response.writeHead(200, { "content-type": "application/json", "content-encoding": encoding });
      response.end(compress(JSON.stringify(request.render({ text: "é".repeat(100_000) }).response)));
    });
    expect(await say({ model: server().model("chat") })).toBe("é".repeat(100_000));
  });

  test("reads a compressed stream", async () => {
    server().play((request, response) => {
      const { events } = request.render({ text: "é".repeat(1000) });
      const lines = events.map((event) => (typeof event === "string" ? event : JSON.stringify(event)));
      response.writeHead(200, { "content-type": "text/event-stream", "content-encoding": "gzip" });
      response.end(gzipSync(lines.map((line) => `data: ${line}\n\n`).join("")));
    });
    expect(await say({ model: server().model("chat"), onEvent() {} })).toBe("é".repeat(1000));
  });

  test("tries again when a compressed body breaks off", async () => {
    const headers = { "content-type": "application/json", "content-encoding": "gzip" };
    server().play(
      (_, response) => void response.writeHead(200, headers).write(gzipSync("{}"), () => response.destroy()),
      "Hi.",
    );
    expect(await say({ model: server().model("chat") })).toBe("Hi.");
  });

  test.each([
    ["identity", "application/json"],
    ["gzip", "application/json"],
    ["gzip", "text/plain"],
  ])("refuses a response that has no end in sight (%s %s)", async (encoding, type) => {
    const blanks = Buffer.alloc(2 ** 20, " ");
    const piece = encoding === "gzip" ? gzipSync(blanks) : blanks;
    server().play((_, response) => {
      response.writeHead(200, { "content-type": type, "content-encoding": encoding });
      for (let count = 0; count < 300; count++) response.write(piece);
      response.end();
    });
    expect((await failure(say({ model: server().model("chat") }))).message).toContain("over 256 MB");
    expect(server().requests).toHaveLength(1);
  });

  test("follows a redirect, and takes credentials only within the origin", async () => {
    const other = await startServer("Hi.");
    try {
      server().play(
        redirect(308, "/v1/chat/completions"),
        redirect(307, `${other.origin}/v1/chat/completions`),
      );
      const model = openai("x", {
        baseURL: `${server().origin}/v1`,
        apiKey: "secret",
        headers: { "api-key": "secret" },
      });
      expect(await say({ model })).toBe("Hi.");
      expect(server().requests[1].headers["api-key"]).toBe("secret");
      expect(JSON.stringify(other.requests[0].headers)).not.toContain("secret");
    } finally {
      await other.close();
    }
  });

  test.each([301, 307])("explains a redirect (%i) that leads nowhere", async (status) => {
    server().play(redirect(status, "/v1/chat/completions"));
    expect((await failure(say({ model: server().model("chat") }))).message).toMatch(
      /redirects elsewhere.*Set baseURL/,
    );
  });

  test("says that a server is down", async () => {
    const gone = await startServer();
    await gone.close();
    const error = await failure(say({ model: gone.model("anthropic", { maxRetries: 0 }) }));
    expect(error.message).toMatch(/could not be reached.*ECONNREFUSED.*server is running/);
  });

  test("times out a body that stalls", async () => {
    server().play(
      (_, response) => void response.writeHead(200, { "content-type": "application/json" }).write("{"),
    );
    const model = openai("x", { baseURL: `${server().origin}/v1`, timeoutMs: 100, maxRetries: 0 });
    expect((await failure(say({ model }))).message).toContain("did not answer in time");
  });

  test("times out a compressed body that stalls", async () => {
    const headers = { "content-type": "application/json", "content-encoding": "gzip" };
    server().play(
      (_, response) => void response.writeHead(200, headers).write(gzipSync("{}").subarray(0, 5)),
    );
    const model = server().model("chat", { timeoutMs: 100, maxRetries: 0 });
    expect((await failure(say({ model }))).message).toContain("did not answer in time");
  });

  test.each(APIS.flatMap((api) => [false, true].map((vendor) => ({ api, vendor }))))(
    "falls back from a stream that stalls ($api, own fetch: $vendor)",
    async ({ api, vendor }) => {
      server().play(({ body, render }, response) =>
        body.model === "slow"
          ? void sendEvents(response, render({ text: "One, two." }).events.slice(0, 3))
          : "Hi.",
      );
      const slow = server().model(api, { vendor, id: "slow", timeoutMs: 100, maxRetries: 0 });
      expect(await say({ model: fallback(slow, server().model(api)), onEvent() {} })).toBe("Hi.");
    },
  );

  test("hides headers that a server quotes, and survives one that is unset", async () => {
    const baseURL = `${server().origin}/v1`;
    Object.assign(process.env, { OPENAI_BASE_URL: baseURL, OPENAI_CUSTOM_HEADERS: "X-Team: secret-one" });
    server().play(httpError(403, "Neither secret-one nor secret-two will do."));
    const headers = { "x-key": "Token secret-two", "x-unset": process.env.OPENAI_UNSET! };
    const error = await failure(say({ model: openai("x", { headers }) }));
    expect(error.message).toContain("Neither [hidden] nor [hidden] will do");
  });
});

describe("cache", () => {
  let dir: string;
  beforeEach(() => (dir = join(mkdtempSync(join(tmpdir(), "llmethod-cache-")), "replies")));
  afterEach(() => rmSync(join(dir, ".."), { recursive: true }));
  const replies = () => readdirSync(dir).filter((name) => name.endsWith(".reply"));
  const cached = (cache: Options["cache"] = { dir }): Options => ({ model: server().model("chat"), cache });

  test("is off by default", async () => {
    server().play("One.", "Two.");
    const model = server().model("chat");
    expect([await say({ model }), await say({ model })]).toEqual(["One.", "Two."]);
  });

  test("replays a tool loop at no cost, from files that only the user can read", async () => {
    process.env.XDG_CACHE_HOME = dir;
    server().play(call("now"), '{"result":1}');
    const shop = new Shop();
    await withOptions(shop, cached(true)).total("?");
    const again = withOptions(shop, cached(true)).total("?");
    expect([await again, again.usage.totalTokens, server().requests.length, shop.ran.length]).toEqual([
      1, 0, 2, 2,
    ]);
    const modes = readdirSync(dir, { recursive: true }).map(
      (name) => statSync(join(dir, String(name))).mode & 0o077,
    );
    expect(modes).toEqual([0, 0, 0, 0, 0]);
  });

  test("tells requests apart by everything in them", async () => {
    server().play(() => `Reply ${server().requests.length}.`);
    const variants: Options[] = [
      {},
      { system: "Be brief." },
      { temperature: 0 },
      { maxTokens: 9 },
      { providerOptions: { openai: { seed: 1 } } },
      { tools: [new Shop()] },
      { model: server().model("chat", { id: "other" }) },
      { model: server().model("chat", { vendor: true }) },
      { apiKey: "one" },
      { apiKey: "two" },
      ...["one", "two"].flatMap((tenant) => [
        { model: promptedTools(server().model("chat")), apiKey: tenant },
        {
          model: openai("test-model", { baseURL: `${server().origin}/v1`, headers: { "x-tenant": tenant } }),
        },
      ]),
    ];
    for (const variant of [...variants, ...variants]) await say({ ...cached(), ...variant });
    expect(server().requests).toHaveLength(variants.length);
  });

  test("notices a context message that was edited in place", async () => {
    server().play("Hi.");
    const note = { role: "user" as const, content: "Old." };
    const options = { ...cached(), context: [note] };
    await say(options);
    note.content = "New.";
    await say(options);
    expect(server().requests[1].body.messages).toContainEqual(note);
  });

  test("replays a stream", async () => {
    server().play("One, two.", "Other.");
    const write = async () => (await gather(withOptions(new Reader(), cached()).write("?"))).join("");
    expect([await write(), await write()]).toEqual(["One, two.", "One, two."]);
  });

  test("keeps no reply that was cut off, refused or of the wrong type", async () => {
    server().play({ text: "{", finish: "length" }, { text: "No.", finish: "refusal" }, '{"age":1}');
    const reader = withOptions(new Reader(), { ...cached(), maxRepairs: 0 });
    for (const code of ["truncated", "refused", "invalid_output"])
      expect((await failure(reader.person("?"))).code).toBe(code);
    expect(replies()).toEqual([]);
  });

  test("asks again once a reply has expired, or its file is damaged", async () => {
    server().play("One.", "Two.", "Three.");
    await say(cached());
    writeFileSync(join(dir, replies()[0]), '{"version":1,"sav');
    expect(await say(cached())).toBe("Two.");
    jest.spyOn(Date, "now").mockReturnValue(Date.now() + 8 * 24 * 60 * 60 * 1000);
    expect(await say(cached())).toBe("Three.");
  });

  test("stays within its size under concurrent writers, and leaves other files alone", async () => {
    server().play("Hi.");
    const options = cached({ dir, maxBytes: 41_000 });
    await say(options);
    writeFileSync(join(dir, "notes.txt"), "Mine.");
    await Promise.all(Array.from({ length: 30 }, (_, n) => say(options, `Question ${n}`)));
    await say(options, "The last.");
    await say(options, "The last.");
    expect(replies().length).toBeLessThanOrEqual(10);
    expect([server().requests.length, readdirSync(dir).includes("notes.txt")]).toEqual([32, true]);
  });

  test.each([new Keyv(), new Map()])("takes a store", async (store) => {
    server().play("One.", "Two.");
    expect([await say(cached(store)), await say(cached(store))]).toEqual(["One.", "One."]);
  });

  test("warns of a store that fails, and still answers", async () => {
    const warn = jest.spyOn(console, "warn").mockImplementation(() => {});
    const broken = () => Promise.reject(new Error("Disk full."));
    server().play("Hi.");
    expect(await say(cached({ get: broken, set: broken, delete: broken }))).toBe("Hi.");
    expect(warn.mock.calls).toEqual([[expect.stringContaining("Disk full.")]]);
  });
});
