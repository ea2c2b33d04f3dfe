/* Escapes that are valid JSON, but give a control character where the model meant something else. */

import { canonical } from "../json";
import { scanReply } from "./scan";

/** `\u0000e9` was meant as `\u00e9`, and not as a NUL character and "e9". */
const PADDED = /(?<!\\)(?:\\\\)*\\u0000[\da-f]{2}/i;

/** Without its first letter, none of these is a word that a line or a column might start with. */
const COMMANDS = [
  "frac|forall|beta|binom|boxed|bigcup|bigcap|bmod|bullet|nabla|notin",
  "times|theta|tfrac|triangle|therefore|rho|right|rightarrow|rangle|rceil|rfloor",
  String.raw`(?:bar|begin|boldsymbol|text(?:bf|it|rm|tt)?|tilde)(?=\{)`,
  // These might be, so they count only between dollar signs.
  String.raw`(?<=\$(?:[^$"\n]{0,60} )?\\)(?:to|top|tan|tau|ne|neq|neg|nu|bot)(?=[^$"\n=]{0,60}\$(?![\w{(]))`,
];
/** LaTeX with a single backslash: `\frac` is a form feed and "rac". */
const LATEX = new RegExp(String.raw`\\(?<!\\\\)(?:\\\\)*(?:${COMMANDS.join("|")})(?![a-zA-Z])`);

export function escapeProblem(text: string): string | undefined {
  if (!text.includes("\\")) return undefined;
  if (text.includes("\\u0000") && PADDED.test(text))
    return "a \\u escape has more than four digits; write the character itself";
  const command = LATEX.exec(text)?.[0];
  if (!command) return undefined;
  // In the prose or the reasoning round the JSON, a single backslash is right.
  const isInJson =
    /^\s*"/.test(text) ||
    scanReply(text, { listExpected: true }).candidates.some(({ json }) => LATEX.test(canonical(json)));
  return isInJson
    ? `in JSON, ${command} starts with a control character; write each backslash as \\\\`
    : undefined;
}
