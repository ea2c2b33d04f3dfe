import { join } from "node:path";
import { llm, withOptions, type Model } from "llmethod";
import { readRows } from "llmethod/bulk";
import { learn, type LearnOptions } from "llmethod/learn";

export interface Row {
  text: string;
  category: string;
}

/** You sort the messages that customers send to a bank. */
class Bank {
  /** Give the intent of the customer's message. */
  @llm()
  async intent(message: string): Promise<string> {}
}

export async function readBanking77(folder: string): Promise<Row[]> {
  const read = (name: string) => readRows(join(folder, name), { columns: ["text", "category"] });
  return [...(await read("train.csv")), ...(await read("test.csv"))];
}

/** Makes `Math.random` repeatable, for the shuffles here and for the audits that `learn` draws. It is Mulberry32. */
export function seed(state: number): void {
  Math.random = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

export function shuffled<T>(items: T[]): T[] {
  const keyed = items.map((item) => ({ item, key: Math.random() }));
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}

export const intentsOf = (rows: Row[]): string[] => [...new Set(rows.map(({ category }) => category))].sort();

/** What `model` answers to each row, without `learn`. */
export async function labelledBy(model: string, rows: Row[]): Promise<Row[]> {
  const bank = withOptions(new Bank(), { model, temperature: 0, returns: { enum: intentsOf(rows) } });
  const labelled: Row[] = [];
  for (const { text } of rows) labelled.push({ text, category: await bank.intent(text) });
  return labelled;
}

export interface Outcome {
  /** For each call: whether it made a request, and whether its answer was the row's. */
  calls: { asked: boolean; agreed: boolean }[];
  fallbacks: number;
  /** The median time of a local answer, the whole call included. */
  localMicros: number;
}

/** Calls a learning method on each row in turn. The model is a stand-in that answers with the row's category. */
export async function runStream(rows: Row[], options: LearnOptions = {}): Promise<Outcome> {
  let current: Row;
  let asked: boolean;
  const usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0, cachedTokens: 0, reasoningTokens: 0 };
  const model: Model = {
    id: "labels",
    async reply() {
      asked = true;
      const content = JSON.stringify({ result: current.category });
      return { message: { role: "assistant", content }, finish: "stop", usage };
    },
  };
  const learning = learn(options);
  const bank = withOptions(new Bank(), { model, use: [learning], returns: { enum: intentsOf(rows) } });
  const calls: Outcome["calls"] = [];
  const times: number[] = [];
  for (current of rows) {
    asked = false;
    const began = performance.now();
    const agreed = (await bank.intent(current.text)) === current.category;
    if (!asked) times.push(1000 * (performance.now() - began));
    calls.push({ asked, agreed });
  }
  const localMicros = times.sort((a, b) => a - b)[times.length >> 1] ?? NaN;
  return { calls, fallbacks: learning.stats.fallbacks, localMicros };
}
