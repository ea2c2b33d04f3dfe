import { accepted } from "../accepted";
import { LlmethodError, messageOf } from "../errors";
import type { ActiveRun } from "../run/context";
import type { Middleware } from "../run/middleware";
import type { State } from "../run/state";
import { asJson } from "../schema/json";
import { holdClaim, type Claim } from "../store/claim";
import { Journal } from "../store/journal";
import { memoryStore } from "../store/memory";
import { keysOf, loadState, readRun, type SavedRun } from "../store/saved-runs";
import type { Store } from "../store/store";
import { secretsOf } from "./secrets";

export interface StoreOption {
  /** Saves the run after every step, and lets processes that share it claim a state once. */
  store?: Store;
}

let inMemory: Store | undefined;

/** Without a `store`, the newest 10,000 resumed runs are remembered in this process, for a day each. */
function defaultStore(): Store {
  return (inMemory ??= memoryStore({ ttlMs: 24 * 60 * 60_000, maxKeys: 10_000 }));
}

/** Writes one run's journal, for as long as it holds the run's claim. */
class RunWriter {
  readonly #journal: Journal;
  #written: number;
  #writing: Promise<void> = Promise.resolve();
  /** Until it has made progress, a resumption leaves the store as it found it. */
  progressed = false;

  constructor(
    private readonly store: Store,
    private readonly claim: Claim,
    private readonly state: State,
    lines: readonly string[],
    private readonly resumed: boolean,
  ) {
    this.#journal = new Journal(lines);
    this.#written = lines.length;
  }

  /** Whether nobody else has written since this writer last did. */
  async untouched(): Promise<boolean> {
    const keys = keysOf(this.state.id);
    const more = await this.store.read(keys.journal, this.#written, 1);
    return more.length === 0 && (await this.store.get(keys.result)) === undefined;
  }

  /** Lines are written in order, and after one has failed no other is. */
  save(): Promise<void> {
    if (this.resumed && !this.progressed) this.state.resumes++;
    this.progressed = true;
    return (this.#writing = this.#writing.then(async () => {
      const next = this.#journal.next({ state: this.state });
      if (!next) return;
      await this.claim.renew();
      await this.store.append(keysOf(this.state.id).journal, next.line).catch(storeFailed);
      this.#written++;
    }));
  }

  /** Keeps the value, if it may be kept, and the run's own messages without the examples and turns before them. */
  async finish(value: SavedRun["value"]): Promise<void> {
    const keys = keysOf(this.state.id);
    const { messages, start, rejected } = this.state;
    const own = {
      messages: messages.slice(start),
      start: 0,
      rejected: rejected?.map((index) => index - start),
    };
    const state = { ...this.state, ...own, system: "", slots: {} };
    await this.#writing;
    await this.claim.renew();
    if (value) await this.store.set(keys.result, JSON.stringify({ state, value } satisfies SavedRun));
    await this.store.delete(keys.journal);
  }
}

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
      if (progress.state && (progress.value || progress.state.resumes >= state.resumes)) {
        if (progress.value) {
          await job.checkSaved?.(run);
          const restored = job.valueCodec?.().restore(progress.value);
          const value = restored ? accepted(restored, "the saved result") : progress.value.json;
          adopt(state, loadState(progress.state));
          run.conversation.answered = true;
          return value;
        }
        adopt(state, loadState(progress.state));
      } else if (lines.length > 0)
        await store.delete(keysOf(state.id).journal).then(() => lines.splice(0), storeFailed);
      writers.set(state, (writer = new RunWriter(store, claim, state, lines, run.resumed)));
      if (!run.resumed) await writer.save();
      const value = await next(args);
      const encoded = job.valueCodec?.().encode(value);
      const kept = encoded?.ok ? encoded.value : { json: asJson(value ?? null) };
      const isSensitive = secretsOf(run).wholly.has(run.id);
      // If this fails, the journal still leads a resumption to the same value.
      await writer.finish(isSensitive ? undefined : kept).catch(() => undefined);
      return value;
    } catch (error) {
      if (writer?.progressed) await writer.save().catch(() => undefined);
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
