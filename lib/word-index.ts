// Finds the texts that share the most telling words with a query. Examples and tools are both chosen with it.

/** A growing list of texts. */
interface Index {
  add(text: string): void;
  /** How like `query` each text is, in the order of adding. */
  scores(query: string): Float64Array;
}

/** The values in a call's arguments. Their names are the same in every call, and so say nothing. */
export function valuesAsText(json: unknown): string {
  if (json === null || json === undefined) return "";
  return typeof json === "object" ? Object.values(json).map(valuesAsText).join("\n") : String(json);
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

export function wordsOf(text: string): Set<string> {
  word ??= new RegExp(String.raw`[${UNSPACED}]|(?:(?![${UNSPACED}])[\p{L}\p{M}\p{N}])+`, "gu");
  return new Set(text.normalize("NFKC").toLowerCase().match(word));
}

/** BM25's customary constants. */
const K1 = 1.2;
const B = 0.75;

/** BM25 over distinct words. `matches` has, for each word of the query, the places of the texts that have it. */
function bm25(lengths: readonly number[], matches: Iterable<readonly number[]>): Float64Array {
  const scores = new Float64Array(lengths.length);
  const perWord = (K1 * B * lengths.length) / lengths.reduce((total, length) => total + length, 0);
  for (const places of matches) {
    const rarity = Math.log(1 + (lengths.length - places.length + 0.5) / (places.length + 0.5));
    for (const place of places) scores[place]! += rarity / (1 + K1 * (1 - B) + perWord * lengths[place]!);
  }
  return scores;
}

/** How like `query` each text is, for a list that is searched too seldom to be worth an index. */
export function scoresOf(texts: readonly ReadonlySet<string>[], query: ReadonlySet<string>): Float64Array {
  const matches = new Map([...query].map((each) => [each, [] as number[]]));
  for (const [place, words] of texts.entries()) {
    const [fewer, more] = query.size < words.size ? [query, words] : [words, query];
    for (const each of fewer) if (more.has(each)) matches.get(each)!.push(place);
  }
  const lengths = texts.map(({ size }) => size);
  return bm25(lengths, matches.values());
}

/**
 * A BM25 index. It is our own because a search library builds an object for every text that shares a word with the
 * query, and a whole sentence shares one with most texts: MiniSearch takes tens of milliseconds over 10,000.
 */
export function wordIndex(): Index {
  const textsWith = new Map<string, number[]>();
  const lengths: number[] = [];
  return {
    add(text) {
      const words = wordsOf(text);
      for (const each of words) {
        if (!textsWith.has(each)) textsWith.set(each, []);
        textsWith.get(each)!.push(lengths.length);
      }
      lengths.push(words.size);
    },
    scores(query) {
      const matches = [...wordsOf(query)].map((each) => textsWith.get(each) ?? []);
      return bm25(lengths, matches);
    },
  };
}
