/*
 * Signs that JSON which fits the type is still not the answer. A false alarm costs one more request, and a
 * missed one returns a wrong value, so the patterns lean towards alarm.
 */

import { isObject } from "../json";

const words = (...patterns: string[]): RegExp => new RegExp(`\\b(?:${patterns.join("|")})(?!\\w)`, "i");

const EXAMPLE = words(
  String.raw`examples?|e\.g|for instance|such as|like|samples?|templates?|placeholders?|dummy|hypothetical(?:ly)?`,
  String.raw`suppose|assuming|imagine|typical|normally|maybe|perhaps|if|once|otherwise|would look|should look|should be (?:shaped|formatted|structured)|analysis>|draft`,
  String.raw`(?:expected|required|this|following|output|response|reply) (?:json )?(?:format|form|shape|structure|schema)(?= is| should| must)`,
  String.raw`(?:use|follow|(?:reply|respond|answer|return|send|provide)(?: \w+)? (?:in|with|as|using)) (?:this|the)(?: \w+)? (?:format|form|shape|structure|schema)`,
  String.raw`(?<=^\W*(?:the |my )?)(?:format|schema)|will (?:reply|respond|answer)`,
  String.raw`ejemplo|exemple|exemplo|esempio|beispiel|voorbeeld`,
);
const EXAMPLE_IN_OTHER_SCRIPTS = /例如|示例|比如|例えば|예를|예시|пример/i;
const NEGATION = /\b(?:not|never|cannot|instead of|rather than)\b|n['’]t\b/i;
const REFUSAL = words(
  String.raw`I (?:cannot|can not|can['’]t|will not|won['’]t|am unable|am not able)|I['’]m (?:unable|not able)`,
  String.raw`I (?:do not|don['’]t) (?:have|know|see)|(?:please|(?:could|can) you) (?:send|provide|share|paste|upload|attach|give|clarify|specify|tell)`,
);
const DISOWNED = words(
  String.raw`(?:is|are|was|['’]s) (?:only |just |merely )?(?:an? |the )?(?:example|sample|template|placeholder|dummy|made.up|fictional|fictitious|format|wrong|incorrect)s?`,
);
const RETRACTION =
  /(?:^|[.!\n])[\s`*(]{0,20}(?:(?:but|no|oh|hmm),? )?(?:wait|actually|correction|oops|sorry|scratch that|my mistake|on second thought)\**[,:.!—]|\bI (?:forgot|miscalculated|misread|made (?:a mistake|an error))\b/i;
const STAND_IN = words(
  String.raw`as (?:an? )?placeholders?(?! for your)|(?:placeholder|dummy|made.up) (?:values?|data)`,
);
const NOT_FOUND = words(
  String.raw`(?:could(?: not|n['’]t)|did(?: not|n['’]t)|unable to) (?:find|locate|determine|see)(?! anything\b| any (?:\w+ )?\w+s\b)`,
  String.raw`no \w+ (?:was|is) (?:attached|provided|given|included)`,
);
const LEFT_OUT = words(String.raw`left (?:it |that |them )?out|omitted (?:it|that|them)`);
const PRESENTING =
  /(?:\b(?:is|are|be|get|gives?|found|returns?|answer|result|output|json)|[^\p{L}\s]|^)\s*$/iu;

/** Words by which a model admits that it left values out. */
export const OMISSION = words(
  String.raw`and so (?:on|forth)|etc|truncated|omitted|for brevity|to be continued|continue[sd]?|incomplete|partial (?:list|results?)`,
  String.raw`(?:\d+|many|several|and) (?:more|others)|(?:more|remaining|other|additional) (?:\d+ )?(?:items|rows|entries|results|records|values|here|follow)`,
  String.raw`shortened|abridged|no[tn].exhaustive|(?:here are|only) (?:a few|some) of|part \d+ of \d+|ask for the others`,
  String.raw`(?:the )?rest (?:of|here|follows?)|the rest|first (?:\d+|few|two|three|five|ten)`,
);

const DOTS = String.raw`(?:\.\.\.|…)`;
const HOW_MANY_MORE = String.raw`(?:\d+ (?:more|other|additional|remaining)|for brevity|(?:rest|others|remaining \w+) omitted)`;
const LAST_ITEMS = [
  String.raw`[[(]?${DOTS}[\])]?|<more[\w ]*>`,
  // A bare "etc" is the name of a folder.
  String.raw`(?!etc")${DOTS}? ?\(?(?:etc\.?|and so on|(?:and )?\d+ more(?: \w+)?|truncated)\)?${DOTS}?`,
  String.raw`${DOTS}[^"]{0,40}${HOW_MANY_MORE}[^"]{0,60}|[[(][\w ]{0,40}${HOW_MANY_MORE}[\w ]{0,60}[\])]`,
];
/** A list whose last item stands for the others, such as `"..."` or `"and 20 more"`. */
const ELIDED_END = new RegExp(String.raw`,\s*"(?:${LAST_ITEMS.join("|")})"\s*\]`, "i");
/** The same with a record, `{"name": "..."}`, which may also be a subtitle. */
const ELIDED_RECORD = new RegExp(String.raw`,\s*\{(?:\s*"[^"]{1,60}"\s*:\s*"${DOTS}"\s*,?)+\s*\}\s*\]`);
/** Dots before the last item or two, among items that start alike. In the words of a sentence, they are a word. */
const ELIDED_MIDDLE = new RegExp(
  ["\\p{Lu}", "\\p{Ll}", "\\d"]
    .map((first) => `"${first}[^"]{0,80}"`)
    .map((item) => String.raw`"${DOTS}"(?<=${item},\s*"${DOTS}")(?:,\s*${item}){1,2}\s*\]`)
    .join("|"),
  "u",
);

/** Whether a list in this JSON text has an item that stands for others. */
export function hasElidedList(text: string, repeated = false): boolean {
  if (ELIDED_END.test(text)) return true;
  const hasDots = text.includes('"..."') || text.includes('"…"');
  return hasDots && !repeated && (ELIDED_RECORD.test(text) || ELIDED_MIDDLE.test(text));
}

/** The last sentence or line before some JSON, without the fence that opens it. */
function leadIn(before: string): string {
  const text = before.replace(/```\w+\s*$/, "").replace(/[`*\s]+$/, "");
  return text.split(/(?<!e\.g)[.!?]\s+(?=\S)|\n/).pop()!;
}

/** Whether the words before some JSON offer it as an example, a format or a guess. */
export function introducesExample(before: string): boolean {
  const lead = leadIn(before);
  // A sentence that has ended is about something else, unless it points ahead.
  if (/[.!?]$/.test(lead) && !/\b(?:example|e\.g|template|below|following)\b/i.test(lead)) return false;
  const clause = lead.split(/[,;] (?:so|but|and) /).pop()!;
  return EXAMPLE.test(lead) || EXAMPLE_IN_OTHER_SCRIPTS.test(lead) || NEGATION.test(clause);
}

/** Whether the text on either side of some JSON presents it as the answer. */
export function isPresented(before: string, after: string): boolean {
  if (introducesExample(before) || DISOWNED.test(after)) return false;
  // In the middle of a sentence, in whatever language, it needs a word or a colon that presents it.
  const isMidSentence = /^[`*]* *,? *\p{L}/u.test(after) && !/\n[ `*]*$/.test(before);
  return !isMidSentence || PRESENTING.test(leadIn(before));
}

/** Whether the words after some JSON correct it. */
export function retracts(after: string): boolean {
  return RETRACTION.test(after);
}

/** Whether the prose says that the model found nothing, and the JSON has a value all the same. */
export function isStandIn(json: unknown, prose: string, before: string): boolean {
  if ((!STAND_IN.test(prose) && !NOT_FOUND.test(prose)) || LEFT_OUT.test(prose)) return false;
  const values = leavesOf(json);
  // These say "nothing" themselves, so the prose only explains them.
  if (values.some((value) => value === null || value === false)) return false;
  const lead = leadIn(before);
  const isBlank = values.every((value) => /^(?:0|n\/a|unknown|)$/i.test(String(value)));
  return isBlank || STAND_IN.test(prose) || (lead.endsWith(".") && NOT_FOUND.test(lead));
}

/** The scalars in some JSON, with `null` for an empty list or object. */
function leavesOf(json: unknown): unknown[] {
  if (typeof json !== "object" || json === null) return [json];
  const parts = Object.values(json);
  return parts.length === 0 ? [null] : parts.flatMap(leavesOf);
}

/** Whether a list in a sentence is the numbers of its sources, as in "It takes 30 days [1, 2]." */
export function isCitation(json: unknown, before: string): boolean {
  if (!Array.isArray(json) || json.length > 3 || !/\p{L} ?$/u.test(before)) return false;
  const ascends = json.every(
    (each, at) => Number.isInteger(each) && each > (json[at - 1] ?? 0) && each < 100,
  );
  const isObjectOfVerb = /\b(?:becomes|yields|produces|equals|were|as|(?<!according )to|list|array) $/i.test(
    before,
  );
  return ascends && !isObjectOfVerb && !PRESENTING.test(before);
}

/** Whether the model says that it cannot answer, or asks for more input. */
export function isRefusal(prose: string): boolean {
  return REFUSAL.test(prose);
}

/** Whether the JSON has a list, and the text round it says that the list is not whole. */
export function admitsOmission(json: unknown, prose: string, after: string): boolean {
  const hasList = Array.isArray(json) || (isObject(json) && Object.values(json).some(Array.isArray));
  return hasList && (OMISSION.test(prose) || /^[\s`,(]*(?:\.\.\.|…)/.test(after));
}
