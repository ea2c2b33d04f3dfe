import { addEvidence, thresholdFor, type Outcome } from "./calibration";
import { Classifier, type Labelled } from "./classifier";
import type { Input } from "./features";
import { nextTurn } from "./turns";

const MAX_TRAINING = 10_000;
const MAX_BYTES = 64 * 2 ** 20;
/** Training starts again once this share of the examples is new. */
const RETRAIN_SHARE = 0.08;
const RETRAIN_LEAST = 20;
/** About 5 ms of training, in the units that `Classifier.train` yields. */
const WORK_PER_TURN = 2_000_000;

// Audits begin at the most, and thin out as calls go by. The counts are in mistakes: at an agreement of 0.95, one
// mistake is allowed for every 20 calls, so the share is 150 / calls and 2,000 audits are kept.
const AUDITS = { most: 0.3, least: 0.02, decay: 7.5, kept: 100 };
/** Evidence of drift at which audits go back to the most, and at which the classifier stops answering. */
const SUSPICIOUS = 1;
const DRIFTED = Math.log(1000);
/** Calls that are sure to go to the model save up to this many mistakes, which others spend at a higher rate. */
const SPARE = { most: 100, factor: 1.2 };

/** One answer of the model. */
export interface Example extends Input {
  /** The call's message, and the model's reply to it. */
  text: string;
  answer: string;
  /** The call was picked at random, so the example serves for calibration and not for training. */
  audit: boolean;
}

/** What is to become of one call. */
export interface Decision {
  /** The classifier's answer, if it is sure enough. */
  answer?: string;
  /** The model is to be asked, whether or not there is an answer. */
  audit: boolean;
}

type Kept = Example & Labelled;

const bytesOf = ({ text, features, vector }: Example): number =>
  2 * text.length + features.byteLength + (vector?.byteLength ?? 0) + 400;

/** Learns to answer one question: one method, with one set of instructions, labels and model. */
export class Learner {
  /** Counted from the last drift. They are stored with each example, so that short-lived processes audit too. */
  progress = { calls: 0, evidence: 0 };
  readonly #answers: string[] = [];
  #training: Kept[] = [];
  #heldOut: Kept[] = [];
  #bytes = 0;
  #fresh = 0;
  #spare = 0;
  #trained: { classifier: Classifier; strict: number; generous: number } | undefined;
  #work: Generator<number, void> | undefined;

  /** `rate` is the share of all answers that may differ from the model's. */
  constructor(private readonly rate: number) {}

  /** About how much memory it holds. */
  get bytes(): number {
    return this.#bytes + (this.#trained?.classifier.bytes ?? 0);
  }

  get examples(): Example[] {
    return [...this.#training, ...this.#heldOut];
  }

  get isTraining(): boolean {
    return this.#work !== undefined;
  }

  /** The draw for an audit does not depend on the input, which is what makes the audits a random sample. */
  decide(input: Input): Decision {
    const { rate, progress } = this;
    const thinned = Math.max(AUDITS.least, AUDITS.decay / rate / ++progress.calls);
    const audit =
      Math.random() < (progress.evidence > SUSPICIOUS ? AUDITS.most : Math.min(AUDITS.most, thinned));
    const { classifier, strict = Infinity, generous = Infinity } = this.#trained ?? {};
    const [threshold, bound] = this.#spare >= 1 ? [generous, rate * SPARE.factor] : [strict, rate];
    const mayAnswer = threshold < Infinity;
    this.#spare = Math.min(SPARE.most, this.#spare + rate - (mayAnswer && !audit ? bound : 0));
    const guess = mayAnswer ? classifier!.guess(input) : undefined;
    return { audit, answer: guess && guess.confidence >= threshold ? this.#answers[guess.label] : undefined };
  }

  /** Takes the result of an audit, and says whether the audits now show that the promise is broken. */
  audited(disagreed: boolean): boolean {
    if (!this.#trained) return false;
    this.progress.evidence = addEvidence(this.progress.evidence, disagreed, this.rate, 2);
    return this.progress.evidence > DRIFTED;
  }

  /** Stops answering until a new sample has been drawn. The old one describes the past, and is left to training. */
  fallBack(): void {
    this.#training.push(...this.#heldOut.splice(0));
    this.#trained = this.#work = undefined;
    this.progress = { calls: 0, evidence: 0 };
    this.#spare = 0;
  }

  add(example: Example): void {
    const [training, heldOut, answers] = [this.#training, this.#heldOut, this.#answers];
    const known = answers.indexOf(example.answer);
    const label = known >= 0 ? known : answers.push(example.answer) - 1;
    (example.audit ? heldOut : training).push({ ...example, label });
    this.#fresh++;
    this.#bytes += bytesOf(example);
    if (heldOut.length > AUDITS.kept / this.rate) training.push(heldOut.shift()!);
    while (training.length > MAX_TRAINING) this.#bytes -= bytesOf(training.shift()!);
    while (this.#bytes > MAX_BYTES)
      this.#bytes -= bytesOf((heldOut.length > training.length ? heldOut : training).shift()!);
  }

  /** Trains a new classifier if enough is new, a few milliseconds at a time. The old one answers meanwhile. */
  async train(): Promise<void> {
    const { length } = this.#training;
    const due = this.#fresh >= Math.max(RETRAIN_LEAST, RETRAIN_SHARE * (length + this.#heldOut.length));
    if (this.#work || length === 0 || !due) return;
    this.#fresh = 0;
    const work = (this.#work = this.#trainAndCalibrate());
    for (let done = 0; this.#work === work;) {
      const step = work.next();
      if (step.done) this.#work = undefined;
      else if ((done += step.value) > WORK_PER_TURN) done = await nextTurn().then(() => 0);
    }
  }

  *#trainAndCalibrate(): Generator<number, void> {
    const classifier = yield* Classifier.train([...this.#training]);
    const outcomes: Outcome[] = [];
    for (const example of [...this.#heldOut]) {
      const { label, confidence } = classifier.guess(example);
      outcomes.push({ confidence, wrong: label !== example.label });
      yield classifier.workOf(example);
    }
    const strict = thresholdFor(outcomes, this.rate);
    const generous = strict < Infinity ? thresholdFor(outcomes, this.rate * SPARE.factor) : Infinity;
    this.#trained = { classifier, strict, generous };
  }
}
