import { setImmediate as nextTurn } from "node:timers/promises";
import { LlmethodError, PausedError, type Middleware, type RunContext, type State } from "../index";
import {
  accepted,
  canBeginAgain,
  Journal,
  Lock,
  messageOf,
  progressOf,
  resumeRun,
  savedError,
  type ActiveRun,
  type Codec,
  type Layer,
} from "../internal";
import { checkJobData, overriddenTools, type Ending, type JobData, type Progress } from "./format";
import type { LeaseStatus, QueueRedis } from "./redis";
import type { WorkerRequests } from "./requests";

/** How often a worker asks whether its job was aborted, besides at each save. */
const WATCH_MS = 500;

/** A method that a worker serves. */
export interface ServedMethod {
  instance: object;

  layers: readonly Layer[];
}

/** What the jobs of one worker share. */
export interface WorkerContext {
  redis: QueueRedis;
  /** By such names as `Shop.refund`. */
  methods: ReadonlyMap<string, ServedMethod>;
  requests: WorkerRequests;
}

/** One worker's time on one job: it resumes the run from what was saved, and saves as it goes. */
export class JobRunner {
  #journal = new Journal();
  readonly #stop = new AbortController();
  #run: RunContext | undefined;
  readonly #saving = new Lock();
  /** The run was stopped for another worker to carry on. */
  #left = false;

  constructor(
    private readonly worker: WorkerContext,
    private readonly id: string,
    private readonly token: string,
  ) {}

  /** Undefined if the job is left for another worker. */
  async perform(data: JobData): Promise<Ending | undefined> {
    const { worker, id, token } = this;
    const claimed = await worker.redis.claim(id, token);
    if (!claimed) return undefined;
    const saved = progressOf<Progress>(claimed.lines);
    if (saved.ending) return saved.ending;
    if (claimed.aborted) this.#onLeaseStatus("aborted");
    const watch = setInterval(() => {
      worker.redis.leaseStatus(id, token).then(
        (status) => this.#onLeaseStatus(status),
        () => undefined,
      );
    }, WATCH_MS);
    const ending = await this.#resume(data, saved).catch((error: unknown) => endingOf(error, data));
    clearInterval(watch);
    if ("failure" in ending && this.#stop.signal.aborted) ending.failure.abandoned = true;
    this.#stop.abort();
    if (this.#left && !("value" in ending)) return undefined;
    await this.#save({ state: this.#run?.liveState ?? saved.state, ending });
    return ending;
  }

  /** A named call that has paused, or has failed after an effect, must not start over once its job has expired. */
  async keepIfUnfinished(data: JobData, ending: Ending): Promise<void> {
    const {
      id,
      worker: { redis },
    } = this;
    if ("value" in ending) return data.first ? redis.setUnfinished(data.first, undefined) : undefined;
    const lines = await redis.lines(id);
    const { state = data.state } = progressOf<Progress>(lines);
    const isReadOnly = (name: string): boolean =>
      this.#run?.conversation.tools.get(name)?.parts.readOnly === true;
    if (!canBeginAgain(state, isReadOnly)) await redis.setUnfinished(data.first ?? id, { id, data, lines });
  }

  async #resume(data: JobData, saved: Progress): Promise<Ending> {
    checkJobData(data);
    const state = saved.state ?? data.state;
    const served = this.worker.methods.get(state.method);
    if (!served) {
      const message = `the worker that took it has no such method. Pass an instance of its class to work(), or give each set of classes a "queue" of its own.`;
      throw new LlmethodError("setup", message);
    }
    const lacking = data.overrides?.find((name) => !overriddenTools(served.instance).includes(name));
    if (lacking !== undefined) {
      const message = `it was called on a subclass that overrides the tool "${lacking}", and the worker that took it has another class. Pass an instance of the subclass to work(), with a "queue" of its own.`;
      throw new LlmethodError("setup", message);
    }
    if (Object.keys(data.answers).length > 0) await this.worker.redis.markAnswered(this.id);
    const { instance, layers } = served;
    let codec: Codec | undefined;
    const keeper: Middleware = {
      outermost: true,
      run: (args, next, run) => {
        this.#run = run;
        codec = (run as ActiveRun).job.valueCodec!();
        return next(args);
      },
      save: (run) => this.#saveStep(run.liveState),
    };
    const sender = this.worker.requests.middleware(() => this.#onLeaseStatus("lost"));
    const run = resumeRun(
      instance,
      state,
      data.answers,
      [...layers, data.options, { use: [keeper, sender] }],
      false,
    );
    const { signal } = this.#stop;
    if (signal.aborted) run.abort();
    signal.addEventListener("abort", () => run.abort());
    const value = await run;
    return { value: accepted(codec!.encode(value), "the result") };
  }

  async #saveStep(state: State): Promise<void> {
    try {
      if (!this.#stop.signal.aborted) await this.#save({ state });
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
    return this.#saving.hold(() => this.#write(progress));
  }

  async #write(progress: Progress): Promise<void> {
    // Between two turns of the event loop, no run is halfway through a change to its state.
    await nextTurn();
    const journal = this.#journal;
    const next = journal.next(progress);
    if (!next) return;
    // Unless this line is known to have arrived, the next begins the journal again.
    this.#journal = new Journal();
    const status = await this.worker.redis.save(this.id, this.token, next);
    if (status === "gap") return this.#write(progress);
    this.#journal = journal;
    this.#onLeaseStatus(status);
  }

  #onLeaseStatus(status: LeaseStatus): void {
    if (status === "lost") this.#left = true;
    if (status !== "held") this.#stop.abort();
  }
}

function endingOf(error: unknown, data: Partial<JobData> | undefined): Ending {
  if (error instanceof PausedError) return { pending: error.pending };
  const failure = savedError(error);
  // The producer names the method again.
  if (failure.code) failure.message = failure.message.replace(`${data?.state?.method}: `, "");
  return { failure };
}
