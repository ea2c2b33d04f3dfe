import { setTimeout as sleep } from "node:timers/promises";
import { LlmethodError, type Pending, type State, type Usage } from "../index";
import {
  accepted,
  addSteps,
  answerKey,
  asJson,
  awaitHuman,
  compiled,
  digest,
  loadState,
  mergeOptions,
  newId,
  Pause,
  progressOf,
  rememberSecrets,
  restoredError,
  secretsIn,
  spend,
  withRunId,
  type ActiveRun,
  type Declaration,
  type Merged,
} from "../internal";
import {
  overriddenTools,
  checkJobData,
  QUEUE_VERSION,
  type EndedJob,
  type Ending,
  type JobData,
  type JobFailure,
  type Progress,
} from "./format";
import type { Link } from "./link";

/** How long an aborted call waits for Redis to take the news. */
const ABORT_WITHIN_MS = 1000;

/** Kept in `State.data`, so that a resumed run finds its place in the queue. */
type Position = {
  /** The job that carries this state on. Whoever queues it first decides its answers. */
  job: string;
  /** The run's id on the workers, which differs if another call began it. */
  run: string;
  /** The first job of a named call, by which another call of that name finds the latest. */
  first?: string;
};

interface JobOutcome {
  ending: Ending;
  /** The call that queued the job. */
  by: string;
  /** The job had not ended when this call began to wait for it. */
  witnessed: boolean;
}

/**
 * One call, as its producer sees it: a chain of jobs, each of which ends with a value, a pause or a failure. A
 * job's id follows from the one before, so a second producer walks the same chain and nothing is done twice.
 */
export class Dispatch {
  readonly #by = newId();
  readonly #answers: Record<string, unknown>;
  /** The job at which an earlier call of this name stopped. */
  #unfinished: EndedJob | undefined;

  constructor(
    private readonly run: ActiveRun,
    private readonly declaration: Declaration,
    private readonly link: Link,
    private readonly options: Merged,
  ) {
    // A sub-agent shares its parent's answers, and a worker refuses those of another run.
    const own = Object.entries(run.shared.answers).filter(([id]) => id.startsWith(run.liveState.id));
    this.#answers = Object.fromEntries(own);
  }

  get #position(): Position {
    return this.run.liveState.data as Position;
  }

  /** `name` is shared by the calls that are to share their work. */
  async perform(name: string | undefined): Promise<unknown> {
    const { run, link } = this;
    const { reply } = compiled(this.declaration.signature);
    run.conversation.output = reply;
    run.liveState.data ??= await run.race(this.#startingPosition(name));
    if (run.resumed && (await run.race(link.redis.hasExpired(this.#position.job)))) {
      const message =
        'this state was resumed before, longer ago than the workers\' "keepMs". Resuming it again could repeat its tool calls.';
      throw new LlmethodError("setup", message);
    }
    for (;;) {
      const outcome = await this.#awaitJob();
      const { ending, by } = outcome;
      if ("value" in ending)
        return run.job.rebuild!(
          run,
          accepted(run.job.valueCodec!().restore(ending.value), "the worker's result"),
        );
      this.#position.job = `run-${digest(this.#position.job + by)}`;
      if ("failure" in ending && this.#isOurs(ending.failure, outcome)) throw restoredError(ending.failure);
      if ("pending" in ending && (await run.race(link.redis.status(this.#position.job))) === "missing") {
        await this.#consult(withRunId(ending.pending, this.#position.run, run.id));
      }
    }
  }

  async #startingPosition(name: string | undefined): Promise<Position> {
    const { run, link } = this;
    if (name === undefined) return { job: `run-${digest(run.id)}`, run: run.id };
    const first = await this.#firstJob(name);
    const latest = await link.redis.latest(first);
    if (typeof latest === "string") return { job: latest, run: run.id, first };
    this.#unfinished = latest;
    return { job: latest.id, run: run.id, first };
  }

  /** Calls share a job only if their options would give the same answer. */
  async #firstJob(name: string): Promise<string> {
    const { run, link, options } = this;
    const key = answerKey(options);
    // A job that an earlier release queued has no options in its id.
    const older = await link.redis.queue.getJob(`run-${digest(JSON.stringify([run.method, name]))}`);
    const olderKey = older && answerKey(mergeOptions([(older.data as JobData).options ?? {}]));
    // It has only the strongest `system`, where they now add up.
    const fits =
      older && [key, answerKey({ ...options, system: options.system?.slice(-1) })].includes(olderKey!);
    return fits ? older.id! : `run-${digest(JSON.stringify([run.method, name, key]))}`;
  }

  /**
   * Whether a job's failure is this call's too. If not, the call carries the run on: the failure was before its
   * time, or came from another caller's limits, or from all the others having left.
   */
  #isOurs({ code, abandoned }: JobFailure, { by, witnessed }: JobOutcome): boolean {
    if (abandoned) return false;
    return by === this.#by || (witnessed && code !== "limit" && code !== "timeout" && code !== "truncated");
  }

  /** Queues the next job unless it is there, waits for its end, and takes on its state. */
  async #awaitJob(): Promise<JobOutcome> {
    const { run, link, options } = this;
    const { liveState: state, cancel } = run;
    const { job: id, run: idOnWorkers, first } = this.#position;
    if (this.#unfinished?.id === id) return { ...this.#takeOn(this.#unfinished), witnessed: false };
    // `options` has all that is to be sent. The settings are the producer's, and would beat the worker's own.
    const own = {
      state: { ...state, settings: {}, needs: state.needs.filter((key) => key !== "store"), data: undefined },
      answers: asJson(this.#answers) as JobData["answers"],
    };
    const data: JobData = {
      version: QUEUE_VERSION,
      by: this.#by,
      ...(first && { named: true }),
      ...(first !== id && { first }),
      overrides: overriddenTools(run.instance!),
      options,
      ...withRunId(own, state.id, idOnWorkers),
    };
    cancel.check();
    const joined = link.redis.queue
      .add(state.method, data, { jobId: id })
      .then(() => (data.first ? link.redis.setLatest(data.first, id) : undefined))
      .then(() => link.redis.join(id, this.#by));
    let unwatch: (() => void) | undefined;
    try {
      const witnessed = await cancel.race(joined);
      await cancel.race(new Promise<void>((wake) => (unwatch = link.watch(id, wake))));
      return { ...(await cancel.race(this.#collect(id))), witnessed };
    } catch (error) {
      if (cancel.stopped) await this.#leave(id, joined);
      throw error;
    } finally {
      unwatch?.();
    }
  }

  async #collect(id: string): Promise<{ ending: Ending; by: string }> {
    const { redis } = this.link;
    const [lines, job] = await Promise.all([redis.lines(id), redis.queue.getJob(id)]);
    if (!job) {
      const message = `its job ${id} is no longer in Redis. It was removed, or Redis lost it: see that appendonly is on and maxmemory-policy is noeviction.`;
      throw new LlmethodError("setup", message);
    }
    return this.#takeOn({ id, data: job.data as JobData, lines }, job.failedReason);
  }

  #takeOn({ data, lines }: EndedJob, failedReason?: string): { ending: Ending; by: string } {
    checkJobData(data);
    if (!this.#sameCall(data.state)) {
      const message =
        '"jobId" gave the id of an earlier call, which had other arguments. Make the id depend on all that varies.';
      throw new LlmethodError("setup", message);
    }
    const { state, ending } = progressOf<Progress>(lines);
    if (state) this.#adopt(state);
    const message = `the workers gave it up (${failedReason}). Look in their logs for what stops them.`;
    return { by: data.by, ending: ending ?? { failure: { code: "limit", message } } };
  }

  /** Stops the job unless another call waits for it. The error's state and usage are those that were last saved. */
  async #leave(id: string, joined: Promise<unknown>): Promise<void> {
    const { redis } = this.link;
    const told = joined.then(() => Promise.all([redis.lines(id), redis.leave(id, this.#by)]));
    const [lines = []] = await Promise.race([told, sleep(ABORT_WITHIN_MS, [], { ref: false })]).catch(
      () => [],
    );
    const { state } = progressOf<Progress>(lines);
    if (state && this.#sameCall(state)) this.#adopt(state);
  }

  #sameCall({ args, method }: State): boolean {
    const { liveState: state } = this.run;
    // A job in version 1 has no `order`, so that cannot count.
    const textOf = ({ json, media }: State["args"]): string => JSON.stringify([json, media]);
    return method === state.method && textOf(args) === textOf(state.args);
  }

  #adopt(stored: State): void {
    const theirs = loadState(stored);
    const { run } = this;
    const { liveState: state } = run;
    const { usage, steps } = state;
    const spent: Usage = { ...theirs.usage };
    for (const key of Object.keys(spent) as (keyof Usage)[])
      if (key !== "incomplete") spent[key] = spent[key]! - (usage[key] ?? 0);
    spend(run, spent);
    addSteps(run, theirs.steps - steps);
    const data: Position = { ...this.#position, run: theirs.id };
    const adopted = withRunId(theirs, theirs.id, state.id);
    for (const key of ["enforce", "unconstrained", "offered", "inbox"] as const) delete state[key];
    Object.assign(state, adopted, { usage, data });
    // A sub-agent's result may quote its secrets, so its parent must still hide them after a pause.
    const secrets = secretsIn(state);
    if (secrets) for (const outer of run.lineage.slice(1)) rememberSecrets(outer, secrets);
  }

  /** Puts the questions to this process's handlers. With no answer at all, the pause is the caller's. */
  async #consult(pending: Pending[]): Promise<void> {
    let answered = false;
    for (const question of pending) {
      try {
        this.#answers[question.id] = (await awaitHuman(this.run, question)) ?? null;
        answered = true;
      } catch (error) {
        if (!(error instanceof Pause)) throw error;
      }
    }
    if (!answered) throw new Pause(pending);
  }
}
