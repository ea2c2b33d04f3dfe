import { canonical, setField, type Fields } from "../json";
import { writtenKeys } from "../key-order";
import { MAX_DEPTH, TOO_DEEP } from "../limits";
import { OMISSION } from "./doubts";

export interface ParserListener {
  open(isArray: boolean): void;
  key(key: string): void;
  /** The next whole characters of a string value. */
  text(piece: string): void;
  /** A finished value. `closed` says that it is the container which was opened last. */
  value(json: unknown, closed: boolean): void;
}

export interface ParserOptions {
  listener?: ParserListener;
  /** Whether a word without quotes is one of the type's labels, and so a string. */
  isLabel?: (word: string) => boolean;
  /** Whether to fill `writtenKeys`. */
  keepsOrder?: boolean;
}

type Expecting = "value" | "key" | "colon" | "comma";
type Inside = "nothing" | "string" | "escape" | "word" | "comment";

const NUMBER = /^[-+]?(?:(?:0|[1-9]\d*)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?$/;
const BARE_KEY = /^[\p{L}\p{N}_$-]+$/u;
const WORD_END = /[\s,:[\]{}"'/]/;
const ELLIPSIS = /^\/[/*]\s*(?:\.\.\.|\u2026|more\b)/;
const CLOSING_QUOTES: Record<string, string> = { '"': '"', "'": "'", "“": "”", "`": "`" };
/** How much of a comment is kept, to look for an admission in it. */
const COMMENT_LENGTH = 200;
const WORDS = new Map<string, unknown>([
  ["true", true],
  ["false", false],
  ["null", null],
  ["True", true],
  ["False", false],
  ["None", null],
]);
const ESCAPES: Record<string, string> = {
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  '"': '"',
  "'": "'",
  "`": "`",
  "/": "/",
  "\\": "\\",
};

/** Stands in a call's arguments for a number that an SDK has rounded. */
export const LOST_DIGITS = "LOST_DIGITS";

/** The number that `text` spells. An integer whose digits a `number` would change comes as a `bigint`. */
export function parseNumber(text: string): number | bigint | undefined {
  if (!NUMBER.test(text)) return undefined;
  const number = Number(text);
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER || !Number.isFinite(number)) return number;
  const digits = /^\+?(-?\d+)(?:\.0+)?$/.exec(text)?.[1];
  return digits === undefined || digits === String(number) ? number : BigInt(digits);
}

/**
 * Parses one object or array from text that comes in pieces. Beyond JSON it takes only what has one
 * reading: other quotation marks, bare keys and labels, comments, trailing commas, a comma missing at the end
 * of a line, raw line breaks and Python's constants.
 * Repair libraries also guess at missing quotes and brackets, which turns a cut-off reply into a value.
 */
export class JsonParser {
  status: "open" | "done" | "broken" = "open";
  /** With `done`. */
  json: unknown;
  /** With `broken`. */
  problem = "";
  /** It has read a key or a value, so it is probably not a bracket in prose. */
  resemblesJson = false;

  private readonly containers: (unknown[] | Fields)[] = [];
  private readonly keys: string[] = [];
  private expecting: Expecting = "value";
  private inside: Inside = "nothing";
  private token = "";
  private quote = 0;
  private escape = "";
  /** The first half of a surrogate pair, kept out of `token` until the second comes. */
  private half = "";
  private afterStar = false;
  /** A line has ended since the last value. */
  private afterLineBreak = false;
  private readonly listener: ParserListener | undefined;

  constructor(private readonly options: ParserOptions = {}) {
    this.listener = options.listener;
  }

  get depth(): number {
    return this.containers.length;
  }

  /** The whole characters of a string value that has begun and not ended. */
  get openString(): string | undefined {
    const inString = this.inside === "string" || this.inside === "escape";
    return inString && this.expecting === "value" ? this.token : undefined;
  }

  /** Reads from `at` until the value ends or breaks, and returns the place where it stopped. */
  push(text: string, at: number): number {
    while (at < text.length && this.status === "open") {
      if (this.inside === "string") at = this.readString(text, at);
      else if (this.takesLongString && text.startsWith('"""', at)) at = this.readTripleQuoted(text, at + 3);
      else if (this.read(text[at]!)) at++;
    }
    return at;
  }

  /** Backticks and triple quotes count only after a key. In a list, a stream would yield `""` as an item. */
  private get takesLongString(): boolean {
    return (
      this.inside === "nothing" &&
      this.expecting === "value" &&
      this.depth > 0 &&
      !Array.isArray(this.containers[this.depth - 1])
    );
  }

  /** A backslash or an indented first line would have two readings, as languages differ on them. */
  private readTripleQuoted(text: string, from: number): number {
    const end = text.indexOf('"""', from);
    const content = text.slice(from, end);
    if (end < 0 || /\\|^\s*\n/.test(content)) {
      this.fail("write a string between one pair of double quotes");
      return from;
    }
    this.listener?.text(content);
    this.finish(content, false);
    return end + 3;
  }

  /** Returns whether the character was used up. */
  private read(char: string): boolean {
    if (char === "\n" && this.inside !== "word") this.afterLineBreak = true;
    if (this.inside === "escape") return this.readEscape(char);
    if (this.inside === "comment") return this.readComment(char);
    if (this.inside === "nothing") return char <= " " || this.readPunctuation(char);
    if (WORD_END.test(char)) return this.endWord();
    this.token += char;
    return true;
  }

  private readPunctuation(char: string): boolean {
    const { expecting } = this;
    const inArray = Array.isArray(this.containers[this.depth - 1]);
    if (char === "/") return this.begin("comment", char);
    if (
      char === (inArray ? "]" : "}") &&
      (expecting === "comma" || expecting === (inArray ? "value" : "key"))
    ) {
      this.keys.pop();
      return this.finish(this.containers.pop(), true);
    }
    if (char === ":" && expecting === "colon") {
      this.resemblesJson = true;
      this.expecting = "value";
      this.listener?.key(this.keys[this.depth - 1]!);
      return true;
    }
    if (expecting === "comma" && (char === "," || (this.afterLineBreak && /["'{[\w-]/.test(char)))) {
      this.expecting = inArray ? "value" : "key";
      return char === ",";
    }
    if (expecting === "value" && (char === "{" || char === "[")) return this.open(char === "[");
    if (expecting === "value" || expecting === "key") {
      const quote = char !== "`" || this.takesLongString ? CLOSING_QUOTES[char] : undefined;
      if (quote) {
        this.quote = quote.charCodeAt(0);
        return this.begin("string", "");
      }
      if (!WORD_END.test(char)) return this.begin("word", char);
    }
    return /\s/.test(char) || this.fail(`expected a ${expecting}, got ${JSON.stringify(char)}`);
  }

  private begin(inside: Inside, token: string): true {
    this.inside = inside;
    this.token = token;
    return true;
  }

  private open(isArray: boolean): boolean {
    if (this.depth >= MAX_DEPTH) {
      this.resemblesJson = true;
      return this.fail(TOO_DEEP);
    }
    this.containers.push(isArray ? [] : {});
    if (this.options.keepsOrder && !isArray) writtenKeys.set(this.containers.at(-1)!, []);
    this.keys.push("");
    this.expecting = isArray ? "value" : "key";
    this.listener?.open(isArray);
    return true;
  }

  private readString(text: string, from: number): number {
    let at = from;
    let code = 0;
    while (at < text.length && (code = text.charCodeAt(at)) !== this.quote && code !== 0x5c) at++;
    if (at > from) this.append(text.slice(from, at));
    if (at === text.length) return at;
    if (code === this.quote) this.endString();
    else this.inside = "escape";
    return at + 1;
  }

  private append(piece: string): void {
    const endsInHalf = (piece.charCodeAt(piece.length - 1) & 0xfc00) === 0xd800;
    const whole = this.half + (endsInHalf ? piece.slice(0, -1) : piece);
    this.token += whole;
    if (this.expecting === "value") this.listener?.text(whole);
    this.half = endsInHalf ? piece.slice(-1) : "";
  }

  private readEscape(char: string): boolean {
    const escape = (this.escape += char);
    if (/^u[\da-fA-F]{0,3}$/.test(escape)) return true;
    const isCode = /^u[\da-fA-F]{4}$/.test(escape);
    const meaning = isCode ? String.fromCharCode(parseInt(escape.slice(1), 16)) : ESCAPES[escape];
    if (meaning === undefined) return this.fail(`\\${escape} is not an escape; write a backslash as \\\\`);
    this.append(meaning);
    this.escape = "";
    this.inside = "string";
    return true;
  }

  private endString(): void {
    const text = this.token + this.half;
    this.half = "";
    this.inside = "nothing";
    this.resemblesJson = true;
    if (this.expecting === "key") this.setKey(text);
    else this.finish(text, false);
  }

  private endWord(): false {
    const word = this.token;
    this.inside = "nothing";
    if (this.expecting === "key") {
      if (!BARE_KEY.test(word)) return this.fail(`expected a key, got ${word.slice(0, 40)}`);
      this.setKey(word);
      return false;
    }
    if (word === LOST_DIGITS) return this.fail("so long a number loses digits; write it as a string");
    const json = WORDS.has(word)
      ? WORDS.get(word)
      : (parseNumber(word) ?? (this.options.isLabel?.(word) ? word : undefined));
    if (json === undefined) return this.fail(`expected a value, got ${word.slice(0, 40)}`);
    this.resemblesJson = true;
    this.finish(json, false);
    return false;
  }

  private readComment(char: string): boolean {
    const { token } = this;
    if (token === "/" && char !== "/" && char !== "*") return this.fail('unexpected "/"');
    if (token[1] === "/" ? char === "\n" : char === "/" && this.afterStar) {
      this.inside = "nothing";
      if (ELLIPSIS.test(token) || OMISSION.test(token))
        return this.fail("a comment stands for values that were left out");
    }
    this.afterStar = char === "*" && token.length > 1;
    if (token.length < COMMENT_LENGTH) this.token += char;
    return true;
  }

  private setKey(key: string): void {
    this.keys[this.depth - 1] = key;
    this.expecting = "colon";
  }

  private finish(json: unknown, closed: boolean): boolean {
    const parent = this.containers[this.depth - 1];
    this.expecting = "comma";
    this.afterLineBreak = false;
    if (parent === undefined) {
      this.status = "done";
      this.json = json;
    } else if (Array.isArray(parent)) {
      parent.push(json);
    } else {
      const key = this.keys[this.depth - 1]!;
      if (Object.hasOwn(parent, key) && canonical(parent[key]) !== canonical(json)) {
        return this.fail(`the key ${JSON.stringify(key.slice(0, 40))} has two different values`);
      }
      setField(parent, key, json);
      if (this.options.keepsOrder) writtenKeys.get(parent)!.push(key);
    }
    this.listener?.value(json, closed);
    return true;
  }

  private fail(problem: string): false {
    this.status = "broken";
    this.problem = problem;
    return false;
  }
}
