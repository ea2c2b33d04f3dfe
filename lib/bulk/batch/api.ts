import type { hostedParts } from "../../internal";

/** The SDK client of an `openai()` or `anthropic()` model, and how it writes requests and reads replies. */
export type Hosted = NonNullable<ReturnType<typeof hostedParts>>;

export interface BatchEntry {
  id: string;
  /** The JSON text of one request. */
  body: string;
}

/** What became of one entry. One that expired has no result at all. */
export type EntryResult = { response: unknown } | { error: unknown; status?: number } | { cancelled: true };

/** Enough to find a batch that may have been created, though we never learned its id. */
export interface Draft {
  id: string;
  time: number;
  count: number;
  /** The uploaded file, where the vendor takes one. */
  file?: string;
}

/** A batch that has ended. */
interface EndedBatch {
  /** Why the vendor refused the batch as a whole, if it did. */
  refusal?: { code?: string; message?: string };
  cancelled: boolean;
  results(): AsyncIterable<[id: string, result: EntryResult]>;
}

/** One vendor's batch API. */
export interface BatchApi {
  maxEntries: number;
  maxBytes: number;
  /** Stores the entries in a file, at no cost, and gives its id. */
  upload?(entries: BatchEntry[]): Promise<string>;
  /** Gives the batch's id. It is not retried, since each batch that is created is paid for. */
  create(entries: BatchEntry[], draft: Draft): Promise<string>;
  /** The batches that `create` may have made of this draft. */
  find(draft: Draft): Promise<string[]>;
  /** Undefined while the batch is at work. */
  poll(id: string): Promise<EndedBatch | undefined>;
  cancel(id: string): Promise<unknown>;
}

/** For requests that are safe to repeat. */
export const RETRIED = { maxRetries: 4 };
/** A vendor's clock may differ from ours by this much. */
export const CLOCK_SKEW_MS = 10 * 60_000;
