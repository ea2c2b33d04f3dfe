import { refuse } from "../errors";

/** About 3,000 years: as good as for ever, and still a number that JSON, Redis and a six-byte field can hold. */
const FOREVER_MS = 1e14;

/** A lifetime in whole milliseconds. Without one, a key is kept until it is deleted. */
export function lifetimeOf(ttlMs = Infinity): number {
  if (typeof ttlMs !== "number" || !(ttlMs >= 0)) {
    refuse("store", `"ttlMs" must be 0 or more milliseconds, and not ${String(ttlMs)}.`);
  }
  return Math.min(Math.ceil(ttlMs), FOREVER_MS);
}

export const isForever = (ttlMs: number | undefined): boolean => lifetimeOf(ttlMs) === FOREVER_MS;

/** The time at which a key that is written now expires. */
export const expiryOf = (ttlMs: number | undefined): number => Date.now() + lifetimeOf(ttlMs);

/** The index after the last entry that `read(key, from, count)` asks for. */
export function endOf(from: number, count = Infinity): number {
  if (!Number.isInteger(from) || from < 0 || !(count === Infinity || Number.isInteger(count)) || count < 0) {
    refuse("store", `"from" and "count" must be whole numbers of 0 or more, and not ${from} and ${count}.`);
  }
  return Math.min(from + count, Number.MAX_SAFE_INTEGER);
}
