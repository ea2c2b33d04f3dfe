import { fallback, openai, type Attempt, type AttemptOutcome } from "llmethod";
import OpenAI from "openai";
import { failure } from "../support/runs";
import { APIS, httpError, sendJson } from "../support/servers";
import { useServer } from "./fixtures";
import { ask, fakeHost, json, NOW, rejection } from "./requests";

const server = useServer();
const error = (fields: object) => ({ error: fields });
const google = (...details: object[]) => [
  error({ code: 429, message: "You exceeded your current quota.", status: "RESOURCE_EXHAUSTED", details }),
];
const behindOpenRouter = (inner: object) =>
  error({ message: "Provider returned error", code: 400, metadata: { raw: JSON.stringify(error(inner)) } });

describe("a failure that passes is retried", () => {
  test.each([
    {
      what: "an overload inside a 200",
      status: 200,
      body: error({ type: "overloaded_error", message: "Busy" }),
    },
    {
      what: "a 503 that a gateway calls a 400",
      status: 400,
      body: behindOpenRouter({ code: 503, message: "Down" }),
    },
    { what: "Bedrock's throttling", status: 400, body: { message: "ThrottlingException: Too many tokens" } },
    {
      what: "Groq's lack of capacity",
      status: 498,
      body: error({ code: "capacity_exceeded", message: "Full" }),
    },
    { what: "Gemini's limit for a minute", status: 429, body: google({ retryDelay: "26s" }) },
    {
      what: "Anthropic's ramp limit",
      status: 429,
      body: error({ details: { error_code: "ramp_limit_exceeded" } }),
    },
  ])("$what", async ({ status, body }) => {
    const { model, bodies } = fakeHost({}, (_, count) => count === 1 && json(body, status));
    expect([(await ask(model)).message.content, bodies.length]).toEqual(["Hi.", 2]);
  });
});

describe("a failure that lasts is not retried", () => {
  test.each([
    {
      what: "OpenAI's spent quota",
      status: 429,
      body: error({ type: "insufficient_quota", code: "project_spend_limit_exceeded" }),
      says: /no credit/,
    },
    {
      what: "Anthropic's spend limit",
      status: 429,
      body: error({ type: "rate_limit_error", details: { error_code: "enforced_spend_limit_reached" } }),
      says: /no credit/,
    },
    {
      what: "Gemini's limit for a day",
      status: 429,
      body: google({ violations: [{ quotaId: "RequestsPerDay" }] }),
      says: /no credit/,
    },
    {
      what: "DeepSeek's balance",
      status: 402,
      body: error({ message: "Insufficient Balance" }),
      says: /no credit/,
    },
    {
      what: "an image that is too large",
      status: 200,
      body: error({ code: "image_too_large", message: "No" }),
      says: /no usable reply/,
    },
    {
      what: "a 400 that a gateway calls a 502",
      status: 502,
      body: behindOpenRouter({ message: "Bad field" }),
      says: /Bad field/,
    },
    {
      what: "too many tools",
      status: 400,
      body: error({ message: "Invalid 'tools': array too long." }),
      says: /toolSearch/,
    },
  ])("$what", async ({ status, body, says }) => {
    const { model, bodies } = fakeHost({}, () => json(body, status));
    expect(await failure(ask(model))).toMatchObject({
      code: "model",
      transient: false,
      message: expect.stringMatching(says),
    });
    expect(bodies).toHaveLength(1);
  });

  test("a wait of over a minute, which the error then states", async () => {
    const { model, bodies } = fakeHost({}, () =>
      json({}, 429, { "retry-after-ms": "", "retry-after": "90" }),
    );
    expect([(await failure(ask(model))).retryAfterMs, bodies.length]).toEqual([90_000, 1]);
  });
});

describe("overflow has the code context", () => {
  test.each([
    { said: "Your input exceeds the context window of this model." },
    { said: "prompt is too long: 213462 tokens > 200000 maximum", window: 200_000 },
    { said: "input length and `max_tokens` exceed context limit: 190000 + 16384 > 200000", window: 200_000 },
    {
      said: "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
      window: 1_048_575,
    },
    {
      said: "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
      window: 131_072,
    },
    { said: "Please reduce the length of the messages or completion." },
    {
      said: "This endpoint's maximum context length is 8,192 tokens. You requested about 9000.",
      window: 8192,
    },
    {
      said: "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
      window: 32_768,
    },
    {
      said: "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
      window: 8192,
    },
    { said: "Input is too long for requested model." },
    {
      said: "the request exceeds the available context size",
      fields: { n_ctx: 4096 },
      status: 500,
      window: 4096,
    },
    { said: "Request too large for m on tokens per min (TPM): Limit 30000, Requested 50000.", status: 429 },
  ])("$said", async ({ said, fields, status = 400, window }) => {
    const { model, bodies } = fakeHost({}, () => json(error({ message: said, ...fields }), status));
    const thrown = await failure(ask(model));
    expect([thrown.code, thrown.window, bodies.length]).toEqual(["context", window, 1]);
  });

  test("Cerebras's 400 with no body", async () => {
    const { model } = fakeHost(
      { baseURL: "https://api.cerebras.ai/v1" },
      () => new Response("", { status: 400 }),
    );
    expect((await failure(ask(model))).code).toBe("context");
  });

  test("Claude's window filling up in the middle of a reply", async () => {
    const body = { content: [], stop_reason: "model_context_window_exceeded" };
    expect((await failure(ask(fakeHost({ api: "anthropic" }, () => json(body)).model))).code).toBe("context");
  });
});

describe("a filter is a refusal", () => {
  test.each(["SAFETY", "content_filter: PROHIBITED_CONTENT", "RECITATION"])(
    "the finish reason %s",
    async (reason) => {
      const { model } = fakeHost({}, () => json({ choices: [{ finish_reason: reason }] }));
      expect((await ask(model)).finish).toBe("refusal");
    },
  );

  test("Azure's 400", async () => {
    const { model } = fakeHost({}, () => json(error({ code: "content_filter", message: "Filtered." }), 400));
    expect((await failure(ask(model))).code).toBe("refused");
  });
});

describe("a mistake that the server catches goes back to the model", () => {
  const usage = { input_tokens: 7, output_tokens: 3 };
  const unenforced = () => json({ content: [], stop_reason: "schema_enforcement_failed", usage });
  const ending = (choice: object) => () => json({ choices: [{ message: {}, ...choice }] });

  test.each([
    {
      what: "Groq's",
      response: () => json(error({ code: "tool_use_failed", message: "Failed to call." }), 400),
    },
    {
      what: "Gemini's",
      response: ending({ finish_reason: "function_call_filter: MALFORMED_FUNCTION_CALL" }),
    },
    {
      what: "OpenRouter's",
      response: ending({ finish_reason: "stop", native_finish_reason: "MALFORMED_FUNCTION_CALL" }),
    },
    {
      what: "a call that Chat Completions announces and does not send",
      response: ending({ finish_reason: "tool_calls", message: { content: "Je regarde." } }),
    },
    {
      what: "a call that Claude announces and does not send",
      response: () => json({ content: [{ type: "text", text: "Let me look." }], stop_reason: "tool_use" }),
      api: "anthropic" as const,
    },
    { what: "Ollama's", response: () => rejection("error parsing tool call: raw='{'", 500) },
    { what: "Claude's", response: unenforced, api: "anthropic" as const },
  ])("$what", async ({ response, api }) => {
    const { model, bodies } = fakeHost({ api, maxRetries: 0 }, (_, count) => count === 1 && response());
    expect((await ask(model, { tools: [NOW] })).message.content).toBe("Hi.");
    expect(JSON.stringify(bodies[1].messages.at(-1))).toContain("Your last reply was discarded");
  });

  const saysCalls = (content: string) =>
    fakeHost({}, ending({ finish_reason: "tool_calls", message: { content } }));

  test.each([
    { what: "asked again", request: { tools: [NOW] }, requests: 2 },
    { what: "streamed", request: { tools: [NOW], onDelta() {} }, requests: 1 },
    { what: "offered no tools", request: {}, requests: 1 },
  ])(
    "but a server that ends every reply with tool_calls is believed when $what",
    async ({ request, requests }) => {
      const { model, bodies } = saysCalls("Noon. Let me know if that helps.");
      expect([(await ask(model, request)).finish, bodies.length]).toEqual(["stop", requests]);
    },
  );

  test("and the announcement of a call never becomes the answer", async () => {
    const { model } = saysCalls("Let me delete that for you.");
    expect((await failure(ask(model, { tools: [NOW], onDelta() {} }))).message).toContain("none came");
  });

  test("twice, and then the error has what all three replies cost", async () => {
    const thrown = await failure(ask(fakeHost({ api: "anthropic" }, unenforced).model));
    expect([thrown.code, thrown.transient, thrown.usage.totalTokens]).toEqual(["model", false, 30]);
  });
});

test("a stop that is natively a token limit is a reply that was cut off", async () => {
  const choice = { message: { content: "It" }, finish_reason: "stop", native_finish_reason: "MAX_TOKENS" };
  expect((await ask(fakeHost({}, () => json({ choices: [choice] })).model)).finish).toBe("length");
});

test("an abort ends the wait before a retry", async () => {
  const controller = new AbortController();
  const { model, bodies } = fakeHost({}, () => {
    setTimeout(() => controller.abort(new Error("Stop.")), 20);
    return json({}, 503, { "retry-after-ms": "59000" });
  });
  expect((await failure(ask(model, { signal: controller.signal }))).message).toBe("Stop.");
  expect(bodies).toHaveLength(1);
});

describe("admit", () => {
  /** Lets every attempt through, and takes charge of each rate limit. */
  function gate() {
    const [attempts, outcomes]: [Attempt[], AttemptOutcome[]] = [[], []];
    const admit = (attempt: Attempt) => {
      attempts.push(attempt);
      return { end: (outcome: AttemptOutcome) => (outcomes.push(outcome), outcome.rateLimited) };
    };
    return { attempts, outcomes, admit };
  }
  const limited = httpError(429, "Slow down.", { "x-ratelimit-limit-requests": "5" });

  test.each(APIS)("hears of each attempt on %s, and a paced 429 uses up no retry", async (api) => {
    server().play(limited, limited, limited, limited, "Hi.");
    const { attempts, outcomes, admit } = gate();
    const model = server().model(api, { apiKey: "secret" });
    await ask(model, { admit });
    expect(attempts[0]).toMatchObject({
      endpoint: model.endpoint,
      model: model.id,
      chars: 10,
      patient: true,
    });
    expect(JSON.stringify(attempts)).not.toContain("secret");
    expect(outcomes.map(({ status }) => status)).toEqual([429, 429, 429, 429, 200]);
    expect(outcomes[0].headers?.get("x-ratelimit-limit-requests")).toBe("5");
    expect(outcomes[4].usage?.totalTokens).toBe(120);
  });

  test("sees the headers that the user's own client gets", async () => {
    server().play(limited, ({ render }, response) =>
      sendJson(response, 200, render({ text: "Hi." }).response, { "x-ratelimit-limit-requests": "6" }),
    );
    const { outcomes, admit } = gate();
    await ask(openai("m", { client: new OpenAI({ baseURL: `${server().origin}/v1`, apiKey: "k" }) }), {
      admit,
    });
    expect(outcomes.map(({ headers }) => headers?.get("x-ratelimit-limit-requests"))).toEqual(["5", "6"]);
  });

  test("tells two keys apart", async () => {
    server().play("Hi.");
    const { attempts, admit } = gate();
    for (const apiKey of ["one", "two", "one"]) await ask(server().model("chat", { apiKey }), { admit });
    expect(attempts.map(({ account }) => account === attempts[0].account)).toEqual([true, false, true]);
  });

  test("cannot add a retry to maxRetries: 0", async () => {
    server().play(limited, "Hi.");
    const { admit } = gate();
    expect((await failure(ask(server().model("chat", { maxRetries: 0 }), { admit }))).status).toBe(429);
  });

  test("cannot hold a request that has a fallback", async () => {
    const first = fakeHost({}, () => json({}, 429, { "retry-after-ms": "30000" }));
    const { attempts, admit } = gate();
    await ask(fallback(first.model, fakeHost({}).model), { admit });
    expect(attempts.map(({ patient }) => patient)).toEqual([false, true]);
  });
});
