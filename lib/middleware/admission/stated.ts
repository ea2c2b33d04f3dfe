import { Fifo } from "./fifo";

/** At most this many model requests, and this many tokens of input and output, in any `perMs`. */
export interface RateLimit {
  requests?: number;
  tokens?: number;
  perMs: number;
}

export function isRateLimit(value: unknown): boolean {
  const { requests, tokens, perMs, ...others } = Object(value) as Partial<RateLimit>;
  const counts = [perMs, requests ?? tokens, tokens ?? requests];
  return (
    counts.every((count) => Number.isSafeInteger(count) && count! >= 1) && Object.keys(others).length === 0
  );
}

/** Requests reach the server after varying delays, so each counts for a little longer than `perMs`. */
export const spanOf = ({ perMs }: RateLimit): number => perMs + Math.min(perMs * 0.05, 1000);

interface Booking {
  until: number;
  tokens: number;
}

/** Keeps to a limit that the user has stated, over a sliding window. */
export class StatedLimit {
  readonly #window = new Fifo<Booking>();
  #tokens = 0;

  constructor(private readonly limit: RateLimit) {}

  /** A request that is larger than the whole limit is sent once the window is empty. */
  waitMs(tokens: number, now: number): number {
    const window = this.#window;
    for (; window.first && window.first.until <= now; window.shift()) {
      this.#tokens -= window.first.tokens;
      window.first.until = 0;
    }
    const { requests: maxRequests = Infinity, tokens: maxTokens = Infinity } = this.limit;
    const fits = window.size < maxRequests && this.#tokens + tokens <= maxTokens;
    return fits || !window.first ? 0 : window.first.until - now;
  }

  take(tokens: number, now: number): Booking {
    const booking = { until: now + spanOf(this.limit), tokens };
    this.#window.push(booking);
    this.#tokens += tokens;
    return booking;
  }

  /** Replaces the estimate with the tokens that were really used. */
  correct(booking: Booking, tokens: number): void {
    if (booking.until > 0) this.#tokens += tokens - booking.tokens;
    booking.tokens = tokens;
  }
}
