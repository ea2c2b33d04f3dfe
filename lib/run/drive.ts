import { detailsOf, LlmethodError, messageOf, PausedError } from "../errors";
import { asJson, copyJson } from "../schema/json";
import type { Json } from "../schema/types";
import { outside } from "./ambient";
import type { EventBody } from "./events";
import { FAILED } from "./job";
import type { Options } from "./options";
import { HandlerError, type Scope } from "./scope";
import { history, Pause } from "./state";

const MAX_DEPTH = 16;
/** How long a run that was stopped waits for its listeners to hear so. */
const LAST_WORDS_MS = 250;

/** Takes a run from its start to its value or its error. It begins after the caller's own code has had its turn. */
export function drive(scope: Scope): Promise<unknown> {
  const { frame } = scope;
  const outcome = outside(() => perform(scope));
  if (frame) frame.nested = Promise.allSettled([frame.nested, outcome]);
  return outcome;
}

async function perform(scope: Scope): Promise<unknown> {
  const { lifetime, options, frame, state } = scope;
  if (frame) lifetime.follow(frame.lifetime).follow(frame.scope.lifetime);
  if (options.signal) lifetime.followSignal(options.signal);
  if (options.timeoutMs !== undefined) lifetime.expire(options.timeoutMs, "the run");
  const began = performance.now();
  const runEnd = (fields: object): EventBody => ({
    type: "runEnd",
    durationMs: performance.now() - began,
    usage: state.usage,
    ...fields,
  });
  let ended = false;
  try {
    // Lets `run.partials()` and `run.events()` subscribe first.
    await undefined;
    if (scope.listeners.length > 0) {
      const resumed = state.messages.length > 0 || Object.keys(state.slots).length > 0;
      await lifetime.race(scope.post({ type: "runStart", args: state.args.json, resumed }));
    }
    lifetime.check();
    admit(scope);
    const value = await scope.job.perform(scope);
    if (scope.listeners.length > 0) {
      ended = true;
      // The work is done, and may have joined a chat. Only a listener's own error can still fail it.
      await lifetime.race(scope.post(runEnd({ value: outputJson(scope, value) }))).catch(() => undefined);
      if (lifetime.reason instanceof HandlerError) throw lifetime.reason;
    }
    return value;
  } catch (thrown) {
    const reason = lifetime.stopped ? lifetime.reason : thrown;
    const error = explain(scope, reason);
    if (!ended && scope.listeners.length > 0) {
      const code =
        error instanceof LlmethodError && !(reason instanceof HandlerError) ? error.code : "handler";
      const heard = scope.post(runEnd({ error: { code, message: messageOf(error) } }));
      await lifetime.race(heard).catch(() => briefly(heard));
    }
    throw error;
  } finally {
    lifetime.end();
  }
}

function briefly(work: Promise<void>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, LAST_WORDS_MS);
    void work.then(() => resolve(clearTimeout(timer)));
  });
}

/** The run's value as JSON, with only its declared properties. */
export function outputJson({ output }: Scope, value: unknown): Json {
  const encoded = output?.value.encode(value);
  return encoded?.ok ? encoded.value.json : asJson(value ?? null);
}

function admit(scope: Scope): void {
  const { state, options } = scope;
  if (scope.depth > MAX_DEPTH) {
    const message = `calls are nested more than ${MAX_DEPTH} deep, down to ${state.method}. Look for tools that call each other in a circle.`;
    scope.root.lifetime.stop(new LlmethodError("limit", message));
    throw new LlmethodError("limit", message);
  }
  if (state.signature !== scope.job.signature) {
    const message =
      "its signature has changed since this state was saved. Resume it with the earlier code, or start again.";
    throw new LlmethodError("setup", message);
  }
  const missing = state.needs.find((key) => options[key as keyof Options] === undefined);
  if (missing) {
    throw new LlmethodError(
      "setup",
      `the saved run had the option "${missing}", which state cannot hold. Pass it to resume again.`,
    );
  }
}

/** What the caller is to catch. */
function explain(scope: Scope, reason: unknown): unknown {
  if (reason instanceof HandlerError) {
    // No code of the user's stands between a sub-agent and its parent, so the error is the parent's too.
    if (scope.delegated) scope.parent?.lifetime.stop(reason);
    return reason.error;
  }
  const { frame, job } = scope;
  if (reason instanceof Pause && frame && !scope.delegated) {
    const handlers = [...new Set(reason.pending.map(({ type }) => `"${type}"`))].join(" and ");
    const error = new LlmethodError(
      "setup",
      `${job.name} needs a person, but hand-written code called it, and that code's place cannot be saved. Give it a ${handlers} handler, or mark it @tool() so that the model calls it directly.`,
    );
    scope.root.lifetime.stop(error);
    return explain(scope, error);
  }
  if (!(reason instanceof Pause || reason instanceof LlmethodError)) return reason;

  const state = copyJson(scope.state);
  const details = {
    state: job.kind === FAILED ? undefined : state,
    usage: { ...state.usage },
    messages: history(state),
  };
  if (reason instanceof LlmethodError) {
    const message = `${job.name}: ${scope.shared.secrets.redact(reason.message)}`;
    const { cause } = reason;
    const error = new LlmethodError(reason.code, message, { ...detailsOf(reason), ...details, cause });
    return scope.shared.secrets.any ? withUnloggedCause(error) : error;
  }
  if (frame) frame.pending = reason.pending;
  const awaited = new Set(
    reason.pending.map((each) => (each.type === "confirm" ? `approval of "${each.name}"` : "an answer")),
  );
  return new PausedError(
    `${job.name} waits for ${[...awaited].join(" and ")}. Pass error.state and an answer for each of error.pending to resume(), or give a "confirm" or "prompt" handler.`,
    copyJson(reason.pending),
    details,
  );
}

/** Logging an error prints its cause, which may hold a secret. */
function withUnloggedCause(error: LlmethodError): LlmethodError {
  return Object.defineProperty(error, Symbol.for("nodejs.util.inspect.custom"), { value: () => error.stack });
}
