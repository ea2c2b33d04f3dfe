/** Timers fire late. A request may make up this much lost time, so that the average pace holds. */
const CATCH_UP_MS = 50;
/** A pace is judged over at least this long, unless it has been refused this often. */
const MIN_TRIAL_MS = 1000;
const MAX_TRIAL_REFUSALS = 8;
/** In requests a second. */
const MIN_FIRST_RATE = 10;
/** A refused pace is cut to this share of itself. */
const CUT = 0.93;
/** If more than this share of a trial was refused, the pace drops at once to what the server accepted. */
const MAX_WASTE = 0.08;
/** So many cuts in a row would have got below a real limit. The refusals then have another cause. */
const FUTILE_CUTS = 6;

/** The requests that were sent at one pace. */
export interface Trial {
  began: number;
  sent: number;
  refused: number;
}

/**
 * A pace that is learned from refusals alone. There is none until the first. Then requests are spaced evenly, at about
 * the rate that the server has accepted, and speed up until one is refused again, much as in TCP's CUBIC.
 */
export class LearnedPace {
  /** Requests a second, at the start of the trial. */
  #rate = Infinity;
  /** The first pace is a guess, as is one after a sharp drop, so it doubles each second. Others grow slowly at first. */
  #guessing = false;
  /** The longer a refusal holds everything up, the more slowly the limit is approached again. */
  #caution = 1;
  #trial: Trial = { began: -Infinity, sent: 0, refused: 0 };
  #refusal: { at: number; rate: number } | undefined;
  /** The rate before the present run of cuts, and how many it has had. */
  #cuts = { from: 0, count: 0 };
  #nextAt = 0;

  /** Call this only outside a pause, so that a pace is judged once the refusals of that moment have all come in. */
  waitMs(now: number): number {
    if (this.#refusal) this.#slowDown(this.#refusal, now);
    return this.#nextAt - now;
  }

  take(now: number): Trial {
    // Before any refusal, only the last second says anything about the limit.
    if (this.#rate === Infinity && now - this.#trial.began > MIN_TRIAL_MS) this.#beginTrial(now);
    this.#trial.sent++;
    this.#nextAt = Math.max(this.#nextAt, now - CATCH_UP_MS) + 1000 / this.#rateAt(now);
    return this.#trial;
  }

  /** `probe`: it was the first request after a pause, so it shows that the pause was short, and not that the pace is fast. */
  refused(trial: Trial, probe: boolean, now: number): void {
    if (probe && this.#rate < Infinity) trial.sent--;
    else trial.refused++;
    if (this.#rate === Infinity || (trial === this.#trial && !probe)) {
      this.#refusal ??= { at: now, rate: this.#rateAt(now) };
    }
  }

  #rateAt(now: number): number {
    const { began, sent, refused } = this.#trial;
    // Time alone proves nothing while few requests are sent.
    const proof = Math.max(0, Math.min((now - began) / 1000, (sent - refused) / 8, 100));
    if (this.#guessing) return this.#rate * 2 ** proof;
    return this.#rate * (1 + proof / this.#caution / 100 + (proof / this.#caution / 10) ** 6);
  }

  #slowDown(refusal: { at: number; rate: number }, now: number): void {
    const { began, sent, refused } = this.#trial;
    const first = this.#rate === Infinity;
    if (!first && now - began < MIN_TRIAL_MS && refused < MAX_TRIAL_REFUSALS) return;
    const accepted = (Math.max(sent - refused, 1) * 1000) / Math.max(now - began, first ? 1000 : 1);
    const conclusive = first || refused >= MAX_TRIAL_REFUSALS || sent > 30 * refused;
    this.#cuts = conclusive ? { from: accepted, count: 0 } : { ...this.#cuts, count: this.#cuts.count + 1 };
    if (first) this.#rate = Math.max(accepted, MIN_FIRST_RATE);
    else if (refused > MAX_WASTE * sent && refused > 1)
      this.#rate = Math.min(CUT * refusal.rate, 1.05 * accepted);
    else if (this.#guessing) this.#rate = Math.max(refusal.rate * 0.6, accepted);
    else this.#rate = CUT * refusal.rate;
    if (this.#cuts.count >= FUTILE_CUTS) {
      this.#rate = Math.max(this.#rate, Math.min(this.#cuts.from, 8 * this.#rate));
      this.#cuts.count = 0;
    }
    this.#guessing = first || this.#rate < refusal.rate / 4;
    this.#caution = Math.min(Math.max((now - refusal.at) / 400, 1), 3);
    this.#refusal = undefined;
    this.#nextAt = now;
    this.#beginTrial(now);
  }

  #beginTrial(now: number): void {
    this.#trial = { began: now, sent: 0, refused: 0 };
  }
}
