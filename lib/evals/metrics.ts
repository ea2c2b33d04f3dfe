import type { Json, RunEvent, Usage } from "../index";
import { refuse } from "../internal";
import type { Case } from "./cases";
import type { Grade } from "./report";

/** True or 1 passes. A number below 1 fails, and counts towards accuracy. */
export type Verdict = boolean | number | { score: boolean | number; reason?: string };

/** How a result came about. */
export interface CaseRun {
  /** In the order in which they began, those of sub-agents included. `result` is what the model was told. */
  toolCalls: { name: string; args: Json; result?: string; isError?: boolean }[];
  events: RunEvent[];
  usage: Usage;
  durationMs: number;
}

export type Metric<Value = unknown, Given = Case> = (
  value: Value,
  given: Given,
  run: CaseRun,
) => Verdict | Promise<Verdict>;

export function checkMetrics(caller: string, metric: unknown, metrics: unknown): void {
  if (metric !== undefined && typeof metric !== "function")
    refuse(caller, '"metric" must be a function. For several, give "metrics".');
  if (metrics === undefined) return;
  if (metric !== undefined) refuse(caller, 'give "metric" or "metrics", and not both.');
  const all = Array.isArray(metrics) ? [] : Object.values(Object(metrics) as object);
  if (all.length === 0 || all.some((each) => typeof each !== "function"))
    refuse(caller, '"metrics" must be an object with a function for each name.');
}

export function gradeOf(verdict: unknown): Grade {
  const { score, reason } = (typeof verdict === "object" && verdict ? verdict : { score: verdict }) as Record<
    string,
    unknown
  >;
  if (typeof score !== "boolean" && !(typeof score === "number" && score >= 0 && score <= 1)) {
    throw new Error(
      `The metric must answer true, false, a number from 0 to 1, or { score, reason } with one of these, and not ${String(score)}.`,
    );
  }
  return { score: Number(score), ...(reason !== undefined && { reason: String(reason) }) };
}

export function toolCallsIn(events: RunEvent[]): CaseRun["toolCalls"] {
  const calls = new Map<string, CaseRun["toolCalls"][number]>();
  for (const event of events) {
    if (event.type === "toolStart") calls.set(event.callId, { name: event.name, args: event.args });
    if (event.type === "toolEnd")
      Object.assign(calls.get(event.callId) ?? {}, { result: event.result, isError: event.isError });
  }
  return [...calls.values()];
}
