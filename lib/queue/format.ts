import type { Json, Pending, State } from "../index";
import { checkVersion, membersOf, type Encoded, type Merged, type SavedError } from "../internal";

/** Of `JobData`, and of the journal that is kept beside it. */
export const QUEUE_VERSION = 1;

/** A job's data: a run to take as far as it will go. */
export interface JobData {
  version: typeof QUEUE_VERSION;
  /** Tells the call that queued the job from one that found it there. */
  by: string;
  /** The call has a name, by which another call may carry it on. */
  named?: true;
  /** For a later job of a named call, the id of that call's first job. */
  first?: string;
  /** See `overriddenTools`. */
  overrides?: string[];
  state: State;
  answers: Record<string, Json>;
  options: Merged;
}

export interface JobFailure extends SavedError {
  /** It was stopped because every call that waited for it had been aborted. */
  abandoned?: true;
}

export type Ending = { value: Encoded } | { pending: Pending[] } | { failure: JobFailure };

/** What a job's journal adds up to. */
export interface Progress {
  state?: State;
  ending?: Ending;
}

/** A job that has ended, with the lines of its journal. */
export interface EndedJob {
  id: string;
  data: JobData;
  lines: string[];
}

/** A state names only the class that declares its method. These show a subclass, whose own name a bundler may change. */
export function overriddenTools(instance: object): string[] {
  return [...membersOf(instance).values()]
    .filter(({ tool, overridden, inherited }) => tool && (overridden || inherited.length > 0))
    .map(({ name }) => name);
}

/** Another program's job has no version at all. */
export function checkJobData(data: Partial<JobData> | undefined): void {
  const fix = "Run one version on producers and workers, and keep other jobs out of their queue.";
  checkVersion({ version: data?.version ?? null }, QUEUE_VERSION, "a queued job", fix);
}
