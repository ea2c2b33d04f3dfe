import type { Embedder } from "./embedder";
import { featuresOf } from "./features";
import type { ExampleJournal } from "./journal";
import type { Learner } from "./learner";
import { nextTurn } from "./turns";

/** About 5 ms of work. */
const CHARS_PER_TURN = 10_000;

/** Gives a learner the examples that earlier processes stored, and trains it on them. */
export async function restore(
  learner: Learner,
  journal: ExampleJournal,
  embedder: Embedder | undefined,
): Promise<void> {
  let chars = 0;
  for await (const entries of journal.read()) {
    const vectors = (await embedder?.restore(entries)) ?? [];
    for (const [at, { text, answer, audit, progress, drifted }] of entries.entries()) {
      if (drifted) learner.fallBack();
      learner.add({ text, answer, audit, features: featuresOf(text), vector: vectors[at] });
      learner.progress = progress;
      if ((chars += text.length) > CHARS_PER_TURN) chars = await nextTurn().then(() => 0);
    }
  }
  await learner.train();
}
