import type { LookUp, Quote } from "../schema/types";

/** A string among a call's arguments. `loose` is made when an exact search has failed. */
export interface QuoteSource {
  path: string;
  text: string;
  loose?: Folded;
}

/** Text without case, runs of white space or styles of quotation mark, and where each of its units came from. */
interface Folded {
  text: string;
  starts: number[];
  ends: number[];
}

function fold(text: string): Folded {
  const parts: string[] = [];
  const [starts, ends]: [number[], number[]] = [[], []];
  for (const { 0: piece, index } of text.matchAll(/\s+|[^]/gu)) {
    const plain = /\s/.test(piece)
      ? " "
      : /["'`´‘-‟«»‹›′″]/.test(piece)
        ? "'"
        : piece.toLowerCase().replace("ς", "σ");
    parts.push(plain);
    for (let unit = 0; unit < plain.length; unit++) {
      starts.push(index);
      ends.push(index + piece.length);
    }
  }
  return { text: parts.join(""), starts, ends };
}

const WORD = /[\p{L}\p{N}]{2}/u;
/** Bounds the search for a whole word, so that a quotation such as "a" costs no more than any other. */
const MAX_TRIES = 100;

/** The first place where `passage` stands, preferring one that cuts no word: "4" is not the end of "14". */
function indexIn(text: string, passage: string): { at: number; whole: boolean } {
  const first = text.indexOf(passage);
  const cutsWord = (at: number): boolean => at > 0 && WORD.test(text.slice(at - 1, at + 1));
  for (let at = first, tries = 0; at >= 0 && tries < MAX_TRIES; at = text.indexOf(passage, at + 1), tries++)
    if (!cutsWord(at) && !cutsWord(at + passage.length)) return { at, whole: true };
  return { at: first, whole: false };
}

const found = new WeakSet<object>();

function findQuote(sources: readonly QuoteSource[], written: string): Quote | undefined {
  const exact = written.trim();
  if (exact === "") return undefined;
  let partOfWord: Quote | undefined;
  for (const passage of [exact, fold(exact)]) {
    for (const source of sources) {
      const loose = typeof passage === "string" ? undefined : (source.loose ??= fold(source.text));
      const wanted = typeof passage === "string" ? passage : passage.text;
      const { at, whole } = indexIn((loose ?? source).text, wanted);
      if (at < 0) continue;
      const [start, end] = loose
        ? [loose.starts[at]!, loose.ends[at + wanted.length - 1]!]
        : [at, at + wanted.length];
      const quote = { text: source.text.slice(start, end), start, end, source: source.path };
      found.add(quote);
      if (whole) return quote;
      partOfWord ??= quote;
    }
  }
  return partOfWord;
}

const isQuote = (value: unknown): value is Quote =>
  typeof (value as Quote | undefined)?.text === "string" && typeof (value as Quote).source === "string";

/** The model writes a quotation as a plain string. */
export function quotesOnTheWire(sources: () => readonly QuoteSource[]): LookUp {
  return {
    expected: "a passage copied exactly from the arguments, in one piece",
    read: (text) => findQuote(sources(), text),
    write: (value) => (isQuote(value) && findQuote(sources(), value.text) ? value.text : undefined),
  };
}

/** A stored quotation keeps its place, which a search might not find again. */
export const quotesInStorage: LookUp = {
  expected: "a stored quotation",
  read: (text) => JSON.parse(text) as Quote,
  write: (value) => (isQuote(value) ? JSON.stringify(value) : undefined),
};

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
