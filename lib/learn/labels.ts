import type { Schema } from "../index";
import { resolve } from "../internal";

/** How many values a schema admits, or Infinity. */
export function countValues(given: Schema | boolean, defs: Schema["$defs"], open: string[] = []): number {
  if (typeof given === "boolean") return given ? Infinity : 0;
  if (given.$ref && open.includes(given.$ref)) return Infinity;
  const count = (part: Schema | boolean): number =>
    countValues(part, defs, given.$ref ? [...open, given.$ref] : open);
  const sum = (parts: Schema[]): number => parts.reduce((total, part) => total + count(part), 0);
  const schema = resolve(given, defs);
  const { type, anyOf, properties = {}, required = [] } = schema;
  if (schema.const !== undefined || type === "null") return 1;
  if (schema.enum) return schema.enum.length;
  if (anyOf) return sum(anyOf);
  if (Array.isArray(type)) return sum(type.map((each) => ({ ...schema, type: each })));
  if (type === "boolean") return 2;
  if (type === "integer") {
    const bounds = schema as Record<string, number | undefined>;
    const minimum = bounds.minimum ?? (bounds.exclusiveMinimum ?? -Infinity) + 1;
    const maximum = bounds.maximum ?? (bounds.exclusiveMaximum ?? Infinity) - 1;
    return maximum - minimum + 1;
  }
  if (type !== "object" || schema.additionalProperties !== false) return Infinity;
  return Object.entries(properties).reduce(
    (product, [key, part]) => product * (count(part) + Number(!required.includes(key))),
    1,
  );
}
