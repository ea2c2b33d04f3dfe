import { ToolError } from "../../index";

const MAX_PATTERN_CHARS = 1000;

/** Takes the positions in a path at which a part of the pattern may start, and gives those at which it may end. */
type Step = (path: readonly string[], starts: number[]) => number[];

const ascending = (positions: number[]): number[] => [...new Set(positions)].sort((a, b) => a - b);

const oneCharacter =
  (accepts: (character: string) => boolean): Step =>
  (path, starts) =>
    starts.filter((at) => at < path.length && accepts(path[at]!)).map((at) => at + 1);

/** `*`: any characters but a slash. */
const star: Step = (path, starts) => {
  const ends: number[] = [];
  for (let at of starts) {
    if (at <= (ends.at(-1) ?? -1)) continue;
    ends.push(at);
    while (at < path.length && path[at] !== "/") ends.push(++at);
  }
  return ends;
};

/** `**` before a slash: any number of whole folders. */
const anyFolders: Step = (path, starts) =>
  ascending([
    ...starts,
    ...path.flatMap((character, at) => (character === "/" && at >= starts[0]! ? at + 1 : [])),
  ]);

/** `**` at the end: all the rest. */
const rest: Step = (path) => [path.length];

const sequence =
  (steps: Step[]): Step =>
  (path, starts) =>
    steps.reduce((positions, step) => (positions.length > 0 ? step(path, positions) : positions), starts);

const anyOf =
  (choices: Step[]): Step =>
  (path, starts) =>
    ascending(choices.flatMap((choice) => choice(path, starts)));

/** `[a-z_]`, or `[!0-9]` for any other character. */
function characterClass(token: string): Step {
  const negated = /^\[[!^]/.test(token);
  const ranges = [...token.slice(negated ? 2 : 1, -1).matchAll(/\\?(.)(?:-\\?(.))?/gsu)];
  const isListed = (character: string): boolean =>
    ranges.some(([, first, last = first]) => character >= first! && character <= last!);
  return oneCharacter((character) => character !== "/" && isListed(character) !== negated);
}

function stepFor(token: string): Step {
  if (token === "**/") return anyFolders;
  if (token.startsWith("*")) return star;
  if (token === "?") return oneCharacter((character) => character !== "/");
  if (/^\[./s.test(token)) return characterClass(token);
  const literal = token.replace(/^\\(?=.)/s, "");
  return oneCharacter((character) => character === literal);
}

/** An escaped character, `**` as a whole folder name with its slash, a run of stars, a class, or one character. */
const TOKEN = /\\.|(?<=^|[/{,])\*\*\/|\*+|\[[!^]?.[^\]]*\]|./gsu;

/**
 * Compiles a glob with `*`, `**`, `?`, `[a-z]`, `{a,b}` and a leading `!`. Glob libraries compile to a regular
 * expression, which can backtrack for hours on a short pattern. This follows every possible position at once, so
 * the time for a path grows with its length times the pattern's.
 */
export function globMatcher(pattern: string): (path: string) => boolean {
  if (pattern.length > MAX_PATTERN_CHARS)
    throw new ToolError(`A pattern may have up to ${MAX_PATTERN_CHARS} characters.`);
  if (/\[\[:|\{\w+\.\.\w+\}/.test(pattern)) throw new ToolError("Write a range of characters as in [0-9].");
  const tokens = pattern.replace(/^!?(\.\/)?/, "").match(TOKEN) ?? ["*"];
  let at = 0;

  const readSteps = (inBraces: boolean): Step => {
    const steps: Step[] = [];
    while (at < tokens.length && !(inBraces && (tokens[at] === "," || tokens[at] === "}"))) {
      const token = tokens[at++]!;
      const isRest =
        token === "**" && (tokens[at - 2] ?? "/").endsWith("/") && /^[,}]?$/.test(tokens[at] ?? "");
      steps.push(token === "{" ? readBraces() : isRest ? rest : stepFor(token));
    }
    return sequence(steps);
  };
  const readBraces = (): Step => {
    const choices = [readSteps(true)];
    while (tokens[at++] === ",") choices.push(readSteps(true));
    if (at > tokens.length)
      throw new ToolError("The pattern has a { without a }. For the character, write \\{.");
    // As in a shell, braces without a comma are ordinary characters.
    return choices.length > 1 ? anyOf(choices) : sequence([stepFor("{"), choices[0]!, stepFor("}")]);
  };

  const whole = readSteps(false);
  const negated = pattern.startsWith("!");
  return (text) => {
    const path = [...text];
    return whole(path, [0]).includes(path.length) !== negated;
  };
}
