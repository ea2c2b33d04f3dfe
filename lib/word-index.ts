// Finds the texts that share the most telling words with a query. Examples and tools are both chosen with it.

/** A growing list of texts. */
export interface Index {
  add(text: string): void;
  /** How like `query` each text is, in the order of adding. */
  scores(query: string): Float64Array | Promise<Float64Array>;
}

export interface WordIndex extends Index {
  scores(query: string): Float64Array;
}

/** The values in a call's arguments. Their names are the same in every call, and so say nothing. */
export function textOf(json: unknown): string {
  if (json === null || json === undefined) return "";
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
export function wordIndex(): WordIndex {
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
