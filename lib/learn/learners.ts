import { messageOf, sha256 } from "../internal";
import type { Embedder } from "./embedder";
import { Journal } from "./journal";
import { Learner } from "./learner";
import type { LearnRun, Question } from "./question";
import { restore } from "./restore";

const MAX_LEARNERS = 1000;
const MAX_BYTES = 256 * 2 ** 20;

/** A learner, and where it is stored. */
export interface Slot {
  learner: Learner;
  journal?: Journal;
  /** It uses the key of the tenant whose question this is. */
  embedder: Embedder | undefined;
  /** Settles when the stored examples have been learned, with a warning if they could not be. */
  restored?: Promise<string | undefined>;
}

/** A learner for each question. Past the limits, those that were used longest ago are forgotten. */
export class Learners {
  readonly #slots = new Map<string, Slot>();

  constructor(private readonly rate: number) {}

  async for({ key, lastingKey }: Question, embedder: Embedder | undefined, run: LearnRun): Promise<Slot> {
    const known = this.#slots.get(key);
    const slot = known ?? this.#open(lastingKey, embedder, run);
    this.#slots.delete(key);
    this.#slots.set(key, slot);
    const warning = slot.restored && (await run.race(slot.restored));
    slot.restored = undefined;
    if (known) return slot;
    if (warning) await run.emit({ type: "warning", message: `learn: ${warning}` });
    if (this.trim().some(({ learner }) => learner.progress.calls <= 1)) {
      const message =
        "learn: nothing can be learned while the instructions, context, model or inject differ from call to call.";
      await run.emit({ type: "warning", message });
    }
    return slot;
  }

  /** Keeps to the limits, and gives what had to go. */
  trim(): Slot[] {
    let bytes = 0;
    for (const [key, { learner }] of this.#slots) bytes += key.length + learner.bytes;
    const dropped: Slot[] = [];
    for (const [key, slot] of this.#slots) {
      if (bytes <= MAX_BYTES && this.#slots.size <= MAX_LEARNERS) break;
      bytes -= key.length + slot.learner.bytes;
      this.#slots.delete(key);
      dropped.push(slot);
    }
    return dropped;
  }

  #open(
    lastingKey: string | undefined,
    embedder: Embedder | undefined,
    { options: { store } }: LearnRun,
  ): Slot {
    const learner = new Learner(this.rate);
    if (!store) return { learner, embedder };
    const key = lastingKey && `learn:${sha256(lastingKey)}`;
    // Two model objects with one id and no identity would otherwise meet in the store.
    const taken = [...this.#slots.values()].some(
      ({ journal }) => journal?.store === store && journal.key === key,
    );
    if (!key || taken) {
      const warning =
        "this call's model, context or inject cannot be recognised after a restart, so nothing is stored.";
      return { learner, embedder, restored: Promise.resolve(warning) };
    }
    const journal = new Journal(store, key);
    const restored = restore(learner, journal, embedder).then(
      () => undefined,
      (error: unknown) => `the stored examples could not be read: ${messageOf(error)}`,
    );
    return { learner, embedder, journal, restored };
  }
}
