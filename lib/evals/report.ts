import { addUsage, noUsage } from "../errors";
import type { Usage } from "../models/model";
import { printable } from "../printable";
import { costText } from "../models/prices";
import type { RunEvent } from "../run/events";
import type { Json } from "../schema/types";

export const REPORT_VERSION = 1;

/** One case, as plain JSON. */
export interface CaseResult {
  /** Its place among the cases. */
  index: number;
  /** By parameter name. */
  args: Json;
  expected?: Json;
  /** Absent if the call failed. */
  value?: Json;
  /** From 0 to 1. A case passes with 1. */
  score: number;
  /** `code` is an `LlmethodError`'s, `handler` for any other error from the call, or `metric`. */
  error?: { code: string; message: string };
  usage: Usage;
  durationMs: number;
  events: RunEvent[];
}

/** The sum of the tokens. */
export function totalUsage(spent: readonly Usage[]): Usage {
  return spent.reduce(addUsage, noUsage());
}

/** Wilson's 95% interval, which stays honest for few cases and near 0 or 1. */
function wilson(share: number, count: number): [number, number] {
  const spread = 1.96 ** 2 / count;
  const middle = (share + spread / 2) / (1 + spread);
  const half = Math.sqrt(spread * share * (1 - share) + spread ** 2 / 4) / (1 + spread);
  return [share === 0 ? 0 : middle - half, share === 1 ? 1 : middle + half];
}

export const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;

/** What `score` found. `JSON.stringify` gives a file for `llmethod trace`. */
export class Report {
  /** The mean score, from 0 to 1. */
  readonly accuracy: number;
  /** Its 95% confidence interval. */
  readonly interval: [low: number, high: number];
  readonly passed: number;
  readonly total: number;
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
    const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;
    const times = results.map(({ durationMs }) => durationMs).sort((a, b) => a - b);
    const quantile = (share: number): number => times[Math.ceil(share * times.length) - 1]!;
    this.total = results.length;
    this.passed = this.total - this.failures.length;
    this.accuracy = mean(results.map(({ score }) => score));
    this.interval = wilson(this.accuracy, this.total);
    this.usage = totalUsage(results.map(({ usage }) => usage));
    this.latency = { meanMs: mean(times), p50Ms: quantile(0.5), p95Ms: quantile(0.95) };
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
      `${this.passed} of ${this.total} passed`,
      ...(errors.length > 0 ? [`${errors.length} ended in an error`] : []),
      `${this.usage.totalTokens} tokens`,
      ...(this.usage.cost === undefined ? [] : [costText(this.usage)]),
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
