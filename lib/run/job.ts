import { accepted } from "../accepted";
import { cannotPause, detailsOf, LlmethodError, messageOf, paused } from "../errors";
import { copyJson } from "../schema/json";
import type { Json } from "../schema/types";
import { reportedJson } from "../tool/tool";
import { outside } from "../views/ambient";
import { callChain } from "./chain";
import { Pause, type ActiveRun } from "./context";
import type { EventBody } from "../events";
import { keepInbox } from "./loop";

/** How long a run that was stopped waits for its listeners to hear so. */
const LISTENER_FLUSH_MS = 250;

/** The kind of a job that could not be made. Its error has no state. */
export const FAILED = "failed";

/**
 * Takes a run from its start to its value or its error. It begins after the caller's own code has had its turn.
 * `refusal` is a reason not to begin at all.
 */
export function executeRun(run: ActiveRun, refusal?: LlmethodError): Promise<unknown> {
  const { frame } = run;
  const outcome = outside(() => execute(run, refusal));
  if (frame) frame.nested = Promise.allSettled([frame.nested, outcome]);
  return outcome;
}

async function execute(run: ActiveRun, refusal: LlmethodError | undefined): Promise<unknown> {
  const { cancel, options, frame, shared } = run;
  if (frame) cancel.follow(frame.cancel).follow(frame.run.cancel);
  if (options.signal) cancel.followSignal(options.signal);
  if (options.timeoutMs !== undefined) cancel.expire(options.timeoutMs, "the run");
  const began = performance.now();
  const runEnd = (fields: object): EventBody => ({
    type: "runEnd",
    durationMs: performance.now() - began,
    usage: run.liveState.usage,
    ...fields,
  });
  let ended = false;
  try {
    // Lets `run.partials()` and `run.events()` subscribe first.
    await undefined;
    cancel.check();
    if (refusal) throw refusal;
    const value = await callChain(run, "run", [...(run.job.input?.values ?? [])], performer(run));
    if (run.listeners.length > 0) {
      ended = true;
      // The work is done and recorded. Only a listener's own error can still fail the run.
      await cancel.race(run.post(runEnd({ value: eventValue(run, value) }))).catch(() => undefined);
      if (cancel.stopped && shared.ownErrors.has(cancel.reason)) throw cancel.reason;
    }
    return value;
  } catch (reason) {
    const error = explain(run, reason);
    if (!ended && run.listeners.length > 0) {
      const code = error instanceof LlmethodError && !shared.ownErrors.has(error) ? error.code : "handler";
      const heard = run.post(runEnd({ error: { code, message: messageOf(error) } }));
      await cancel.race(heard).catch(() => briefly(heard));
    }
    throw error;
  } finally {
    cancel.end();
  }
}

/** The innermost step of the `run` hooks, which may call it again, one call at a time. */
function performer(run: ActiveRun): (values: unknown[]) => Promise<unknown> {
  const { job, cancel } = run;
  let busy = false;
  return async (values) => {
    if (busy) throw new LlmethodError("setup", "a run hook called next() before its last call had settled.");
    const args = run.setup.hooksRun && job.input ? job.input.encode(values) : job.args;
    const { args: earlier, answered } = run.conversation;
    if (earlier) run.askAgain = answered || JSON.stringify(earlier.json) !== JSON.stringify(args.json);
    run.conversation.args = args;
    if (run.start.args !== undefined) run.start.args = args.json;
    busy = true;
    try {
      if (run.listeners.length > 0) await cancel.race(run.announce());
      cancel.check();
      return await job.perform(run, values, args);
    } catch (error) {
      keepInbox(run);
      throw cancel.stopped ? cancel.reason : error;
    } finally {
      busy = false;
    }
  };
}

function briefly(work: Promise<void> | undefined): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, LISTENER_FLUSH_MS);
    void Promise.resolve(work).then(() => resolve(clearTimeout(timer)));
  });
}

/** The run's value as JSON, with only its declared properties. It throws if there is no telling which those are. */
export function outputJson({ conversation, job }: ActiveRun, value: unknown): Json {
  const encoded = (conversation.output?.value ?? job.valueCodec?.())?.encode(value);
  if (encoded && (encoded.ok || (job.valueCodec && Object(value) === value)))
    return accepted(encoded, "the value of a middleware's run hook").json;
  return reportedJson(value);
}

/** A listener must not decide whether a run succeeds. */
function eventValue(run: ActiveRun, value: unknown): Json {
  try {
    return outputJson(run, value);
  } catch {
    return null;
  }
}

/** The error that the caller is to catch. */
function explain(run: ActiveRun, reason: unknown): unknown {
  const { frame, job } = run;
  if (reason instanceof Pause && frame && run.asTool === undefined) {
    const error = cannotPause(job.name, reason.pending);
    run.root.stop(error);
    return explain(run, error);
  }
  if (!(reason instanceof LlmethodError) || run.shared.ownErrors.has(reason)) return reason;

  const details = {
    state: job.kind === FAILED ? undefined : run.state,
    usage: run.usage,
    messages: copyJson(run.messages),
  };
  if (!(reason instanceof Pause)) {
    const { code, message, cause } = reason;
    return new LlmethodError(code, `${job.name}: ${message}`, { ...detailsOf(reason), ...details, cause });
  }
  if (frame?.call) frame.call.pending = reason.pending;
  return paused(job.name, copyJson(reason.pending), details);
}
