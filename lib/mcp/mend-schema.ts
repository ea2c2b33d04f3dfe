import type { Schema } from "../index";
import { isObject, mapSubschemas } from "../internal";

/** Null is a value for these keywords. For any other it is a serialiser's way to say "absent". */
const MAY_BE_NULL = new Set(["const", "default"]);
const TYPE_NAMES = new Map([
  ["int", "integer"],
  ["float", "number"],
  ["bool", "boolean"],
  ["str", "string"],
  ["list", "array"],
  ["dict", "object"],
]);
/** Lookaround, back references, and `[` within a class: some providers' engines cannot read these. */
const UNPORTABLE = /\(\?<?[=!]|\\[1-9k]|\[(?:\\.|[^\\\]])*\[/;
const MAX_PATTERN_CHARS = 2000;

/**
 * A server's schema as JSON Schema 2020-12, in a form that providers accept. One that they reject would fail every
 * request, whether or not the tool is called. The meaning stays, and the server still checks the arguments.
 */
export function mendSchema(given: Schema): Schema {
  const present = Object.entries(given).filter(([key, value]) => value !== null || MAY_BE_NULL.has(key));
  const schema = Object.fromEntries(present) as Schema;
  mendRequired(schema);
  mendType(schema);
  mendBounds(schema);
  mendItems(schema);
  mendPattern(schema);
  return mapSubschemas(schema, mendSchema);
}

/** Draft 3 writes `required: true` on the property itself. */
function mendRequired(schema: Schema): void {
  const flagged = Object.entries(schema.properties ?? {}).flatMap(([name, property]) =>
    (property?.required as unknown) === true ? [name] : [],
  );
  const listed = Array.isArray(schema.required) ? schema.required : [];
  const required = [...new Set([...listed, ...flagged])].filter((name) => typeof name === "string");
  if (required.length > 0) schema.required = required;
  else delete schema.required;
  // PHP writes an empty object as an empty list.
  if (Array.isArray(schema.properties) && schema.properties.length === 0) schema.properties = {};
}

function mendType(schema: Schema): void {
  if (schema.type === undefined) return;
  const names = [schema.type].flat().map((name) => String(name).toLowerCase());
  const types = names.map((name) => TYPE_NAMES.get(name) ?? name);
  if (types.includes("any")) delete schema.type;
  else schema.type = (Array.isArray(schema.type) ? types : types[0]) as Schema["type"];
}

/** Draft 4 writes an exclusive bound as a flag beside the inclusive one. */
function mendBounds(schema: Schema): void {
  for (const [exclusive, inclusive] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    const flag: unknown = schema[exclusive];
    if (typeof flag !== "boolean") continue;
    delete schema[exclusive];
    if (!flag || schema[inclusive] === undefined) continue;
    schema[exclusive] = schema[inclusive];
    delete schema[inclusive];
  }
}

function mendItems(schema: Schema): void {
  // Before 2020-12, a list in `items` is a tuple.
  if (Array.isArray(schema.items)) {
    const { items, additionalItems: rest } = schema;
    if (items.length > 0) schema.prefixItems = items as Schema[];
    if (rest === false) schema.maxItems = Math.min(items.length, schema.maxItems ?? Infinity);
    schema.items = isObject(rest) ? rest : {};
    delete schema.additionalItems;
  }
  // OpenAI and Gemini reject an array that has no `items`.
  if ([schema.type].flat().includes("array")) schema.items ??= {};
}

/** A pattern that a provider may not be able to compile is told in words. */
function mendPattern(schema: Schema): void {
  const { pattern } = schema;
  if (typeof pattern !== "string" || isPortable(pattern)) return;
  schema.description = `${schema.description ?? ""}\nMust match the pattern ${pattern}`.trim();
  delete schema.pattern;
}

function isPortable(pattern: string): boolean {
  try {
    return pattern.length <= MAX_PATTERN_CHARS && !UNPORTABLE.test(new RegExp(pattern, "u").source);
  } catch {
    return false;
  }
}
