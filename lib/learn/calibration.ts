/** The chance that a bound is wrong. */
const SIGNIFICANCE = 0.05;
/** However rarely it answers, a classifier that is wrong more often than this when it does is of no use. */
const MAX_WRONG_SHARE = 0.2;

/** How a classifier did on an example that it was not trained on. */
export interface Outcome {
  confidence: number;
  wrong: boolean;
}

/**
 * The most mistakes in a random sample that still show the true rate to be below `rate`, by the exact binomial
 * (Clopper-Pearson) test. It is -1 if the sample is too small to show that at all.
 */
function mistakesAllowed(size: number, rate: number): number {
  let logChance = size * Math.log1p(-rate);
  let total = 0;
  for (let mistakes = 0; ; mistakes++) {
    if ((total += Math.exp(logChance)) > SIGNIFICANCE) return mistakes - 1;
    logChance += Math.log(((size - mistakes) / (mistakes + 1)) * (rate / (1 - rate)));
  }
}

/**
 * The least confidence at which to answer, so that at most `rate` of all calls get a wrong answer. Mistakes only
 * grow as the threshold falls, so trying thresholds from the top down needs no correction for multiple tests.
 * It is never below the least confidence in the sample, so an input unlike any before goes to the model.
 */
export function thresholdFor(outcomes: readonly Outcome[], rate: number): number {
  const allowed = mistakesAllowed(outcomes.length, rate);
  const sorted = [...outcomes].sort((a, b) => b.confidence - a.confidence);
  let threshold = Infinity;
  let mistakes = 0;
  for (const [at, { confidence, wrong }] of sorted.entries()) {
    if ((mistakes += Number(wrong)) > allowed) break;
    const tied = sorted[at + 1]?.confidence === confidence;
    if (!tied && mistakes + 1 <= MAX_WRONG_SHARE * (at + 1)) threshold = confidence;
  }
  return threshold;
}

/**
 * One step of a CUSUM test: the evidence, as a log-likelihood ratio, that something which is meant to happen
 * at `rate` has begun to happen with `factor` times the odds.
 */
export function addEvidence(evidence: number, happened: boolean, rate: number, factor: number): number {
  return Math.max(0, evidence + (happened ? Math.log(factor) : 0) - Math.log1p(rate * (factor - 1)));
}
