import { hasType } from "../../lib/schema/json-schema/intersect";
import { mergeConstraints } from "../../lib/schema/json-schema/merge";
import type { Json, Schema } from "../../lib/schema/types";
import { type Doc, paragraphs } from "./docs";
import { SignatureError } from "./signature-error";

type ValueKind = "number" | "string" | "array";

const APPLIES_TO: Record<string, ValueKind> = {
  minimum: "number",
  maximum: "number",
  exclusiveMinimum: "number",
  exclusiveMaximum: "number",
  multipleOf: "number",
  integer: "number",
  minLength: "string",
  maxLength: "string",
  pattern: "string",
  format: "string",
  minItems: "array",
  maxItems: "array",
  uniqueItems: "array",
};

/** A copy of the schema with the comment's text before its own description, and its tags as keywords. */
export function annotate(schema: Schema, doc: Doc | undefined): Schema {
  if (!doc) return schema;
  if (doc.misplaced) throw misplacedTagError(doc.misplaced);
  let result = schema;
  // A package's `@default` says what its server does with a missing key. Filling it in would change the request.
  const applyDefault = doc.isUsers ? withDefault : describeDefault;
  for (const { name, value } of doc.tags) {
    try {
      result = name === "default" ? applyDefault(result, value) : withConstraint(result, name, value);
    } catch (error) {
      if (doc.strict || !(error instanceof SignatureError)) throw error;
    }
  }
  return describe(result, doc.text);
}

export function misplacedTagError({ name, place }: NonNullable<Doc["misplaced"]>): SignatureError {
  return new SignatureError(
    `has the tag @${name} in a ${place}, where it would not be enforced`,
    "Move it into a /** … */ comment before the declaration, or put it in backticks if it is prose",
  );
}

export function describe(schema: Schema, text: string): Schema {
  return text ? { ...schema, description: paragraphs(text, schema.description) } : schema;
}

function withConstraint(schema: Schema, name: string, text: string): Schema {
  const value = valueOf(name, text);
  const constrained = value === false ? schema : constrain(schema, name, value);
  if (constrained) return constrained;
  const target = APPLIES_TO[name] === "array" ? "an array" : `a ${APPLIES_TO[name]}`;
  throw new SignatureError(
    `has the tag @${name}, which applies only to ${target}`,
    "Remove it, or change the type",
  );
}

function valueOf(name: string, text: string): Json {
  const refuse = (expected: string): never => {
    throw new SignatureError(`has the tag "@${name} ${text}"`, `Give it ${expected}`);
  };
  if (name === "integer" || name === "uniqueItems") return text !== "false";
  if (name === "format")
    return /^"?([\w-]+)"?[.,;]?$/.exec(text)?.[1] ?? refuse("the name of a format, such as email");
  if (name === "pattern") {
    if (/^\/.+\/[dgimsuvy]+$/.test(text)) refuse("a regular expression without flags");
    const pattern = /^\/(\^.*|.*\$)\/$/.exec(text)?.[1] ?? (/^".*"$/.test(text) ? literalOf(text) : text);
    if (!pattern || typeof pattern !== "string") return refuse("a regular expression, without quotes");
    try {
      new RegExp(pattern, "u");
    } catch (error) {
      refuse(`a regular expression that is valid with the u flag (${(error as Error).message})`);
    }
    return pattern;
  }
  const number = text === "" ? NaN : Number(text.replaceAll("_", ""));
  if (name === "multipleOf")
    return number > 0 && Number.isFinite(number) ? number : refuse("a number above 0");
  if (APPLIES_TO[name] === "number") return Number.isFinite(number) ? number : refuse("a number");
  return Number.isInteger(number) && number >= 0 ? number : refuse("a whole number");
}

/** Undefined if no part of the schema can take the keyword. A string or number keyword on a list applies to its items. */
function constrain(schema: Schema, name: string, value: Json): Schema | undefined {
  if (schema.anyOf) {
    const members = schema.anyOf.map((member) => constrain(member, name, value));
    if (!members.some(Boolean)) return undefined;
    return { ...schema, anyOf: members.map((member, index) => member ?? schema.anyOf![index]!) };
  }
  const type = schema.type === "integer" ? "number" : schema.type;
  const isDateFormat = schema["x-type"] === "date" && name === "format" && /^date(-time)?$/.test(`${value}`);
  const fits = type === APPLIES_TO[name] && (type === "array" || !schema["x-type"] || isDateFormat);
  if (fits || (schema.$ref && APPLIES_TO[name] === "array")) return withKeyword(schema, name, value);

  const inner = type === "array" ? "items" : "additionalProperties";
  const items = typeof schema[inner] === "object" && constrain(schema[inner], name, value);
  return items ? { ...schema, [inner]: items } : undefined;
}

/** A tag adds to what the type already demands, and never loosens it. */
function withKeyword(schema: Schema, name: string, value: Json): Schema {
  // A schema holds one format. That of a Date may be narrowed to a day.
  if (name === "format" && schema.format && schema.format !== value && !schema["x-type"]) {
    throw new SignatureError(
      `has the tag "@format ${value}", but its type has "@format ${schema.format}"`,
      "Keep one of them",
    );
  }
  return mergeConstraints(schema, name === "integer" ? { type: "integer" } : { [name]: value });
}

function describeDefault(schema: Schema, text: string): Schema {
  return describe(schema, text && `Default: ${text}`);
}

function withDefault(schema: Schema, text: string): Schema {
  const code = text.replace(/^`(.*)`$/, "$1");
  if (code === "undefined" || code === "") return schema;
  const literal = literalOf(code);
  const word = /^[\w-]+$/.test(code) ? code : undefined;
  const value = [literal, word].find((value) => value !== undefined && admits(schema, value));
  if (value !== undefined) return { ...schema, default: value };
  // Such as "the current time": it tells the model something, and is no value.
  if (literal === undefined) return describeDefault(schema, text);
  throw new SignatureError(
    `has the tag "@default ${text}", which does not fit its type`,
    "Give it a value of that type",
  );
}

function literalOf(text: string): Json | undefined {
  try {
    return /^'[^'\\]*'$/.test(text) ? text.slice(1, -1) : (JSON.parse(text) as Json);
  } catch {
    return undefined;
  }
}

/** A shallow check of the value's type. The codec checks a default in full when it is used. */
function admits(schema: Schema, value: Json): boolean {
  if (schema.anyOf) return schema.anyOf.some((member) => admits(member, value));
  if (schema.enum) return schema.enum.includes(value);
  if ("const" in schema) return schema.const === value;
  if (schema["x-type"] === "date") return typeof value === "string" && /^\d{4}-\d\d-\d\d/.test(value);
  if (schema["x-type"] === "bigint") return typeof value === "string" && /^-?\d+$/.test(value);
  return hasType(value, schema.type);
}
