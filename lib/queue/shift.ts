import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { ActiveRun } from "../run/context";
import type { Codec } from "../schema/codec/codec";
import type { Declaration } from "../decorators/store";
import { detailsOf, LlmethodError, messageOf, PausedError } from "../errors";
import type { Middleware } from "../run/middleware";
import type { State } from "../run/state";
import { type Layer } from "../options/options";
import { accepted } from "../accepted";
import { resumeRun } from "../resume";
import { asJson } from "../schema/json";
import { checkOrder, type Ending, type Failure, type Order, type Progress } from "./format";
import { Journal, progressOf } from "../store/journal";
import type { Standing, Store } from "./store";

/** How often a worker asks whether its job was aborted, besides at each save. */
const WATCH_MS = 500;

/** A method that a worker serves. */
export interface Served {
  instance: object;
  declaration: Declaration;
  layers: readonly Layer[];
}

/** What the jobs of one worker share. */
export interface Workplace {
  store: Store;
  /** By such names as `Shop.refund`. */
  methods: ReadonlyMap<string, Served>;
  rateLimit: { requests: number; perMs: number } | undefined;
  closing: boolean;
}

/** One worker's time on one job: it resumes the run from what was saved, and saves as it goes. */
export class Shift {
  #journal = new Journal();
  readonly #stop = new AbortController();
  #state: State | undefined;
  #saving: Promise<void> = Promise.resolve();
  /** The run was stopped for another worker to carry on. */
  #left = false;

  constructor(
    private readonly place: Workplace,
    private readonly id: string,
    private readonly token: string,
  ) {}

  /** Undefined if the job is left for another worker. */
  async perform(order: Order): Promise<Ending | undefined> {
    const { place, id, token } = this;
    const claimed = await place.store.claim(id, token);
    if (!claimed) return undefined;
    const saved = progressOf<Progress>(claimed.lines);
    if (saved.ending) return saved.ending;
    if (claimed.aborted) this.#heed("aborted");
    const watch = setInterval(() => {
      place.store.standing(id, token).then(
        (standing) => this.#heed(standing),
        () => undefined,
      );
    }, WATCH_MS);
    const ending = await this.#drive(order, saved).catch((error: unknown) => endingOf(error, order));
    clearInterval(watch);
    this.#stop.abort();
    if (this.#left && !("value" in ending)) return undefined;
    await this.#save({ state: this.#state ?? saved.state, ending });
    return ending;
  }

  async #drive(order: Order, saved: Progress): Promise<Ending> {
    checkOrder(order);
    const state = saved.state ?? order.state;
    const served = this.place.methods.get(state.method);
    if (!served) {
      const message = `the worker that took it has no such method. Pass an instance of its class to work(), or give each set of classes a "queue" of its own.`;
      throw new LlmethodError("setup", message);
    }
    const { instance, layers } = served;
    let codec: Codec | undefined;
    const keeper: Middleware = {
      outermost: true,
      run: (args, next, run) => {
        this.#state = run.liveState;
        codec = (run as ActiveRun).job.valueCodec!();
        return next(args);
      },
      save: () => this.#usingRedis(() => this.#save({ state: this.#state })),
    };
    const pacer: Middleware = {
      request: async (request, next, run) => {
        await this.#usingRedis(() => this.#beforeRequest(run.parent === undefined));
        return next(request);
      },
    };
    const run = resumeRun(
      instance,
      state,
      order.answers,
      [...layers, order.options, { use: [keeper, pacer] }],
      false,
    );
    const { signal } = this.#stop;
    if (signal.aborted) run.abort();
    signal.addEventListener("abort", () => run.abort());
    const value = await run;
    return { value: accepted(codec!.encode(value), "the result") };
  }

  async #beforeRequest(outermost: boolean): Promise<void> {
    const { store, rateLimit, closing } = this.place;
    // Before a request of the outermost run, nothing is in flight and all is saved.
    if (closing && outermost) return this.#heed("lost");
    const wait = rateLimit ? await store.turn(rateLimit.requests, rateLimit.perMs) : 0;
    if (wait > 0) await sleep(wait, undefined, { signal: this.#stop.signal }).catch(() => undefined);
  }

  async #usingRedis(work: () => Promise<void>): Promise<void> {
    try {
      if (!this.#stop.signal.aborted) await work();
    } catch (error) {
      // Redis refused, as when it is full. The run must not go on unsaved.
      throw new LlmethodError(
        "setup",
        `Redis refused a command (${messageOf(error)}). Mend that, and resume the run.`,
      );
    }
  }

  /** Saves follow one another, so that lines arrive in order. */
  #save(progress: Progress): Promise<void> {
    const write = (): Promise<void> => this.#write(progress);
    return (this.#saving = this.#saving.then(write, write));
  }

  async #write(progress: Progress): Promise<void> {
    // Between two turns of the event loop, no run is halfway through a change to its state.
    await nextTurn();
    const journal = this.#journal;
    const next = journal.next(progress);
    if (!next) return;
    // Unless this line is known to have arrived, the next begins the journal again.
    this.#journal = new Journal();
    const standing = await this.place.store.save(this.id, this.token, next);
    if (standing === "gap") return this.#write(progress);
    this.#journal = journal;
    this.#heed(standing);
  }

  #heed(standing: Standing): void {
    if (standing === "lost") this.#left = true;
    if (standing !== "held") this.#stop.abort();
  }
}

function endingOf(error: unknown, order: Order): Ending {
  if (error instanceof PausedError) return { pending: error.pending };
  if (!(error instanceof LlmethodError)) return { failure: { message: messageOf(error) } };
  // The producer names the method again.
  const message = error.message.replace(`${order?.state?.method}: `, "");
  return { failure: asJson({ ...detailsOf(error), code: error.code, message }) as object as Failure };
}
