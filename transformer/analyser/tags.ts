import { hasType } from "../../lib/schema/json-schema/intersect";
import type { Json, Schema } from "../../lib/schema/types";
import { type Doc, paragraphs } from "./docs";
import { bothPatterns } from "./patterns";
import { Refusal } from "./refusal";

type Target = "number" | "string" | "array";

const TARGETS: Record<string, Target> = {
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
  let result = schema;
  for (const { name, value } of doc.tags) {
    try {
      result = name === "default" ? withDefault(result, value) : withConstraint(result, name, value);
    } catch (error) {
      if (doc.strict || !(error instanceof Refusal)) throw error;
    }
  }
  return describe(result, doc.text);
}

export function describe(schema: Schema, text: string): Schema {
  return text ? { ...schema, description: paragraphs(text, schema.description) } : schema;
}

function withConstraint(schema: Schema, name: string, text: string): Schema {
  const constrained = constrain(schema, name, valueOf(name, text));
  if (constrained) return constrained;
  const target = TARGETS[name] === "array" ? "an array" : `a ${TARGETS[name]}`;
  throw new Refusal(`has the tag @${name}, which applies only to ${target}`, "Remove it, or change the type");
}

function valueOf(name: string, text: string): Json {
  const refuse = (expected: string): never => {
    throw new Refusal(`has the tag "@${name} ${text}"`, `Give it ${expected}`);
  };
  if (name === "integer" || name === "uniqueItems") return true;
  if (name === "format")
    return /^"?([\w-]+)"?$/.exec(text)?.[1] ?? refuse("the name of a format, such as email");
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
  const number = text === "" ? NaN : Number(text.split(/\s/)[0]!.replaceAll("_", ""));
  if (TARGETS[name] === "number") return Number.isFinite(number) ? number : refuse("a number");
  return Number.isInteger(number) && number >= 0 ? number : refuse("a whole number");
}

/** Undefined if nothing in the schema takes the keyword. One that does not fit a list goes to its items. */
function constrain(schema: Schema, name: string, value: Json): Schema | undefined {
  if (schema.anyOf) {
    const members = schema.anyOf.map((member) => constrain(member, name, value));
    if (!members.some(Boolean)) return undefined;
    return { ...schema, anyOf: members.map((member, index) => member ?? schema.anyOf![index]!) };
  }
  const type = schema.type === "integer" ? "number" : schema.type;
  const isDateFormat = schema["x-type"] === "date" && name === "format" && /^date(-time)?$/.test(`${value}`);
  const fits = type === TARGETS[name] && (type === "array" || !schema["x-type"] || isDateFormat);
  if (fits || (schema.$ref && TARGETS[name] === "array"))
    return { ...schema, ...keyword(schema, name, value) };

  const inner = type === "array" ? "items" : "additionalProperties";
  const items = typeof schema[inner] === "object" && constrain(schema[inner], name, value);
  return items ? { ...schema, [inner]: items } : undefined;
}

/** A tag adds to what the type already demands, and never loosens it. */
function keyword(schema: Schema, name: string, value: Json): Schema {
  const old = schema[name];
  if (name === "integer") return { type: "integer" };
  if (name === "pattern") return { pattern: bothPatterns(schema.pattern, value as string) };
  if (typeof old !== "number" || name === "multipleOf") return { [name]: value };
  return { [name]: (/min/i.test(name) ? Math.max : Math.min)(old, value as number) };
}

function withDefault(schema: Schema, text: string): Schema {
  const code = text.replace(/^`(.*)`$/, "$1");
  if (code === "undefined" || code === "") return schema;
  const literal = literalOf(code);
  const word = /^[\w-]+$/.test(code) ? code : undefined;
  const value = [literal, word].find((value) => value !== undefined && admits(schema, value));
  if (value !== undefined) return { ...schema, default: value };
  // Such as "the current time": it tells the model something, and is no value.
  if (literal === undefined) return describe(schema, `Default: ${text}`);
  throw new Refusal(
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

/** A first look only: the codec checks a default in full when it is used. */
function admits(schema: Schema, value: Json): boolean {
  if (schema.anyOf) return schema.anyOf.some((member) => admits(member, value));
  if (schema.enum) return schema.enum.includes(value);
  if ("const" in schema) return schema.const === value;
  if (schema["x-type"] === "date") return typeof value === "string" && /^\d{4}-\d\d-\d\d/.test(value);
  if (schema["x-type"] === "bigint") return typeof value === "string" && /^-?\d+$/.test(value);
  return hasType(value, schema.type);
}
