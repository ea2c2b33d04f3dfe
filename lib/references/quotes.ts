import type { LookUp, Quote } from "../schema/types";
import { TextSearch } from "./search";

/** A string among a call's arguments. */
export interface QuoteSource {
  path: string;
  text: string;
}

/** Text without case, runs of white space or styles of quotation mark. */
interface Folded {
  text: string;
  /** For each unit of `text`, where its character or run of spaces begins in the original. The last is the end. */
  starts: number[];
}

/** White space, a run of ASCII characters that folding can only put in lower case, or any one character. */
const PIECES = /(\s+)|([!#-&(-_a-~]+)|[^]/gu;

function fold(text: string): Folded {
  const parts: string[] = [];
  const starts: number[] = [];
  for (const { 0: piece, 1: space, 2: ascii, index } of text.matchAll(PIECES)) {
    const plain = space ? " " : /["'`´‘-‟«»‹›′″]/.test(piece) ? "'" : piece.toLowerCase().replace("ς", "σ");
    parts.push(plain);
    for (let unit = 0; unit < plain.length; unit++) starts.push(ascii ? index + unit : index);
  }
  starts.push(text.length);
  return { text: parts.join(""), starts };
}

/** Where the character or run of spaces that became the unit before `end` ends in the original. */
function originalEnd({ starts }: Folded, end: number): number {
  while (starts[end] === starts[end - 1]) end++;
  return starts[end]!;
}

const WORD = /[\p{L}\p{N}]{2}/u;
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
  #folded: (Folded & { search: TextSearch }) | undefined;

  constructor(private readonly sources: readonly QuoteSource[]) {
    this.#text = sources.map(({ text }) => text).join(SEPARATOR);
    this.#exact = new TextSearch(this.#text);
    let offset = 0;
    for (const { text } of sources) {
      this.#offsets.push(offset);
      offset += text.length + SEPARATOR.length;
    }
  }

  /** The first place where the passage stands, preferring one that cuts no word: "4" is not the end of "14". */
  find(written: string): Quote | undefined {
    const exact = written.trim();
    if (exact === "") return undefined;
    let partOfWord: Quote | undefined;
    for (const isLoose of [false, true]) {
      const loose = isLoose ? (this.#folded ??= this.#fold()) : undefined;
      const [text, passage] = loose ? [loose.text, fold(exact).text] : [this.#text, exact];
      const cutsWord = (at: number): boolean => at > 0 && WORD.test(text.slice(at - 1, at + 1));
      let tries = 0;
      for (const at of (loose?.search ?? this.#exact).placesOf(passage)) {
        const end = at + passage.length;
        const quote = loose ? this.#quote(loose.starts[at]!, originalEnd(loose, end)) : this.#quote(at, end);
        if (quote && !cutsWord(at) && !cutsWord(end)) return quote;
        partOfWord ??= quote;
        if (++tries === MAX_TRIES) break;
      }
    }
    return partOfWord;
  }

  #fold(): Folded & { search: TextSearch } {
    const folded = fold(this.#text);
    return { ...folded, search: new TextSearch(folded.text) };
  }

  /** Undefined if this part of `#text` is not all in one source. */
  #quote(from: number, to: number): Quote | undefined {
    let [low, high] = [0, this.#offsets.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (this.#offsets[middle]! <= from) low = middle;
      else high = middle;
    }
    const { path, text } = this.sources[low]!;
    const [start, end] = [from - this.#offsets[low]!, to - this.#offsets[low]!];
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
