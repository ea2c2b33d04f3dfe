// How many requests `learn` saves on Banking77, and whether it keeps its promise. See docs/performance.md.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { embedder, type Embed } from "llmethod";
import {
  intentsOf,
  labelledBy,
  readBanking77,
  runStream,
  seed,
  shuffled,
  type Outcome,
  type Row,
} from "./stream";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seeds: { type: "string", default: "3" },
    vectors: { type: "string" },
    model: { type: "string" },
    calls: { type: "string" },
    intents: { type: "string", default: "77" },
  },
});

const share = (calls: Outcome["calls"], key: "asked" | "agreed"): number =>
  calls.filter((call) => call[key]).length / calls.length;
const percent = (value: number): string => `${(100 * value).toFixed(1)}%`;

/** The agreement of all answers so far, at its worst. */
function lowestAgreement(calls: Outcome["calls"]): number {
  let agreed = 0;
  return calls.reduce((lowest, call, at) => Math.min(lowest, (agreed += Number(call.agreed)) / (at + 1)), 1);
}

function summary({ calls, fallbacks, localMicros }: Outcome): object {
  const quarters = [0, 1, 2, 3].map((at) =>
    calls.slice((at * calls.length) / 4, ((at + 1) * calls.length) / 4),
  );
  return {
    calls: calls.length,
    fewer: `${(1 / share(calls, "asked")).toFixed(2)}x`,
    "by quarter": quarters.map((part) => (1 / share(part, "asked")).toFixed(1)).join(" "),
    agreement: percent(share(calls, "agreed")),
    "agreement by quarter": quarters.map((part) => percent(share(part, "agreed"))).join(" "),
    "at worst": percent(lowestAgreement(calls)),
    fallbacks,
    "local, µs": Math.round(localMicros),
  };
}

/** Embedding every row takes minutes, so the vectors are kept in a file, in the order of the rows. */
async function cachedEmbed(file: string, rows: Row[]): Promise<Embed> {
  if (!existsSync(file)) {
    const vectors = await embedder("local")(rows.map(({ text }) => text));
    writeFileSync(
      file,
      Buffer.concat(vectors.map((vector) => Buffer.from(Float32Array.from(vector).buffer))),
    );
  }
  const all = new Float32Array(new Uint8Array(readFileSync(file)).buffer);
  const size = all.length / rows.length;
  const byText = new Map(rows.map(({ text }, at) => [text, all.subarray(at * size, (at + 1) * size)]));
  return (texts) => texts.map((text) => byText.get(text)!);
}

/** Each makes a stream of shuffled rows. */
const STREAMS: Record<string, (rows: Row[]) => Row[]> = {
  plain: (rows) => rows,
  /** One answer in ten is an intent picked at random. */
  noise(rows) {
    const intents = intentsOf(rows);
    const any = (): string => intents[Math.floor(Math.random() * intents.length)]!;
    return rows.map((row) => (Math.random() < 0.1 ? { ...row, category: any() } : row));
  },
  /** A quarter of the intents first appear halfway. */
  "new-kinds"(rows) {
    const late = new Set(shuffled(intentsOf(rows)).filter((_, at) => at % 4 === 0));
    const early = rows.filter(({ category }) => !late.has(category));
    const first = early.splice(0, rows.length / 2);
    return [...first, ...shuffled([...early, ...rows.filter(({ category }) => late.has(category))])];
  },
  /** Halfway, the model begins to give a quarter of the intents another name. */
  "new-answers"(rows) {
    const renamed = new Set(shuffled(intentsOf(rows)).filter((_, at) => at % 4 === 0));
    const isRenamed = ({ category }: Row, at: number): boolean =>
      at >= rows.length / 2 && renamed.has(category);
    return rows.map((row, at) => (isRenamed(row, at) ? { ...row, category: `new_${row.category}` } : row));
  },
  /** One intent after another, which is no random sample at all. */
  sorted: (rows) => rows.toSorted((a, b) => a.category.localeCompare(b.category)),
};

async function main([folder, name = "plain"]: string[]): Promise<void> {
  if (!folder || !STREAMS[name])
    throw new Error(`Give Banking77's folder, and one of ${Object.keys(STREAMS)}.`);
  const all = await readBanking77(folder);
  const embed = values.vectors ? await cachedEmbed(values.vectors, all) : undefined;
  const outcomes: Outcome[] = [];
  for (let run = 1; run <= Number(values.seeds); run++) {
    seed(run);
    const intents = new Set(shuffled(intentsOf(all)).slice(0, Number(values.intents)));
    let rows = shuffled(all.filter(({ category }) => intents.has(category))).slice(
      0,
      Number(values.calls ?? Infinity),
    );
    if (values.model) rows = await labelledBy(values.model, rows);
    outcomes.push(await runStream(STREAMS[name](rows), { embed }));
  }
  if (outcomes.length <= 10) console.table(outcomes.map(summary));
  const mean = (of: (calls: Outcome["calls"]) => number): number =>
    outcomes.reduce((sum, { calls }) => sum + of(calls), 0) / outcomes.length;
  const lastQuarter = (calls: Outcome["calls"]) => calls.slice(0.75 * calls.length);
  console.log({
    "fewer requests": (1 / mean((calls) => share(calls, "asked"))).toFixed(2),
    "in the last quarter": (1 / mean((calls) => share(lastQuarter(calls), "asked"))).toFixed(2),
    agreement: percent(mean((calls) => share(calls, "agreed"))),
    "agreement in the last quarter": percent(mean((calls) => share(lastQuarter(calls), "agreed"))),
    "seeds that end at 95% or above": outcomes.filter(({ calls }) => share(calls, "agreed") >= 0.95).length,
    "seeds that are never below 95%": outcomes.filter(({ calls }) => lowestAgreement(calls) >= 0.95).length,
    "CPU seconds": Math.round(process.cpuUsage().user / 1e6),
  });
}

void main(positionals);
