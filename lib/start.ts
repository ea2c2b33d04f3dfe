// Where a job becomes a run: it finds the run that it is nested in, resolves its options and gets its state.
import { noUsage } from "./errors";
import { digest, newId } from "./hash";
import { ResolvedOptions } from "./options/resolve";
import { ActiveRun, Controls, type Frame } from "./run/context";
import { executeRun } from "./run/job";
import { STATE_VERSION, type State } from "./run/state";
import { runHandle, type Run } from "./stream/run";
import { currentFrame, place, type Job, type Origin, type Placed } from "./place";

export type { Job };

export interface Resumption {
  /** Saved state, which the run now owns. */
  state: State;
  answers: Record<string, unknown>;
  /** False if the caller sees to it that the state is resumed once, as a queue's worker does. */
  claims: boolean;
}

/**
 * A new run's id. A tool's body runs again after a resume, and the runs that it starts then get the ids that they
 * had.
 */
function idFor({ name, args }: Job, frame: Frame | undefined, subAgent: boolean): string {
  if (!frame?.call) return newId();
  if (subAgent) return `${frame.call.id}-r`;
  const id = digest(JSON.stringify([frame.call.id, name, args.json]));
  const earlier = (frame.ids ??= new Map()).get(id) ?? 0;
  frame.ids.set(id, earlier + 1);
  return `${id}-${earlier}`;
}

function newState({ kind, name, args }: Job, id: string, setup: ResolvedOptions): State {
  return {
    version: STATE_VERSION,
    kind,
    id,
    method: name,
    args,
    resumes: 0,
    ...setup.forState(),
    memory: {},
    system: "",
    messages: [],
    start: 0,
    steps: 0,
    nestedSteps: 0,
    repairs: 0,
    usage: noUsage(),
    slots: {},
  };
}

/** Begins a run, and gives its outcome. */
export function launch(
  { job, frame, ...placed }: Placed,
  controls?: Controls,
  resumption?: Resumption,
): Promise<unknown> {
  const subAgent = frame?.delegate?.(job) === true;
  const record = subAgent ? frame!.call!.record : undefined;
  const saved = record?.child ?? resumption?.state;
  const setup = new ResolvedOptions(job, { frame, subAgent, saved, claims: resumption?.claims });
  const state = saved ?? newState(job, idFor(job, frame, subAgent), setup);
  const refusal = saved && setup.refusalOf(saved);
  if (saved && !refusal) {
    const { needs, ...decided } = setup.forState();
    Object.assign(saved, {
      ...decided,
      needs: [...needs, ...saved.needs.filter((key) => !needs.includes(key))],
    });
  }
  if (record) {
    record.child = state;
    frame!.delegate = undefined;
  }
  const run = new ActiveRun(job, setup, state, {
    frame,
    controls,
    ...placed,
    resumed: saved !== undefined,
    subAgent,
  });
  Object.assign(run.shared.answers, resumption?.answers);
  return executeRun(run, refusal);
}

/** Starts a job. `startRun` adds the means to watch it. */
export function startJob(job: Job, receiver?: Origin): Promise<unknown> {
  return launch(place(job, receiver));
}

/** Starts a job within the tool that is running. Call it straight from that tool's `run`. */
export function startNested(job: Job): Promise<unknown> {
  return launch({ job, frame: currentFrame() });
}

export function startRun<T>(job: Job, receiver?: Origin): Run<T> {
  const controls = new Controls();
  return runHandle(controls, launch(place(job, receiver), controls));
}
