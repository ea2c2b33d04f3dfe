/** The lengths of the runs of characters that are indexed. A passage uses the longest that it can hold. */
const RUN_LENGTHS = [16, 4, 1];
/** A scan is much faster than building an index, so this many searches scan. */
const SCANS = 64;
const HASH_BASE = 0x01000193;

/** Calls `visit` with a rolling hash of each run of `length` characters, and its place. */
function forEachRun(text: string, length: number, visit: (hash: number, at: number) => void): void {
  let weight = 1;
  for (let power = 0; power < length; power++) weight = Math.imul(weight, HASH_BASE);
  let hash = 0;
  for (let at = 0; at < text.length; at++) {
    if (at >= length) hash -= Math.imul(text.charCodeAt(at - length), weight);
    hash = Math.imul(hash + text.charCodeAt(at), HASH_BASE);
    if (at >= length - 1) visit(Math.imul(hash, 0x9e3779b1) >>> 0, at - length + 1);
  }
}

/** The places of all the runs of one length in a text, grouped by hash and in order within each group. */
class RunIndex {
  readonly #shift: number;
  /** Where each group ends in `#places`, after a first entry of 0. */
  readonly #ends: Int32Array;
  readonly #places: Int32Array;

  constructor(
    text: string,
    private readonly length: number,
  ) {
    const shift = (this.#shift = Math.min(31, Math.clz32(text.length) + 2));
    const ends = (this.#ends = new Int32Array(2 ** (32 - shift) + 2));
    const places = (this.#places = new Int32Array(text.length));
    // A counting sort. Each group's start moves to its end as the group is filled.
    forEachRun(text, length, (hash) => ends[(hash >>> shift) + 2]!++);
    for (let group = 1; group < ends.length; group++) ends[group]! += ends[group - 1]!;
    forEachRun(text, length, (hash, at) => (places[ends[(hash >>> shift) + 1]!++] = at));
  }

  /** The places that may hold the passage's rarest run, and how far into the passage that run is. */
  candidates(passage: string): { places: Int32Array; offset: number } {
    let best = { start: 0, end: Infinity, offset: 0 };
    forEachRun(passage, this.length, (hash, offset) => {
      const start = this.#ends[hash >>> this.#shift]!;
      const end = this.#ends[(hash >>> this.#shift) + 1]!;
      if (end - start < best.end - best.start) best = { start, end, offset };
    });
    return { places: this.#places.subarray(best.start, best.end), offset: best.offset };
  }
}

/** Finds many passages in one text, without reading all of the text for each. */
export class TextSearch {
  readonly #indexes = new Map<number, RunIndex>();
  #searches = 0;

  constructor(private readonly text: string) {}

  /** Every place where the passage stands, in order. It must not be empty. */
  *placesOf(passage: string): Generator<number> {
    const { text } = this;
    if (++this.#searches <= SCANS) {
      for (let at = text.indexOf(passage); at >= 0; at = text.indexOf(passage, at + 1)) yield at;
      return;
    }
    const length = RUN_LENGTHS.find((each) => each <= passage.length)!;
    if (!this.#indexes.has(length)) this.#indexes.set(length, new RunIndex(text, length));
    const { places, offset } = this.#indexes.get(length)!.candidates(passage);
    for (const place of places) {
      if (place >= offset && text.startsWith(passage, place - offset)) yield place - offset;
    }
  }
}
