import type { Json, JsonType, Schema } from "../../schema/types";
import { isObject } from "../../models/calls";
import { memo } from "../../memo";

/** A schema in a vendor's strict dialect, with the counts that vendors limit. */
export interface Strict {
  schema: Schema;
  optionals: number;
  unions: number;
}

interface Dialect {
  /** The constraints that it enforces, each with a test of the value. */
  constraints: Record<string, (value: never) => boolean>;
  /** Whether a property may be left out. If not, an optional one is sent as nullable. */
  optionals: boolean;
  recursion: boolean;
  fits(size: Size): boolean;
}

type Size = Record<"properties" | "depth" | "characters" | "literals" | "optionals" | "unions", number> & {
  /** The characters of the largest enum that has over 250 values. */
  largeEnum: number;
};

const FORMATS = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
const LOOKAROUND_OR_BACKREFERENCE = /\(\?<?[=!]|\\[1-9k]/;
/** These constrain nothing, but tell the model something, so they move to the description. */
const NOTES = ["default", "examples", "deprecated"];
const IGNORED = ["$schema", "$id", "$comment", "readOnly", "writeOnly"];
const always = (): boolean => true;

const OPENAI: Dialect = {
  constraints: {
    pattern: (pattern: string) => !LOOKAROUND_OR_BACKREFERENCE.test(pattern),
    format: (format: string) => FORMATS.includes(format),
    minimum: always,
    maximum: always,
    exclusiveMinimum: always,
    exclusiveMaximum: always,
    multipleOf: always,
    minItems: always,
    maxItems: always,
  },
  optionals: false,
  recursion: true,
  fits: (size) =>
    size.properties <= 5000 &&
    size.depth <= 10 &&
    size.characters <= 120_000 &&
    size.literals <= 1000 &&
    size.largeEnum <= 15_000,
};

const ANTHROPIC: Dialect = {
  constraints: {
    pattern: (pattern: string) => !LOOKAROUND_OR_BACKREFERENCE.test(pattern) && !/\\b/i.test(pattern),
    format: (format: string) => format === "uri" || FORMATS.includes(format),
    minItems: (count: number) => count <= 1,
  },
  optionals: true,
  recursion: false,
  // Its grammar compiler is reported to give up well before the documented 24 optional properties.
  fits: (size) => size.optionals <= 10 && size.unions <= 16,
};

/** Each gives undefined unless the dialect can express the type exactly. */
export const strictForOpenAI = memo((schema: Schema) => translate(schema, OPENAI));
export const strictForAnthropic = memo((schema: Schema) => translate(schema, ANTHROPIC));

/** Every API wants to see `type: "object"` at the root, strict or not. */
export const rooted = memo((schema: Schema): Schema => {
  const { $ref, ...rest } = schema;
  const definition = $ref === undefined ? undefined : schema.$defs?.[nameIn($ref)];
  return { type: "object", ...(definition ? { ...definition, ...rest } : schema) };
});

const nameIn = (reference: string): string => reference.replace(/^#\/\$defs\//, "");

class Inexact extends Error {}

function need(condition: unknown): asserts condition {
  if (!condition) throw new Inexact();
}

function translate(source: Schema, dialect: Dialect): Strict | undefined {
  const { $defs = {}, ...root } = rooted(source);
  const size: Size = {
    properties: 0,
    depth: 0,
    characters: 0,
    literals: 0,
    optionals: 0,
    unions: 0,
    largeEnum: 0,
  };
  /** A name maps to undefined while its definition is being translated. */
  const definitions = new Map<string, Schema | undefined>();

  function visit(node: Schema | boolean | undefined, depth: number): Schema {
    need(isObject(node));
    const { type, description, $ref, anyOf, properties, required, additionalProperties, items, ...rest } =
      node as Schema;
    const out: Schema = { type, description };
    for (const [keyword, value] of Object.entries(rest)) {
      if (NOTES.includes(keyword)) {
        out.description = `${out.description ?? ""} (${keyword}: ${JSON.stringify(value)})`.trimStart();
      } else if (value !== undefined && !IGNORED.includes(keyword)) {
        need(["enum", "const", "title"].includes(keyword) || dialect.constraints[keyword]?.(value as never));
        out[keyword] = value;
      }
    }
    if (anyOf || Array.isArray(type)) size.unions++;
    if (anyOf || $ref !== undefined) {
      need(!type && !properties && !items && !(anyOf && $ref));
      if (anyOf) return { ...out, anyOf: anyOf.map((member) => visit(member, depth)) };
      define(nameIn($ref!), depth);
      // OpenAI allows no keyword beside a reference.
      const alone = dialect.optionals || Object.values(out).every((value) => value === undefined);
      return alone ? { ...out, $ref } : { ...out, anyOf: [{ $ref }] };
    }
    const literals = out.enum ?? (out.const === undefined ? undefined : [out.const]);
    if (literals) {
      countLiterals(literals);
      return { ...out, type: type ?? typeOfLiterals(literals) };
    }
    need(type);
    if ([type].flat().includes("array")) out.items = visit(items, depth);
    if ([type].flat().includes("object")) {
      need(additionalProperties === false);
      Object.assign(out, visitProperties(properties ?? {}, new Set(required), depth + 1));
    }
    return out;
  }

  function visitProperties(properties: Record<string, Schema>, required: Set<string>, depth: number): Schema {
    size.depth = Math.max(size.depth, depth);
    const entries = Object.entries(properties).map(([name, property]): [string, Schema] => {
      size.properties++;
      size.characters += name.length;
      const schema = visit(property, depth);
      if (required.has(name)) return [name, schema];
      size.optionals++;
      if (dialect.optionals) return [name, schema];
      // Null is about to mean "left out", so it cannot also be a value: a patch would clear the field.
      need(!allowsNull(property, new Set()));
      return [name, nullable(schema)];
    });
    const names = entries.map(([name]) => name);
    return {
      properties: Object.fromEntries(entries),
      required: dialect.optionals ? names.filter((name) => required.has(name)) : names,
      additionalProperties: false,
    };
  }

  function define(name: string, depth: number): void {
    if (definitions.has(name)) return need(dialect.recursion || definitions.get(name));
    need(Object.hasOwn($defs, name));
    size.characters += name.length;
    definitions.set(name, undefined);
    definitions.set(name, visit($defs[name], depth));
  }

  function countLiterals(literals: Json[]): void {
    need(literals.length > 0 && literals.every((value) => value === null || typeof value !== "object"));
    const characters = literals.join("").length;
    size.literals += literals.length;
    size.characters += characters;
    if (literals.length > 250) size.largeEnum = Math.max(size.largeEnum, characters);
  }

  function allowsNull(node: Schema, seen: Set<Schema>): boolean {
    if (seen.has(node)) return false;
    seen.add(node);
    if (node.$ref) return allowsNull($defs[nameIn(node.$ref)]!, seen);
    if (node.anyOf) return node.anyOf.some((member) => allowsNull(member, seen));
    return node.enum?.includes(null) ?? (node.const === null || [node.type].flat().includes("null"));
  }

  try {
    const schema = visit(root, 0);
    if (definitions.size > 0) schema.$defs = Object.fromEntries(definitions) as Record<string, Schema>;
    return dialect.fits(size) ? { schema, optionals: size.optionals, unions: size.unions } : undefined;
  } catch (error) {
    if (error instanceof Inexact) return undefined;
    throw error;
  }
}

function typeOfLiterals(literals: Json[]): JsonType | JsonType[] {
  const types = [...new Set(literals.map((value) => (value === null ? "null" : typeof value) as JsonType))];
  return types.length === 1 ? types[0]! : types;
}

function nullable(schema: Schema): Schema {
  const { description, ...rest } = schema;
  if (schema.anyOf) return { ...schema, anyOf: [...schema.anyOf, { type: "null" }] };
  const plain =
    schema.type && !schema.enum && schema.const === undefined && !schema.properties && !schema.items;
  if (plain) return { ...schema, type: [...[schema.type!].flat(), "null"] };
  return { description, anyOf: [rest, { type: "null" }] };
}
