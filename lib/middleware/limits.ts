import { LlmethodError } from "../errors";
import { callsOf } from "../models/calls";
import { costText } from "../models/prices";
import type { Middleware, RunContext } from "../run/middleware";
import type { State } from "../run/state";
import type { CostOptions } from "./cost";

const DEFAULT_MAX_STEPS = 20;
const MAX_DEPTH = 16;

export interface LimitOptions {
  /** The most model requests, nested calls included. Without it, each run may make 20 of its own. */
  maxSteps?: number;
  /** No request is sent once the run and its nested calls have spent this many. */
  maxTotalTokens?: number;
}

type LimitedRun = RunContext<LimitOptions & CostOptions>;

/** The states of the runs whose step was counted, and has not yet reached a model. */
const counted = new WeakSet<State>();

/** Counts each step of the loop, even one that middleware answers by itself, so that every run ends. */
export const limits: Middleware<LimitOptions & CostOptions> = {
  run(args, next, run) {
    if (!run.parent || run.lineage.length - 1 <= MAX_DEPTH) return next(args);
    const message = `calls are nested more than ${MAX_DEPTH} deep, down to ${run.method}. Look for tools that call each other in a circle.`;
    run.root.stop(new LlmethodError("limit", message));
    return Promise.reject(new LlmethodError("limit", message));
  },

  request(request, next, run) {
    countRequest(run);
    counted.add(run.liveState);
    return next(request);
  },
};

/** Counts the further requests that middleware makes within one step, such as a retry or a summary. */
export const furtherRequestLimits: Middleware<LimitOptions & CostOptions> = {
  request(request, next, run) {
    if (!counted.delete(run.liveState)) countRequest(run);
    return next(request);
  },
};

/** Counts a request against every budget above it, or stops the run whose budget is spent. */
function countRequest(run: LimitedRun): void {
  const { lineage } = run;
  for (const each of lineage) {
    const { maxSteps = Infinity, maxTotalTokens = Infinity, maxCost = Infinity } = each.options;
    const { steps, usage } = each.liveState;
    if (steps >= maxSteps) exceed(each, "maxSteps", `${steps} model requests`, run);
    if (usage.totalTokens >= maxTotalTokens)
      exceed(each, "maxTotalTokens", `${usage.totalTokens} tokens`, run);
    if ((usage.cost ?? 0) >= maxCost) exceed(each, "maxCost", costText(usage) || "$0", run);
  }
  if (run.step >= DEFAULT_MAX_STEPS && lineage.every(({ options }) => options.maxSteps === undefined))
    exceed(run, "maxSteps", `${DEFAULT_MAX_STEPS} model requests`, run);
  addSteps(run, 1);
}

/** Adds to the count of a run's requests, and to that of each run that it is nested in. */
export function addSteps(run: RunContext, count: number): void {
  for (const { liveState } of run.lineage) {
    liveState.steps += count;
    if (liveState !== run.liveState) liveState.nestedSteps += count;
  }
}

function exceed(limited: LimitedRun, option: string, spent: string, asking: LimitedRun): never {
  const repeated = mostRepeated(asking.liveState);
  const advice = repeated
    ? `The model kept repeating itself: it called "${repeated.name}" ${repeated.times} times with the same arguments (see error.value). Say in the doc comment what to do with that tool's result, add an example, or use a stronger model. If it polls on purpose, raise ${option}.`
    : `Raise ${option}, or make the job smaller. With a higher limit, resume() continues from error.state.`;
  const message = `there is no result after ${spent}, which is all that ${option} allows. ${advice}`;
  const error = new LlmethodError("limit", message, { value: repeated });
  limited.stop(error);
  throw error;
}

/** The call that the model has made most often, if it made that one three times or more. */
function mostRepeated({
  messages,
  start,
}: State): { name: string; arguments: string; times: number } | undefined {
  const counts = new Map<string, number>();
  let most: ReturnType<typeof mostRepeated>;
  for (const message of messages.slice(start)) {
    for (const { name, arguments: args } of callsOf(message)) {
      const key = name + args.replace(/\s/g, "");
      const times = (counts.get(key) ?? 0) + 1;
      counts.set(key, times);
      if (times > (most?.times ?? 2)) most = { name, arguments: args, times };
    }
  }
  return most;
}
