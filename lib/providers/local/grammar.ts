import { memo } from "../../memo";

/** Inclusive ranges of code points. */
export type Range = readonly [from: number, to: number];

/** One of several sequences. Rules may refer to each other in cycles, but never from their first place. */
export interface Rule {
  options: Item[][];
}

/** Exact text, one character from some ranges, or a rule. */
export type Item = string | { ranges: readonly Range[] } | Rule;

/** Longer bounds are left to the check of the finished value, because each repetition costs a rule. */
const MOST_REPEATS = 500;
const LAST_CODE_POINT = 0x10ffff;

export const sequence = (...items: Item[]): Rule => ({ options: [items] });
export const choice = (...items: Item[]): Rule => ({ options: items.map((item) => [item]) });
export const optional = (...items: Item[]): Rule => ({ options: [[], items] });

/** The rules for up to 0, 1, 2… of an item. They are shared, or each bounded string would bring hundreds of its own. */
const upTo = memo((_item: object) => [sequence()]);

export function repeat(item: Item, min = 0, max = Infinity): Rule {
  const least = Array<Item>(Math.min(min, MOST_REPEATS)).fill(item);
  if (max > MOST_REPEATS) {
    const any = sequence();
    any.options.push([item, any]);
    return sequence(...least, any);
  }
  const tails = upTo(Object(item) as object);
  while (tails.length <= max - min) tails.push(optional(item, tails.at(-1)!));
  return sequence(...least, tails[max - min] ?? "");
}

export function rangesOf(characters: string): Range[] {
  return [...characters].map((character) => [character.codePointAt(0)!, character.codePointAt(0)!]);
}

export function complement(ranges: readonly Range[]): Range[] {
  const rest: Range[] = [];
  let next = 0;
  for (const [from, to] of ranges.toSorted((a, b) => a[0] - b[0])) {
    if (from > next) rest.push([next, from - 1]);
    next = Math.max(next, to + 1);
  }
  return next > LAST_CODE_POINT ? rest : [...rest, [next, LAST_CODE_POINT]];
}

export function includes(ranges: readonly Range[], character: string): boolean {
  const code = character.codePointAt(0)!;
  return ranges.some(([from, to]) => from <= code && code <= to);
}

/** What is left to write, on one reading of the text so far. */
interface Stack {
  item: Item;
  rest: Stack | undefined;
}

const isRule = (item: Item): item is Rule => typeof item !== "string" && "options" in item;

/**
 * A place in a grammar. llama.cpp can only say whether a token fits; this also knows which text must
 * come next, so that the model need not be asked for it.
 */
export class Position {
  /** Each begins with a character or with text that is not empty. */
  private readonly stacks: Stack[] = [];
  /** Whether the text so far is complete. */
  private mayEnd = false;

  private constructor(
    pending: (Stack | undefined)[],
    /** Equal stacks are one object, so that readings which meet again do not multiply. */
    private readonly known: Map<Stack | undefined, Map<Item, Stack>>,
  ) {
    const seen = new Set(pending);
    for (const stack of seen) {
      if (!stack) this.mayEnd = true;
      else if (stack.item === "") seen.add(stack.rest);
      else if (!isRule(stack.item)) this.stacks.push(stack);
      else {
        for (const option of stack.item.options) {
          seen.add(option.reduceRight((rest, item) => this.push(item, rest), stack.rest));
        }
      }
    }
  }

  static start(rule: Rule): Position {
    return new Position([{ item: rule, rest: undefined }], new Map());
  }

  /** Nothing more can be written. */
  get ended(): boolean {
    return this.mayEnd && this.stacks.length === 0;
  }

  /** Whether the text can begin a continuation. */
  allows(text: string): boolean {
    const { mayEnd, stacks } = this.after(text);
    return mayEnd || stacks.length > 0;
  }

  accepts(text: string): boolean {
    return this.after(text).mayEnd;
  }

  after(text: string): Position {
    return [...text].reduce<Position>((position, character) => position.step(character), this);
  }

  /** The text with which every continuation begins. */
  fixed(): string {
    let text = "";
    for (let position = this.after(""); !position.mayEnd;) {
      const firsts = new Set(
        position.stacks.map(({ item }) => typeof item === "string" && item.codePointAt(0)),
      );
      const [code] = firsts;
      if (firsts.size !== 1 || typeof code !== "number") break;
      text += String.fromCodePoint(code);
      position = position.step(String.fromCodePoint(code));
    }
    return text;
  }

  /** How a continuation may begin: every exact text, and one character of each class. */
  openings(): Set<string> {
    return new Set(
      this.stacks.map(({ item }) => {
        if (typeof item === "string") return item;
        const { ranges } = item as Exclude<Item, string | Rule>;
        return includes(ranges, "a") ? "a" : String.fromCodePoint(ranges[0]![0]);
      }),
    );
  }

  /** All continuations, in llama.cpp's grammar notation. */
  toGbnf(): string {
    const root: Rule = { options: this.mayEnd ? [[]] : [] };
    for (const first of this.stacks) {
      const items: Item[] = [];
      for (let stack: Stack | undefined = first; stack; stack = stack.rest) items.push(stack.item);
      root.options.push(items);
    }
    const names = new Map([[root, "root"]]);
    const write = (item: Item): string => {
      if (typeof item === "string") return `"${item.replace(/[^\w ]/gu, (c) => escaped(c.codePointAt(0)!))}"`;
      if (!isRule(item)) return `[${item.ranges.map((range) => range.map(escaped).join("-")).join("")}]`;
      if (!names.has(item)) names.set(item, `r${names.size}`);
      return names.get(item)!;
    };
    let text = "";
    for (const [rule, name] of names) {
      text += `${name} ::= ${rule.options.map((option) => option.map(write).join(" ") || '""').join(" | ")}\n`;
    }
    return text;
  }

  private step(character: string): Position {
    const next: (Stack | undefined)[] = [];
    for (const { item, rest } of this.stacks) {
      if (typeof item === "string") {
        if (item.startsWith(character)) next.push(this.push(item.slice(character.length), rest));
      } else if (!isRule(item) && includes(item.ranges, character)) next.push(rest);
    }
    return new Position(next, this.known);
  }

  private push(item: Item, rest: Stack | undefined): Stack {
    const above = this.known.get(rest) ?? new Map<Item, Stack>();
    const stack = above.get(item) ?? { item, rest };
    this.known.set(rest, above.set(item, stack));
    return stack;
  }
}

function escaped(code: number): string {
  return `\\U${code.toString(16).padStart(8, "0")}`;
}
