import { LlmethodError } from "../../errors";
import type { Attempt, AttemptOutcome, Turn } from "../../models/model";
import { LONGEST_TIMER_MS } from "../../run/cancel";
import { Line, type Ticket } from "./line";
import { LoadEstimator } from "./load";
import { LearnedPace } from "./pace";
import { MAX_REFUSALS, PATIENCE_MS, RefusalPause, type Refusal } from "./pause";
import { ReportedLimits } from "./reported";
import { spanOf, StatedLimit, type RateLimit } from "./stated";

/** So many requests may be in flight at first. The number doubles with each round of replies, or this often. */
const FIRST_IN_FLIGHT = 64;
const DOUBLING_MS = 500;
const IDLE_MS = 5 * 60_000;

/**
 * Decides when the requests for one endpoint, key and model are sent. Each waits for the limit that the user has
 * stated and for a place in flight. A patient one also waits for what the server has said or shown.
 */
export class Gate {
  readonly #line = new Line();
  readonly #estimator = new LoadEstimator();
  readonly #pause = new RefusalPause();
  readonly #pace = new LearnedPace();
  readonly #reported = new ReportedLimits();
  readonly #stated: StatedLimit | undefined;
  /** Set only while some wait, so that a gate never keeps a finished program alive. */
  #timer: ReturnType<typeof setTimeout> | undefined;
  #inFlight = 0;
  #maxInFlight: number;
  #doublesAt = 0;
  #lastUsedAt = performance.now();

  constructor(
    private readonly limit: RateLimit | undefined,
    firstInFlight = FIRST_IN_FLIGHT,
  ) {
    this.#stated = limit && new StatedLimit(limit);
    this.#maxInFlight = firstInFlight;
  }

  /** Nothing that it knows is likely to hold any longer. */
  isStale(now: number): boolean {
    const idleMs = Math.max(IDLE_MS, this.limit ? spanOf(this.limit) : 0);
    return this.#inFlight + this.#line.size === 0 && now - this.#lastUsedAt > idleMs;
  }

  admit(attempt: Attempt, ticket: Ticket): Turn | Promise<Turn> {
    const now = performance.now();
    attempt.signal?.throwIfAborted();
    if (this.#line.size === 0 && this.#waitMs(attempt, now) <= 0) return this.#send(attempt, ticket, now);
    const turn = this.#line.join(attempt, ticket, () => this.#advance());
    // This sets the timer afresh. An edge runtime drops the timers of a web request that has ended.
    this.#advance();
    return turn;
  }

  /** Sends all that may go now, and sets a timer for the next. */
  #advance(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    while (this.#line.size > 0) {
      const now = performance.now();
      const { heads } = this.#line;
      const waits = heads.map(({ attempt }) => this.#waitMs(attempt, now));
      const next = heads[waits.findIndex((wait) => wait <= 0)];
      if (!next) {
        this.#timer = setTimeout(() => this.#advance(), Math.ceil(Math.min(...waits, LONGEST_TIMER_MS)));
        return;
      }
      next.settle!(this.#send(next.attempt, next.ticket, now));
    }
  }

  #waitMs({ chars, maxTokens, patient }: Attempt, now: number): number {
    if (patient && now < this.#pause.until) return this.#pause.until - now;
    const load = this.#estimator.estimate(chars, maxTokens);
    const stated = this.#stated?.waitMs(load.tokens, now) ?? 0;
    const wait = patient
      ? Math.max(stated, this.#pace.waitMs(now), this.#reported.waitMs(load, now))
      : stated;
    if (wait > 0 || this.#inFlight < this.#maxInFlight) return wait;
    // Refusals come back fast, so silence is a good sign too.
    if (now >= this.#doublesAt) this.#maxInFlight = 2 * this.#inFlight;
    return this.#doublesAt - now;
  }

  #send(attempt: Attempt, ticket: Ticket, sentAt: number): Turn {
    const load = this.#estimator.estimate(attempt.chars, attempt.maxTokens);
    const booking = this.#stated?.take(load.tokens, sentAt);
    const uninformed = this.#reported.isEmpty;
    const mark = this.#reported.take(load, sentAt);
    const trial = attempt.patient ? this.#pace.take(sentAt) : undefined;
    const probe = attempt.patient && this.#pause.take(sentAt);
    this.#inFlight++;
    this.#doublesAt = sentAt + DOUBLING_MS;

    const end = ({ status, headers, usage, rateLimited, retryAfterMs }: AttemptOutcome): boolean => {
      const now = (this.#lastUsedAt = performance.now());
      const exhausted = headers && this.#reported.read(headers, mark, load, now);
      if (usage?.totalTokens) {
        this.#estimator.learn(attempt.chars, usage);
        if (booking) this.#stated!.correct(booking, usage.totalTokens);
      }
      if (rateLimited) this.#maxInFlight = Math.max(FIRST_IN_FLIGHT, this.#inFlight);
      else if (this.#inFlight >= this.#maxInFlight) this.#maxInFlight++;
      this.#inFlight--;
      if (!rateLimited && (status !== undefined || usage)) this.#pause.accepted();
      let waits = false;
      if (rateLimited && trial) {
        // A refusal teaches no pace if it came before the server's first report, and that report explains it.
        if (!(uninformed && exhausted)) this.#pace.refused(trial, probe, now);
        waits = this.#refused(
          attempt,
          ticket,
          { probe, retryAfterMs, tookMs: now - sentAt, alone: this.#inFlight === 0 },
          now,
        );
      }
      this.#advance();
      return waits;
    };
    return { end };
  }

  /** Says whether the refused request is to wait for another turn. If the server is given up, all that wait fail. */
  #refused({ model, endpoint }: Attempt, ticket: Ticket, refusal: Refusal, now: number): boolean {
    const refuses = this.#pause.refused(refusal, now);
    if (refuses === undefined) {
      // A server may take every request but one. Those that are refused go first, so others are not refused so often.
      const refused = (ticket.refused ??= { count: 0, since: now });
      return ++refused.count < MAX_REFUSALS || now - refused.since < 2 * PATIENCE_MS;
    }
    const fix = "Check the account's rate limits, try again later, or name a second model with fallback().";
    const message = `${model} at ${endpoint} is limiting the rate of requests, and refuses ${refuses} (HTTP 429). ${fix}`;
    const error = new LlmethodError("model", message, {
      status: 429,
      transient: true,
      retryAfterMs: refusal.retryAfterMs,
    });
    while (this.#line.firstPatient) this.#line.firstPatient.settle!(Promise.reject(error));
    return false;
  }
}
