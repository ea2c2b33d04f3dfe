import { BUCKETS, type Input } from "./features";

const EPOCHS = 5;
const LEARNING_RATE = 4;
/** Training goes on until the right label leads the others by about this much. */
const MARGIN = 6;
/** Each label's weights begin as the centroid of its examples, at this length. It helps while examples are few. */
const CENTROID_LENGTH = 15;
/** A common label must lead by less than a rare one, which would otherwise be crowded out (logit adjustment). */
const BALANCE = 1.5;
/** A step skips the labels whose gradient is smaller, which is most of them. */
const LEAST_GRADIENT = 0.005;
/** 8 MB of weights. Past it, the rarest features are left out. */
const MAX_WEIGHTS = 2_000_000;
/** How much the embedding counts beside the words, whose values also have length 1. */
const EMBEDDING_WEIGHT = 1.5;

export interface Labelled extends Input {
  /** The index of the model's answer among the labels. */
  label: number;
}

interface Guess {
  label: number;
  /** How far the label leads the others. It has no unit: calibration gives it a meaning. */
  confidence: number;
}

/** The rows of the weights that an input touches, and its value for each. */
interface Sparse {
  rows: Uint16Array;
  values: Float32Array;
}

/** Softmax regression on TF-IDF features and an embedding. It never changes once it has been trained. */
export class Classifier {
  /** For each bucket, its row of weights. Row 0 stands for a feature that training did not keep. */
  readonly #rowOf = new Uint16Array(BUCKETS);
  /** For each row, how rare its feature is. The embedding's rows come after these. */
  readonly #rarity: number[];
  readonly #weights: Float32Array;
  readonly #scores: Float64Array;

  private constructor(
    counts: Uint16Array,
    examples: readonly Labelled[],
    private readonly labels: number,
  ) {
    const dimensions = examples[0]!.vector?.length ?? 0;
    const room = Math.min(2 ** 16, MAX_WEIGHTS / labels) - dimensions - 1;
    let least = 1;
    while (counts.reduce((kept, count) => kept + Number(count >= least), 0) > Math.max(room, 0))
      least = Math.ceil(least * 1.5);
    const rarity = (count: number): number => Math.sqrt(Math.log(1 + examples.length / (count + 1)));
    this.#rarity = [rarity(0)];
    counts.forEach((count, bucket) => {
      if (count >= least) this.#rowOf[bucket] = this.#rarity.push(rarity(count)) - 1;
    });
    this.#weights = new Float32Array((this.#rarity.length + dimensions) * labels);
    this.#scores = new Float64Array(labels);
  }

  /** Trains by stochastic gradient descent. It yields the work of each step, so that the caller can spread it out. */
  static *train(examples: readonly Labelled[]): Generator<number, Classifier> {
    const counts = new Uint16Array(BUCKETS);
    const sizes = [0, 0];
    for (const { features, label } of examples) {
      for (const bucket of features) counts[bucket]!++;
      while (sizes.length <= label) sizes.push(0);
      sizes[label]!++;
      yield features.length + 100;
    }
    const classifier = new Classifier(counts, examples, sizes.length);
    yield* classifier.#startAtCentroids(examples);
    const handicaps = sizes.map((size) => BALANCE * Math.log(size + 1));
    // An embedding makes the input longer, and the step with it.
    const rate = LEARNING_RATE / (examples[0]!.vector ? 1 + EMBEDDING_WEIGHT ** 2 : 1);
    const order = [...examples];
    const steps = EPOCHS * order.length;
    for (let step = 0; step < steps; step++) {
      const at = step % order.length;
      const other = at + Math.floor(Math.random() * (order.length - at));
      [order[at], order[other]] = [order[other]!, order[at]!];
      classifier.#step(order[at]!, rate * (1 - step / steps), handicaps);
      yield classifier.workOf(order[at]!);
    }
    return classifier;
  }

  get bytes(): number {
    return this.#weights.byteLength + this.#rowOf.byteLength + 8 * this.#rarity.length;
  }

  /** About how many multiplications one pass over an input takes. */
  workOf({ features, vector }: Input): number {
    return (features.length + (vector?.length ?? 0) + 20) * (this.labels + 20);
  }

  guess(input: Input): Guess {
    const scores = this.#score(this.#sparse(input));
    const label = scores.indexOf(Math.max(...scores));
    const rivals = scores.reduce(
      (sum, score, at) => (at === label ? sum : sum + Math.exp(score - scores[label]!)),
      0,
    );
    return { label, confidence: -Math.log(rivals) };
  }

  /** Unknown features count towards the input's length, so an unfamiliar input gets low scores. */
  #sparse({ features, vector }: Input): Sparse {
    const size = features.length + (vector?.length ?? 0);
    const [rows, values] = [new Uint16Array(size), new Float32Array(size)];
    let [count, squares] = [0, 0];
    for (const bucket of features) {
      const row = this.#rowOf[bucket]!;
      squares += this.#rarity[row]! ** 2;
      if (row === 0) continue;
      rows[count] = row;
      values[count++] = this.#rarity[row]!;
    }
    for (let at = 0; at < count; at++) values[at]! /= Math.sqrt(squares);
    for (let at = 0; vector && at < vector.length; at++) {
      rows[count] = this.#rarity.length + at;
      values[count++] = vector[at]! * EMBEDDING_WEIGHT;
    }
    return { rows: rows.subarray(0, count), values };
  }

  #score({ rows, values }: Sparse): Float64Array {
    const [weights, scores, { labels }] = [this.#weights, this.#scores.fill(0), this];
    for (let at = 0; at < rows.length; at++) {
      const start = rows[at]! * labels;
      const value = values[at]!;
      for (let label = 0; label < labels; label++) scores[label]! += weights[start + label]! * value;
    }
    return scores;
  }

  *#startAtCentroids(examples: readonly Labelled[]): Generator<number, void> {
    const [weights, { labels }] = [this.#weights, this];
    for (const example of examples) {
      const { rows, values } = this.#sparse(example);
      rows.forEach((row, at) => (weights[row * labels + example.label]! += values[at]!));
      yield 40 * rows.length;
    }
    for (let label = 0; label < labels; label++) {
      let squares = 0;
      for (let at = label; at < weights.length; at += labels) squares += weights[at]! ** 2;
      const scale = CENTROID_LENGTH / (Math.sqrt(squares) || 1);
      for (let at = label; at < weights.length; at += labels) weights[at]! *= scale;
      yield (4 * weights.length) / labels;
    }
  }

  #step(example: Labelled, rate: number, handicaps: number[]): void {
    const [weights, { labels }] = [this.#weights, this];
    const { rows, values } = this.#sparse(example);
    const scores = this.#score({ rows, values });
    for (let label = 0; label < labels; label++) scores[label]! += handicaps[label]!;
    scores[example.label]! -= MARGIN;
    const highest = Math.max(...scores);
    let total = 0;
    for (let label = 0; label < labels; label++) total += scores[label] = Math.exp(scores[label]! - highest);
    for (let label = 0; label < labels; label++) {
      const gradient = Number(label === example.label) - scores[label]! / total;
      if (Math.abs(gradient) < LEAST_GRADIENT) continue;
      for (let at = 0; at < rows.length; at++)
        weights[rows[at]! * labels + label]! += rate * gradient * values[at]!;
    }
  }
}
