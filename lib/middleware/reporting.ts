import { LlmethodError, messageOf, noUsage } from "../errors";
import type { Message, Reply } from "../models/model";
import type { ActiveRun } from "../run/context";
import type { EventBody } from "../run/events";
import type { Middleware, Request } from "../run/middleware";
import { forwarders } from "../run/replies";
import { withoutOpaque } from "../run/state";

/** The last request of each run that its listeners were shown. */
const shown = new WeakMap<ActiveRun, Request>();

/** Reports each request and counts its tokens. It stands inside the user's middleware, to show what is really sent. */
export const reporting: Middleware = {
  async request(request, next, context) {
    const run = context as ActiveRun;
    const { purpose, model } = request;
    const forwarder = purpose === undefined ? forwarders.get(run) : undefined;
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
        stream: forwarder && request.onDelta ? true : undefined,
        ...news(request, forwarder && shown.get(run)),
      });
      if (forwarder) shown.set(run, request);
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
