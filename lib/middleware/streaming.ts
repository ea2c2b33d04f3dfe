import { LlmethodError } from "../errors";
import type { Delta, Reply } from "../models/model";
import type { ActiveRun } from "../run/context";
import type { Middleware, Request, RunContext } from "../run/middleware";
import type { ResultCodec } from "../schema/codec/codec";
import type { StreamSink } from "../stream/sink";

/** Stops a stream that never ends. The limit on a reply that is to be decoded is lower. */
const MAX_STREAMED_CHARS = 64 * 2 ** 20;

/** The step that is under way in each run that has a sink or a listener. */
export const forwarders = new WeakMap<RunContext, DeltaForwarder>();

/** Has a request stream if anything follows it. It is outermost, so that sinks end with the reply that the run uses. */
export const streaming: Middleware = {
  request(request, next, context) {
    const run = context as ActiveRun;
    if (run.sinks.length === 0 && run.listeners.length === 0) return next(request);
    const forwarder = new DeltaForwarder(run);
    forwarders.set(run, forwarder);
    return forwarder.send(request, next);
  },
};

/** Passes the text of one step's reply to the run's sinks and listeners. */
class DeltaForwarder {
  /** The text of the model's newest reply, before the user's middleware could change it. */
  replied: string | undefined;
  #open = true;
  #length = 0;
  readonly #streamed = new Set<Delta["type"]>();
  readonly #sinks: StreamSink[];
  readonly #live: boolean;

  constructor(private readonly run: ActiveRun) {
    this.#sinks = run.guarded ? run.sinks.filter((sink) => !sink.holdsGuarded) : run.sinks;
    this.#live = run.shared.live && run.listeners.some((listener) => listener.live !== false);
  }

  async send(request: Request, next: (request: Request) => Promise<Reply>): Promise<Reply> {
    this.#begin();
    const streams = this.#live || this.#sinks.length > 0;
    try {
      const reply = await next(streams ? { ...request, onDelta: (delta) => this.#pass(delta) } : request);
      this.#open = false;
      await this.#complete(reply);
      return reply;
    } finally {
      this.#open = false;
    }
  }

  /** Whether the listeners have had this part of the reply as deltas. */
  wasHeard(type: Delta["type"]): boolean {
    return this.#live && this.#streamed.has(type);
  }

  /** Withdraws the text so far, because another reply takes its place. */
  restart(): void {
    if (this.#streamed.has("text") && this.#committed) {
      const message =
        "the reply broke off after part of it was yielded, so no other can take its place. Call again.";
      throw new LlmethodError("model", message, { transient: true });
    }
    if (this.#streamed.has("text")) this.#begin();
    this.#streamed.clear();
  }

  get #committed(): boolean {
    return this.#sinks.some((sink) => sink.committed);
  }

  #begin(): void {
    const { output, tools } = this.run.conversation;
    for (const sink of this.#sinks) sink.begin(output as ResultCodec, { tools: tools.names });
  }

  #pass(delta: Delta): void {
    this.run.cancel.check();
    if (!this.#open) return;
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

  /** Gives the sinks the reply that the run will use, unless they have had it as deltas. */
  async #complete({ message: { content, calls }, finish }: Reply): Promise<void> {
    if (content !== this.replied) this.restart();
    // Text that was held back until it was cut off may be reasoning alone.
    const isOwed = finish === "stop" && content && !this.#streamed.has("text");
    if (isOwed) for (const sink of this.#sinks) sink.text(content);
    for (const sink of this.#sinks) {
      if (calls?.length) sink.beforeCalls?.();
      else if (sink.settled) await sink.settled();
    }
    this.run.conversation.committed = this.#committed;
  }
}
