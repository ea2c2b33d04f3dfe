import { survey } from "../json";
import { MAX_CANDIDATES, TOO_DEEP } from "../limits";
import { JsonParser, type ParserOptions } from "./parser";
import { closingTagOf, endOfTag, REASONING_TAG } from "./reasoning";

/** An object or array found in a reply. */
export interface Candidate {
  json: unknown;
  /** It stands in the middle of a sentence. */
  inline: boolean;
  /** The nearby text on each side. */
  before: string;
  after: string;
}

export interface Scan {
  candidates: Candidate[];
  /** What the model wrote, without its reasoning. */
  text: string;
  /** The same, with each candidate cut down to `{}` or `[]`. */
  prose: string;
  /** The prose holds a stray bracket or key, so the candidates may be pieces of a larger, broken value. */
  hasDebris: boolean;
  /** The place after a closing tag that has no opening one, or 0. All before it is reasoning. */
  start: number;
  /** Why nothing in the reply can be trusted: it holds JSON that is unfinished or broken. */
  problem?: string;
}

/** Undefined unless the text is an object or array that `JSON.parse` reads with nothing lost. */
export function parseExact(text: string): unknown {
  if (!/^\s*[[{]/.test(text)) return undefined;
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    return undefined;
  }
  const { keys, tooDeep, hugeNumbers } = survey(json);
  // Fewer keys than were written means that one came twice, and only the last was kept.
  return tooDeep || hugeNumbers || keys !== countKeys(text) ? undefined : json;
}

/** Never too few: a colon inside a string may be counted, which only costs a slower parse. */
function countKeys(text: string): number {
  let count = 0;
  for (let colon = text.indexOf(":"); colon >= 0; colon = text.indexOf(":", colon + 1)) {
    let before = colon - 1;
    while (text.charCodeAt(before) <= 0x20) before--;
    if (text.charCodeAt(before) === 0x22) count++;
  }
  return count;
}

/** Undefined unless the text is one object or array and nothing more. */
export function parseWhole(text: string): unknown {
  const trimmed = text.trim();
  if (!/^[[{]/.test(trimmed)) return undefined;
  const parser = new JsonParser();
  return parser.push(trimmed, 0) === trimmed.length ? parser.json : undefined;
}

const SET_APART_BEFORE = /(?:^|[\n:`>]|```\w+)[ \t]*$/;
const SET_APART_AFTER = /^\.?[ \t]*(?:$|[\r\n`<])/;
const OPENS_WITH_JSON = /^\s*(?:```\w*\s*)?[[{]/;
const CARRIES_ON = /^\s*,?\s*(?:"[^"\n]*"|'[^'\n]*')\s*:|^\s*,\s*(?:["'\d]|$)/;

const KEY_AND_VALUE = /"\s*:\s*(?:["\d[{-]|true|false|null)/;
/** What stands before a value inside a larger one: a key, or a comma that follows no word. */
const INSIDE_JSON = /(?:"\s*:|(?:^|["\d]|true|false|null)\s*,|^\s*:)\s*$|,$/;
/** How much of the text on each side of a candidate is kept. */
const NEARBY = 200;

export const UNFINISHED_REASONING = "the reply ends before its thinking does";

interface ScanOptions extends Pick<ParserOptions, "isLabel" | "keepsOrder"> {
  /** A broken array may be the answer, and not only a note such as `[1, p. 3]`. */
  listExpected: boolean;
}

/** Finds the JSON among prose, fences and reasoning. A part of a larger value is never a candidate. */
export function scanReply(text: string, options: ScanOptions): Scan {
  return new Scanner(text, options).run();
}

const emptyScan = (start = 0): Scan => ({ candidates: [], text: "", prose: "", hasDebris: false, start });

class Scanner {
  private scan = emptyScan();
  /** For each open bracket that began no JSON, how many candidates came before it. */
  private brackets: number[] = [];
  /** Where the text and the prose that are not yet in the scan begin. */
  private textStart = 0;
  private proseStart = 0;

  constructor(
    private readonly text: string,
    private readonly options: ScanOptions,
  ) {}

  run(): Scan {
    const { text } = this;
    const marks = new RegExp(`${REASONING_TAG}|[[\\]{}]`, "gi");
    for (let mark; (mark = marks.exec(text));) {
      const { 0: found, index } = mark;
      if (found === "]" || found === "}") this.closeBracket();
      else marks.lastIndex = found.length === 1 ? this.readJson(index) : this.readTag(found, index);
    }
    this.keepUpTo(text.length, text.length);
    this.scan.hasDebris ||= this.brackets.length > 0 || KEY_AND_VALUE.test(this.scan.prose);
    return this.scan;
  }

  /** Adds the text before `end` to the scan, and skips to `next`. */
  private keepUpTo(end: number, next: number): void {
    this.scan.text += this.text.slice(this.textStart, end);
    this.scan.prose += this.text.slice(this.proseStart, end);
    this.textStart = this.proseStart = next;
  }

  /** Ends the scan at once. */
  private giveUp(problem: string): number {
    this.scan.problem = problem;
    return (this.textStart = this.proseStart = this.text.length);
  }

  private closeBracket(): void {
    const earlier = this.brackets.pop();
    if (earlier === undefined) this.scan.hasDebris = true;
    else this.scan.candidates.length = earlier;
  }

  /** Returns the place where the scan goes on. */
  private readJson(start: number): number {
    const { text, scan } = this;
    const parser = new JsonParser(this.options);
    const end = parser.push(text, start);
    const mayBeAnswer = text[start] === "{" || this.options.listExpected;
    if (parser.status === "open") {
      scan.problem = "the JSON is unfinished: it ends before its last bracket closes";
    } else if (parser.problem === TOO_DEEP) {
      return this.giveUp(`the JSON is ${TOO_DEEP}`);
    } else if (parser.status === "broken") {
      if (parser.resemblesJson && (mayBeAnswer || parser.depth > 1))
        scan.problem ??= `the JSON is invalid at ${excerpt(text, end)}: ${parser.problem}`;
      for (let depth = parser.depth; depth > 0; depth--) this.brackets.push(scan.candidates.length);
    } else {
      const before = text.slice(Math.max(this.textStart, start - NEARBY), start);
      const after = text.slice(end, end + NEARBY);
      const inline = !SET_APART_BEFORE.test(before) || !SET_APART_AFTER.test(after);
      if (scan.candidates.push({ json: parser.json, inline, before, after }) > MAX_CANDIDATES)
        return this.giveUp(`the reply holds more than ${MAX_CANDIDATES} pieces of JSON; give one`);
      if (mayBeAnswer && CARRIES_ON.test(after))
        scan.problem ??= `the JSON closes before its end, at ${excerpt(text, end)}`;
      scan.hasDebris ||= mayBeAnswer && INSIDE_JSON.test(before);
      scan.prose += `${text.slice(this.proseStart, start)}${text[start]}${text[end - 1]}`;
      this.proseStart = end;
    }
    return end;
  }

  /** Returns the place where the scan goes on. */
  private readTag(tag: string, start: number): number {
    const closing = closingTagOf(tag);
    const end = closing ? endOfTag(this.text, closing, start + tag.length) : start + tag.length;
    if (end < 0) return this.giveUp(UNFINISHED_REASONING);
    if (closing) {
      this.keepUpTo(start, end);
    } else if (
      !OPENS_WITH_JSON.test(this.text.slice(this.textStart, Math.min(this.textStart + NEARBY, start)))
    ) {
      // Some servers put the opening tag in the prompt, so all of the above was reasoning. But JSON that
      // opens a reply may already have been streamed as its answer, and so must still count.
      [this.scan, this.brackets] = [emptyScan(end), []];
      this.textStart = this.proseStart = end;
    }
    return end;
  }
}

function excerpt(text: string, at: number): string {
  return JSON.stringify(text.slice(Math.max(0, at - 30), at + 10));
}
