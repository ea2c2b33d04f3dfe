import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createMistral } from "@ai-sdk/mistral";
import {
  configure,
  embedder,
  FewShot,
  llm,
  openai,
  withOptions,
  type Embed,
  type Options,
  type RunEvent,
} from "llmethod";
import { learn } from "llmethod/learn";
import { failure } from "../support/runs";

let baseURL: string;
let requests: { url?: string; key?: string; model: string; input: string[] }[];
let answer: (input: string[]) => [status: number, body: object];

/** Each text's vector is its length and 1. */
const vectors = (input: string[]) => input.map((text, index) => ({ index, embedding: [text.length, 1] }));

const server = createServer(async (request, response) => {
  const { model, input } = JSON.parse(Buffer.concat(await request.toArray()).toString());
  requests.push({ url: request.url, key: request.headers.authorization, model, input });
  const [status, body] = input.includes("")
    ? [400, { error: { message: "An input is empty." } }]
    : answer(input);
  response.writeHead(status, { "content-type": "application/json", "retry-after-ms": "1" });
  response.end(JSON.stringify(body));
});
beforeAll(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
});
beforeEach(() => {
  requests = [];
  answer = (input) => [200, { data: vectors(input) }];
});
afterAll(() => server.close().closeAllConnections());

const apiKey = "key-0123456789";
describe.each([
  { form: "openai:ID", make: () => embedder("openai:small", { baseURL, apiKey }) },
  { form: "openai(id, options)", make: () => embedder(openai("small", { baseURL, apiKey })) },
  { form: "an AI SDK model", make: () => embedder(createMistral({ baseURL, apiKey }).embedding("small")) },
])("with $form", ({ make }) => {
  test("gives a vector for each of many texts, an empty one included, in order", async () => {
    const texts = Array.from({ length: 200 }, (_, length) => "x".repeat(length));
    expect(await make()(texts)).toEqual(texts.map((text) => [text.length || 1, 1]));
    expect(requests[0]).toMatchObject({ url: "/v1/embeddings", key: `Bearer ${apiKey}`, model: "small" });
    expect(Math.max(...requests.map(({ input }) => input.length))).toBeLessThanOrEqual(96);
  });

  test("retries a rate limit", async () => {
    answer = (input) => (requests.length === 1 ? [429, {}] : [200, { data: vectors(input) }]);
    expect(await make()(["abc"])).toEqual([[3, 1]]);
  });

  test("refuses a reply with too few vectors", async () => {
    answer = (input) => [200, { data: vectors(input).slice(1) }];
    await expect(make()(["a", "b"])).rejects.toThrow("one vector for each of 2 texts");
  });

  test("shows neither key nor text in an error", async () => {
    const message = `Bad: ${apiKey} my card is 4111 1111`;
    answer = () => [
      400,
      { object: "error", message, type: "bad", param: null, code: null, error: { message } },
    ];
    const error = await failure(Promise.resolve(make()(["my card is 4111 1111"])));
    expect([error.code, error.status]).toEqual(["model", 400]);
    expect(error.message).not.toMatch(/0123456789|4111/);
  });
});

test("vectors that arrive out of order are matched to their texts by index", async () => {
  answer = (input) => [200, { data: vectors(input).reverse() }];
  expect(await embedder("openai:small", { baseURL })(["a", "bb"])).toEqual([
    [1, 1],
    [2, 1],
  ]);
});

test("openai:ID uses the server and key that configure has set", async () => {
  configure({ model: "openai:chat-model", baseURL, apiKey });
  await embedder("openai:small")(["a"]);
  configure({ model: undefined });
  expect(requests).toMatchObject([{ key: `Bearer ${apiKey}`, model: "small" }]);
});

class Desk {
  @llm() async urgent(message: string): Promise<boolean> {}
}

const shots = new FewShot(new Desk()).example("urgent", ["Fire!"], true);

describe.each([
  { feature: "learn", using: (embed: Embed): Options => ({ use: [learn({ embed })] }) },
  { feature: "nearest", using: (embed: Embed): Options => ({ context: shots.nearest(1, { embed }) }) },
])("in a tenant's call, $feature", ({ using }) => {
  const reply = { choices: [{ message: { content: '{"result":true}' }, finish_reason: "stop" }] };
  const tenant = (key: string, server = baseURL) =>
    openai("chat", { baseURL: server, apiKey: key, fetch: answering });
  const answering: typeof fetch = async (url, init) =>
    String(url).endsWith("/embeddings") ? fetch(url, init) : Response.json(reply);
  const keysOf = (text: string) =>
    requests.filter(({ input }) => input.some((each) => each.includes(text))).map(({ key }) => key);
  const elsewhere = () => baseURL.replace("127.0.0.1", "localhost");

  afterEach(() => void configure({ model: undefined, baseURL: undefined, apiKey: undefined }));

  test("embeds under that tenant's key", async () => {
    const options = using(embedder("openai:small", { baseURL, apiKey }));
    await withOptions(new Desk(), { ...options, model: tenant("ann") }).urgent("from Ann");
    await withOptions(new Desk(), { ...options, model: tenant("bob") }).urgent("from Bob");
    expect([keysOf("from Ann"), keysOf("from Bob")]).toEqual([["Bearer ann"], ["Bearer bob"]]);
  });

  test("counts the embedder's tokens in the usage of each call", async () => {
    answer = (input) => [200, { data: vectors(input), usage: { prompt_tokens: input.join().length } }];
    const ends: unknown[] = [];
    const desk = withOptions(new Desk(), {
      ...using(embedder("openai:small", { baseURL, apiKey })),
      model: tenant("ann"),
      onEvent: Object.assign((event: RunEvent) => event.type === "runEnd" && ends.push(event.usage), {
        live: false,
      }),
    });
    await desk.urgent("first");
    await desk.urgent("the second");
    expect(ends[1]).toMatchObject({ embeddingTokens: "the second".length });
  });

  test("does not fall back to the process's key, if the tenant's is for another server", async () => {
    configure({ model: "openai:chat", baseURL, apiKey });
    const desk = withOptions(new Desk(), {
      ...using(embedder("openai:small")),
      model: tenant("ann", elsewhere()),
    });
    await expect(desk.urgent("from Ann")).rejects.toThrow("give the embedder an apiKey");
    expect(requests).toEqual([]);
  });

  test("uses the embedder's own key, if the tenant's is for another server", async () => {
    const options = using(embedder("openai:small", { baseURL, apiKey }));
    await withOptions(new Desk(), { ...options, model: tenant("ann", elsewhere()) }).urgent("from Ann");
    expect(keysOf("from Ann")).toEqual([`Bearer ${apiKey}`]);
  });
});

test.each(["anthropic:claude-haiku-5-5", "openai", "", undefined])("%p is refused as a model", (model) => {
  expect(() => embedder(model as string)).toThrow('the model must be "openai:ID"');
});
