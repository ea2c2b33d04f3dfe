import type { LookUp, Quote } from "../schema/types";
import { TextSearch } from "./search";

/** A string among a call's arguments. */
export interface QuoteSource {
  path: string;
  text: string;
}

/** The index of the last of the ascending numbers that is at most `limit`. The first must be. */
function lastAtMost(numbers: readonly number[], limit: number): number {
  let [low, high] = [0, numbers.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (numbers[middle]! <= limit) low = middle;
    else high = middle;
  }
  return low;
}

/** Text without case, runs of white space or styles of quotation mark. */
class FoldedText {
  readonly text: string;
  /** The places after which the length has changed, and how much longer the original is by then. */
  readonly #places = [0];
  readonly #shifts = [0];

  constructor(original: string) {
    // "İ" is the one letter that is longer in lower case.
    const resized = original.replace(/\s{2,}|İ/g, (piece, at: number) => {
      const folded = piece === "İ" ? piece.toLowerCase() : " ";
      const shift = this.#shifts.at(-1)! + piece.length - folded.length;
      this.#places.push(at + piece.length - shift);
      this.#shifts.push(shift);
      return folded;
    });
    this.text = resized
      .replace(/[^\S ]/g, " ")
      .replace(/["`´‘-‟«»‹›′″]/g, "'")
      .toLowerCase()
      .replaceAll("ς", "σ");
  }

  /** The place in the original that matches one in `text`. */
  originalPlace(at: number): number {
    return at + this.#shifts[lastAtMost(this.#places, at)]!;
  }
}

const WORD = /[\p{L}\p{N}]{2}/u;
/** The two sides of the comma in "1,500" or "2,5", but not in a row of values such as "7,12,45", or "7,12" alone on a line. */
const BEFORE_COMMA = String.raw`(?<![\d,])(?!(?<=\n)\d+,\d\d?\r?(?:\n|$))\d{1,3}(?:,\d{3}){0,6}`;
const AFTER_COMMA = String.raw`\d{1,3}(?:,\d{3}){0,6}(?!\d|,\S)`;
const GROUP = String.raw`['’\u00a0\u2009\u202f]`;
/**
 * A place that is surely inside a number or a word. Only letters that have a case count, since other scripts
 * may leave out spaces, or join a particle to its word.
 */
const INSIDE = new RegExp(
  [
    // After a year and a full stop, a digit is the mark of a footnote.
    String.raw`(?<=\p{Nd})\.?\p{Nd}|(?<=\p{Nd}\.)(?<!\s(?:19|20)\d\d\.)\p{Nd}`,
    `(?<=${BEFORE_COMMA}),${AFTER_COMMA}|(?<=${BEFORE_COMMA},)${AFTER_COMMA}`,
    // After a number's own sign or point, and round the mark that groups its digits, as in 1'500.
    String.raw`(?<=(?<![\p{L}\p{N}%.)-])[-−–.])\d|(?<=\d)${GROUP}\d{3}(?!\d)|(?<=\d${GROUP})\d{3}(?!\d)`,
    String.raw`(?<=(?<!\\)\p{LC}\p{M}?)[\p{Ll}\p{M}]|(?<=\p{Lu})\p{Lu}`,
  ].join("|"),
  "uy",
);
/** Bounds the search for a whole word, so that a quotation such as "a" costs no more than any other. */
const MAX_TRIES = 1000;
const SEPARATOR = "\0";

/** The quotations that a search gave, as opposed to objects of the same shape. */
const found = new WeakSet<object>();

/** The sources as one text, so that a search does not slow down with their number. */
class Corpus {
  readonly #text: string;
  /** Where each source begins in `#text`. */
  readonly #offsets: number[] = [];
  readonly #exact: TextSearch;
  #loose: { folded: FoldedText; search: TextSearch } | undefined;

  constructor(private readonly sources: readonly QuoteSource[]) {
    this.#text = sources.map(({ text }) => text).join(SEPARATOR);
    this.#exact = new TextSearch(this.#text);
    let offset = 0;
    for (const { text } of sources) {
      this.#offsets.push(offset);
      offset += text.length + SEPARATOR.length;
    }
  }

  /** The first place where the passage stands: "4" is not the end of "14", and only at worst the start of "4kg". */
  find(written: string): Quote | undefined {
    const exact = written.trim();
    if (exact === "") return undefined;
    let partOfWord: Quote | undefined;
    for (const isLoose of [false, true]) {
      const { folded, search } = isLoose ? (this.#loose ??= this.#fold()) : { search: this.#exact };
      const [text, passage] = folded ? [folded.text, new FoldedText(exact).text] : [this.#text, exact];
      const cutsWord = (at: number): boolean => at > 0 && WORD.test(text.slice(at - 1, at + 1));
      let tries = 0;
      for (const at of search.placesOf(passage)) {
        const end = at + passage.length;
        const [from, to] = [folded?.originalPlace(at) ?? at, folded?.originalPlace(end) ?? end];
        const quote = this.#isInside(from) || this.#isInside(to) ? undefined : this.#quote(from, to);
        if (quote && !cutsWord(at) && !cutsWord(end)) return quote;
        partOfWord ??= quote;
        if (++tries === MAX_TRIES) break;
      }
    }
    return partOfWord;
  }

  #isInside(at: number): boolean {
    INSIDE.lastIndex = at;
    return INSIDE.test(this.#text);
  }

  #fold(): { folded: FoldedText; search: TextSearch } {
    const folded = new FoldedText(this.#text);
    return { folded, search: new TextSearch(folded.text) };
  }

  /** Undefined if this part of `#text` is not all in one source. */
  #quote(from: number, to: number): Quote | undefined {
    const index = lastAtMost(this.#offsets, from);
    const { path, text } = this.sources[index]!;
    const [start, end] = [from - this.#offsets[index]!, to - this.#offsets[index]!];
    return end <= text.length ? { text: text.slice(start, end), start, end, source: path } : undefined;
  }
}

export const isQuote = (value: unknown): value is Quote =>
  typeof (value as Quote | undefined)?.text === "string" && typeof (value as Quote).source === "string";

/** The model writes a quotation as a plain string. */
export function quotesOnTheWire(sources: readonly QuoteSource[]): LookUp {
  let corpus: Corpus | undefined;
  function read(text: string): Quote | undefined {
    const quote = (corpus ??= new Corpus(sources)).find(text);
    if (quote) found.add(quote);
    return quote;
  }
  return {
    expected: "a passage copied exactly from the arguments, in one piece",
    read,
    write: (value) => (isQuote(value) && read(value.text) ? value.text : undefined),
  };
}

/** Makes the quotations in `value` refer to a whole text, of which the argument `source` was the part from `offset` on. */
export function shiftQuotes(value: unknown, source: string, offset: number): void {
  const reached = new Set([value]);
  for (const part of reached) {
    if (typeof part !== "object" || part === null) continue;
    if (!found.has(part)) {
      const inner = part instanceof Map || part instanceof Set ? part.values() : Object.values(part);
      for (const each of inner) reached.add(each);
    } else if ((part as Quote).source === source) {
      (part as Quote).start += offset;
      (part as Quote).end += offset;
    }
  }
}
