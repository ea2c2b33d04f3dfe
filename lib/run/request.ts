import { LlmethodError, messageOf, noUsage } from "../errors";
import type { Delta, Message, Reply } from "../models/model";
import type { ResultCodec } from "../schema/codec/codec";
import { callChain } from "./chain";
import type { ActiveRun, StreamSink } from "./context";
import type { EventBody } from "./events";
import type { Middleware, Request } from "./middleware";
import { withoutOpaque } from "./state";

/** Stops a stream that never ends. The limit on a reply that is to be decoded is lower. */
const MAX_STREAMED_CHARS = 64 * 2 ** 20;

export interface RequestPlan {
  result: ResultCodec;
  /** What the model says beside its calls is reported as a thought too. */
  thinksAloud?: boolean;
}

/** One step's exchange with the model. It passes the reply's text to the run's sinks and listeners. */
class DeltaForwarder {
  /** The newest request that got through the user's middleware, and the text of its reply. */
  sent: Request | undefined;
  replied: string | undefined;
  open = true;
  #length = 0;
  readonly #streamed = new Set<Delta["type"]>();
  readonly #sinks: StreamSink[];
  readonly #live: boolean;

  constructor(
    private readonly run: ActiveRun,
    private readonly plan: RequestPlan,
  ) {
    this.#sinks = run.guarded ? run.sinks.filter((sink) => !sink.holdsGuarded) : run.sinks;
    this.#live = run.shared.live && run.listeners.some((listener) => listener.live !== false);
    this.#begin();
  }

  #begin(): void {
    for (const sink of this.#sinks)
      sink.begin(this.plan.result, { tools: this.run.conversation.tools.names });
  }

  get onDelta(): Request["onDelta"] {
    return this.#live || this.#sinks.length > 0 ? (delta) => this.#pass(delta) : undefined;
  }

  #pass(delta: Delta): void {
    this.run.cancel.check();
    if (!this.open) return;
    if (delta.type === "restart") return this.restart();
    if ((this.#length += delta.text.length) > MAX_STREAMED_CHARS) {
      const message = `the reply is longer than ${MAX_STREAMED_CHARS} characters. Set maxTokens.`;
      throw new LlmethodError("limit", message);
    }
    if (delta.text === "") return;
    this.#streamed.add(delta.type);
    if (delta.type === "text") for (const sink of this.#sinks) sink.text(delta.text);
    if (this.#live) void this.run.post({ type: delta.type, text: delta.text });
  }

  /** Withdraws the text so far, because another reply takes its place. */
  restart(): void {
    if (this.#streamed.has("text") && this.#sinks.some((sink) => sink.committed)) {
      const message =
        "the reply broke off after part of it was yielded, so no other can take its place. Call again.";
      throw new LlmethodError("model", message, { transient: true });
    }
    if (this.#streamed.has("text")) this.#begin();
    this.#streamed.clear();
  }

  /** Tells listeners, in one piece, what did not reach them as deltas. */
  report({ message, thought }: Reply): void {
    const unheard = (type: Delta["type"]): boolean => !(this.#live && this.#streamed.has(type));
    if (thought && unheard("thought")) void this.run.post({ type: "thought", text: thought });
    if (message.content && unheard("text")) void this.run.post({ type: "text", text: message.content });
    if (this.plan.thinksAloud && message.calls && message.content)
      void this.run.post({ type: "thought", text: message.content });
  }

  /** Gives the sinks the reply that the run will use, unless they have had it as deltas. */
  complete({ content }: Message): void {
    if (content !== this.replied) this.restart();
    if (content && !this.#streamed.has("text")) for (const sink of this.#sinks) sink.text(content);
  }
}

/** For each run: the step that is under way, and the last request that its listeners were shown. */
const exchanges = new WeakMap<object, { forwarder: DeltaForwarder; shown?: Request }>();

/** Sends the conversation through the middleware to the model, and adds the reply to the state if it is whole. */
export async function requestReply(run: ActiveRun, plan: RequestPlan): Promise<void> {
  const { liveState: state, options, conversation } = run;
  const { definitions } = conversation.tools;
  const forwarder = new DeltaForwarder(run, plan);
  exchanges.set(run, { forwarder, shown: exchanges.get(run)?.shown });
  const request: Request = {
    model: run.model,
    system: state.system,
    messages: state.messages.slice(),
    stablePrefix: state.start,
    tools: state.enforce ? [] : definitions,
    toolChoice: state.messages.length === state.start + 1 ? options.toolChoice : undefined,
    result: plan.result.schema,
    temperature: options.temperature,
    maxTokens: options.maxTokens,
    reasoning: options.reasoning,
    providerOptions: options.providerOptions,
    signal: cannotBeStopped(run) ? undefined : run.signal,
    onDelta: forwarder.onDelta,
  };
  let reply: Reply;
  try {
    reply = await callChain(run, "request", request, ({ model, purpose, ...rest }) =>
      run.race(model.reply(rest)),
    );
  } finally {
    forwarder.open = false;
  }
  if (typeof reply?.message?.content !== "string")
    throw new LlmethodError(
      "setup",
      "a middleware's request hook must return a reply, such as that of next().",
    );
  const { tools, toolChoice, model, maxTokens } = forwarder.sent ?? request;
  forwarder.complete(reply.message);
  if (reply.finish !== "stop") throw unfinished(reply, model.id, maxTokens);

  run.replies.newest = reply;
  state.messages.push(reply.message);
  if (toolChoice === "none") state.offered = [];
  else if (tools !== definitions) state.offered = tools.map(({ name }) => name);
  else delete state.offered;
  if (reply.unconstrained) state.unconstrained = true;
  else delete state.unconstrained;
}

/** True of the plainest call, whose request then does without an `AbortSignal`, which is costly. */
function cannotBeStopped({ controlled, shared, listeners, options, setup }: ActiveRun): boolean {
  const limited = options.signal !== undefined || options.timeoutMs !== undefined;
  const hooked = setup.chain.some(({ user, middleware }) => user || middleware.save);
  return !(controlled || shared.hasNested || listeners.length > 0 || limited || hooked);
}

function unfinished(
  { finish, message, defaultMaxTokens }: Reply,
  model: string,
  maxTokens: number | undefined,
): LlmethodError {
  const details = { value: message.content };
  if (finish === "refusal") {
    const why = message.content ? `: ${message.content.slice(0, 300)}` : ".";
    const fix = "Reword the request, or use another model.";
    return new LlmethodError("refused", `${model} refused to answer${why} ${fix}`, details);
  }
  const fallback = defaultMaxTokens
    ? `the default maxTokens (${defaultMaxTokens})`
    : "the model's token limit";
  const limit = maxTokens === undefined ? fallback : `maxTokens (${maxTokens})`;
  const fix = "Raise maxTokens, or ask for less.";
  return new LlmethodError("truncated", `the reply was cut off at ${limit}. ${fix}`, details);
}

/** Reports each request and counts its tokens. It stands inside the user's middleware, to show what is really sent. */
export const reporting: Middleware = {
  async request(request, next, context) {
    const run = context as ActiveRun;
    const exchange = exchanges.get(run)!;
    const { purpose, model } = request;
    const forwarder = purpose === undefined ? exchange.forwarder : undefined;
    const about = { model: model.id, step: run.step };
    forwarder?.restart();
    if (run.listeners.length > 0) {
      await run.emit({
        type: "modelStart",
        ...about,
        purpose,
        ...news(request, forwarder && exchange.shown),
      });
      if (forwarder) exchange.shown = request;
    }
    run.cancel.check();
    const began = performance.now();
    let reply: Reply;
    try {
      reply = await next(forwarder ? request : { ...request, onDelta: undefined });
    } catch (error) {
      const ours = error instanceof LlmethodError;
      const turnedAway =
        ours && (error.code === "setup" || error.code === "context" || (error.status ?? 0) >= 400);
      const paid = ours && !run.cancel.stopped && error.usage.totalTokens > 0 ? error.usage : undefined;
      const usage = paid ?? (turnedAway ? noUsage() : { ...noUsage(), incomplete: true as const });
      run.spend(usage);
      void run.post({
        type: "modelEnd",
        ...about,
        finish: "error",
        usage,
        durationMs: performance.now() - began,
      });
      run.cancel.check();
      throw ours
        ? error
        : new LlmethodError("model", `${model.id} failed: ${messageOf(error)}`, { cause: error });
    }
    const { message, finish, usage, sources = [] } = reply;
    run.spend(usage);
    if (forwarder) Object.assign(forwarder, { sent: request, replied: message.content });
    for (const source of sources) {
      if (run.liveState.sources?.some(({ url }) => url === source.url)) continue;
      for (const { liveState } of run.lineage) liveState.sources = [...(liveState.sources ?? []), source];
      void run.post({ type: "source", ...source });
    }
    if (run.listeners.length > 0) {
      forwarder?.report(reply);
      const durationMs = performance.now() - began;
      const ended = {
        model: reply.model ?? model.id,
        finish,
        usage,
        message: withoutOpaque(message),
        durationMs,
      };
      // A listener that stops the run here has not undone the reply, which the next step finds in the state.
      await run.race(run.post({ type: "modelEnd", ...about, ...ended })).catch(() => undefined);
    }
    return reply;
  },
};

type ModelStart = Extract<EventBody, { type: "modelStart" }>;

/** What a request has that the one before it did not. */
function news(request: Request, before: Request | undefined): Omit<ModelStart, "type" | "model" | "step"> {
  const earlier = before?.messages ?? [];
  const same = (a: Message, b: Message | undefined): boolean =>
    a === b || JSON.stringify(a) === JSON.stringify(b);
  const differs = earlier.findIndex((message, index) => !same(message, request.messages[index]));
  const changed = <K extends keyof Request>(key: K): Request[K] | undefined =>
    before?.[key] === request[key] ? undefined : request[key];
  return {
    kept: differs < 0 ? undefined : differs,
    messages: request.messages.slice(differs < 0 ? earlier.length : differs).map(withoutOpaque),
    system: changed("system"),
    tools: changed("tools"),
    result: changed("result"),
  };
}
