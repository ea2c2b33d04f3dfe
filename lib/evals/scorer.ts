import { LlmethodError, type Options, type RunEvent } from "../index";
import { aborted, checkCounts, HIDDEN, messageOf, refuse } from "../internal";
import { prepareCases, storedCase, type Case, type Cases, type Prepared } from "./cases";
import { checkMetrics, gradeOf, toolCallsIn, type CaseRun, type Metric } from "./metrics";
import { observing } from "./observe";
import { OutageDetector } from "./outage";
import { mean, usageOf, type CaseResult, type Grade } from "./report";
import { cellMeans } from "./rows";
import type { Subject } from "./subject";

/** How cases are read, run and graded. */
export interface ScorerOptions<Value = unknown, Given = Case> {
  /** By default, deep equality with `expected`. */
  metric?: Metric<Value, Given>;
  /** Several metrics, by name. A case's score is their mean. */
  metrics?: Record<string, Metric<Value, Given>>;
  /** For rows of a file, the column that holds the right result. Default `expected`. */
  expected?: string;
  /** How many cases run at once. Default 4 for a method, and 1 for a function. */
  concurrency?: number;
  /** Shows a bar on stderr. By default, if that is a terminal. */
  progress?: boolean;
}

const DEFAULT_CONCURRENCY = 4;

/** Runs one subject on cases. `score` and `optimize` share it. */
export class Scorer {
  readonly subject: Subject;
  readonly hasMetric: boolean;
  readonly #options: ScorerOptions & Required<Pick<ScorerOptions, "expected" | "concurrency">>;

  /** `subjectFor` gets the options that are not the scorer's own. */
  constructor(
    private readonly caller: string,
    subjectFor: (options: Options) => Subject,
    options: ScorerOptions & Options,
  ) {
    const {
      metric,
      metrics,
      expected = "expected",
      concurrency = DEFAULT_CONCURRENCY,
      progress,
      ...others
    } = options;
    if (concurrency !== Infinity) checkCounts(caller, { concurrency });
    if (typeof expected !== "string") refuse(caller, '"expected" must be the name of a column.');
    checkMetrics(caller, metric, metrics);
    this.subject = subjectFor(others);
    this.hasMetric = metric !== undefined || metrics !== undefined;
    this.#options = { metric, metrics, expected, concurrency, progress: progress ?? process.stderr.isTTY };
  }

  prepare(cases: Cases<unknown>, noun = "case"): Promise<Prepared[]> {
    const { caller, subject, hasMetric } = this;
    return prepareCases(subject, cases, { caller, noun, hasMetric, column: this.#options.expected });
  }

  /** It rejects if there is an outage, once the calls under way have ended. `stage` then says where that was. */
  async run(
    cases: Prepared[],
    {
      label,
      stage,
      layer = {},
      trials = 1,
    }: { label: string; stage?: string; layer?: Options; trials?: number },
  ): Promise<CaseResult[]> {
    const { signal } = this.subject;
    const total = cases.length * trials;
    const results: CaseResult[] = [];
    const outage = new OutageDetector(stage ? `${this.caller}: in the ${stage},` : `${this.caller}:`);
    const bar = this.#options.progress ? progressBar(label, total) : undefined;
    let [next, failed] = [0, 0];
    const work = async (): Promise<void> => {
      while (next < total && !signal?.aborted && !outage.error) {
        const at = next++;
        const index = Math.floor(at / trials);
        const { result, thrown } = await this.#runCase(cases[index]!, layer);
        results[at] = { index, ...(trials > 1 && { trial: at % trials }), ...result };
        outage.note(thrown, index);
        bar?.increment({ failed: (failed += Number(result.score < 1)) });
      }
    };
    await Promise.all(Array.from({ length: Math.min(this.#options.concurrency, total) }, work));
    bar?.stop();
    if (signal?.aborted) throw aborted(signal.reason);
    outage.finish(results);
    if (outage.error) throw outage.error;
    return results;
  }

  async #runCase(
    prepared: Prepared,
    layer: Options,
  ): Promise<{ result: Omit<CaseResult, "index">; thrown: unknown }> {
    const events: RunEvent[] = [];
    const metricEvents: RunEvent[] = [];
    const outcome: Outcome = { score: 0 };
    const began = performance.now();
    let durationMs: number | undefined;
    let thrown: unknown;
    try {
      const value = await this.subject.call(prepared.values, layer, events);
      durationMs = performance.now() - began;
      outcome.value = this.subject.encode(value);
      const run = { toolCalls: toolCallsIn(events), events, usage: usageOf(events), durationMs };
      if (this.hasMetric)
        await observing(metricEvents, () => this.#grade(outcome, value, prepared.given, run));
      else outcome.score = Number(this.#isExpected(value, prepared));
    } catch (error) {
      thrown = error;
      const own = error instanceof LlmethodError ? error.code : "handler";
      outcome.error = { code: "value" in outcome ? "metric" : own, message: messageOf(error) };
    }
    if ("value" in outcome && events.some((event) => event.type === "prompt" && event.sensitive)) {
      // The value may quote that answer. A method's last event has the value with the answer hidden.
      const end = events.at(-1);
      outcome.value = this.subject.signature && end?.type === "runEnd" ? end.value : HIDDEN;
    }
    const result = {
      ...storedCase(prepared),
      ...outcome,
      usage: usageOf([...events, ...metricEvents]),
      durationMs: durationMs ?? performance.now() - began,
      events,
      ...(metricEvents.length > 0 && { metricEvents }),
    };
    return { result, thrown };
  }

  #isExpected(value: unknown, { given, expected, untyped }: Prepared): boolean {
    if (untyped && cellMeans(given.expected, value)) return true;
    return this.subject.equals(value, { given: given.expected, json: expected });
  }

  /** A metric that throws fails the case. The grades of those before it stay. */
  async #grade(outcome: Outcome, value: unknown, given: Case, run: CaseRun): Promise<void> {
    const { metric, metrics = {} } = this.#options;
    if (metric) return void Object.assign(outcome, gradeOf(await metric(value, given, run)));
    const grades: Record<string, Grade> = (outcome.metrics = {});
    for (const [name, each] of Object.entries(metrics)) grades[name] = gradeOf(await each(value, given, run));
    outcome.score = mean(Object.values(grades).map(({ score }) => score));
  }
}

type Outcome = Pick<CaseResult, "value" | "score" | "reason" | "metrics" | "error">;

function progressBar(label: string, total: number): { increment(values: object): void; stop(): void } {
  const { SingleBar } = require("cli-progress") as typeof import("cli-progress");
  const bar = new SingleBar({
    format: "{label} [{bar}] {value}/{total}, {failed} failed, {eta_formatted} left",
    barsize: 24,
    noTTYOutput: true,
    notTTYSchedule: 10_000,
  });
  bar.start(total, 0, { label, failed: 0 });
  return bar;
}
