import { accepted } from "../accepted";
import { LlmethodError, messageOf } from "../errors";
import type { ActiveRun } from "../run/context";
import type { Middleware, RunContext } from "../run/middleware";
import type { State } from "../run/state";
import { asJson } from "../schema/json";
import { holdClaim, type Claim } from "../store/claim";
import { Journal } from "../store/journal";
import {
  canBeginAgain,
  defaultStore,
  KEEP_DAYS,
  KEEP_MS,
  keysOf,
  loadState,
  readRun,
  REWOUND,
  type SavedRun,
} from "../store/saved-runs";
import type { Store } from "../store/store";
import { secretsOf } from "./secrets";

export interface StoreOption {
  /** Saves the run after every step, and lets processes that share it claim a state once. */
  store?: Store;
}

/** In the memory of a run that began with a store: the time at which it did. */
const BEGAN = "llmethod.began";

/** Writes one run's journal, for as long as it holds the run's claim. */
class RunWriter {
  readonly #keys: ReturnType<typeof keysOf>;
  readonly #journal: Journal;
  #written: number;
  #writing: Promise<void> = Promise.resolve();
  /** The next write has not begun, so it will cover whatever is saved meanwhile. */
  #queued = false;
  /** Until it has made progress, a resumption leaves the store as it found it. */
  progressed = false;

  constructor(
    private readonly store: Store,
    private readonly claim: Claim,
    private readonly run: RunContext<StoreOption>,
    lines: readonly string[],
  ) {
    this.#keys = keysOf(run.id);
    this.#journal = new Journal(lines);
    this.#written = lines.length;
  }

  /** Whether nobody else has written since this writer last did. */
  async untouched(): Promise<boolean> {
    const more = await this.store.read(this.#keys.journal, this.#written, 1);
    return more.length === 0 && (await this.store.get(this.#keys.result)) === undefined;
  }

  /** Lines are written in order, and after one has failed no other is. With `ttlMs`, the journal then expires. */
  save(ttlMs?: number): Promise<void> {
    const { liveState: state, resumed, options } = this.run;
    if (resumed && !this.progressed) state.resumes++;
    this.progressed = true;
    if (this.#queued && ttlMs === undefined) return this.#writing;
    this.#queued = true;
    return (this.#writing = this.#writing.then(async () => {
      this.#queued = false;
      const line = this.#journal.next({ state })?.line ?? (ttlMs && "[]");
      if (!line) return;
      try {
        await this.claim.renew();
        if (!options.store) await this.store.set(this.#keys.ended, String(state.resumes));
        await this.store.append(this.#keys.journal, line, ttlMs);
      } catch (error) {
        // The error's state has what the journal lacks, so it must count as the later of the two.
        state.resumes++;
        storeFailed(error);
      }
      this.#written++;
    }));
  }

  /** Keeps the value, if it may be kept, and the run's own messages without the examples and turns before them. */
  async finish(value: SavedRun["value"]): Promise<void> {
    const { liveState, options } = this.run;
    const { messages, start, rejected, memory } = liveState;
    const own = {
      messages: messages.slice(start),
      start: 0,
      rejected: rejected?.map((index) => index - start),
    };
    const state = { ...liveState, ...own, system: "", slots: {} };
    await this.#writing;
    await this.claim.renew();
    if (value) {
      await this.store.set(this.#keys.result, JSON.stringify({ state, value } satisfies SavedRun), KEEP_MS);
      if (!options.store || !memory[BEGAN]) await this.store.set(this.#keys.ended, "");
    } else if (!options.store) await this.store.delete(this.#keys.ended);
    await this.store.delete(this.#keys.journal);
  }
}

/**
 * Refuses a state whose run has ended and has no result, since its tools may have run. Such a run has left a mark,
 * unless it began in the store and is old enough to have expired. The default store also drops unfinished runs, so
 * there the mark of one is its count of resumptions, and only its newest state may go on.
 */
async function checkNotEnded(store: Store, { id, memory, resumes }: State, saved: SavedRun): Promise<void> {
  const began = memory[BEGAN] as number | undefined;
  const expired = !saved.state && began !== undefined && Date.now() - began >= KEEP_MS;
  const mark = await store.get(keysOf(id).ended);
  const newest = Number(mark);
  const isOpen = mark === undefined ? !expired : newest > 0 && (saved.state || resumes >= newest);
  if (saved.value ? mark !== REWOUND : isOpen) return;
  const cause =
    store === defaultStore() && mark !== REWOUND
      ? 'this state has been resumed, and without a "store" the outcome is kept for at most a day'
      : `the store no longer has this run, so it ended over ${KEEP_DAYS} days ago, was deleted or was rewound`;
  const message = `${cause}. Resuming it could repeat its tool calls. Call the method again if that is what you mean.`;
  throw new LlmethodError("setup", message);
}

const isDisposable = (state: State): boolean => state.memory[BEGAN] !== undefined && canBeginAgain(state);

function storeFailed(cause: unknown): never {
  if (cause instanceof LlmethodError) throw cause;
  const message = `the store failed (${messageOf(cause)}), and the run must not go on unsaved. Mend that, and resume it.`;
  throw new LlmethodError("setup", message, { cause });
}

const writers = new WeakMap<State, RunWriter>();

/**
 * Saves a run after every step, and has each state claimed once: a second resumption waits for the first, and then
 * takes its value or carries on from where it stopped.
 */
export const persistence: Middleware<StoreOption> = {
  async run(args, next, context) {
    const run = context as unknown as ActiveRun;
    const { liveState: state, job } = run;
    const store = context.options.store ?? defaultStore();
    let writer: RunWriter | undefined;
    const untouched = async (): Promise<boolean> => (await writer?.untouched()) ?? true;
    const claim = await holdClaim(store, keysOf(state.id).claim, run, untouched).catch(storeFailed);
    try {
      const { progress, lines } = run.resumed
        ? await readRun(store, state.id).catch(storeFailed)
        : { progress: {} as SavedRun, lines: [] };
      if (!run.resumed) state.memory[BEGAN] = Date.now();
      else await checkNotEnded(store, state, progress).catch(storeFailed);
      if (progress.state && (progress.value || progress.state.resumes >= state.resumes)) {
        if (progress.value) {
          await job.checkSaved?.(run);
          const restored = job.valueCodec?.().restore(progress.value);
          const value = restored ? accepted(restored, "the saved result") : progress.value.json;
          adopt(state, loadState(progress.state));
          run.conversation.answered = true;
          return job.rebuild ? await job.rebuild(run, value) : value;
        }
        adopt(state, loadState(progress.state));
      } else if (lines.length > 0)
        await store.delete(keysOf(state.id).journal).then(() => lines.splice(0), storeFailed);
      writers.set(state, (writer = new RunWriter(store, claim, context, lines)));
      if (!run.resumed) await writer.save();
      const value = await next(args);
      const encoded = job.valueCodec?.().encode(value);
      const kept = encoded?.ok ? encoded.value : { json: asJson(value ?? null) };
      const isSensitive = secretsOf(run).wholly.has(run.id);
      // If this fails, the journal still leads a resumption to the same value.
      await writer.finish(isSensitive ? undefined : kept).catch(() => undefined);
      return value;
    } catch (error) {
      if (writer?.progressed)
        await writer.save(isDisposable(state) ? KEEP_MS : undefined).catch(() => undefined);
      throw error;
    } finally {
      writers.delete(state);
      await claim.release();
    }
  },

  save: (run) => writers.get(run.liveState)?.save(),
};

/** Takes on a later state of the same run, but for what the options of this resumption have decided. */
function adopt(state: State, later: State): void {
  const { settings, defaults, needs, middleware } = state;
  for (const key of Object.keys(state)) delete state[key as "data"];
  Object.assign(state, later, { settings, defaults, needs, middleware });
}
