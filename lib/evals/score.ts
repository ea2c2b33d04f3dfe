import { isDeepStrictEqual } from "node:util";
import { compiled } from "../decorators/compiled";
import { jobName } from "../decorators/method";
import type { Member } from "../decorators/store";
import { collect } from "../decorators/tools";
import { unwrap, withOptions } from "../options/with-options";
import { LlmethodError, messageOf, refuse } from "../errors";
import { memberOf, type ArgsOf, type MethodName, type ValueOf } from "../fewshot/methods";
import { observed } from "../fewshot/record";
import { configured } from "../options/configure";
import type { RunEvent } from "../run/events";
import { aborted } from "../run/cancel";
import { checkOptions, mergeOptions } from "../options/table";
import type { Options } from "../options/options";
import { accepted } from "../accepted";
import { resultType, valueCodec } from "../schema";
import type { Codec } from "../schema/codec/codec";
import type { Json } from "../schema/types";
import { checkCounts } from "../settings";
import { prepare, type Case, type Prepared } from "./cases";
import { Report, totalUsage, type CaseResult } from "./report";

/** True or 1 passes. A number below 1 fails, and counts towards accuracy. */
export type Metric<Value = unknown, Given = Case> = (
  value: Value,
  given: Given,
) => boolean | number | Promise<boolean | number>;

/** The options of a run apply to each case. `signal` stops them all. */
export interface ScoreOptions<Value = unknown, Given = Case> extends Options {
  /** By default, deep equality with `expected`. */
  metric?: Metric<Value, Given>;
  /** How many cases run at once. Default 4. */
  concurrency?: number;
  /** Shows a bar on stderr. By default, if that is a terminal. */
  progress?: boolean;
}

const DEFAULT_CONCURRENCY = 4;

/** Runs one method on cases. `score` and `optimize` share it. */
export class Scorer {
  readonly member: Member;
  readonly #target: object;
  /** The result type without its classes, whose private state would make or hide a difference. */
  readonly #plain: Codec;
  readonly #metric: Metric | undefined;
  readonly #concurrency: number;
  readonly #progress: boolean;
  readonly #signal: AbortSignal | undefined;

  constructor(
    private readonly place: string,
    instance: object,
    method: string,
    { metric, concurrency = DEFAULT_CONCURRENCY, progress = process.stderr.isTTY, ...options }: ScoreOptions,
  ) {
    if (concurrency !== Infinity) checkCounts(place, { concurrency });
    if (metric !== undefined && typeof metric !== "function") refuse(place, '"metric" must be a function.');
    this.member = memberOf(instance, method, "llm", place);
    this.#target = withOptions(instance, checkOptions(options, place));
    const { chat, signal } = mergeOptions([
      ...configured(),
      this.member.llm!,
      ...unwrap(this.#target).layers,
    ]);
    if (chat) refuse(place, 'cases cannot share a "chat", in which each would see the others.');
    this.#plain = valueCodec({ schema: resultType(this.member.signature).schema });
    this.#metric = metric;
    this.#concurrency = concurrency;
    this.#progress = progress;
    this.#signal = signal;
  }

  prepare(cases: Iterable<Case>, noun = "case"): Prepared[] {
    const all = Symbol.iterator in Object(cases) ? [...cases] : [];
    if (all.length === 0) refuse(this.place, `give a list of at least one ${noun}.`);
    return all.map((given, index) =>
      prepare(this.member, given, this.#metric !== undefined, `${this.place}: ${noun} ${index + 1}`),
    );
  }

  async run(cases: Prepared[], label: string, options: Options = {}): Promise<CaseResult[]> {
    const target = withOptions(this.#target, options);
    const results: CaseResult[] = [];
    const bar = this.#progress ? progressBar(label, cases.length) : undefined;
    const queue = cases.entries();
    let failed = 0;
    const work = async (): Promise<void> => {
      for (const [index, each] of queue) {
        if (this.#signal?.aborted) return;
        const result = (results[index] = await this.#runCase(target, each, index));
        bar?.increment({ failed: (failed += Number(result.score < 1)) });
      }
    };
    await Promise.all(Array.from({ length: Math.min(this.#concurrency, cases.length) }, work));
    bar?.stop();
    if (this.#signal?.aborted) throw aborted(this.#signal.reason);
    return results;
  }

  async #runCase(
    target: object,
    { given, values, args, expected }: Prepared,
    index: number,
  ): Promise<CaseResult> {
    const { name, signature } = this.member;
    const events: RunEvent[] = [];
    const outcome: Pick<CaseResult, "value" | "score" | "error"> = { score: 0 };
    const began = performance.now();
    let durationMs: number | undefined;
    try {
      const view = observed(target, events) as Record<string, (...args: unknown[]) => unknown>;
      const call = view[name]!(...values);
      const streams = signature.delivery === "text" || signature.delivery === "items";
      const value = await (streams ? collect(call as AsyncIterable<unknown>, signature.delivery) : call);
      durationMs = performance.now() - began;
      outcome.value = accepted(compiled(signature).reply.value.encode(value), "the result").json;
      outcome.score = this.#metric
        ? grade(await this.#metric(value, given))
        : Number(this.#equal(outcome.value, expected!));
    } catch (error) {
      const own = error instanceof LlmethodError ? error.code : "handler";
      outcome.error = { code: "value" in outcome ? "metric" : own, message: messageOf(error) };
    }
    durationMs ??= performance.now() - began;
    const usage = totalUsage(events.flatMap((event) => (event.type === "modelEnd" ? event.usage : [])));
    return { index, args: args.json, expected, ...outcome, usage, durationMs, events };
  }

  /** As values of the declared type: a literal equals an instance, and the order of a Set does not count. */
  #equal(value: Json, expected: Json): boolean {
    return isDeepStrictEqual(this.#plain.restore({ json: value }), this.#plain.restore({ json: expected }));
  }
}

function grade(verdict: unknown): number {
  if (typeof verdict === "boolean") return Number(verdict);
  if (typeof verdict === "number" && verdict >= 0 && verdict <= 1) return verdict;
  throw new Error(`The metric must answer true, false or a number from 0 to 1, and not ${String(verdict)}.`);
}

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

/** Runs an `@llm` method on each case, and reports how often it was right. A case that throws only fails. */
export function score<T extends object, K extends MethodName<T>, Given>(
  instance: T,
  method: K,
  cases: Iterable<{ args: ArgsOf<T, K> } & Given>,
  options: ScoreOptions<ValueOf<T, K>, { args: ArgsOf<T, K> } & Given> & { metric: unknown },
): Promise<Report>;
export function score<T extends object, K extends MethodName<T>>(
  instance: T,
  method: K,
  cases: Iterable<Case<ArgsOf<T, K>, ValueOf<T, K>>>,
  options?: ScoreOptions<ValueOf<T, K>, Case<ArgsOf<T, K>, ValueOf<T, K>>>,
): Promise<Report>;
export async function score<T extends object>(
  instance: T,
  method: string,
  cases: Iterable<Case>,
  options: ScoreOptions<never, never> = {},
): Promise<Report> {
  const scorer = new Scorer("score", instance, method, options as ScoreOptions);
  const name = jobName(scorer.member);
  return new Report(name, await scorer.run(scorer.prepare(cases), name));
}
