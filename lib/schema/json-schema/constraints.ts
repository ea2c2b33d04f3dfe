import { IssueTree, mismatch, plural } from "../codec/issues";
import { canonical } from "../json";
import type { Constraint, Shape } from "../codec/shape";
import { compilePattern } from "./merge";
import type { Schema } from "../types";

/** The keywords that limit a value without changing its type, by the JSON type that they apply to. */
export const CONSTRAINT_KEYWORDS = {
  number: ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
  string: ["minLength", "maxLength", "pattern", "format"],
  array: ["minItems", "maxItems", "uniqueItems"],
  object: ["minProperties", "maxProperties"],
} as const;

const bound =
  (words: string, holds: (value: number, limit: number) => boolean) =>
  (limit: number) =>
  (value: number): string | undefined =>
    holds(value, limit) ? undefined : `${words} ${limit}`;

const counted =
  <T>(side: "least" | "most", noun: string, count: (value: T) => number) =>
  (limit: number) =>
  (value: T): string | undefined => {
    const actual = count(value);
    const holds = side === "least" ? actual >= limit : actual <= limit;
    return holds ? undefined : `at ${side} ${plural(limit, noun)} (not ${actual})`;
  };

/** JSON Schema counts code points. */
const characters = (text: string): number => text.replace(/[\ud800-\udbff][\udc00-\udfff]/g, "_").length;
const items = (list: unknown[]): number => list.length;
const properties = (object: object): number => Object.keys(object).length;

function isMultiple(value: number, divisor: number): boolean {
  const quotient = value / divisor;
  // 0.07 / 0.01 is not quite 7.
  return Math.abs(quotient - Math.round(quotient)) <= Math.abs(quotient) * 2 * Number.EPSILON;
}

/** Undefined for a format that JSON Schema does not define, which is then only a hint to the model. */
function formatTest(name: string): ((text: string) => boolean) | undefined {
  // The library's own test for this one takes exponential time, and refuses localhost.
  if (name === "url") return (text) => URL.canParse(text);
  const { format } = require("./library") as typeof import("./library");
  return Object.hasOwn(format, name) ? format[name] : undefined;
}

const MAKERS: Record<string, (setting: never) => Constraint | undefined> = {
  minimum: bound("at least", (value, limit) => value >= limit),
  maximum: bound("at most", (value, limit) => value <= limit),
  exclusiveMinimum: bound("more than", (value, limit) => value > limit),
  exclusiveMaximum: bound("less than", (value, limit) => value < limit),
  multipleOf: bound("a multiple of", isMultiple),
  minLength: counted("least", "character", characters),
  maxLength: counted("most", "character", characters),
  minItems: counted("least", "item", items),
  maxItems: counted("most", "item", items),
  minProperties: counted("least", "key", properties),
  maxProperties: counted("most", "key", properties),
  uniqueItems: (wanted: boolean) => (list: unknown[]) =>
    !wanted || new Set(list.map(canonical)).size === list.length ? undefined : "items that all differ",
  pattern(source: string) {
    const pattern = compilePattern(source);
    return (text: string) => (pattern.test(text) ? undefined : `a string that matches /${source}/`);
  },
  format(name: string) {
    const test = formatTest(name);
    return test && ((text: string) => (test(text) ? undefined : `a string in the format "${name}"`));
  },
};

function compile(schema: Schema, keywords: readonly string[]): Constraint[] {
  return keywords.flatMap((keyword) =>
    schema[keyword] === undefined ? [] : (MAKERS[keyword]!(schema[keyword] as never) ?? []),
  );
}

function keywordsOf({ kind, isCollection, schema }: Shape): readonly string[] {
  if (kind === "array" && isCollection) return ["minItems", "maxItems"];
  const type = kind === "literal" ? (schema.type === "integer" ? "number" : schema.type) : kind;
  return CONSTRAINT_KEYWORDS[type as "number"] ?? [];
}

/** `value` is of the shape's kind: a number, string, array or plain object. */
export function checkConstraints(shape: Shape, value: unknown): IssueTree | undefined {
  const constraints = (shape.constraints ??= compile(shape.schema, keywordsOf(shape)));
  return constraints.length === 0 ? undefined : applyConstraints(constraints, value);
}

function applyConstraints(constraints: Constraint[], value: unknown): IssueTree | undefined {
  let broken: string | undefined;
  for (let index = 0; index < constraints.length; index++) {
    const expected = constraints[index]!(value as never);
    if (expected !== undefined) broken = broken ? `${broken} and ${expected}` : expected;
  }
  return broken === undefined ? undefined : mismatch(broken, value);
}

/** Checks a value that is the same in a program and in JSON, converting nothing. */
export function checkScalar(shape: Shape, value: unknown): IssueTree | undefined {
  switch (shape.kind) {
    case "string":
      return typeof value === "string" ? checkConstraints(shape, value) : mismatch(shape, value);
    case "number": {
      const fits = shape.schema.type === "integer" ? Number.isSafeInteger(value) : Number.isFinite(value);
      if (fits) return checkConstraints(shape, value);
      const isHuge = typeof value === "bigint" || Number.isInteger(value);
      return mismatch(isHuge ? "a number that can be held exactly, between -2^53 and 2^53" : shape, value);
    }
    case "boolean":
      return typeof value === "boolean" ? undefined : mismatch(shape, value);
    case "literal":
      return shape.literals!.has(value as never) ? checkConstraints(shape, value) : mismatch(shape, value);
    default:
      return shape.kind === "null" && value === null ? undefined : mismatch(shape, value);
  }
}

/** Checks a key that no property declares against `propertyNames`. */
export function checkKey({ keys }: Shape, key: string): IssueTree | undefined {
  const failures = keys?.options.map((option) => checkScalar(option, key));
  if (!failures?.every(Boolean)) return undefined;
  return new IssueTree((quote) => `as a key, ${(failures[0] ?? mismatch(keys!, key)).message!(quote)}`);
}

export function checkBigint(shape: Shape, value: bigint): IssueTree | undefined {
  const literal = shape.schema.const;
  return literal === undefined || literal === String(value) ? undefined : mismatch(shape, String(value));
}
