import { LlmethodError } from "../errors";
import type { AssistantMessage, Delta, Reply } from "../models/model";
import type { ResultCodec } from "../schema/codec/codec";
import type { ActiveRun, StreamSink } from "./context";
import type { Request } from "./middleware";

/** Stops a stream that never ends. The limit on a reply that is to be decoded is lower. */
const MAX_STREAMED_CHARS = 64 * 2 ** 20;

export interface RequestPlan {
  result: ResultCodec;
  /** What the model says beside its calls is reported as a thought too. */
  thinksAloud?: boolean;
}

/** One step's exchange with the model. It passes the reply's text to the run's sinks and listeners. */
export class DeltaForwarder {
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
  complete({ content, calls }: AssistantMessage): void {
    if (content !== this.replied) this.restart();
    if (content && !this.#streamed.has("text")) for (const sink of this.#sinks) sink.text(content);
    if (calls?.length) for (const sink of this.#sinks) sink.beforeCalls?.();
  }
}

/** The step that is under way in each run. */
export const forwarders = new WeakMap<ActiveRun, DeltaForwarder>();
