import { readFileSync } from "node:fs";
import type { Options } from "../index";
import {
  checkCounts,
  decodeText,
  messageOf,
  refuse,
  type ArgsOf,
  type MethodName,
  type ValueOf,
} from "../internal";
import type { Case, CaseRow, Cases } from "./cases";
import { caseKey, compare, RegressionError } from "./compare";
import { Report, type ReportSource } from "./report";
import { Scorer, type ScorerOptions } from "./scorer";
import { functionSubject, methodSubject } from "./subject";

/** The options of `score` for a function. */
export interface FunctionScoreOptions<Value = unknown, Given = Case> extends ScorerOptions<Value, Given> {
  /** How often each case runs. Default 1. */
  trials?: number;
  /** An earlier report, or the path of one. A drop that chance does not explain rejects with a `RegressionError`. */
  baseline?: ReportSource | URL;
  /** Stops all the cases. */
  signal?: AbortSignal;
}

/** The options of a run apply to each case. */
export interface ScoreOptions<Value = unknown, Given = Case>
  extends FunctionScoreOptions<Value, Given>, Options {}

export type Graded = { metric: unknown } | { metrics: unknown };
/** A row as a metric gets it. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- only the metric knows what the columns hold
export type RowCase<Args> = Record<string, any> & { args: Args };
/** A function's whole result: for a stream, all of its text or items. */
type ResultOf<F> = ValueOf<{ call: F }, "call">;
type AnyFunction = (...args: never[]) => unknown;

/** Runs an `@llm` method or a function on each case, and reports how often it was right. An outage rejects. */
export function score<T extends object, K extends MethodName<T>, Given>(
  instance: T,
  method: K,
  cases: Cases<{ args: ArgsOf<T, K> } & Given>,
  options: ScoreOptions<ValueOf<T, K>, { args: ArgsOf<T, K> } & Given> & Graded,
): Promise<Report>;
export function score<T extends object, K extends MethodName<T>>(
  instance: T,
  method: K,
  cases: Cases<Case<ArgsOf<T, K>, ValueOf<T, K>>>,
  options?: ScoreOptions<ValueOf<T, K>, Case<ArgsOf<T, K>, ValueOf<T, K>>>,
): Promise<Report>;
export function score<T extends object, K extends MethodName<T>>(
  instance: T,
  method: K,
  rows: Cases<CaseRow>,
  options?: ScoreOptions<ValueOf<T, K>, RowCase<ArgsOf<T, K>>>,
): Promise<Report>;
export function score<F extends AnyFunction, Given>(
  work: F,
  cases: Cases<{ args: Parameters<F> } & Given>,
  options?: FunctionScoreOptions<ResultOf<F>, { args: Parameters<F> } & Given>,
): Promise<Report>;
export function score<Row extends CaseRow, Value>(
  work: (row: Row) => Value,
  rows: Cases<Row>,
  options?: FunctionScoreOptions<ResultOf<() => Value>, RowCase<[Row]>>,
): Promise<Report>;
export async function score(target: object, ...rest: unknown[]): Promise<Report> {
  const isFunction = typeof target === "function" && typeof rest[0] !== "string";
  const [method, cases, options = {}] = (isFunction ? [undefined, ...rest] : rest) as [
    string,
    Cases<unknown>,
    ScoreOptions?,
  ];
  const { trials = 1, baseline, ...scoring } = options;
  checkCounts("score", { trials });
  const scorer = new Scorer(
    "score",
    (run) =>
      isFunction
        ? functionSubject(target as () => unknown, run, "score")
        : methodSubject(target, method, run, "score"),
    // A function's runs are found through the async context, which a queue hands from one case to the next.
    isFunction ? { ...scoring, concurrency: scoring.concurrency ?? 1 } : scoring,
  );
  const before = baseline === undefined ? undefined : readBaseline(baseline);
  const prepared = await scorer.prepare(cases);
  const known = new Set(before?.results.map((each) => caseKey(each, false)));
  if (
    before &&
    !prepared.some(({ args, expected }) => known.has(caseKey({ args: args.json, expected }, false)))
  )
    refuse("score", "the baseline has none of these cases. Make it again from the cases of today.");

  const { name } = scorer.subject;
  // A cache would give every trial the first one's answer.
  const layer = trials > 1 ? { cache: false } : {};
  const report = new Report(name, await scorer.run(prepared, { label: name, trials, layer }));
  const comparison = before && compare(before, report);
  if (comparison?.verdict === "worse") throw new RegressionError(comparison);
  return report;
}

/** A missing file must not let a build pass. */
function readBaseline(baseline: ReportSource | URL): Report {
  const isPath = typeof baseline === "string" ? !baseline.trim().startsWith("{") : "href" in Object(baseline);
  if (!isPath) return Report.from(baseline, "score: the baseline");
  let bytes: Buffer;
  try {
    bytes = readFileSync(baseline as string);
  } catch (error) {
    refuse(
      "score",
      `the baseline cannot be read (${messageOf(error)}). To make one, run without "baseline", and save JSON.stringify(report).`,
    );
  }
  return Report.from(decodeText(bytes, String(baseline)), String(baseline));
}
