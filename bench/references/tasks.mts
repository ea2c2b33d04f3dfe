// The tasks, made by rule from τ-bench's retail products and from NLU++'s hotel messages.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";

export interface Product {
  item_id: string;
  options: string;
  price: number;
}

export interface ProductTask {
  id: string;
  kind: "choose" | "filter" | "rank";
  items: Product[];
  /** The option that the customer wants. Ranking is by price, and has none. */
  option: string;
  expected: Product[];
}

export interface SpanTask {
  id: string;
  kind: "quote";
  message: string;
  question: string;
  expected: string;
}

interface Variant {
  item_id: string;
  options: Record<string, string>;
  price: number;
}

const CANDIDATES = 4;

const QUESTIONS: Record<string, string> = {
  date_from: "What is the first date of the stay?",
  date_to: "What is the last date of the stay?",
  date: "What is the date?",
  time: "What is the time of day?",
  person_name: "What is the person's name?",
};

const readJson = <T,>(file: string): T => JSON.parse(readFileSync(file, "utf8"));

function shuffled<T>(items: T[], seed: string): T[] {
  const key = (item: T): string =>
    createHash("sha256")
      .update(JSON.stringify([seed, item]))
      .digest("hex");
  return items.toSorted((a, b) => key(a).localeCompare(key(b)));
}

/** A task on four variants of one product, or undefined if none of their options makes a clear question. */
function productTask(id: string, kind: ProductTask["kind"], all: Variant[]): ProductTask | undefined {
  const items = shuffled(all, id)
    .slice(0, CANDIDATES)
    .map(({ item_id, options, price }) => ({ item_id, options: Object.values(options).join(", "), price }));
  if (items.length < CANDIDATES) return undefined;
  if (kind === "rank")
    return { id, kind, items, option: "", expected: items.toSorted((a, b) => a.price - b.price) };
  for (const option of shuffled([...new Set(items.flatMap(({ options }) => options.split(", ")))], id)) {
    const expected = items.filter(({ options }) => options.split(", ").includes(option));
    const mentions = items.filter(({ options }) => options.includes(option));
    const wanted = kind === "choose" ? 1 : 2;
    if (expected.length === wanted && mentions.length === wanted)
      return { id, kind, items, option, expected };
  }
  return undefined;
}

/** Choose, filter and rank in turn, each on another product. */
export function productTasks(folder: string, seed: string): ProductTask[] {
  const products = readJson<Record<string, { variants: Record<string, Variant> }>>(
    join(folder, "products.json"),
  );
  const lists = (["choose", "filter", "rank"] as const).map((kind) =>
    shuffled(Object.keys(products), `${seed} ${kind}`).flatMap(
      (key) => productTask(`${seed} ${kind} ${key}`, kind, Object.values(products[key].variants)) ?? [],
    ),
  );
  const length = Math.min(...lists.map((list) => list.length));
  return Array.from({ length }, (_, at) => lists.map((list) => list[at])).flat();
}

/** One task for each date, time and name that is marked in a message of more than that alone. */
export function spanTasks(folder: string, seed: string): SpanTask[] {
  type Fold = { text: string; slots?: Record<string, { text: string }> }[];
  const tasks = [0, 1, 2, 3].flatMap((fold) =>
    readJson<Fold>(join(folder, `hotels-fold${fold}.json`)).flatMap(({ text: message, slots = {} }, at) =>
      Object.entries(slots)
        .filter(([slot, { text }]) => slot in QUESTIONS && text !== message)
        .map(([slot, { text }]) => ({
          id: `${fold} ${at} ${slot}`,
          kind: "quote" as const,
          message,
          question: QUESTIONS[slot],
          expected: text,
        })),
    ),
  );
  return shuffled(tasks, seed);
}
