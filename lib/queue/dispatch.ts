import { setTimeout as sleep } from "node:timers/promises";
import { compiled } from "../decorators/compiled";
import type { Declaration } from "../decorators/store";
import { LlmethodError } from "../errors";
import type { Usage } from "../models/model";
import { digest, newId } from "../hash";
import type { Merged } from "../options/options";
import { accepted } from "../accepted";
import { awaitHuman } from "../middleware/approval/human";
import { type ActiveRun } from "../run/context";
import { Pause } from "../run/context";
import type { Pending, State } from "../run/state";
import { asJson } from "../schema/json";
import { checkOrder, QUEUE_VERSION, type Ending, type Failure, type Order, type Progress } from "./format";
import { loadState } from "../store/saved-runs";
import { progressOf } from "../store/journal";
import type { Link } from "./link";

/** How long an aborted call waits for Redis to take the news. */
const ABORT_WITHIN_MS = 1000;

/** Kept in `State.data`, so that a resumed run finds its place in the queue. */
type Place = {
  /** The job that carries this state on. Whoever queues it first decides its answers. */
  job: string;
  /** The run's id on the workers, which differs if another call began it. */
  run: string;
};

/** The ids of a run's calls, questions and sub-agents all begin with its own. */
function renamed<T>(value: T, from: string, to: string): T {
  return from === to ? value : (JSON.parse(JSON.stringify(value).replaceAll(from, to)) as T);
}

/**
 * One call, as its producer sees it: a chain of jobs, each of which ends with a value, a pause or a failure. A
 * job's id follows from the one before, so a second producer walks the same chain and nothing is done twice.
 */
export class Dispatch {
  readonly #by = newId();
  readonly #answers: Record<string, unknown>;

  constructor(
    private readonly scope: ActiveRun,
    private readonly declaration: Declaration,
    private readonly link: Link,
    private readonly options: Merged,
  ) {
    // A sub-agent shares its parent's answers, and a worker refuses those of another run.
    const own = Object.entries(scope.shared.answers).filter(([id]) => id.startsWith(scope.liveState.id));
    this.#answers = Object.fromEntries(own);
  }

  get #place(): Place {
    return this.scope.liveState.data as Place;
  }

  async run(firstJob: string): Promise<unknown> {
    const { scope, link } = this;
    const { reply } = compiled(this.declaration.signature);
    scope.conversation.output = reply;
    scope.liveState.data ??= { job: `run-${firstJob}`, run: scope.liveState.id } satisfies Place;
    for (;;) {
      const { ending, by } = await this.#leg();
      if ("value" in ending)
        return accepted(scope.job.valueCodec!().restore(ending.value), "the worker's result");
      this.#place.job = `run-${digest(this.#place.job + by)}`;
      // The failure of an earlier call is no answer to this one, which carries on from it.
      if ("failure" in ending && by === this.#by) throw errorOf(ending.failure);
      if ("pending" in ending && (await scope.race(link.store.status(this.#place.job))) === "missing") {
        await this.#consult(renamed(ending.pending, this.#place.run, scope.liveState.id));
      }
    }
  }

  /** Queues the next job unless it is there, waits for its end, and takes on its state. */
  async #leg(): Promise<{ ending: Ending; by: string }> {
    const { scope, link, options } = this;
    const { liveState: state, cancel } = scope;
    const { job: id, run } = this.#place;
    // `options` has all that is to travel. The settings are this end's, and would beat the worker's own.
    const own = {
      state: { ...state, settings: {}, needs: state.needs.filter((key) => key !== "store"), data: undefined },
      answers: asJson(this.#answers) as Order["answers"],
    };
    const order: Order = { version: QUEUE_VERSION, by: this.#by, options, ...renamed(own, state.id, run) };
    cancel.check();
    // Lets go of BullMQ's copy of the job, which a large batch would hold many times over.
    const added = link.store.queue.add(state.method, order, { jobId: id }).then(() => undefined);
    let unwatch: (() => void) | undefined;
    try {
      await cancel.race(added);
      await cancel.race(new Promise<void>((wake) => (unwatch = link.watch(id, wake))));
      return await cancel.race(this.#collect(id));
    } catch (error) {
      if (cancel.stopped) await this.#abort(id, added);
      throw error;
    } finally {
      unwatch?.();
    }
  }

  async #collect(id: string): Promise<{ ending: Ending; by: string }> {
    const { store } = this.link;
    const [lines, job] = await Promise.all([store.lines(id), store.queue.getJob(id)]);
    if (!job) {
      const message = `its job ${id} is no longer in Redis. It was removed, or Redis lost it: see that appendonly is on and maxmemory-policy is noeviction.`;
      throw new LlmethodError("setup", message);
    }
    const order = job.data as Order;
    this.#checkSame(order);
    const { state, ending } = progressOf<Progress>(lines);
    if (state) this.#adopt(state);
    const message = `the workers gave it up (${job.failedReason}). Look in their logs for what stops them.`;
    return { by: order.by, ending: ending ?? { failure: { code: "limit", message } } };
  }

  /** The error's state and usage are then those that were last saved. */
  async #abort(id: string, added: Promise<unknown>): Promise<void> {
    const { store } = this.link;
    const told = added.then(() => Promise.all([store.lines(id), store.abort(id)]));
    const [lines = []] = await Promise.race([told, sleep(ABORT_WITHIN_MS, [], { ref: false })]).catch(
      () => [],
    );
    const { state } = progressOf<Progress>(lines);
    if (state && this.#sameCall(state)) this.#adopt(state);
  }

  #sameCall({ args, method }: State): boolean {
    const { liveState: state } = this.scope;
    return method === state.method && JSON.stringify(args) === JSON.stringify(state.args);
  }

  #checkSame(order: Order): void {
    checkOrder(order);
    if (this.#sameCall(order.state)) return;
    throw new LlmethodError(
      "setup",
      '"jobId" gave the id of an earlier call, which had other arguments. Make the id depend on all that varies.',
    );
  }

  #adopt(stored: State): void {
    const theirs = loadState(stored);
    const { scope } = this;
    const { liveState: state } = scope;
    const { usage, steps } = state;
    const spent: Usage = { ...theirs.usage };
    for (const key of Object.keys(spent) as (keyof Usage)[])
      if (key !== "incomplete") spent[key] = spent[key]! - (usage[key] ?? 0);
    scope.spend(spent);
    for (const outer of scope.lineage.slice(1)) {
      outer.liveState.steps += theirs.steps - steps;
      outer.liveState.nestedSteps += theirs.steps - steps;
    }
    const data: Place = { job: this.#place.job, run: theirs.id };
    const adopted = renamed(theirs, theirs.id, state.id);
    for (const key of ["enforce", "unconstrained", "offered", "inbox"] as const) delete state[key];
    Object.assign(state, adopted, { usage, data });
  }

  /** Puts the questions to this process's handlers. With no answer at all, the pause is the caller's. */
  async #consult(pending: Pending[]): Promise<void> {
    let answered = false;
    for (const question of pending) {
      try {
        this.#answers[question.id] = (await awaitHuman(this.scope, question)) ?? null;
        answered = true;
      } catch (error) {
        if (!(error instanceof Pause)) throw error;
      }
    }
    if (!answered) throw new Pause(pending);
  }
}

function errorOf({ code, message, ...details }: Failure): unknown {
  return code ? new LlmethodError(code, message, details) : new Error(message);
}
