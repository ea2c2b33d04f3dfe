import type { AttemptOutcome } from "../../models/model";
import { noLoad, type Load } from "./load";

type Headers = NonNullable<AttemptOutcome["headers"]>;

/** The headers of each limit, with `*` for `limit`, `remaining` or `reset`, and what that limit counts. */
const LIMITS: [header: string, unit: keyof Load][] = [
  ["x-ratelimit-*-requests", "requests"],
  ["x-ratelimit-*-tokens", "tokens"],
  ["x-ratelimit-*-project-tokens", "tokens"],
  ["anthropic-ratelimit-requests-*", "requests"],
  ["anthropic-ratelimit-tokens-*", "tokens"],
  ["anthropic-ratelimit-input-tokens-*", "inputTokens"],
  ["anthropic-ratelimit-output-tokens-*", "outputTokens"],
];
const HEADERS = LIMITS.map(([pattern, unit]) => {
  const [limit, remaining, reset] = ["limit", "remaining", "reset"].map((part) => pattern.replace("*", part));
  return { unit, limit: limit!, remaining: remaining!, reset: reset! };
});
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, "": 1000 };
/** A report is an estimate. After this long, a request is sent all the same, and the server decides. */
const MAX_WAIT_MS = 60_000;

const RESERVE = 0.05;

/** OpenAI writes a duration, such as `6m0s`. Anthropic writes a time, to be read by the server's own clock. */
function resetMs(text: string, headers: Headers): number {
  if (text.includes("T")) {
    const serverNow = Date.parse(headers.get("date") ?? "");
    // That header is rounded down to a second, so our clock is better unless it is wrong.
    return Date.parse(text) - (Math.abs(serverNow - Date.now()) > 5000 ? serverNow : Date.now());
  }
  let total = 0;
  for (const [, count, unit] of text.matchAll(/([\d.]+)(ms|s|m|h|)/g))
    total += Number(count) * UNIT_MS[unit!]!;
  return total;
}

/** A token bucket on the server, as it was when one request arrived. */
interface Bucket {
  unit: keyof Load;
  limit: number;
  remaining: number;
  /** The longest that it has needed to fill. */
  periodMs: number;
  refillPerMs: number;
  at: Mark;
}

/** When a request was sent, and the sum of all that had been sent by then, itself included. */
export interface Mark extends Load {
  time: number;
}

/** The limits that a server reports in its headers, kept up to date between replies by counting what is sent. */
export class ReportedLimits {
  readonly #sent = noLoad();
  readonly #buckets = new Map<string, Bucket>();

  get isEmpty(): boolean {
    return this.#buckets.size === 0;
  }

  waitMs(load: Load, now: number): number {
    let wait = 0;
    for (const { unit, limit, remaining, refillPerMs, at } of this.#buckets.values()) {
      // Requests overtake one another, and their tokens are estimates, so a little is left unused.
      const wanted = load[unit] + Math.min(4 * load[unit], limit * RESERVE);
      const missing = Math.min(wanted, limit) + this.#sent[unit] - at[unit] - remaining;
      if (missing > 0) wait = Math.max(wait, at.time + Math.min(missing / refillPerMs, MAX_WAIT_MS) - now);
    }
    return wait;
  }

  take(load: Load, now: number): Mark {
    const sent = this.#sent;
    for (const bucket of this.#buckets.values()) {
      // A full bucket gains nothing more.
      const { unit, limit, remaining, refillPerMs, at } = bucket;
      const overflow = remaining + (now - at.time) * refillPerMs - (sent[unit] - at[unit]) - limit;
      if (overflow > 0) bucket.remaining -= overflow;
    }
    sent.requests += load.requests;
    sent.tokens += load.tokens;
    sent.inputTokens += load.inputTokens;
    sent.outputTokens += load.outputTokens;
    return { ...sent, time: now };
  }

  /** Takes in the headers of a response. Says whether they show a limit that had no room for `load`. */
  read(headers: Headers, at: Mark, load: Load, now: number): boolean {
    let exhausted = false;
    for (const names of HEADERS) {
      const { unit, limit: name } = names;
      const limit = parseFloat(headers.get(name) ?? "");
      if (!(limit > 0)) continue;
      const remaining = parseFloat(headers.get(names.remaining) ?? "");
      const reset = headers.get(names.reset) ?? "";
      // A time has come nearer since the request was sent.
      const untilFull = resetMs(reset, headers) + (reset.includes("T") ? now - at.time : 0);
      if (!(remaining >= 0 && untilFull > 0)) continue;
      exhausted ||= remaining < load[unit];
      const known = this.#buckets.get(name);
      if (known && known.at.requests > at.requests) continue;
      const periodMs = Math.max(untilFull, known?.limit === limit ? known.periodMs : 0);
      const refillPerMs = Math.min(Math.max(limit - remaining, 1) / untilFull, limit / periodMs);
      this.#buckets.set(name, { unit, limit, remaining, periodMs, refillPerMs, at });
    }
    return exhausted;
  }
}
