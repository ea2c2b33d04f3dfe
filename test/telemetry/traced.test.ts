import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { llm, openai, tool, ToolError, withOptions, type Options } from "llmethod";
import { traced } from "llmethod/telemetry";
import { scripted, type Responder } from "llmethod/testing";

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
beforeAll(() => provider.register());
beforeEach(() => exporter.reset());
afterAll(() => provider.shutdown());

class Clinic {
  @tool()
  chart(patient: string): string {
    if (patient === "Nobody") throw new ToolError("Nobody has no chart.");
    if (patient === "Crash") throw new Error("Crash broke the database.");
    return `${patient} has measles`;
  }

  @tool({ confirm: true })
  discharge(): void {}

  @tool()
  hang(): Promise<void> {
    return new Promise(() => undefined);
  }

  @tool()
  @llm({ tools: [] })
  async consult(question: string): Promise<string> {
    return llm.body(question);
  }

  /** Give confidential advice. */
  @llm()
  async advise(patient: string): Promise<string> {
    return llm.body(patient);
  }
}

/** Makes one call, and then answers. */
const calling =
  (name: string, args = {}): Responder =>
  ({ messages, tools }) =>
    messages.length === 1 && tools.length > 0
      ? { calls: [{ name, args }], usage: { inputTokens: 7, outputTokens: 3 } }
      : { text: "Bed rest", usage: { inputTokens: 20, outputTokens: 2, cachedTokens: 7 } };

function advise(responder: Responder, options: Options = {}): Promise<string> {
  const model = { ...scripted(responder), id: "openai:ft:small" };
  return withOptions(new Clinic(), { model, onEvent: traced(), ...options }).advise("Ada");
}

const named = (name: string) => exporter.getFinishedSpans().filter((span) => span.name === name);
const recorded = () =>
  JSON.stringify(
    exporter.getFinishedSpans().map(({ attributes, status, events }) => [attributes, status, events]),
  );

/** Each span, as the names from the root down to it. */
function paths(): string[] {
  const spans = exporter.getFinishedSpans();
  const path = (id: string | undefined): string[] => {
    const span = spans.find((each) => each.spanContext().spanId === id);
    return span ? [...path(span.parentSpanContext?.spanId), span.name] : [];
  };
  return spans.map((span) => path(span.spanContext().spanId).join(" > ")).sort();
}

test("concurrent runs nest under their own callers' spans, and sub-agents under their calls", async () => {
  const onEvent = traced();
  await Promise.all(
    ["A", "B"].map((name) =>
      trace.getTracer("app").startActiveSpan(name, async (span) => {
        await advise(calling("consult", { question: "?" }), { onEvent });
        span.end();
      }),
    ),
  );
  expect(paths()).toEqual(
    ["A", "B"].flatMap((name) => [
      name,
      ...[
        "",
        " > chat ft:small",
        " > chat ft:small",
        " > execute_tool consult",
        " > execute_tool consult > invoke_agent Clinic.consult",
        " > execute_tool consult > invoke_agent Clinic.consult > chat ft:small",
      ].map((rest) => `${name} > invoke_agent Clinic.advise${rest}`),
    ]),
  );
});

test.each([false, true])(
  "a span names the server, and the response as the server does (streamed: %s)",
  async (stream) => {
    const ids = { id: "resp_1", model: "m-2027" };
    const whole = { ...ids, choices: [{ message: { content: "Rest." }, finish_reason: "stop" }] };
    const chunk = { ...ids, choices: [{ delta: { content: "Rest." }, finish_reason: "stop" }] };
    const events = `data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`;
    const fetch = async () =>
      stream
        ? new Response(events, { headers: { "content-type": "text/event-stream" } })
        : Response.json(whole);
    class Nurse {
      @llm({ model: openai("m", { baseURL: "http://127.0.0.1:8080/v1", fetch }), maxTokens: 50 })
      async advise(): Promise<string> {}
    }
    await withOptions(new Nurse(), { onEvent: stream ? [traced(), () => {}] : traced() }).advise();
    expect(named("chat m")[0].attributes).toMatchObject({
      "gen_ai.response.id": "resp_1",
      "gen_ai.response.model": "m-2027",
      "gen_ai.output.type": "text",
      "gen_ai.request.stream": stream,
      "gen_ai.request.max_tokens": 50,
      "server.address": "127.0.0.1",
      "server.port": 8080,
    });
  },
);

test("spans carry the GenAI attributes", async () => {
  await advise(calling("chart", { patient: "Ada" }));
  const [first, second] = named("chat ft:small");
  expect(first.kind).toBe(SpanKind.CLIENT);
  expect(first.attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": "ft:small",
    "gen_ai.response.finish_reasons": ["tool_call"],
    "gen_ai.usage.input_tokens": 7,
    "gen_ai.usage.output_tokens": 3,
  });
  expect(second.attributes["gen_ai.usage.cache_read.input_tokens"]).toBe(7);
  expect(named("execute_tool chart")[0].attributes).toMatchObject({
    "gen_ai.tool.name": "chart",
    "gen_ai.tool.call.id": expect.any(String),
  });
  expect(named("invoke_agent Clinic.advise")[0].attributes["gen_ai.usage.input_tokens"]).toBe(27);
});

test("no text is recorded unless asked for, not even in errors", async () => {
  const texts = ["Ada", "measles", "confidential", "Bed rest", "has no chart", "broke the database"];
  const exercise = async (onEvent: Options["onEvent"]) => {
    for (const patient of ["Ada", "Nobody", "Crash"]) {
      await advise(calling("chart", { patient }), { onEvent }).catch(() => undefined);
    }
    return texts.filter((text) => recorded().includes(text));
  };
  expect(await exercise(traced())).toEqual([]);
  expect(await exercise(traced({ content: true }))).toEqual(texts);
});

test("failures are errors with their codes, and a pause is none", async () => {
  await expect(advise(() => new Error("down"))).rejects.toMatchObject({ code: "model" });
  await expect(advise(calling("hang"), { timeoutMs: 200 })).rejects.toMatchObject({ code: "timeout" });
  await expect(advise(calling("discharge"))).rejects.toMatchObject({ code: "paused" });
  expect(
    named("invoke_agent Clinic.advise").map(({ status, attributes }) => [
      status.code,
      attributes["error.type"],
    ]),
  ).toEqual([
    [SpanStatusCode.ERROR, "model"],
    [SpanStatusCode.ERROR, "timeout"],
    [SpanStatusCode.UNSET, undefined],
  ]);
  expect(named("execute_tool hang")[0].status.code).toBe(SpanStatusCode.ERROR);
});

test("tracing causes no streaming", async () => {
  const model = scripted(["Bed rest"]);
  await withOptions(new Clinic(), { model, onEvent: traced() }).advise("Ada");
  expect(model.requests[0].onDelta).toBeUndefined();
});

test("a request's span and its run's span have the cost, where a price is known", async () => {
  const usage = { inputTokens: 2e6, outputTokens: 0, totalTokens: 2e6, cachedTokens: 0, reasoningTokens: 0 };
  const message = { role: "assistant", content: "Rest." } as const;
  const model = { id: "own", reply: async () => ({ message, finish: "stop" as const, usage }) };
  await withOptions(new Clinic(), { model, price: { input: 3, output: 0 }, onEvent: traced() }).advise("Ann");
  expect(exporter.getFinishedSpans().map(({ attributes }) => attributes["llmethod.usage.cost"])).toEqual([
    6, 6,
  ]);
});

test("requests that a middleware sends side by side each get a span", async () => {
  const use: Options["use"] = [
    { request: async (request, next) => (await Promise.all([next(request), next(request)]))[0] },
  ];
  await advise(() => "Bed rest", { use });
  expect(named("chat ft:small")).toHaveLength(2);
});
