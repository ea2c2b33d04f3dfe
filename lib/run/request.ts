import { LlmethodError, messageOf, noUsage } from "../errors";
import { cached } from "../models";
import type { Delta, ModelRequest, Reply } from "../models/model";
import type { EventBody } from "./events";
import type { Plan } from "./step";
import type { Scope } from "./scope";
import { withoutOpaque } from "./state";

/** Stops a stream that never ends. The limit on a reply that is to be decoded is lower. */
const MAX_STREAMED_CHARS = 64 * 2 ** 20;

/** The last request of each run, as far as its listeners have seen it. */
const announced = new WeakMap<Scope, { request: ModelRequest; messages: number }>();

function modelStart(scope: Scope, request: ModelRequest, about: { model: string; step: number }): EventBody {
  const before = announced.get(scope);
  announced.set(scope, { request, messages: request.messages.length });
  const changed = <K extends keyof ModelRequest>(key: K): ModelRequest[K] | undefined =>
    before?.request[key] === request[key] ? undefined : request[key];
  return {
    type: "modelStart",
    ...about,
    messages: request.messages.slice(before?.messages).map(withoutOpaque),
    system: changed("system"),
    tools: changed("tools"),
    result: changed("result"),
  };
}

/** Passes one reply's deltas to a run's watchers and listeners. */
class Relay {
  #open = true;
  #length = 0;
  #streamed = new Set<Delta["type"]>();
  /** A secret could be split between two deltas, where nothing would find it. */
  readonly #live: boolean;

  constructor(
    private readonly scope: Scope,
    private readonly plan: Plan,
  ) {
    this.#live = !scope.shared.secrets.any && scope.listeners.some((listener) => listener.live !== false);
    for (const watcher of scope.watchers) watcher.begin(plan.result);
  }

  get onDelta(): ModelRequest["onDelta"] {
    return this.#live || this.scope.watchers.length > 0 ? (delta) => this.#pass(delta) : undefined;
  }

  #pass(delta: Delta): void {
    const { scope } = this;
    scope.lifetime.check();
    if (!this.#open) return;
    if (delta.type === "restart") {
      if (scope.watchers.some((watcher) => watcher.committed)) {
        throw new LlmethodError(
          "model",
          "the reply broke off after part of it was yielded, so no other model can take over. Call again.",
          { transient: true },
        );
      }
      this.#streamed.clear();
      for (const watcher of scope.watchers) watcher.begin(this.plan.result);
      return;
    }
    if ((this.#length += delta.text.length) > MAX_STREAMED_CHARS) {
      throw new LlmethodError(
        "limit",
        `the reply is longer than ${MAX_STREAMED_CHARS} characters. Set maxTokens.`,
      );
    }
    if (delta.text === "") return;
    this.#streamed.add(delta.type);
    if (delta.type === "text") for (const watcher of scope.watchers) watcher.text(delta.text);
    if (this.#live) void scope.post({ type: delta.type, text: delta.text });
  }

  close(): void {
    this.#open = false;
  }

  /** What did not come as deltas comes now, in one piece. */
  complete({ message, thought }: Reply): void {
    const { scope } = this;
    if (message.content && !this.#streamed.has("text")) {
      for (const watcher of scope.watchers) watcher.text(message.content);
    }
    if (scope.listeners.length === 0) return;
    for (const [type, text] of [
      ["thought", thought],
      ["text", message.content],
    ] as const) {
      if (text && !(this.#live && this.#streamed.has(type))) void scope.post({ type, text });
    }
    if (this.plan.thinksAloud && message.calls && message.content) {
      void scope.post({ type: "thought", text: message.content });
    }
  }
}

/** Sends the conversation to the model, and adds the reply to the state if it is whole. */
export async function requestReply(scope: Scope, plan: Plan): Promise<void> {
  const { state, options, lifetime } = scope;
  if (typeof plan.system === "function") state.system = await plan.system();
  scope.claimStep();
  const model = options.cache && !scope.shared.secrets.any ? cached(scope.model, options.cache) : scope.model;
  const about = { model: model.id, step: state.steps - state.nestedSteps };
  const relay = new Relay(scope, plan);
  const request: ModelRequest = {
    system: state.system,
    messages: state.messages.slice(),
    stablePrefix: state.start,
    tools: state.enforce ? [] : plan.tools.definitions,
    result: plan.result.schema,
    temperature: options.temperature,
    maxTokens: options.maxTokens,
    providerOptions: options.providerOptions,
    signal: lifetime.exposed ? lifetime.signal : undefined,
    onDelta: relay.onDelta,
  };
  await scope.emit(() => modelStart(scope, request, about));

  const began = performance.now();
  let reply: Reply;
  try {
    reply = await lifetime.race(model.reply(request));
  } catch (error) {
    const ours = error instanceof LlmethodError;
    const turnedAway = ours && (error.code === "setup" || (error.status ?? 0) >= 400);
    const usage = turnedAway ? noUsage() : { ...noUsage(), incomplete: true as const };
    scope.spend(usage);
    if (scope.listeners.length > 0) {
      void scope.post({
        type: "modelEnd",
        ...about,
        finish: "error",
        usage,
        durationMs: performance.now() - began,
      });
    }
    throw ours
      ? error
      : new LlmethodError("model", `${model.id} failed: ${messageOf(error)}`, { cause: error });
  } finally {
    relay.close();
  }

  const { message, finish, usage } = reply;
  scope.reply = reply;
  scope.spend(usage);
  if (finish === "stop") {
    state.messages.push(message);
    if (reply.unconstrained) state.unconstrained = true;
    else delete state.unconstrained;
  }
  relay.complete(reply);
  await scope.emit(() => ({
    type: "modelEnd",
    ...about,
    model: reply.model ?? model.id,
    finish,
    usage,
    message: withoutOpaque(message),
    durationMs: performance.now() - began,
  }));
  if (finish === "stop") return;

  const details = { value: message.content };
  if (finish === "refusal") {
    const why = message.content ? `: ${message.content.slice(0, 300)}` : ".";
    throw new LlmethodError(
      "refused",
      `${model.id} refused to answer${why} Reword the request, or use another model.`,
      details,
    );
  }
  const limit =
    options.maxTokens === undefined ? "the model's token limit" : `maxTokens (${options.maxTokens})`;
  throw new LlmethodError(
    "truncated",
    `the reply was cut off at ${limit}. Raise maxTokens, or ask for less.`,
    details,
  );
}
