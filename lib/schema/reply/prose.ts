/* Finds a label, boolean or number that a model gave in words, with no JSON round it. */

import { stripQuotes } from "../codec/scalars";
import type { Shape } from "../codec/shape";
import { introducesExample, isRefusal } from "./doubts";

const FENCED = /^```(?:\w*[ \t]*\r?\n)?([^`]*)```$/;
const FENCED_WORD = /```\w*[ \t]*\r?\n\s*([^`\n]{1,100})\n[ \t]*```/g;
const EMPHASIS = /(?<!\w)(\*\*|`)([^*`]+)\1(?!\w)/g;
const LEAD_IN =
  /^(?:(?:so|thus|therefore),? )?(?:the |my )?(?:final |correct )?(?:answer|result|label|category|classification|verdict)(?: is:?|:)/i;
const LEAD_OUT = / is the (?:final |correct )?answer$/i;
const ANNOUNCES_ANSWER = /\b(?:is|as|answer|result):\W*$/i;
const HEDGE = /\b(?:no|not|none|never|unlikely|false|maybe|perhaps|possibly|but|or|if)\b|n['’]t\b|\?/i;
const CORRECTION = /\b(?:wait|actually|correction|on second thought)\b/i;
/** No label is longer than this with its markup, and patterns are slow on a long line. */
const LONGEST_LINE = 500;

export function unfence(text: string): string {
  return FENCED.exec(text)?.[1]?.trim() ?? text;
}

const withoutEmphasis = (line: string): string => line.replace(EMPHASIS, "$2").trim().replace(/^#+ /, "");

/** A word or number without the markup, lead-in and full stop round it. */
function stripMarkup(line: string): string {
  if (line.length > LONGEST_LINE) return line;
  const plain = withoutEmphasis(line).replace(/[.!]$/, "").replace(LEAD_IN, "").replace(LEAD_OUT, "");
  return stripQuotes(plain.trim());
}

/** The ways to read the text as one scalar, most literal first. */
export function scalarReadings(shape: Shape, text: string): string[] {
  const whole = [text, stripMarkup(text)];
  if (isRefusal(text)) return whole;
  const stated = statedAnswers(text);
  if (stated.length > 1) return whole;
  return [...whole, ...(stated.length === 1 ? stated : standaloneLabel(shape, text))];
}

/**
 * What the text sets apart as its answer: a first or last sentence such as "Answer: **True**", a word in a
 * fence, or a last line that follows a colon. More than one means that they differ.
 */
function statedAnswers(text: string): string[] {
  const sentences = text.split(/(?<=[.!])[ \t]+|\n/).filter((each) => each.trim() !== "");
  const stated: string[] = [];
  let isCorrectable = false;
  sentences.forEach((sentence, index) => {
    const isLast = index === sentences.length - 1;
    const before = sentences[index - 1]?.slice(-LONGEST_LINE) ?? "";
    if (sentence.length > LONGEST_LINE || (before.trimEnd().endsWith(":") && introducesExample(before)))
      return;
    const answer = stripMarkup(sentence);
    if (answer && LEAD_IN.test(withoutEmphasis(sentence))) {
      stated.push(answer);
      isCorrectable = !isLast && (index > 0 || CORRECTION.test(text));
    } else if (isLast && ANNOUNCES_ANSWER.test(before)) {
      stated.push(stripMarkup(sentence.replace(/^\s*[-*] (?=\D)/, "")));
    }
  });
  for (const { index, 1: word } of text.matchAll(FENCED_WORD)) {
    const before = text.slice(Math.max(0, index - LONGEST_LINE), index);
    if (ANNOUNCES_ANSWER.test(before) && !introducesExample(before)) stated.push(stripMarkup(word!));
  }
  const different = [...new Set(stated)];
  return isCorrectable && different.length === 1 ? [] : different;
}

/** A label that is the first line or the last sentence, or heads its own explanation, if no other is named. */
function standaloneLabel(shape: Shape, text: string): string[] {
  const words = (phrase: string): string =>
    ` ${phrase
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_]+/gu, " ")
      .trim()} `;
  const all = words(text);
  const labels = shape.options.flatMap(({ kind, literals }) =>
    kind === "boolean" ? ["true", "false"] : [...(literals ?? [])],
  );
  const [label, ...others] = labels.filter((each) => all.includes(words(String(each))));
  if (typeof label !== "string" || others.length > 0 || all.split(words(label)).length > 2) return [];
  const firstLine = text.split("\n", 1)[0]!;
  const places = CORRECTION.test(text) ? [] : [firstLine];
  const last = text.split(/[.!]\s|\n/).pop()!;
  if (!introducesExample(text.slice(0, text.length - last.length).slice(-LONGEST_LINE))) places.push(last);
  const [, heading, explanation = ""] = /^(.{1,100}?)(?::| [-–—]) (.*)/.exec(firstLine) ?? [];
  if (heading && explanation.split(" ").length > 2 && !HEDGE.test(explanation)) places.push(heading);
  return places.map(stripMarkup).filter((place) => place.toLowerCase() === label.toLowerCase());
}
