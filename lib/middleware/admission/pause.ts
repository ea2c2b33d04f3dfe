/** The pause after a refusal that names none, and the least pause after one that does. Both grow while none gets through. */
const FIRST_PAUSE_MS = 100;
const SHORTEST_PAUSE_MS = 10;
const BACK_OFF = 1.5;
const MAX_PAUSE_MS = 4000;
const MAX_PROBE_MS = 1000;
/** Long enough for a limit by the minute to come round. A server that refuses for longer is given up. */
export const PATIENCE_MS = 75_000;
/** A server that has accepted nothing yet, and asks each time for a wait of under a second, is given up after so many. */
export const MAX_REFUSALS = 10;
/** If nothing is sent for this long after a pause, the refusals before it no longer count. */
const FORGET_MS = 10_000;

export interface Refusal {
  /** It was the first request after a pause. */
  probe: boolean;
  /** How long the refusal took to come back. */
  tookMs: number;
  retryAfterMs: number | undefined;
  /** No other request is in flight. One that is was probably accepted. */
  alone: boolean;
}

/**
 * Holds requests back after a refusal. Then one goes first, as a probe, and the others wait for as long as a
 * refusal takes to come back. It also decides when waiting is of no use.
 */
export class RefusalPause {
  until = 0;
  #probeDue = false;
  #refusalTakesMs = 0;
  #refusedProbes = 0;
  #refusingSince: number | undefined;
  #everAccepted = false;

  /** Notes that a request is sent, and says whether it is the probe. */
  take(now: number): boolean {
    if (!this.#probeDue) return false;
    if (now - this.until > FORGET_MS) [this.#refusingSince, this.#refusedProbes] = [undefined, 0];
    this.#probeDue = false;
    this.until = now + Math.min(1.5 * this.#refusalTakesMs + 2, MAX_PROBE_MS);
    return true;
  }

  accepted(): void {
    this.#refusingSince = undefined;
    this.#everAccepted = true;
  }

  /** Begins a pause. If it gives the server up instead, it says what the server refuses. */
  refused({ probe, tookMs, retryAfterMs, alone }: Refusal, now: number): string | undefined {
    this.#refusedProbes = probe ? this.#refusedProbes + 1 : 0;
    this.#refusalTakesMs = tookMs;
    this.#probeDue = true;
    this.until = Math.max(this.until, now);
    const refusingMs = now - (this.#refusingSince ??= now);
    if (retryAfterMs! > PATIENCE_MS) return `requests for the next ${Math.round(retryAfterMs! / 1000)} s`;
    const breaksItsWord =
      !this.#everAccepted && retryAfterMs! < 1000 && this.#refusedProbes + 1 >= MAX_REFUSALS;
    if (alone && (refusingMs > PATIENCE_MS || breaksItsWord))
      return `every request for ${Math.ceil(refusingMs / 1000)} s`;
    const backOff =
      (retryAfterMs === undefined ? FIRST_PAUSE_MS : SHORTEST_PAUSE_MS) * BACK_OFF ** this.#refusedProbes;
    this.until = Math.max(this.until, now + Math.max(retryAfterMs ?? 0, Math.min(backOff, MAX_PAUSE_MS)));
    return undefined;
  }
}
