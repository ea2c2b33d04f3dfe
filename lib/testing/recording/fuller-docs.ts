// When version 1 was recorded, parts of doc comments did not reach the model: the words after a tag, for example,
// and the comment of a subclass. Such a recording matches a request that has all of its text, and further paragraphs.
import { CALLING_CONVENTION } from "./wording";

/** The address of a `{@link}` was left out too. */
export const withoutAddresses = (text: string): string => text.replace(/ \(\w+:\/\/\S*?\)/g, "");

const split = (text: string, separator: RegExp): string[] =>
  withoutAddresses(text).split(separator).filter(Boolean);

function isSubsequence(some: readonly string[], all: readonly string[]): boolean {
  return all.reduce((found, each) => (each === some[found] ? found + 1 : found), 0) === some.length;
}

/** Notes without their paths, since a type that occurs twice is now described only where it first occurs. */
const textsOf = (notes: string): string[] => split(notes, /\n/).map((line) => line.replace(/^\S+: /, ""));

/** Whether a tool's description is the recorded one, but for added paragraphs. */
export function extendsDescription(recorded: string, now: string): boolean {
  const separator = /\n\n|\n(?=Returns: )/;
  return isSubsequence(split(recorded, separator), split(now, separator));
}

/** Whether a method's system prompt is the recorded one, but for additions to its doc comments. */
export function extendsPrompt(recorded: string, now: string): boolean {
  const [docsWere, methodWas, restWas = ""] = recorded.split(CALLING_CONVENTION);
  const [docs, method, rest = ""] = now.split(CALLING_CONVENTION);
  if (method === undefined || method !== methodWas) return false;
  // The notes on the parameters end at a blank line. The "system" option follows, and must be as it was.
  const notes = rest.split("\n\n", 1)[0]!;
  const system = rest.slice(notes.length);
  const present = new Set(textsOf(notes));
  return (
    restWas.endsWith(system) &&
    isSubsequence(split(docsWere!, /\n\n/), split(docs!, /\n\n/)) &&
    textsOf(restWas.slice(0, restWas.length - system.length)).every((text) => present.has(text))
  );
}
