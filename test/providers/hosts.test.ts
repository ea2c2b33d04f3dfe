import { listModels, openai, type Message, type ModelRequest } from "llmethod";
import { failure } from "../support/runs";
import { APIS, type Wire } from "../support/servers";
import { useServer } from "./fixtures";
import { ask, fakeHost, json, loop, NOW, QUESTION, rejection, SEARCH, type Host } from "./requests";

const server = useServer();
const OPENAI = "https://api.openai.com/v1";
const MISTRAL = "https://api.mistral.ai/v1";
const CLAUDE = { api: "anthropic", baseURL: "https://api.anthropic.com" } as const;

const has = (pattern: RegExp) => (body: Wire) => pattern.test(JSON.stringify(body));
const lacks = (pattern: RegExp) => (body: Wire) => !has(pattern)(body);
const roles = (body: Wire): string => body.messages.map(({ role }: Wire) => role).join();
const inLoop = { messages: loop(), tools: [NOW] };
const schema = (name = "a") =>
  ({
    type: "object",
    properties: { [name]: { type: "string" } },
    required: [name],
    additionalProperties: false,
  }) as const;
const withMedia = (mediaType: string, data: string) =>
  loop().with(2, { ...loop()[2], media: [{ mediaType, data }] } as Message);

interface Row {
  quirk: string;
  request: Partial<ModelRequest>;
  /** Whether the server would turn this body down. */
  breaks(body: Wire): boolean;
  /** How a server that we do not know says so. */
  said?: string;
  status?: number;
  on?: Host;
  /** A server of which we know it in advance. */
  known?: Host;
}

const QUIRKS: Row[] = [
  {
    quirk: "use-responses",
    request: inLoop,
    breaks: (body) => !body.input,
    said: "Function tools with reasoning_effort are not supported in /v1/chat/completions. Please use /v1/responses instead.",
  },
  {
    quirk: "max-completion-tokens",
    request: { maxTokens: 9 },
    breaks: (body) => body.max_completion_tokens !== 9,
    said: "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    known: { baseURL: OPENAI, api: "chat" },
  },
  {
    quirk: "no-stream-options",
    request: { onDelta() {} },
    breaks: has(/stream_options/),
    said: "Unknown field: stream_options",
  },
  {
    quirk: "cache-breakpoints",
    request: {},
    breaks: lacks(/prompt_cache_breakpoint/),
    known: { baseURL: "https://a.openai.azure.com/openai/v1", id: "gpt-5.6" },
  },
  {
    quirk: "cache-control",
    request: {},
    breaks: lacks(/cache_control/),
    known: { baseURL: "https://openrouter.ai/api/v1", id: "anthropic/claude" },
  },
  {
    quirk: "no-cache-marks",
    request: {},
    breaks: has(/prompt_cache/),
    said: "Unknown parameter: 'prompt_cache_options'.",
    on: { baseURL: OPENAI, id: "gpt-6-luna" },
  },
  {
    quirk: "reasoning-content",
    request: inLoop,
    breaks: lacks(/reasoning_content/),
    said: "The reasoning_content in the thinking mode must be passed back.",
    known: { baseURL: "https://api.deepseek.com" },
  },
  {
    quirk: "no-reasoning-replay",
    request: {
      messages: [
        QUESTION,
        {
          role: "assistant",
          content: "Six.",
          opaque: {
            owner: "openai-chat https://host.test m",
            data: { message: { reasoning: "Hm." }, calls: [] },
          },
        },
        QUESTION,
      ],
    },
    breaks: has(/Hm\./),
    said: "messages.2.assistant.reasoning: property is unsupported",
  },
  {
    quirk: "call-signatures",
    request: inLoop,
    breaks: lacks(/skip_thought_signature_validator/),
    said: "Function call is missing a thought_signature in functionCall parts.",
    known: { baseURL: "https://generativelanguage.googleapis.com/v1beta/openai" },
  },
  {
    quirk: "nine-character-ids",
    request: inLoop,
    breaks: lacks(/"id":"([a-z\d]{9})".*"tool_call_id":"\1"/),
    said: "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.",
    known: { baseURL: MISTRAL },
  },
  {
    quirk: "plain-ids",
    request: { messages: loop("x".repeat(50)) },
    breaks: has(/x{41}/),
    said: "Invalid 'messages[2].tool_calls[0].id': string too long.",
    known: { baseURL: OPENAI, api: "chat" },
  },
  {
    quirk: "no-null-content",
    request: inLoop,
    breaks: has(/"content":null/),
    said: "Type mismatch of '/messages/2/content', 'string' not in 'null'",
    known: { baseURL: "https://api.cloudflare.com/client/v4/accounts/a/ai/v1" },
  },
  {
    quirk: "no-system-role",
    request: {},
    breaks: (body) => body.messages[0].content !== "Be brief.\n\n?",
    said: "System role not supported",
  },
  {
    quirk: "alternating-roles",
    request: { messages: [{ role: "assistant", content: "Hello." }, QUESTION, ...loop(), QUESTION] },
    breaks: (body) => roles(body) !== "system,user,assistant,user,assistant,tool,assistant,user",
    said: "Jinja Exception: Conversation roles must alternate user/assistant",
    status: 500,
    known: { baseURL: MISTRAL },
  },
  {
    quirk: "alternating-roles, after a tool's image",
    request: { messages: withMedia("image/png", "iVBORw0K") },
    breaks: (body) => roles(body).includes("tool,user"),
    said: "Unexpected role 'user' after role 'tool'",
  },
  {
    quirk: "calls-need-tools",
    request: { messages: loop() },
    breaks: (body) => has(/tool_call/)(body) || lacks(/noon/)(body),
    said: "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
  },
  {
    quirk: "common-media-only",
    request: { messages: withMedia("image/svg+xml", "PHN2Zz4=") },
    breaks: lacks(/svg\+xml, which cannot be shown/),
    said: "You uploaded an unsupported image.",
    known: CLAUDE,
  },
  {
    quirk: "no-tool-choice",
    request: { tools: [NOW], toolChoice: "none" },
    breaks: lacks(/without calling a tool/),
    said: "No endpoints found that support the provided 'tool_choice' value.",
    status: 404,
  },
  {
    quirk: "no-forced-tool",
    request: { tools: [NOW, SEARCH], toolChoice: "required" },
    breaks: lacks(/Call one of the tools now/),
    said: "tool_choice: type any is not supported for this model.",
    on: CLAUDE,
    known: { ...CLAUDE, id: "claude-opus-5-6" },
  },
  {
    quirk: "reasoning-object",
    request: { reasoning: "low" },
    breaks: lacks(/"reasoning":\{"effort":"low"/),
    known: { baseURL: "https://openrouter.ai/api/v1" },
  },
  {
    quirk: "thinking-switch",
    request: { reasoning: "none" },
    breaks: (body) => body.thinking?.type !== "disabled",
    known: { baseURL: "https://api.deepseek.com" },
  },
  {
    quirk: "high-effort-only",
    request: { reasoning: "low" },
    breaks: (body) => body.reasoning_effort !== "high",
    known: { baseURL: MISTRAL },
  },
  {
    quirk: "thinking-budget",
    request: { reasoning: "low" },
    breaks: (body) => body.thinking?.budget_tokens !== 1024 || body.output_config,
    said: "adaptive thinking is not supported on this model",
    on: CLAUDE,
    known: { ...CLAUDE, id: "claude-haiku-4-5" },
  },
  {
    quirk: "no-reasoning-summary",
    request: { reasoning: "low" },
    breaks: lacks(/"reasoning":\{"effort":"low"\}/),
    said: "Your organization must be verified to generate reasoning summaries.",
    on: { baseURL: OPENAI },
  },
  {
    quirk: "always-reasons",
    request: { reasoning: "none" },
    breaks: lacks(/effort":"low"/),
    said: "Unsupported value: 'none' is not supported with this model.",
    known: { ...CLAUDE, id: "claude-sonnet-5-6" },
  },
  {
    quirk: "no-reasoning",
    request: { reasoning: "high" },
    breaks: has(/reasoning/),
    said: '"m" does not support thinking',
  },
  ...["https://bedrock-runtime.us-east-1.amazonaws.com", "https://us-east5-aiplatform.googleapis.com/v1"].map(
    (baseURL) => ({
      quirk: `schema-with-tools, at ${baseURL}`,
      request: { tools: [NOW], result: schema() },
      breaks: lacks(/json_schema/),
      known: { api: "anthropic" as const, baseURL },
    }),
  ),
  {
    quirk: "schema-with-tools, on Azure",
    request: { tools: [NOW], result: schema() },
    breaks: lacks(/json_schema/),
    known: { baseURL: "https://a.openai.azure.com/openai/v1" },
  },
  {
    quirk: "no-strict",
    request: { tools: [NOW] },
    breaks: has(/"strict":true/),
    said: "The compiled grammar is too large.",
  },
  {
    quirk: "no-strict-field",
    request: { tools: [NOW] },
    breaks: has(/strict/),
    said: "tools.0.function.strict: Extra inputs are not permitted",
    status: 422,
  },
  {
    quirk: "no-format",
    request: { result: schema() },
    breaks: has(/response_format/),
    said: "This response_format type is unavailable now",
  },
];

test.each(QUIRKS.filter((row) => row.said))(
  "$quirk is learned from a rejection, and remembered",
  async (row) => {
    const { model, bodies } = fakeHost(
      { ...row.on, maxRetries: 0 },
      (body) => row.breaks(body) && rejection(row.said!, row.status),
    );
    expect((await ask(model, row.request)).message.content).toBe("Hi.");
    expect(bodies.splice(0).length).toBeGreaterThan(1);
    await ask(model, row.request);
    expect(bodies).toHaveLength(1);
  },
);

test.each(QUIRKS.filter((row) => row.known))(
  "$quirk is known in advance",
  async ({ known, request, breaks }) => {
    const { model, bodies } = fakeHost(known!);
    await ask(model, request);
    expect(bodies.map((body) => !!breaks(body))).toEqual([false]);
  },
);

describe("what is learned", () => {
  const noFormat = (body: Wire) => body.response_format && rejection("This response_format is unavailable");

  test("holds for an equal schema that is another object", async () => {
    const { model, bodies } = fakeHost({}, noFormat);
    await ask(model, { result: schema() });
    bodies.length = 0;
    await ask(model, { result: schema() });
    expect(bodies).toHaveLength(1);
  });

  test("holds for every schema, once a server has turned down two and taken none", async () => {
    const { model, bodies } = fakeHost({}, noFormat);
    for (const name of ["a", "b"]) await ask(model, { result: schema(name) });
    bodies.length = 0;
    await ask(model, { result: schema("c") });
    expect(bodies).toHaveLength(1);
  });

  test("of one schema does not loosen another", async () => {
    const { model, bodies } = fakeHost(
      {},
      (body) =>
        has(/"odd\d".*"strict"|"strict":true.*"odd\d"/)(body.response_format) && rejection("Invalid schema"),
    );
    for (const name of ["a", "odd1", "odd2", "b"]) await ask(model, { result: schema(name) });
    expect(bodies.at(-1).response_format.json_schema.strict).toBe(true);
  });

  test("does not change an API that the user chose", async () => {
    const { model } = fakeHost({ api: "chat" }, () => rejection("Please use /v1/responses instead."));
    expect((await failure(ask(model))).message).toContain('api: "responses"');
  });
});

describe.each(APIS)("a history that is valid on %s", (api) => {
  async function sent(messages: Message[]): Promise<string> {
    server().play("Hi.");
    await ask(server().model(api), { messages });
    return JSON.stringify(server().requests[0].body);
  }

  test("has no half of a surrogate pair, and keeps an escape that is only text", async () => {
    expect(await sent([{ role: "user", content: `${"🌊".slice(0, 1)} 🌊 \\ud83c` }])).toContain(
      "\ufffd 🌊 \\\\ud83c",
    );
  });

  test("has no blank message from the user", async () => {
    expect(await sent([{ role: "user", content: "" }])).toContain(JSON.stringify('""'));
  });

  test("names an image's type by its bytes", async () => {
    expect(await sent(withMedia("image/PNG", "/9j/4AAQ"))).toContain("image/jpeg");
  });
});

test("Mistral's thinking parts are thoughts, and go back as they came", async () => {
  const content = [
    { type: "thinking", thinking: [{ type: "text", text: "Hm." }] },
    { type: "text", text: "Six." },
  ];
  const { model, bodies } = fakeHost({}, () =>
    json({ choices: [{ message: { content }, finish_reason: "stop" }] }),
  );
  const { message, thought } = await ask(model);
  await ask(model, { messages: [QUESTION, message, QUESTION] });
  expect([message.content, thought, bodies[1].messages[2].content]).toEqual(["Six.", "Hm.", content]);
});

test.each(["prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens"])(
  "cached tokens are read from %s",
  async (name) => {
    const usage = { prompt_tokens: 9, completion_tokens: 1, [name]: 8 };
    const { model } = fakeHost({}, () => json({ choices: [{ message: { content: "Hi." } }], usage }));
    expect((await ask(model)).usage.cachedTokens).toBe(8);
  },
);

test("listModels reads a bare list, as Together sends it", async () => {
  const model = openai("m", { baseURL: "https://host.test", fetch: async () => json([{ id: "a" }]) });
  expect(await listModels({ model })).toEqual(["openai:a"]);
});
