import type { Json, Pending, State } from "../index";
import {
  checkVersion,
  encrypt,
  newId,
  parseStored,
  sharedSecret,
  type Encoded,
  type Merged,
  type SavedError,
} from "../internal";

/** Of `JobData`, and of the journal that is kept beside it. */
export const QUEUE_VERSION = 1;

/** A job's data: a run to take as far as it will go. */
export interface JobData {
  version: typeof QUEUE_VERSION;
  /** Tells the call that queued the job from one that found it there. */
  by: string;
  state: State;
  answers: Record<string, Json>;
  options: Merged;
  /** See `EncryptedJob`. It also opens the job's journal. */
  secret?: string;
}

/**
 * The data of a job that has a sensitive answer. Unless they share `LLMETHOD_SECRET`, a producer and a worker have
 * no secret in common. The job then has one of its own, which the worker erases when the job ends.
 */
export interface EncryptedJob extends Pick<JobData, "version" | "by"> {
  encrypted: string;
  secret?: string;
}

export type StoredJob = JobData | EncryptedJob;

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

export function encryptJob(data: JobData): EncryptedJob {
  const secret = sharedSecret() ? undefined : newId();
  const encrypted = encrypt(JSON.stringify({ ...data, secret }), secret);
  return { version: data.version, by: data.by, encrypted, secret };
}

export function openJob(stored: StoredJob): JobData {
  const fix = "Run one version on producers and workers, and keep other jobs out of their queue.";
  // Another program's job has no version at all.
  checkVersion({ version: stored?.version ?? null }, QUEUE_VERSION, "a queued job", fix);
  return "encrypted" in stored ? parseStored(stored.encrypted, stored.secret) : stored;
}
