import { messageOf, sha256 } from "../internal";
import type { Embedder } from "./embedder";
import { ExampleJournal } from "./journal";
import { Learner } from "./learner";
import type { LearnRun, Question } from "./question";
import { restore } from "./restore";

const MAX_LEARNERS = 1000;
const MAX_BYTES = 256 * 2 ** 20;

/** A learner, and where it is stored. */
export interface KeptLearner {
  learner: Learner;
  journal?: ExampleJournal;
  /** It uses the key of the tenant whose question this is. */
  /** Settles when the stored examples have been learned, with a warning if they could not be. */
  restored?: Promise<string | undefined>;
}

/** A learner for each question. Past the limits, those that were used longest ago are forgotten. */
export class Learners {
  readonly #byQuestion = new Map<string, KeptLearner>();

  constructor(private readonly rate: number) {}

  async for(
    { key, lastingKey }: Question,
    embedder: Embedder | undefined,
    run: LearnRun,
  ): Promise<KeptLearner> {
    const known = this.#byQuestion.get(key);
    const kept = known ?? this.#open(lastingKey, embedder, run);
    this.#byQuestion.delete(key);
    this.#byQuestion.set(key, kept);
    const warning = kept.restored && (await run.race(kept.restored));
    kept.restored = undefined;
    if (known) return kept;
    if (warning) await run.emit({ type: "warning", message: `learn: ${warning}` });
    if (this.trim().some(({ learner }) => learner.progress.calls <= 1)) {
      const message =
        "learn: nothing can be learned while the instructions, context, model or inject differ from call to call.";
      await run.emit({ type: "warning", message });
    }
    return kept;
  }

  /** Keeps to the limits, and gives what had to go. */
  trim(): KeptLearner[] {
    let bytes = 0;
    for (const [key, { learner }] of this.#byQuestion) bytes += key.length + learner.bytes;
    const dropped: KeptLearner[] = [];
    for (const [key, kept] of this.#byQuestion) {
      if (bytes <= MAX_BYTES && this.#byQuestion.size <= MAX_LEARNERS) break;
      bytes -= key.length + kept.learner.bytes;
      this.#byQuestion.delete(key);
      dropped.push(kept);
    }
    return dropped;
  }

  #open(
    lastingKey: string | undefined,
    embedder: Embedder | undefined,
    { options: { store } }: LearnRun,
  ): KeptLearner {
    const learner = new Learner(this.rate);
    if (!store) return { learner };
    const key = lastingKey && `learn:${sha256(lastingKey)}`;
    // Two model objects with one id and no identity would otherwise meet in the store.
    const taken = [...this.#byQuestion.values()].some(
      ({ journal }) => journal?.store === store && journal.key === key,
    );
    if (!key || taken) {
      const warning =
        "this call's model, context or inject cannot be recognised after a restart, so nothing is stored.";
      return { learner, restored: Promise.resolve(warning) };
    }
    const journal = new ExampleJournal(store, key);
    const restored = restore(learner, journal, embedder).then(
      () => undefined,
      (error: unknown) => `the stored examples could not be read: ${messageOf(error)}`,
    );
    return { learner, journal, restored };
  }
}
