// Joins the lists of a text's parts. An item from the overlap of two parts is in both lists, but two equal items
// may just as well come from two places, and those must both stay.
import type { Json, JsonObject } from "../../schema/types";
import type { Range } from "./cut";

export interface PartList {
  range: Range;
  items: unknown[];
}

/** Where the quotations of the argument `source` that are anywhere in an item stand. */
function spansOf(json: Json, source: string): string[] {
  if (typeof json !== "object" || json === null) return [];
  const { text, start, end, source: quoted } = json as JsonObject;
  if (quoted === source && typeof text === "string" && typeof start === "number") return [`${start}-${end}`];
  return Object.values(json).flatMap((part) => spansOf(part, source));
}

function wordsOf(json: Json): string[] {
  if (typeof json === "object") return json === null ? [] : Object.values(json).flatMap(wordsOf);
  return typeof json === "boolean" || json === "" ? [] : [String(json).toLowerCase()];
}

const occurrences = (text: string, phrase: string): number => text.split(phrase).length - 1;

export function joinLists(
  parts: readonly PartList[],
  about: { text: string; source: string; toJson(item: unknown): Json },
): unknown[] {
  const { text, source, toJson } = about;
  /** Items with the same quotations are the same, however else the model has worded them. */
  const keyOf = (item: unknown): string => {
    const json = toJson(item);
    const spans = spansOf(json, source);
    return spans.length > 0 ? `@${spans.join()}` : JSON.stringify(json);
  };
  const keys = parts.map(({ items }) => items.map(keyOf));

  return parts.flatMap(({ range: [start, end], items }, index) => {
    if (index === 0) return items;
    const [before, own] = [keys[index - 1]!, keys[index]!];
    const part = text.slice(start, end).toLowerCase();
    const overlap = text.slice(start, parts[index - 1]!.range[1]).toLowerCase();
    const shared = sharedRun(before, own);
    const counts = new Map<string, number>();
    for (const key of before) counts.set(key, (counts.get(key) ?? 0) + 1);
    const dropped = new Map<string, number>();

    return items.filter((item, place) => {
      const key = own[place]!;
      const already = dropped.get(key) ?? 0;
      if (already >= (counts.get(key) ?? 0)) return true;
      if (!key.startsWith("@")) {
        // What an item copies from the text tells whether it is from the overlap. Failing that, only its place does.
        const copied = wordsOf(toJson(item)).filter((phrase) => part.includes(phrase));
        const fromOverlap =
          copied.length > 0
            ? copied.every((phrase) => occurrences(overlap, phrase) > already)
            : place < shared;
        if (!fromOverlap) return true;
      }
      dropped.set(key, already + 1);
      return false;
    });
  });
}

/** How many of the first keys of `own` are also the last of `before`. */
function sharedRun(before: readonly string[], own: readonly string[]): number {
  // The overlap is at most a seventh of a part, so a long run of equal items cannot all be from it.
  let count = Math.min(own.length, before.length, Math.ceil(Math.max(own.length, before.length) / 3));
  while (count > 0 && !before.slice(-count).every((key, place) => key === own[place])) count--;
  return count;
}
