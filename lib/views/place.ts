// Decides which run a new job is nested in, and refuses a call that may have lost its caller's options.
import { LlmethodError } from "../errors";
import type { Layer } from "../options/options";
import { hasView, keptWhenDetached, resolvedOf } from "../options/resolve";
import { namesModel } from "../options/table";
import type { Frame, Job as AnyJob } from "../run/context";
import { FAILED } from "../run/job";
import { ambient } from "./ambient";
import { takeNesting, type Receiver } from "./view";

export type Job = AnyJob<Layer>;

/** A job, and the tool or callback that it is nested in. */
export interface Placed {
  job: Job;
  frame?: Frame;
  /** The run that cannot go on before this one ends, if it is not the parent. */
  waiter?: object;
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

/**
 * Finds the run that a job is nested in. `receiver` is what the object that it was called on says of that. Failing
 * that, the async context may adopt a call only where there is no tenant to confuse; elsewhere it refuses the call.
 */
export function place(job: Job, receiver: Origin = {}, detached = false): Placed {
  const frame = (takeNesting() as Frame | undefined) ?? receiver.frame;
  const around = ambient();
  const refuse = (problem: string): Placed => ({
    job: failedJob(job.name, new LlmethodError("setup", problem)),
  });
  if (receiver.expired || frame?.open === false) {
    return refuse(
      "it was called on a `this` that was kept after its method or tool had settled, and so has lost that call's options. Await the call inside the method, or make it on a withOptions view of the instance itself.",
    );
  }
  const origin = receiver.lent?.origin;
  if (!frame && !around) return { job, origin };
  const waiter = around?.waiter;
  const open = currentFrame();
  const apart = { job, waiter, origin, seemsInside: open };
  if (job.kind === FAILED) return apart;
  if (detached || [job.declared, ...job.layers].findLast((layer) => layer?.detached !== undefined)?.detached)
    return frame
      ? { ...apart, job: { ...job, layers: [...keptWhenDetached(frame.run, job), ...job.layers] } }
      : apart;
  if (frame) return { job, frame, waiter };
  // A method's `this` is used in a tool or check of a run that the same call has started, so there is one caller.
  if (origin && open?.run.root.place.origin === origin)
    return { job: { ...job, layers: receiver.lent!.own }, frame: open, waiter };

  const viewed = hasView(job);
  const outer = open && resolvedOf(open.run);
  const FIX =
    "To join that run, call it on `this` or on context.nest(…). To make it a run of its own, give it the option detached: true.";
  if (!viewed && around?.viewCalls?.some((call) => call.open && call.instance === job.owner)) {
    return refuse(
      "it was called without a view while a call through a view of the same instance seems to be under way, so it may have lost that view's options. Call it on `this` in a method of a decorated class, on a view, or inside a tool on context.nest(…). If it is meant to have no options, give it the option detached: true.",
    );
  }
  if (!outer) return apart;
  if (!viewed && !outer.throughView) return { job, frame: open, waiter };
  if (!viewed)
    return refuse(
      `it was called without a view, seemingly inside ${open.run.method}, which came through one. ${FIX}`,
    );
  if (outer.modelFromView && !job.layers.some(namesModel))
    return refuse(
      `it names no model or key, and was seemingly called inside ${open.run.method}, which has its own. ${FIX}`,
    );
  return apart;
}
