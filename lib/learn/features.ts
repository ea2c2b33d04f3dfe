import type { Json } from "../index";
import { parseObject } from "../internal";

/** Features are hashed into this many buckets, so the vocabulary needs no table and cannot grow. */
export const BUCKETS = 2 ** 17;

/** A call's arguments as a classifier sees them. */
export interface Input {
  /** The distinct buckets of its words, pairs of neighbouring words, and runs of three and four letters. */
  features: Uint32Array;
  /** Its embedding, of length 1. */
  vector?: Float32Array;
}

/** A run of letters and digits, or any other visible character, since a "-", "?" or emoji may decide the answer. */
const TOKEN = /[\p{L}\p{M}\p{N}]+|\S/gu;

/** FNV-1a of part of a text, continuing from `seed`. */
function hash(seed: number, text: string, start = 0, end = text.length): number {
  for (let at = start; at < end; at++) seed = Math.imul(seed ^ text.charCodeAt(at), 0x01000193);
  return seed;
}

/** The arguments in a call's message. Middleware may have rewritten it as plain text. */
export function argumentsIn(message: string): Json {
  return (parseObject(message) as Json | undefined) ?? message;
}

/** Each argument or property has features of its own, so `{ from: "a", to: "b" }` differs from its reverse. */
export function featuresOf(message: string): Uint32Array {
  const found = new Set<number>();
  const add = (code: number): unknown => found.add((code ^ (code >>> 15)) & (BUCKETS - 1));
  const visit = (value: Json, seed: number): void => {
    if (Array.isArray(value)) return value.forEach((item) => visit(item, seed));
    if (typeof value === "object" && value !== null)
      return Object.entries(value).forEach(([key, item]) => visit(item, hash(seed, `${key}:`)));
    let previous = seed;
    for (const word of String(value).normalize("NFKC").toLowerCase().match(TOKEN) ?? [""]) {
      const code = hash(seed + 1, word);
      add(code);
      add(hash(previous + 2, word));
      previous = code;
      const padded = ` ${word} `;
      for (const size of [3, 4])
        for (let at = 0; at + size <= padded.length; at++) add(hash(seed, padded, at, at + size));
    }
  };
  visit(argumentsIn(message), 0x811c9dc5);
  return Uint32Array.from(found);
}
