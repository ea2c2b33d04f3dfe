import type { Shape } from "../codec/shape";

const FENCED = /^```(?:\w*[ \t]*\r?\n)?([^`]*)```$/;
const EMPHASIS = /(?<!\w)(\*\*|`)([^*`]+)\1(?!\w)/g;
const LEAD_IN = /^(?:the )?(?:final )?(?:answer|result|label|category)(?: is:?|:)/i;

export function unfence(text: string): string {
  return FENCED.exec(text)?.[1]?.trim() ?? text;
}

/** A word or number without the markup, lead-in and full stop round it. */
export function stripMarkup(text: string): string {
  const plain = text.replace(EMPHASIS, "$2").trim().replace(LEAD_IN, "").trim().replace(/[.!]$/, "");
  return /^(["'])(.*)\1$/.exec(plain)?.[2] ?? plain;
}

/** A label that is the first line or the last sentence, in a reply that mentions no other label. */
export function standaloneLabel(shape: Shape, text: string): string | undefined {
  const words = (phrase: string): string =>
    ` ${phrase
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_]+/gu, " ")
      .trim()} `;
  const all = words(text);
  const labels = shape.options.flatMap(({ literals }) => [...(literals ?? [])]);
  const [label, ...others] = labels.filter((each) => all.includes(words(String(each))));
  if (typeof label !== "string" || others.length > 0 || all.split(words(label)).length > 2) return undefined;
  const places = [text.split("\n", 1)[0]!, text.split(/[.!]\s|\n/).pop()!];
  return places.map(stripMarkup).find((place) => place.toLowerCase() === label.toLowerCase());
}
