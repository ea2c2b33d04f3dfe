import { addUsage, LlmethodError, messageOf, noUsage } from "../errors";
import type { Message, Reply, Usage } from "../models/model";
import type { ActiveRun } from "../run/context";
import type { EventBody } from "../events";
import type { Middleware, Request } from "../run/middleware";
import { forwarders } from "./streaming";
import { withoutOpaque } from "./opaque";

/** The last request of each run that its listeners were shown. */
const shown = new WeakMap<ActiveRun, Request>();

/** Reports each request and counts its tokens. It stands inside the user's middleware, to show what is really sent. */
export const reporting: Middleware = {
  async request(request, next, context) {
    const run = context as ActiveRun;
    const { purpose, model } = request;
    const isStep = purpose === undefined;
    const forwarder = isStep ? forwarders.get(run) : undefined;
    const about = { model: model.id, step: run.step };
    forwarder?.restart();
    if (run.listeners.length > 0) {
      await run.emit({
        type: "modelStart",
        ...about,
        purpose,
        endpoint: model.endpoint,
        maxTokens: request.maxTokens,
        temperature: request.temperature,
        stream: isStep && request.onDelta ? true : undefined,
        ...additionsOf(request, isStep ? shown.get(run) : undefined),
      });
      if (isStep) shown.set(run, request);
    }
    run.cancel.check();
    const began = performance.now();
    let reply: Reply;
    try {
      reply = await next(isStep ? request : { ...request, onDelta: undefined });
    } catch (error) {
      const ours = error instanceof LlmethodError;
      const turnedAway =
        ours && (error.code === "setup" || error.code === "context" || (error.status ?? 0) >= 400);
      const paid = ours && !run.cancel.stopped && error.usage.totalTokens > 0 ? error.usage : undefined;
      const usage = paid ?? (turnedAway ? noUsage() : { ...noUsage(), incomplete: true as const });
      spend(run, usage);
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
    spend(run, usage);
    if (isStep) run.conversation.sent = request;
    if (forwarder) forwarder.replied = message.content;
    for (const source of sources) {
      if (run.liveState.sources?.some(({ url }) => url === source.url)) continue;
      for (const { liveState } of run.lineage) liveState.sources = [...(liveState.sources ?? []), source];
      void run.post({ type: "source", ...source });
    }
    if (run.listeners.length > 0) {
      if (isStep) postUnheard(run, reply);
      const durationMs = performance.now() - began;
      const ended = {
        model: reply.model ?? model.id,
        finish,
        usage,
        response: reply.response,
        message: withoutOpaque(message),
        durationMs,
      };
      // A listener that stops the run here has not undone the reply, which the next step finds in the state.
      await run.race(run.post({ type: "modelEnd", ...about, ...ended })).catch(() => undefined);
    }
    return reply;
  },
};

/** Adds to the usage of a run, and of the runs that it is nested in. */
export function spend(run: ActiveRun, usage: Usage): void {
  for (const { liveState } of run.lineage) addUsage(liveState.usage, usage);
}

/** Tells listeners, in one piece, what did not reach them as deltas. */
function postUnheard(run: ActiveRun, { message: { content, calls }, thought }: Reply): void {
  const forwarder = forwarders.get(run);
  if (thought && !forwarder?.wasHeard("thought")) void run.post({ type: "thought", text: thought });
  if (content && !forwarder?.wasHeard("text")) void run.post({ type: "text", text: content });
  if (content && calls && run.job.thinksAloud) void run.post({ type: "thought", text: content });
}

type ModelStart = Extract<EventBody, { type: "modelStart" }>;

/** What a request has that the one before it did not. */
function additionsOf(
  request: Request,
  before: Request | undefined,
): Omit<ModelStart, "type" | "model" | "step"> {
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
