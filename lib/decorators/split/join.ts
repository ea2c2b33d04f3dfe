// Joins the lists of a text's parts. An item from the overlap of two parts is in both lists, but two equal items
// may just as well come from two places, and those must both stay. Where the text does not show which it is, the
// model lists the items of the overlap alone.
import type { Json, JsonObject } from "../../schema/types";
import type { Range } from "./cut";

/** A shorter phrase, such as "5", is too likely to be in an overlap by chance. */
const MIN_TELLING_CHARS = 4;

export interface PartList {
  range: Range;
  items: unknown[];
}

interface Joining {
  text: string;
  /** The name of the parameter that holds the text. */
  source: string;
  /** The list's type allows no two equal items. */
  distinct: boolean;
  toJson(item: unknown): Json;
  /** For each range, the lists of its parts. There are several if its list is too long for one reply. */
  read(ranges: Range[]): Promise<PartList[][]>;
}

/** Where a part repeats earlier ones. */
interface Overlap {
  range: Range;
  /** For the key of each item that is on both sides: how many of it the overlap may hold, and if it surely does. */
  doubles: Map<string, { count: number; sure: boolean }>;
}

/** The quotations of the argument `source` that are anywhere in an item. */
function quotesOf(json: Json, source: string): JsonObject[] {
  if (typeof json !== "object" || json === null) return [];
  const { text, start, source: quoted } = json as JsonObject;
  if (quoted === source && typeof text === "string" && typeof start === "number") return [json as JsonObject];
  return Object.values(json).flatMap((part) => quotesOf(part, source));
}

function phrasesOf(json: Json): string[] {
  if (typeof json === "object") return json === null ? [] : Object.values(json).flatMap(phrasesOf);
  return typeof json === "boolean" || json === "" ? [] : [String(json).toLowerCase()];
}

/** Two characters of one word or number, in a script that puts spaces between words. */
const JOINED = /^(\d\d|[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}]{2})$/u;

/** Counts a phrase where it stands by itself, so that "5" is not found in "2025". */
function occurrences(text: string, phrase: string): number {
  const isEdge = (at: number): boolean => !JOINED.test(text.slice(Math.max(0, at - 1), at + 1));
  let count = 0;
  for (let at = text.indexOf(phrase); at >= 0; at = text.indexOf(phrase, at + phrase.length))
    if (isEdge(at) && isEdge(at + phrase.length)) count++;
  return count;
}

function tally(keys: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

export async function joinLists(parts: readonly PartList[], joining: Joining): Promise<unknown[]> {
  const { text, source, distinct, toJson, read } = joining;
  /**
   * Items with the same quotations are equal, however else the model has worded them. Offsets do not tell them apart,
   * since a passage that the text repeats may be found at another place in each part.
   */
  const keyOf = (item: unknown): string => {
    const json = toJson(item);
    const passages = quotesOf(json, source).map((quote) => quote.text);
    return passages.length > 0 ? `@${JSON.stringify(passages)}` : JSON.stringify(json);
  };
  if (distinct) {
    const byKey = new Map(
      parts.flatMap(({ items }) => items.map((item) => [JSON.stringify(toJson(item)), item] as const)),
    );
    return [...byKey.values()];
  }
  const keyed = parts.map(({ range, items }) => ({ range, keys: items.map(keyOf) }));
  const overlaps = keyed.map((part, index) => overlapOf(text, part, keyed.slice(0, index)));
  const unsure = overlaps.filter(({ doubles }) => [...doubles.values()].some(({ sure }) => !sure));
  for (const [index, lists] of (await read(unsure.map(({ range }) => range))).entries()) {
    const listed = tally((await joinLists(lists, joining)).map(keyOf));
    for (const [key, double] of unsure[index]!.doubles)
      if (!double.sure) double.count = Math.min(double.count, listed.get(key) ?? 0);
  }

  return parts.flatMap(({ items }, index) => {
    const { doubles } = overlaps[index]!;
    return items.filter((_, place) => {
      const double = doubles.get(keyed[index]!.keys[place]!);
      return !double || double.count-- <= 0;
    });
  });
}

interface Keyed {
  range: Range;
  keys: string[];
}

function overlapOf(text: string, { range: [start, end], keys }: Keyed, earlier: readonly Keyed[]): Overlap {
  // A part that was cut again may begin inside more than one other.
  const touched = earlier.filter(({ range }) => range[1] > start);
  const range: Range = [start, Math.min(end, Math.max(start, ...touched.map((part) => part.range[1])))];
  const bothParts = text.slice(touched[0]?.range[0] ?? start, end).toLowerCase();
  const overlap = text.slice(...range).toLowerCase();
  const before = tally(touched.flatMap((part) => part.keys));
  const doubles: Overlap["doubles"] = new Map();
  for (const [key, own] of tally(keys)) {
    const count = Math.min(own, before.get(key) ?? 0);
    if (count === 0) continue;
    const phrases = phrasesOf(JSON.parse(key.replace(/^@/, "")) as Json);
    const quotesOnce = key.startsWith("@") && phrases.every((quote) => occurrences(bothParts, quote) <= 1);
    // What an item copies from the text may show that it is from the overlap.
    const copied = phrases.filter((phrase) => occurrences(bothParts, phrase) > 0);
    const isTelling = (phrase: string): boolean =>
      phrase.length >= MIN_TELLING_CHARS && occurrences(bothParts, phrase) === 1;
    const isPlaced = copied.every((phrase) => occurrences(overlap, phrase) > 0) && copied.some(isTelling);
    doubles.set(key, { count, sure: quotesOnce || (own === 1 && before.get(key) === 1 && isPlaced) });
  }
  return { range, doubles };
}
