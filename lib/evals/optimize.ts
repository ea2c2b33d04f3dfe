import { FewShot, type Embed, type Options } from "../index";
import {
  checkCounts,
  checkOptions,
  digest,
  examplesIn,
  FEWSHOT_VERSION,
  refuse,
  type ArgsOf,
  type MethodName,
  type StoredExample,
  type ValueOf,
} from "../internal";
import type { Case, CaseRow, Cases, Prepared } from "./cases";
import { pairedDifference } from "./compare";
import { Report, type CaseResult } from "./report";
import type { Graded, RowCase, ScoreOptions } from "./score";
import { Scorer } from "./scorer";
import { methodSubject } from "./subject";

export interface OptimizeOptions<Value = unknown, Given = Case> extends Omit<
  ScoreOptions<Value, Given>,
  "context" | "trials" | "baseline"
> {
  /** The cases on which candidates are compared. By default, a third of the others is held out. */
  validation?: Cases<Given | CaseRow>;
  /** The most calls of the method, all told. Default 300. */
  maxCalls?: number;
  /** The most examples that one call gets. Default 8. */
  k?: number;
  /** Options for the runs that become examples, such as a stronger `model`. */
  teacher?: Options;
  /** Makes `nearest` by embedding a candidate too. */
  embed?: Embed;
  /** Another seed draws other examples and cases. */
  seed?: number;
  /** Hears each result as it comes. */
  onTrial?: (trial: Trial) => void;
}

export interface Trial {
  /** `final` is of the best candidates, on more cases. */
  stage: "baseline" | "bootstrap" | "heat" | "final";
  /** Such as `zero-shot`, `set 2` or `nearest(8)`. */
  name: string;
  report: Report;
}

interface Candidate<T extends object> {
  name: string;
  shots: FewShot<T> | undefined;
  /** Of the first validation cases. */
  results: CaseResult[];
}

const FIXED_SETS = 3;
const FINALISTS = 2;
const LEAST_CALLS = 20;
/** One-sided 90%. A stricter test would miss real gains on the few dozen cases that a budget allows. */
const LEAD_Z = 1.28;

/** The same order for the same seed, on any machine. */
function shuffled<T>(items: readonly T[], seed: number | string): T[] {
  const keyed = items.map((item, index) => ({ item, key: digest(`${seed}:${index}`) }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ item }) => item);
}

/** Takes from each distinct result in turn, so that a few examples show many of a classifier's labels. */
function varied(examples: StoredExample[], count: number): StoredExample[] {
  const seen = new Map<string, number>();
  const ranked = examples.map((example) => {
    const result = JSON.stringify(example.result);
    seen.set(result, (seen.get(result) ?? 0) + 1);
    return { example, turn: seen.get(result)! };
  });
  return ranked
    .sort((a, b) => a.turn - b.turn)
    .slice(0, count)
    .map(({ example }) => example);
}

const total = ({ results }: { results: CaseResult[] }): number =>
  results.reduce((sum, { score }) => sum + score, 0);

/**
 * Makes examples of `cases`, compares sets of them and `nearest` on validation cases, and gives the best, or
 * undefined if none beats the method without examples by more than chance explains.
 */
export function optimize<T extends object, K extends MethodName<T>, Given>(
  instance: T,
  method: K,
  cases: Cases<{ args: ArgsOf<T, K> } & Given>,
  options: OptimizeOptions<ValueOf<T, K>, { args: ArgsOf<T, K> } & Given> & Graded,
): Promise<FewShot<T> | undefined>;
export function optimize<T extends object, K extends MethodName<T>>(
  instance: T,
  method: K,
  cases: Cases<Case<ArgsOf<T, K>, ValueOf<T, K>>>,
  options?: OptimizeOptions<ValueOf<T, K>, Case<ArgsOf<T, K>, ValueOf<T, K>>>,
): Promise<FewShot<T> | undefined>;
export function optimize<T extends object, K extends MethodName<T>>(
  instance: T,
  method: K,
  rows: Cases<CaseRow>,
  options?: OptimizeOptions<ValueOf<T, K>, RowCase<ArgsOf<T, K>>>,
): Promise<FewShot<T> | undefined>;
export async function optimize<T extends object>(
  instance: T,
  method: string,
  cases: Cases<unknown>,
  options: object = {},
): Promise<FewShot<T> | undefined> {
  const {
    validation,
    maxCalls = 300,
    k = 8,
    teacher,
    embed,
    seed = 0,
    onTrial,
    ...scoring
  } = options as OptimizeOptions;
  if (!(maxCalls >= LEAST_CALLS)) refuse("optimize", `"maxCalls" must be at least ${LEAST_CALLS}.`);
  if (k !== Infinity) checkCounts("optimize", { k });
  checkOptions(teacher ?? {}, "optimize: teacher");
  const scorer = new Scorer("optimize", (run) => methodSubject(instance, method, run, "optimize"), scoring);
  const given = shuffled(await scorer.prepare(cases), seed);
  const held = validation
    ? shuffled(await scorer.prepare(validation, "validation case"), seed)
    : given.slice(0, Math.min(Math.ceil(given.length / 3), maxCalls));
  // An example that is also a validation case would give its answer away.
  const heldArgs = new Set(held.map(({ args }) => JSON.stringify(args)));
  const train = given.filter(({ args }) => !heldArgs.has(JSON.stringify(args)));
  if (train.length === 0)
    refuse("optimize", "every case is a validation case, so none is left to make examples of. Give more.");

  let left = maxCalls;
  const tell = (stage: Trial["stage"], name: string, results: CaseResult[]): void =>
    onTrial?.({ stage, name, report: new Report(scorer.subject.name, [...results]) });
  const run = (stage: string, label: string, some: Prepared[], layer: Options): Promise<CaseResult[]> => {
    left -= some.length;
    return scorer.run(some, { label, stage: stage === "heat" ? "heats" : stage, layer });
  };
  const advance = async (stage: Trial["stage"], candidate: Candidate<T>, count: number): Promise<void> => {
    const { name, shots, results } = candidate;
    if (count <= results.length) return;
    const further = await run(stage, name, held.slice(results.length, count), { context: shots ?? [] });
    for (const result of further) results.push({ ...result, index: results.length });
    tell(stage, name, results);
  };

  // Each entrant's heat gets an equal part of about half the budget.
  const entrants = 1 + FIXED_SETS + (embed ? 3 : 2);
  const heat = Math.min(held.length, Math.floor(maxCalls / 2 / entrants));
  const zeroShot: Candidate<T> = { name: "zero-shot", shots: undefined, results: [] };
  await advance("baseline", zeroShot, heat);

  let pool: StoredExample[];
  const offersTools = zeroShot.results.some(({ events }) =>
    events.some((event) => event.type === "modelStart" && event.tools?.length),
  );
  if (offersTools || scorer.hasMetric) {
    const some = train.slice(0, Math.floor(maxCalls / 4));
    const results = await run("bootstrap", "bootstrap", some, { context: [], ...teacher });
    tell("bootstrap", "bootstrap", results);
    pool = results.flatMap(({ score, events }) => (score === 1 ? examplesIn(instance, events) : []));
  } else {
    // A run that passed could be nothing but the case itself, so all of them serve, at no cost.
    pool = train.map(({ args, expected }) => ({
      method,
      args: args.json,
      media: args.media,
      result: expected!,
    }));
  }
  if (pool.length === 0) return undefined;

  const candidates = candidatesOf(instance, pool, { k, embed, seed });
  for (const candidate of candidates) await advance("heat", candidate, heat);
  const best = (among: Candidate<T>[]): Candidate<T>[] => [...among].sort((a, b) => total(b) - total(a));
  const finalists = [zeroShot, ...best(candidates).slice(0, FINALISTS)];
  const final = Math.min(held.length, heat + Math.floor(left / finalists.length));
  for (const finalist of finalists) await advance("final", finalist, final);
  const winner = best(finalists)[0]!;
  const leads = winner.results.map(({ score }, at) => score - zeroShot.results[at]!.score);
  return pairedDifference(leads, LEAD_Z).verdict === "better" ? winner.shots : undefined;
}

/** Fixed sets come first, and so win ties: a provider can cache them. */
function candidatesOf<T extends object>(
  instance: T,
  pool: StoredExample[],
  { k, embed, seed }: { k: number; embed: Embed | undefined; seed: number },
): Candidate<T>[] {
  const load = (examples: StoredExample[]): FewShot<T> =>
    FewShot.from(instance, { version: FEWSHOT_VERSION, examples });
  const named = new Map<string, FewShot<T>>();
  for (let set = 1; set <= (pool.length > k ? FIXED_SETS : 1); set++) {
    named.set(`set ${set}`, load(varied(shuffled(pool, `${seed}/${set}`), k)));
  }
  const all = load(pool);
  const most = Math.min(k, pool.length);
  for (const count of pool.length > 1 ? [Math.ceil(most / 2), most] : [])
    named.set(`nearest(${count})`, all.nearest(count));
  if (embed) named.set(`nearest(${most}, embed)`, all.nearest(most, { embed }));
  return [...named].map(([name, shots]) => ({ name, shots, results: [] }));
}
