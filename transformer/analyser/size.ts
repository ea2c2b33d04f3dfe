import { definitionName, resolve } from "../../lib/schema/codec/shape";
import { mapSubschemas } from "../../lib/schema/json-schema/subschemas";
import type { Schema } from "../../lib/schema/types";
import { SignatureError } from "./signature-error";

/** About 250,000 tokens, which is more than the whole context window of most models. */
const MAX_CHARACTERS = 1_000_000;

/** How many of the largest properties an error names. */
const NAMED = 5;

/** Refuses a schema that is too large to send to a model, and names its largest properties. */
export function refuseOversized(schema: Schema, $defs: Record<string, Schema>): void {
  // Nearly every schema passes this quicker test, which counts all the definitions.
  if (JSON.stringify([schema, $defs]).length <= MAX_CHARACTERS) return;
  const sizeOf = measurer($defs);
  const size = sizeOf(schema);
  if (size <= MAX_CHARACTERS) return;

  const properties = topProperties(schema, $defs, new Set())
    .map(([name, property]) => ({ name, size: sizeOf(property) }))
    .sort((a, b) => b.size - a.size);
  const largest = properties.slice(0, NAMED).map(({ name, size }) => `${name} (${count(size)})`);
  const others = properties.slice(NAMED).filter(({ size }) => size > MAX_CHARACTERS).length;
  throw new SignatureError(
    `has a schema of ${count(size)} characters, and the limit is ${count(MAX_CHARACTERS)}` +
      (largest.length > 0 ? `. Its largest properties are ${largest.join(", ")}` : "") +
      (others > 0 ? `, and ${others} more are over the limit too` : ""),
    "Choose the properties that you need with Pick, or declare a smaller type",
  );
}

/** Gives a function that counts a schema's characters, with those of each definition that it leads to. */
function measurer($defs: Record<string, Schema>): (schema: Schema) => number {
  const known = new Map<Schema, { size: number; targets: Schema[] }>();
  const measure = (schema: Schema): { size: number; targets: Schema[] } => {
    const targets: Schema[] = [];
    const visit = (part: Schema): Schema => {
      if (part.$ref) targets.push($defs[definitionName(part.$ref)]!);
      return mapSubschemas(part, visit);
    };
    return { size: JSON.stringify(visit(schema)).length, targets };
  };
  return (root) => {
    let total = 0;
    const reached = new Set([root]);
    for (const schema of reached) {
      if (!known.has(schema)) known.set(schema, measure(schema));
      const { size, targets } = known.get(schema)!;
      total += size;
      for (const target of targets) reached.add(target);
    }
    return total;
  };
}

/** The properties of the first objects in a schema, which may be in a list or a union. */
function topProperties(
  schema: Schema,
  $defs: Record<string, Schema>,
  seen: Set<unknown>,
): [string, Schema][] {
  if (seen.has(schema.$ref ?? schema)) return [];
  seen.add(schema.$ref ?? schema);
  const { properties, anyOf, items } = resolve(schema, $defs);
  if (properties) return Object.entries(properties);
  const parts = anyOf ?? (typeof items === "object" ? [items] : []);
  return [...new Map(parts.flatMap((part) => topProperties(part, $defs, seen)))];
}

function count(characters: number): string {
  return characters.toLocaleString("en-US");
}
