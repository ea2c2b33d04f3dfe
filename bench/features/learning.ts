// Examples, methods that learn, and evals.
import { FewShot } from "llmethod";
import { compare, score } from "llmethod/evals";
import { learn } from "llmethod/learn";
import { answering, desk, Desk, prose, times, type Features } from "./inputs";

const LABELS = ["a", "b", "c", "d"] as const;

/** A text's label shows in one of its words, so that it can be learned. */
const casesOf = (count: number) =>
  times(count, (at) => ({ args: [`${prose(at, 80)} topic${at % 4}`] as [string], expected: LABELS[at % 4] }));

const model = answering(({ messages }) => ({
  result: LABELS[Number(/topic(\d)/.exec(messages.at(-1)!.content)![1])],
}));

export const reportOf = (count: number) => score(desk(model), "label", casesOf(count));

function examplesOf(count: number): FewShot<Desk> {
  const examples = new FewShot(new Desk());
  for (const { args, expected } of casesOf(count)) examples.example("label", args, expected);
  return examples;
}

export const learning: Features = {
  "`FewShot.from`, examples": {
    size: 1_000,
    prepare(count) {
      const saved = JSON.stringify(examplesOf(count));
      return () => FewShot.from(new Desk(), saved);
    },
  },
  "A call with `nearest(8)`, examples": {
    size: 1_000,
    prepare(count) {
      const view = desk(model, { context: examplesOf(count).nearest(8) });
      return () => view.label(`${prose(-1, 80)} topic1`);
    },
  },
  "`learn()` with its training, calls": {
    size: 1_000,
    prepare(count) {
      const cases = casesOf(count);
      return async () => {
        const view = desk(model, { use: [learn()] });
        for (const { args } of cases) {
          await view.label(...args);
          // Training goes on between turns of the event loop.
          await new Promise(setImmediate);
        }
      };
    },
  },
  "`score`, cases": { size: 300, prepare: (count) => () => reportOf(count) },
  "`compare`, cases": {
    size: 300,
    async prepare(count) {
      const [before, after] = [await reportOf(count), await reportOf(count)];
      return () => String(compare(before, after));
    },
  },
};
