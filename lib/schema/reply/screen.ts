/* Tells why a reply to a typed method is not an answer at all. Each function gives a message for the model. */

import type { DecodeOptions } from "../codec/decode";
import type { Shape } from "../codec/shape";
import { vocabularyOf } from "../codec/vocabulary";
import { admitsOmission, hasElidedList, isPresented, isRefusal, isStandIn, retracts } from "./doubts";
import { ECHO, holdsTemplate, isEcho } from "./echo";
import { hasCallSyntax, isCallJson, LEAKED_CALL, startsCallJson } from "./leaked-call";
import { UNFINISHED_REASONING, type Candidate, type Scan } from "./scan";
import { EMPTY } from "./text";

/** What a reply should hold. */
export interface Expectation {
  /** See `ReadOptions.repeated`. */
  repeated?: boolean;
  shape: Shape;
  repair: DecodeOptions["repair"];
  /** A key that the value may come under, and whether the model was asked to put it there. */
  wrapper?: { key: string; expected: boolean };
}

type Tools = readonly string[];

const UNFINISHED_LIST = "the reply leaves items out; give every item, as JSON and nothing else";

function valueProblem(
  json: unknown,
  text: string,
  { shape, wrapper, repeated }: Expectation,
  tools: Tools,
): string | undefined {
  const isDeclared = (key: string): boolean => vocabularyOf(shape).keys.has(key) || key === wrapper?.key;
  const isOpen = shape.options.some(({ rest, kind }) => (kind === "array" ? rest?.rest : rest) !== undefined);
  if (isCallJson(json, { tools, isDeclared, isOpen })) return LEAKED_CALL;
  const wrapperKey = wrapper?.expected ? wrapper.key : undefined;
  return isEcho(json, shape, wrapperKey) || (!repeated && holdsTemplate(json, text, shape))
    ? ECHO
    : undefined;
}

/** For a reply whose `text` is this JSON and nothing else. */
export function jsonProblem(
  json: unknown,
  text: string,
  expectation: Expectation,
  tools: Tools,
): string | undefined {
  if (!/\S/.test(text)) return EMPTY;
  return (
    valueProblem(json, text, expectation, tools) ??
    (hasElidedList(text, expectation.repeated) ? UNFINISHED_LIST : undefined)
  );
}

/** For any other reply, before its JSON is decoded. */
export function replyProblem(
  { text, prose, candidates, problem }: Scan,
  expectation: Expectation,
  tools: Tools,
): string | undefined {
  if (problem === UNFINISHED_REASONING) return problem;
  if (problem) return hasCallSyntax(text, tools) || startsCallJson(text, tools) ? LEAKED_CALL : undefined;
  if (text.trim() === "") return EMPTY;
  // A string inside the answer may hold anything, so only the outline of the JSON is looked at.
  if (hasCallSyntax(prose, tools)) return LEAKED_CALL;
  for (const { json } of candidates) {
    const found = valueProblem(json, text, expectation, tools);
    if (found) return found;
  }
  return hasElidedList(text, expectation.repeated) ? UNFINISHED_LIST : undefined;
}

/** For the candidates that were meant as the answer, which all agree. */
export function answerProblem(answers: Candidate[], prose: string): string | undefined {
  if (isRefusal(prose) || !answers.some(({ before, after }) => isPresented(before, after)))
    return "the text round the JSON does not present it as the answer; give the answer as JSON and nothing else";
  const last = answers.at(-1)!;
  const ending = prose.split(/\{\}|\[\]/).pop()!;
  if (retracts(ending) || isStandIn(last.json, prose, last.before))
    return "the text round the JSON takes it back; give the right answer as JSON and nothing else";
  return answers.some(({ json, after }) => admitsOmission(json, prose, after)) ? UNFINISHED_LIST : undefined;
}
