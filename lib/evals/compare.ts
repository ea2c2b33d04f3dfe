import type { Json, Usage } from "../index";
import { canonical, printable, refuse } from "../internal";
import { mean, percent, Report, spentText, Z_95, type CaseResult, type ReportSource } from "./report";

export const COMPARISON_VERSION = 1;
const MAX_LISTED = 5;
const MAX_LISTED_CHARS = 100;

/** How much higher `b` scored than `a`, on the cases that both have. */
export interface Difference {
  /** From -1 to 1. */
  difference: number;
  /** Its 95% confidence interval. */
  interval: [low: number, high: number];
  /** `unclear` if chance explains the difference. */
  verdict: "better" | "worse" | "unclear";
}

/** One case in two reports. Each side has a result for every trial. */
export interface Pair {
  args: Json;
  expected?: Json;
  a: CaseResult[];
  b: CaseResult[];
  difference: number;
}

/** What makes two cases the same. A method's arguments have names and a function's have none, so names do not count. */
export function caseKey(
  { args, media, expected }: Pick<CaseResult, "args" | "media" | "expected">,
  byMedia: boolean,
): string {
  return canonical([Object.values(args ?? {}), expected, byMedia && media]);
}

/** The trials of each case. A case that is given twice is two cases. */
function casesOf({ results }: Report, byMedia: boolean): Map<string, CaseResult[]> {
  const byIndex = new Map<number, CaseResult[]>();
  for (const result of results) byIndex.set(result.index, [...(byIndex.get(result.index) ?? []), result]);
  const seen = new Map<string, number>();
  return new Map(
    [...byIndex.values()].map((trials) => {
      const key = caseKey(trials[0]!, byMedia);
      seen.set(key, (seen.get(key) ?? 0) + 1);
      return [`${seen.get(key)} ${key}`, trials];
    }),
  );
}

/**
 * The mean of paired differences, with Bonett and Price's interval: a normal one, after one made-up case has been
 * added in each direction. That keeps it honest when few cases differ. `z` is its width in standard errors.
 */
export function pairedDifference(differences: number[], z = Z_95): Difference {
  const padded = [...differences, -1, 1];
  const centre = mean(padded);
  const half = z * Math.sqrt(mean(padded.map((each) => (each - centre) ** 2)) / padded.length);
  const [low, high] = [Math.max(-1, centre - half), Math.min(1, centre + half)];
  const verdict = high < 0 ? "worse" : low > 0 ? "better" : "unclear";
  return { difference: mean(differences), interval: [low, high], verdict };
}

export const points = (share: number): string => `${share < 0 ? "" : "+"}${(share * 100).toFixed(1)}`;

const describe = ({ difference, interval }: Difference): string =>
  `${points(difference)} points (95% interval ${interval.map(points).join(" to ")})`;

/** What `compare` found. `JSON.stringify` gives a file for `llmethod trace`. */
export class Comparison implements Difference {
  /** On the cases and metrics that both reports have. */
  readonly accuracy: { a: number; b: number };
  readonly difference: number;
  readonly interval: [low: number, high: number];
  /** `worse` too if any named metric is. */
  readonly verdict: Difference["verdict"];
  /** For each named metric that both reports have. */
  readonly metrics: Record<string, Difference>;
  /** How many cases both reports have, and how many only one has. */
  readonly paired: number;
  readonly unpaired: number;
  readonly usage: { a: Usage; b: Usage };
  /** In US dollars, where the prices are known. */
  readonly cost: { a: number | undefined; b: number | undefined };
  // These are not enumerable, so that logging a comparison prints its summary.
  declare readonly a: Report;
  declare readonly b: Report;
  declare readonly pairs: Pair[];

  constructor(a: Report, b: Report) {
    // An older report has no digests of attachments.
    const byMedia = [a, b].every(({ results }) => results.some(({ media }) => media));
    const [before, after] = [casesOf(a, byMedia), casesOf(b, byMedia)];
    const gain = (pair: Pick<Pair, "a" | "b">, of: (result: CaseResult) => number): number => {
      const difference = mean(pair.b.map(of)) - mean(pair.a.map(of));
      // The means of equal scores can differ by a rounding error.
      return Math.abs(difference) < 1e-9 ? 0 : difference;
    };
    const pairs = [...after].flatMap(([key, trials]): Pair[] => {
      if (!before.has(key)) return [];
      const { args, expected } = trials[0]!;
      return [{ args, expected, a: before.get(key)!, b: trials, difference: 0 }];
    });
    if (pairs.length === 0)
      refuse("compare", 'the reports have no case with the same arguments and "expected".');
    const names = Object.keys(b.metrics ?? {}).filter((name) => Object.hasOwn(a.metrics ?? {}, name));
    const scoreOn = (some: string[]) => (result: CaseResult) =>
      mean(some.map((name) => result.metrics?.[name]?.score ?? 0));
    // A metric that only one report has would move the mean, though no answer had changed.
    const scoreOf = names.length > 0 ? scoreOn(names) : ({ score }: CaseResult): number => score;
    for (const pair of pairs) pair.difference = gain(pair, scoreOf);
    const accuracyOf = (side: "a" | "b"): number => mean(pairs.map((pair) => mean(pair[side].map(scoreOf))));
    // Each further test is another chance of a false alarm. This widening is at least Bonferroni's.
    const z = Math.sqrt(Z_95 ** 2 + 2 * Math.log(names.length > 1 ? names.length + 1 : 1));
    const overall = pairedDifference(
      pairs.map(({ difference }) => difference),
      z,
    );

    Object.defineProperties(this, { a: { value: a }, b: { value: b }, pairs: { value: pairs } });
    this.accuracy = { a: accuracyOf("a"), b: accuracyOf("b") };
    this.difference = overall.difference;
    this.interval = overall.interval;
    this.metrics = Object.fromEntries(
      names.map((name) => [
        name,
        pairedDifference(
          pairs.map((pair) => gain(pair, scoreOn([name]))),
          z,
        ),
      ]),
    );
    this.verdict = Object.values(this.metrics).some(({ verdict }) => verdict === "worse")
      ? "worse"
      : overall.verdict;
    this.paired = pairs.length;
    this.unpaired = before.size + after.size - 2 * pairs.length;
    this.usage = { a: a.usage, b: b.usage };
    this.cost = { a: a.usage.cost, b: b.usage.cost };
  }

  /** The cases whose score changed, the largest drop first. */
  get changed(): Pair[] {
    return this.pairs
      .filter(({ difference }) => difference !== 0)
      .sort((a, b) => a.difference - b.difference);
  }

  toString(): string {
    const { a, b, changed, paired, unpaired, verdict } = this;
    const dropped = changed.filter(({ difference }) => difference < 0);
    const finding = verdict === "unclear" ? "no difference that chance does not explain" : verdict;
    const brief = (value: unknown): string =>
      printable(String(JSON.stringify(value)).slice(0, MAX_LISTED_CHARS));
    const worst = (trials: CaseResult[]): CaseResult => trials.reduce((x, y) => (y.score < x.score ? y : x));
    const outcome = ({ error, value }: CaseResult): string => brief(error?.message ?? value);
    return [
      `${b.method}: ${finding}. ${percent(this.accuracy.a)} to ${percent(this.accuracy.b)}, ${describe(this)}`,
      `Of ${paired} cases, ${changed.length - dropped.length} rose and ${dropped.length} fell.` +
        (unpaired > 0 ? ` ${unpaired} more are in one report only.` : ""),
      ...Object.entries(this.metrics).map(([name, each]) => `${name}: ${each.verdict}, ${describe(each)}`),
      `Before: ${spentText(a.usage)}. After: ${spentText(b.usage)}.`,
      ...dropped
        .slice(0, MAX_LISTED)
        .map(
          (pair) => `  ${brief(pair.args)} gave ${outcome(pair.a[0]!)}, and now ${outcome(worst(pair.b))}`,
        ),
    ].join("\n");
  }

  toJSON(): object {
    return { version: COMPARISON_VERSION, ...this, a: this.a, b: this.b };
  }
}

/** Compares two reports case by case. A positive difference means that `b` scored higher. */
export function compare(a: ReportSource, b: ReportSource): Comparison {
  return new Comparison(
    Report.from(a, "compare: the first report"),
    Report.from(b, "compare: the second report"),
  );
}

/** `score` was given a `baseline`, and fell below it by more than chance explains. */
export class RegressionError extends Error {
  override readonly name = "RegressionError";
  // These are not enumerable, so that an uncaught error prints only its summary.
  declare readonly comparison: Comparison;
  declare readonly report: Report;

  constructor(comparison: Comparison) {
    super(String(comparison));
    Object.defineProperties(this, { comparison: { value: comparison }, report: { value: comparison.b } });
  }
}
