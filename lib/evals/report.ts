import { LlmethodError, type Json, type RunEvent, type Usage } from "../index";
import { addUsage, checkVersion, costText, messageOf, noUsage, printable } from "../internal";

const REPORT_VERSION = 1;

export const Z_95 = 1.96;

export interface Grade {
  /** From 0 to 1. A case passes with 1. */
  score: number;
  reason?: string;
}

/** One run of one case, as plain JSON. */
export interface CaseResult extends Grade {
  /** Its place among the cases. */
  index: number;
  /** From 0. Present if each case ran several times. */
  trial?: number;
  /** A method's by parameter name, and a function's as a list. */
  args: Json;
  /** A digest of the attachments, which `args` only mentions. */
  media?: string;
  expected?: Json;
  /** Absent if the call failed. */
  value?: Json;
  /** By name, if there were several. */
  metrics?: Record<string, Grade>;
  /** `code` is an `LlmethodError`'s, `handler` for any other error from the call, or `metric`. */
  error?: { code: string; message: string };
  /** A judge's included. */
  usage: Usage;
  durationMs: number;
  events: RunEvent[];
  /** Of the runs that the metrics started, if there were any. */
  metricEvents?: RunEvent[];
}

/** A report, or its JSON as text or parsed. */
export type ReportSource = Report | string | object;

export const mean = (values: number[]): number =>
  values.reduce((sum, value) => sum + value, 0) / values.length;

function totalUsage(spent: readonly Usage[]): Usage {
  return spent.reduce(addUsage, noUsage());
}

export function usageOf(events: readonly RunEvent[]): Usage {
  return totalUsage(events.flatMap((event) => (event.type === "modelEnd" ? event.usage : [])));
}

export function spentText(usage: Usage): string {
  return `${usage.totalTokens} tokens${usage.cost === undefined ? "" : `, ${costText(usage)}`}`;
}

/** Wilson's 95% interval, which stays honest for few cases and near 0 or 1. */
function wilson(share: number, count: number): [number, number] {
  const spread = Z_95 ** 2 / count;
  const middle = (share + spread / 2) / (1 + spread);
  const half = Math.sqrt(spread * share * (1 - share) + spread ** 2 / 4) / (1 + spread);
  return [share === 0 ? 0 : middle - half, share === 1 ? 1 : middle + half];
}

export const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;

const RESULT_FIELDS: Record<string, (value: unknown) => boolean> = {
  index: Number.isFinite,
  score: Number.isFinite,
  durationMs: Number.isFinite,
  usage: (value) => Object(value) === value,
  events: Array.isArray,
};

/** What `score` found. `JSON.stringify` gives a file for `llmethod trace`. */
export class Report {
  /** The mean score, from 0 to 1. */
  readonly accuracy: number;
  /** Its 95% confidence interval. */
  readonly interval: [low: number, high: number];
  /** The same for each named metric, if there were several. */
  declare readonly metrics?: Record<string, Pick<Report, "accuracy" | "interval">>;
  /** Counts of results, of which each case has one for every trial. */
  readonly passed: number;
  readonly total: number;
  /** A judge's included. */
  readonly usage: Usage;
  readonly latency: { meanMs: number; p50Ms: number; p95Ms: number };
  /** Every case, in the order given. Not enumerable, so that logging a report prints its summary. */
  declare readonly results: CaseResult[];

  constructor(
    /** Such as `Bank.intent`. */
    readonly method: string,
    results: CaseResult[],
  ) {
    Object.defineProperty(this, "results", { value: results });
    const times = results.map(({ durationMs }) => durationMs).sort((a, b) => a - b);
    const quantile = (share: number): number => times[Math.ceil(share * times.length) - 1]!;
    this.total = results.length;
    this.passed = this.total - this.failures.length;
    this.accuracy = mean(results.map(({ score }) => score));
    // The trials of one case are alike, so they do not count as further cases.
    const cases = new Set(results.map(({ index }) => index)).size;
    this.interval = wilson(this.accuracy, cases);
    const names = [...new Set(results.flatMap(({ metrics }) => Object.keys(metrics ?? {})))];
    const summaryOf = (name: string): Pick<Report, "accuracy" | "interval"> => {
      const accuracy = mean(results.map(({ metrics }) => metrics?.[name]?.score ?? 0));
      return { accuracy, interval: wilson(accuracy, cases) };
    };
    if (names.length > 0) this.metrics = Object.fromEntries(names.map((name) => [name, summaryOf(name)]));
    this.usage = totalUsage(results.map(({ usage }) => usage));
    this.latency = { meanMs: mean(times), p50Ms: quantile(0.5), p95Ms: quantile(0.95) };
  }

  /** Opens a stored report. `what` names it in an error. */
  static from(source: ReportSource, what = "Report.from: the report"): Report {
    if (source instanceof Report) return source;
    const fail = (problem: string): never => {
      throw new LlmethodError("setup", `${what} is not a score report: ${problem}.`);
    };
    let stored = source;
    try {
      if (typeof source === "string") stored = JSON.parse(source.trim()) as object;
    } catch (error) {
      fail(`it is not JSON (${printable(messageOf(error))})`);
    }
    checkVersion(stored, REPORT_VERSION, what);
    const { method, results } = Object(stored) as Partial<Report>;
    if (typeof method !== "string" || !Array.isArray(results)) return fail('it needs "method" and "results"');
    if (results.length === 0) fail("it has no cases");
    for (const [at, result] of results.entries()) {
      const lacking = Object.entries(RESULT_FIELDS).find(
        ([key, test]) => !test(result?.[key as keyof CaseResult]),
      );
      if (lacking) fail(`result ${at + 1} needs "${lacking[0]}"`);
    }
    return new Report(method, results);
  }

  get failures(): CaseResult[] {
    return this.results.filter(({ score }) => score < 1);
  }

  toString(): string {
    const errors = this.results.flatMap(({ error }) => error?.message ?? []);
    const counts = new Map<string, number>();
    for (const message of errors) counts.set(message, (counts.get(message) ?? 0) + 1);
    const [commonest] = [...counts].sort((a, b) => b[1] - a[1]);
    const summary = [
      `${this.method}: ${percent(this.accuracy)} (95% interval ${this.interval.map(percent).join(" to ")})`,
      ...Object.entries(this.metrics ?? {}).map(([name, { accuracy }]) => `${name} ${percent(accuracy)}`),
      `${this.passed} of ${this.total} passed`,
      ...(errors.length > 0 ? [`${errors.length} ended in an error`] : []),
      spentText(this.usage),
      `median ${Math.round(this.latency.p50Ms)} ms`,
    ].join(", ");
    return commonest
      ? `${summary}\nThe commonest error (${commonest[1]} of them): ${printable(commonest[0])}`
      : summary;
  }

  toJSON(): object {
    return { version: REPORT_VERSION, ...this, results: this.results };
  }
}
