import { LlmethodError } from "../errors";
import type { Json } from "../schema/types";

/** Gives a vector for each text, in the same order. */
export type Embed = (texts: string[]) => readonly ArrayLike<number>[] | Promise<readonly ArrayLike<number>[]>;

/** A growing list of texts. */
export interface Index {
  add(text: string): void;
  /** How like `query` each text is, in the order of adding. */
  scores(query: string): Float64Array | Promise<Float64Array>;
}

/** The values in a call's arguments. Their names are the same in every call, and so say nothing. */
export function textOf(json: Json): string {
  if (json === null) return "";
  return typeof json === "object" ? Object.values(json).map(textOf).join("\n") : String(json);
}

/** The places of the `k` highest scores that `usable` admits, highest first. The earlier of equals wins. */
export function highest(scores: Float64Array, k: number, usable: (place: number) => boolean): number[] {
  const best: number[] = [];
  for (let place = 0; place < scores.length; place++) {
    const score = scores[place]!;
    if ((best.length === k && score <= scores[best[k - 1]!]!) || !usable(place)) continue;
    let rank = best.length;
    while (rank > 0 && scores[best[rank - 1]!]! < score) rank--;
    best.splice(rank, 0, place);
    if (best.length > k) best.pop();
  }
  return best;
}

/** In scripts that are written without spaces, each character counts as a word. */
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
let word: RegExp | undefined;

function wordsOf(text: string): Set<string> {
  word ??= new RegExp(String.raw`[${UNSPACED}]|(?:(?![${UNSPACED}])[\p{L}\p{M}\p{N}])+`, "gu");
  return new Set(text.normalize("NFKC").toLowerCase().match(word));
}

/** BM25's customary constants. */
const K1 = 1.2;
const B = 0.75;

/**
 * BM25 over distinct words. A search library builds an object for every text that shares a word with the query,
 * and a whole sentence shares one with most texts: MiniSearch takes tens of milliseconds over 10,000.
 */
export function wordIndex(): Index {
  const textsWith = new Map<string, number[]>();
  const lengths: number[] = [];
  let total = 0;
  return {
    add(text) {
      const words = wordsOf(text);
      for (const each of words) {
        if (!textsWith.has(each)) textsWith.set(each, []);
        textsWith.get(each)!.push(lengths.length);
      }
      lengths.push(words.size);
      total += words.size;
    },
    scores(query) {
      const scores = new Float64Array(lengths.length);
      const perWord = (K1 * B * lengths.length) / total;
      for (const each of wordsOf(query)) {
        const places = textsWith.get(each) ?? [];
        const rarity = Math.log(1 + (lengths.length - places.length + 0.5) / (places.length + 0.5));
        for (const place of places) scores[place]! += rarity / (1 + K1 * (1 - B) + perWord * lengths[place]!);
      }
      return scores;
    },
  };
}

/** Within the batch limit of the common embedding APIs. */
const BATCH = 96;

/** Checks what a user's `embed` gives, and scales each vector to length 1. `place` names the caller in an error. */
export function unitEmbedder(embed: Embed, place: string): (texts: string[]) => Promise<Float32Array[]> {
  let dimensions: number | undefined;
  return async (batch: string[]): Promise<Float32Array[]> => {
    const given = await embed(batch);
    const made = Array.isArray(given) ? given.map((vector) => Float32Array.from(vector ?? [])) : [];
    const size = dimensions ?? made[0]?.length;
    const sound = (vector: Float32Array): boolean => vector.length === size && vector.every(Number.isFinite);
    if (made.length !== batch.length || !size || !made.every(sound)) {
      throw new LlmethodError(
        "setup",
        `${place}: "embed" must give a list of numbers for each of its ${batch.length} texts, all of one length.`,
      );
    }
    dimensions = size;
    return made.map((vector) => {
      const length = Math.sqrt(dot(vector, vector)) || 1;
      return vector.map((value) => value / length);
    });
  };
}

/** Cosine similarity. Each text is embedded once, when a query first needs it. */
export function embeddingIndex(embed: Embed): Index {
  const texts: string[] = [];
  const vectors: Float32Array[] = [];
  let filling = Promise.resolve();
  const unitVectors = unitEmbedder(embed, "FewShot.nearest");
  const fill = async (): Promise<void> => {
    while (vectors.length < texts.length) {
      vectors.push(...(await unitVectors(texts.slice(vectors.length, vectors.length + BATCH))));
    }
  };
  return {
    add: (text) => void texts.push(text),
    async scores(query) {
      // One filling at a time, so that concurrent calls share it. After a failure, the next one carries on.
      await (filling = filling.then(fill, fill));
      const [wanted] = await unitVectors([query]);
      return Float64Array.from(vectors, (vector) => dot(vector, wanted!));
    },
  };
}

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += a[at]! * b[at]!;
  return sum;
}
