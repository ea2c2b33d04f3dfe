// Decides which run a new job is nested in, and refuses a call that may have lost its caller's options.
import { LlmethodError } from "./errors";
import type { Layer } from "./options/options";
import { hasView, keptWhenDetached, resolvedOf } from "./options/resolve";
import { namesModel } from "./options/table";
import type { Frame, Job as AnyJob } from "./run/context";
import { FAILED } from "./run/job";
import { ambient, untracked, type Ambient, type Caller, type OpenFrame } from "./views/ambient";
import { mayBeSame } from "./views/classes";
import { takeNesting, type Receiver } from "./views/view";

export type Job = AnyJob<Layer>;

/** A job, and the tool or callback that it is nested in. */
export interface Placed {
  job: Job;
  frame?: Frame;
  /** The run that cannot go on before this one ends, if it is not the parent. */
  waiter?: object;
  /** See `Surroundings` and `Place` in lib/run. */
  seemsInside?: Frame;
  origin?: object;
}

/** What the object that a call was made on says of the run that it belongs to. */
export type Origin = Pick<Receiver<Layer, Frame>, "frame" | "expired" | "lent">;
/** A job that could not be made fails as a run, where its caller is looking for errors. */
export function failedJob(name: string, error: unknown): Job {
  return { kind: FAILED, name, args: { json: null }, layers: [], perform: () => Promise.reject(error) };
}

/** The frame of the tool that seems to be running. Only code that a tool calls directly may rely on it. */
export function currentFrame(): Frame | undefined {
  const frame = ambient()?.frame;
  return frame?.open ? (frame as Frame) : undefined;
}

const EXPIRED =
  "it was called on a `this` that was kept after its method or tool had settled, and so has lost that call's options. Await the call inside the method, or make it on a withOptions view of the instance itself.";
const JOIN_OR_DETACH =
  "To join that run, call it on `this` or on context.nest(…). To make it a run of its own, give it the option detached: true.";
const KEEP_OR_DETACH =
  "Call it on `this` in a method of a decorated class, on a view, or inside a tool on context.nest(…). If it is meant to have no options, give it the option detached: true.";
const NO_ASYNC_CONTEXT =
  "A runtime with AsyncLocalStorage can tell such calls apart. In Cloudflare Workers, set the nodejs_compat flag.";

function refused({ name }: Job, problem: string): Placed {
  return { job: failedJob(name, new LlmethodError("setup", problem)) };
}

/**
 * Finds the run that a job is nested in. `receiver` is what the object that it was called on says of that. Failing
 * that, the async context may adopt a call only where there is no tenant to confuse; elsewhere it refuses the call.
 */
export function place(job: Job, receiver: Origin = {}, detached = false): Placed {
  const frame = (takeNesting() as Frame | undefined) ?? receiver.frame;
  if (receiver.expired || frame?.open === false) return refused(job, EXPIRED);
  const around = ambient();
  const waiter = around?.waiter;
  const open = around && currentFrame();
  const origin = receiver.lent?.origin;
  const apart = { job, waiter, origin, seemsInside: open };
  if (job.kind === FAILED) return apart;
  if (detached || isDetached(job)) {
    if (!frame) return apart;
    return { ...apart, job: { ...job, layers: [...keptWhenDetached(frame.run, job), ...job.layers] } };
  }
  if (frame) return { job, frame, waiter };
  // A method's `this` is used in a tool or check of a run that the same call has started, so there is one caller.
  if (origin && open?.run.root.place.origin === origin)
    return { job: { ...job, layers: receiver.lent!.own }, frame: open, waiter };

  const problem = around && (lossInContext(job, around, open) ?? lossByExposure(job, around, receiver));
  if (problem) return refused(job, problem);
  if (open && !hasView(job)) return { job, frame: open, waiter };
  const untrackedProblem = untrackedLoss(job);
  return untrackedProblem ? refused(job, untrackedProblem) : apart;
}

function isDetached({ declared, layers }: Job): boolean | undefined {
  return (layers.findLast(({ detached }) => detached !== undefined) ?? declared)?.detached;
}

/** Why a call may have lost the options of the method or run that the async context shows round it. */
function lossInContext(job: Job, { viewCalls }: Ambient, open: Frame | undefined): string | undefined {
  const viewed = hasView(job);
  if (!viewed && viewCalls?.some((call) => call.open && mayBeSame(call.instance, job.owner)))
    return `it was called without a view while a call through a view of the same instance seems to be under way, so it may have lost that view's options. ${KEEP_OR_DETACH}`;
  if (!open) return undefined;
  const { throughView, modelFromView } = resolvedOf(open.run);
  if (!viewed && throughView)
    return `it was called without a view, seemingly inside ${open.run.method}, which came through one. ${JOIN_OR_DETACH}`;
  if (modelFromView && !job.layers.some(namesModel))
    return `it names no model or key, and was seemingly called inside ${open.run.method}, which has its own. ${JOIN_OR_DETACH}`;
  return undefined;
}

const hasCallersModel = (frame: OpenFrame | undefined): boolean =>
  frame !== undefined && resolvedOf((frame as Frame).run).modelFromView;

const hasOwnModel = ({ layers, frame }: Caller): boolean => layers.some(namesModel) || hasCallersModel(frame);

/** Why a call may come from code that has the plain instance in place of a view, even if that view's call has settled. */
function lossByExposure(job: Job, { exposures }: Ambient, { lent }: Origin): string | undefined {
  const isLost = exposures?.some((exposure) => {
    if (!mayBeSame(exposure.instance, job.owner)) return false;
    const dropsModel = hasOwnModel(exposure) && !job.layers.some(namesModel);
    // A call on the `this` of another caller's method is most likely a queue's next job.
    return exposure.certain ? dropsModel || !hasView(job) : dropsModel && !lent;
  });
  if (!isLost) return undefined;
  return `it seems to come from code that has the plain instance in place of a view, such as a listener, a debounced property or a package, and so has lost that view's options. ${KEEP_OR_DETACH}`;
}

/**
 * As `lossInContext`, where the async context cannot show what surrounds the call. It may have come from anywhere in
 * the process, so it is refused only if it would use the process's key in place of a caller's.
 */
function untrackedLoss(job: Job): string | undefined {
  const frame = untracked.frames.find(hasCallersModel) as Frame | undefined;
  if (frame && !job.layers.some(namesModel))
    return `it names no model or key, and may have been called inside ${frame.run.method}, which has its own. ${JOIN_OR_DETACH} ${NO_ASYNC_CONTEXT}`;
  const viewCall = untracked.viewCalls.find(
    (call) => mayBeSame(call.instance, job.owner) && hasOwnModel(call),
  );
  if (viewCall && !hasView(job))
    return `it was called without a view while a call with its own model or key is under way on the same instance, and may have come from there. ${KEEP_OR_DETACH}`;
  return undefined;
}
