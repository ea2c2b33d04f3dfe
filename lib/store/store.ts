/**
 * Keeps what must outlive a process: runs, chats, the progress of bulk jobs and learned examples.
 * A key names a value, a log or a claim, and never two of these. Keys and entries are any text.
 * A tool may run as soon as a write has resolved, so that write must not be lost afterwards.
 */
export interface Store {
  /** The value under `key`, or undefined if there is none or it has expired. */
  get(key: string): Promise<string | undefined>;
  /** Replaces the value. Without `ttlMs` it is kept until it is deleted. */
  set(key: string, value: string, ttlMs?: number): Promise<void>;
  /** Adds one entry to the end of a log, whole or not at all. With `ttlMs`, the log expires that long after. */
  append(key: string, entry: string, ttlMs?: number): Promise<void>;
  /** The entries of a log from the index `from` on, and at most `count` of them. A missing log is empty. */
  read(key: string, from?: number, count?: number): Promise<string[]>;
  /** Removes a value or a log. */
  delete(key: string): Promise<void>;
  /**
   * Gives `key` to `owner` for `ttlMs`, unless another owner has it, and says whether it did. This is atomic: of
   * any number of callers in any number of processes, one wins. The owner calls again to keep the claim, and
   * with a `ttlMs` of 0 to release it.
   */
  claim(key: string, owner: string, ttlMs: number): Promise<boolean>;
}
