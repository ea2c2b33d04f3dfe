import { type AST, parseRegExpLiteral } from "@eslint-community/regexpp";
import {
  choice,
  complement,
  includes,
  type Item,
  Position,
  type Range,
  rangesOf,
  repeat,
  sequence,
} from "./grammar";

/** JSON has a short escape for each of these; no other control character is ever written. */
const ESCAPED = '"\\\n\r\t';
const DIGITS: Range = [0x30, 0x39];
const CLASSES: Record<string, Range[]> = {
  any: complement(rangesOf("\n\r\u2028\u2029")),
  digit: [DIGITS],
  space: rangesOf(" \t\n\r"),
  word: [DIGITS, [0x41, 0x5a], [0x61, 0x7a], ...rangesOf("_")],
};

/** One character from `ranges`, as it is written inside a JSON string. */
export function stringCharacter(ranges: readonly Range[] = complement([])): Item {
  const plain = complement([...complement(ranges), [0, 0x1f], ...rangesOf(ESCAPED)]);
  const escapes = [...ESCAPED].filter((character) => includes(ranges, character)).map(inString);
  if (plain.length + escapes.length === 0) throw new SyntaxError("No character fits");
  return choice(...(plain.length > 0 ? [{ ranges: plain }] : []), ...escapes);
}

/**
 * The inside of a JSON string that matches a regular expression. Undefined if a grammar cannot say it
 * (lookaround, backreferences, `\b`, `\p`); the check of the finished value still applies the pattern.
 */
export function patternGrammar(pattern: string): Item | undefined {
  try {
    const { alternatives } = parseRegExpLiteral(new RegExp(pattern, "u")).pattern;
    return choice(...alternatives.map(anchored));
  } catch (error) {
    if ((error as Error).name === "SyntaxError") return undefined;
    throw error;
  }
}

function anchored({ elements }: AST.Alternative): Item {
  const [start, end] = [elements[0]?.raw === "^", elements.at(-1)?.raw === "$"];
  const anything = repeat(stringCharacter());
  const inside = elements.slice(start ? 1 : 0, end ? -1 : undefined).map(translate);
  return sequence(start ? "" : anything, ...inside, end ? "" : anything);
}

function translate(node: AST.Element): Item {
  switch (node.type) {
    case "Character":
      return inString(String.fromCodePoint(node.value));
    case "Group":
    case "CapturingGroup":
      return choice(...node.alternatives.map(({ elements }) => sequence(...elements.map(translate))));
    case "Quantifier": {
      const item = translate(node.element);
      // Such as (a*)*, which would be left recursion.
      if (node.max > 1 && Position.start(sequence(item)).accepts("")) throw new SyntaxError(node.raw);
      return repeat(item, node.min, node.max);
    }
    default:
      return stringCharacter(characters(node));
  }
}

function characters(node: AST.Node): Range[] {
  if (node.type === "Character") return [[node.value, node.value]];
  if (node.type === "CharacterClassRange") return [[node.min.value, node.max.value]];
  const ranges =
    node.type === "CharacterClass"
      ? node.elements.flatMap(characters)
      : node.type === "CharacterSet" && CLASSES[node.kind];
  if (!ranges) throw new SyntaxError(node.raw);
  return "negate" in node && node.negate ? complement(ranges) : ranges;
}

function inString(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}
