import { Decoder } from "../codec/decode";
import { describe, IssueTree, notAnAnswer, rejected, show, showChoices } from "../codec/issues";
import { canonical, isObject, survey, type Fields } from "../json";
import { declaresSome, retractsAnswer } from "../codec/keys";
import { MAX_LENGTH, TOO_DEEP } from "../limits";
import { isCitation } from "./doubts";
import { escapeProblem } from "./escapes";
import { scalarReadings, unfence } from "./prose";
import { answerProblem, jsonProblem, replyProblem, type Expectation } from "./screen";
import { vocabularyOf } from "../codec/vocabulary";
import { parseExact, parseWhole, scanReply, type Candidate, type Scan } from "./scan";
import { checkRules } from "../codec/class-rules";
import type { Shape } from "../codec/shape";
import type { Checked } from "../types";

interface Attempt {
  json: unknown;
  /** Or an `IssueTree`. */
  value: unknown;
  decoder: Decoder;
}

type Outcome = Checked | Promise<Checked>;

const AMBIGUOUS = "the reply holds more than one answer; give exactly one";

/** Keys that models write in place of the wrapper's. */
const WRAPPER_SYNONYM = /^(?:answer|final_?answer|value|output)$/i;

export function tooLong(text: string): Checked<never> | undefined {
  if (text.length <= MAX_LENGTH) return undefined;
  return rejected(`the text has ${text.length} characters, more than the limit of ${MAX_LENGTH}`);
}

/** Decodes JSON that is already parsed. */
export function readJson(expectation: Expectation, json: unknown): Outcome {
  const { tooDeep, hugeNumbers } = survey(json);
  return tooDeep ? rejected(`the value is ${TOO_DEEP}`) : settle(unwrap(expectation, json, hugeNumbers));
}

/** Decodes the one answer in a model's text. `tools` has the names on offer, if the text is a whole reply. */
export function readText(expectation: Expectation, text: string, tools?: readonly string[]): Outcome {
  const refusal = tooLong(text);
  if (refusal) return refusal;
  const badEscape = escapeProblem(text);
  if (badEscape) return rejected(badEscape, text);
  const losesOrder = vocabularyOf(expectation.shape).hasMap && /"\d+"\s*:/.test(text);
  const exact = losesOrder ? undefined : parseExact(text);
  if (exact !== undefined) {
    const problem = tools && jsonProblem(exact, text, expectation, tools);
    return problem ? notAnAnswer(problem, text) : settle(unwrap(expectation, exact, false));
  }
  const quoted = parseString(text);
  if (quoted === undefined) return readAmongProse(expectation, text, tools);
  const problem = tools && jsonProblem(parseWhole(quoted), quoted, expectation, tools);
  return problem ? notAnAnswer(problem, text) : settle(readQuoted(expectation, quoted));
}

function readAmongProse(expectation: Expectation, text: string, tools?: readonly string[]): Outcome {
  const { shape, wrapper } = expectation;
  const listExpected = shape.options.some(({ kind }) => kind === "array" || kind === "unknown");
  const isLabel = (word: string): boolean => vocabularyOf(shape).labels.has(word.toLowerCase());
  const reply = scanReply(text, { listExpected, isLabel, keepsOrder: vocabularyOf(shape).hasMap });
  const problem = tools && replyProblem(reply, expectation, tools);
  if (problem) return notAnAnswer(problem, text);
  if (reply.problem) return rejected(reply.problem, text);

  const answers = answersAmong(expectation, reply.candidates, listExpected);
  if (answers.length > 0) {
    const readings = answers.map(({ reading }) => reading);
    // Two equal objects for a list may be one item given twice, or two items.
    const areItems =
      answers.length > 1 &&
      readings.some(
        ({ json, value }) => Array.isArray(value) && isObject(json) && !wrapperKey(expectation, json),
      );
    if (areItems || !agreed(readings)) return rejected(AMBIGUOUS, text);
    if (reply.hasDebris) return rejected("the JSON is invalid: a bracket or key stands outside it", text);
    const doubt = answerProblem(answers, reply.prose);
    return doubt ? notAnAnswer(doubt, text) : settle(readings[0]!);
  }
  const bare = wrapper?.expected ? readBare(expectation, reply) : undefined;
  if (bare) return settle(bare);
  // Such JSON does not fit, or it would be among the answers. Its issues say more than the message below.
  const other = reply.candidates.find(({ inline }) => !inline);
  if (other) return settle(unwrap(expectation, other.json, true));
  return rejected(`expected JSON: ${describeReply(expectation)}, got ${show(reply.text.trim())}`, text);
}

function describeReply({ shape, wrapper }: Expectation): string {
  return (wrapper?.expected ? `{"${wrapper.key}": …} holding ` : "") + describe(shape);
}

function attempt({ shape, repair }: Expectation, json: unknown, hugeNumbers: boolean): Attempt {
  const decoder = new Decoder({ repair, hugeNumbers });
  return { json, value: decoder.decode(shape, json), decoder };
}

function succeeded({ value }: Attempt): boolean {
  return !(value instanceof IssueTree);
}

function settle({ json, value, decoder }: Attempt): Outcome {
  if (value instanceof IssueTree) return { ok: false, issues: value.issues(), value: withoutBigints(json) };
  if (!decoder.instances) return { ok: true, value };
  return checkRules(value, decoder.instances).then((issues) =>
    issues.length === 0 ? { ok: true, value } : { ok: false, issues, value: withoutBigints(json) },
  );
}

/** What came goes into events and errors, which must be plain JSON. */
function withoutBigints(json: unknown): unknown {
  if (!survey(json).hugeNumbers) return json;
  return JSON.parse(
    JSON.stringify(json, (_key, part: unknown) => (typeof part === "bigint" ? String(part) : part)),
  );
}

function wrapperKey({ wrapper }: Expectation, json: unknown): string | undefined {
  if (!wrapper || !isObject(json)) return undefined;
  if (Object.hasOwn(json, wrapper.key)) return wrapper.key;
  return wrapper.expected ? Object.keys(json).find((key) => key.toLowerCase() === wrapper.key) : undefined;
}

/** Reads the value with or without its wrapper. The form that was asked for wins if it is exact. */
function unwrap(expectation: Expectation, json: unknown, hugeNumbers: boolean): Attempt {
  const key = wrapperKey(expectation, json);
  if (key === undefined) return withoutWrapper(expectation, json, hugeNumbers);
  const { expected } = expectation.wrapper!;
  const others = Object.keys(json as object).filter((other) => other !== key);
  const inner = (json as Record<string, unknown>)[key];
  const asked = attempt(expectation, expected ? inner : json, hugeNumbers);
  if (expected ? others.length === 0 && succeeded(asked) : others.length > 0) return asked;
  if (!expected && succeeded(asked) && !asked.decoder.repaired) return asked;

  const unasked = attempt(expectation, expected ? json : inner, hugeNumbers);
  const isRepeated = others.some((other) => other.toLowerCase() === key.toLowerCase());
  const retraction = expected && others.find((other) => retractsAnswer(other, (json as Fields)[other]));
  if (retraction)
    return {
      ...asked,
      value: new IssueTree(() => `unknown key ${show(retraction)}; give the whole answer alone`),
    };
  if (isRepeated || (succeeded(asked) && succeeded(unasked) && !agreed([asked, unasked]))) {
    return { ...asked, value: new IssueTree(() => AMBIGUOUS) };
  }
  // A dictionary would take the wrapper for data, as in {"result": "oak"}.
  const mayBeData = !expected || expectation.shape.options.some(({ properties }) => properties.has(key));
  return mayBeData && succeeded(unasked) ? unasked : asked;
}

function withoutWrapper(expectation: Expectation, json: unknown, hugeNumbers: boolean): Attempt {
  const direct = attempt(expectation, json, hugeNumbers);
  if (
    succeeded(direct) ||
    !expectation.wrapper?.expected ||
    !isObject(json) ||
    mentionsProperty(expectation.shape, json)
  )
    return direct;
  const renamed = underOtherKey(expectation, json, hugeNumbers);
  if (renamed && succeeded(renamed)) return renamed;
  const keys = showChoices(Object.keys(json)) || "no keys";
  return {
    ...direct,
    value: new IssueTree(() => `expected ${describeReply(expectation)}, got an object with ${keys}`),
  };
}

/** Reads {"answer": 42}, and a label under any one key. {"error": 404} and {"unsafe": true} are no answers. */
function underOtherKey(expectation: Expectation, json: Fields, hugeNumbers: boolean): Attempt | undefined {
  const [key, ...others] = Object.keys(json);
  if (key === undefined || others.length > 0) return undefined;
  const value = json[key];
  const isLabel =
    typeof value === "string" && expectation.shape.kind === "literal" && !retractsAnswer(key, value);
  return isLabel || WRAPPER_SYNONYM.test(key) ? attempt(expectation, value, hugeNumbers) : undefined;
}

function agreed(attempts: Attempt[]): boolean {
  if (attempts.length === 1) return true;
  const compared = attempts.every(succeeded) ? "value" : "json";
  return new Set(attempts.map((each) => canonical(each[compared]))).size === 1;
}

/** The candidates that were meant as the answer, even if they fail: a valid one may be only an example. */
function answersAmong(
  expectation: Expectation,
  candidates: Candidate[],
  listExpected: boolean,
): (Candidate & { reading: Attempt })[] {
  const answers = candidates.flatMap((candidate) => {
    const { json, inline } = candidate;
    const reading = unwrap(expectation, json, true);
    const isMeant = isObject(json)
      ? wrapperKey(expectation, json) !== undefined || mentionsProperty(expectation.shape, json)
      : listExpected ||
        (json as unknown[]).some((item) => isObject(item) && mentionsProperty(expectation.shape, item));
    // `[1]`, `[ ]` and `{}` are common in prose.
    const parts = Object.values(json as object);
    const isNote =
      Array.isArray(json) &&
      parts.length === 1 &&
      (typeof parts[0] === "number" || (!listExpected && !isObject(parts[0])));
    const isSlight = inline && (parts.length === 0 || isNote || isCitation(json, candidate.before));
    return isMeant || succeeded(reading)
      ? [{ ...candidate, reading, isSlight, isFirm: !isSlight && (!inline || isObject(json)) }]
      : [];
  });
  if (answers.every(({ isSlight }) => isSlight)) return [];
  const hasFirm = answers.some(({ isFirm }) => isFirm);
  return answers.filter(({ isSlight }) => !(hasFirm && isSlight));
}

function mentionsProperty(shape: Shape, json: Record<string, unknown>): boolean {
  return shape.options
    .flatMap((option) => (option.kind === "array" ? (option.rest?.options ?? []) : [option]))
    .some((option) => option.kind === "object" && (option.rest !== undefined || declaresSome(option, json)));
}

function parseString(text: string): string | undefined {
  try {
    return text.trimStart().startsWith('"') ? (JSON.parse(text) as string) : undefined;
  } catch {
    return undefined;
  }
}

/** The whole reply is a JSON string: the reply encoded twice, or a value that lacks its wrapper. */
function readQuoted(expectation: Expectation, quoted: string): Attempt {
  const inner = parseWhole(quoted);
  return wrapperKey(expectation, inner) === undefined
    ? attempt(expectation, quoted, true)
    : unwrap(expectation, inner, true);
}

/** A scalar that came with no JSON round it. Undefined unless it is the whole of what the model said. */
function readBare(expectation: Expectation, reply: Scan): Attempt | undefined {
  const { shape } = expectation;
  const text = unfence(reply.text.trim());
  const quoted = parseString(text);
  if (quoted !== undefined) return readQuoted(expectation, quoted);
  if (shape.kind === "string")
    return reply.candidates.length === 0 ? attempt(expectation, text, true) : undefined;
  if (text === "null") return attempt(expectation, null, true);
  // Any prose, even an apology, would pass for such a value.
  if (shape.options.some(({ kind }) => kind === "string" || kind === "unknown")) {
    const scalar = parseWhole(`[${text}]`) as unknown[] | undefined;
    return scalar?.length === 1 && !/^[A-Z]/.test(text) ? attempt(expectation, scalar[0], true) : undefined;
  }
  const readings = scalarReadings(shape, text).map((each) => attempt(expectation, each, true));
  return (
    readings.find(succeeded) ??
    (/^\S+$/.test(text) && reply.candidates.length === 0 ? readings[0] : undefined)
  );
}
