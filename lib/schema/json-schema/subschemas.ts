import { isObject } from "../json";
import { definitionName } from "../codec/shape";
import { mergeConstraints } from "./merge";
import type { Schema } from "../types";

const SINGLE_OR_LIST = [
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"],
  ...["anyOf", "oneOf", "allOf", "not", "if", "then", "else"],
];
const NAMED = ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];

/** A copy in which `change` has replaced each schema directly inside this one. Data such as `default` stays. */
export function mapSubschemas(schema: Schema, change: (child: Schema, keyword: string) => Schema): Schema {
  const copy = { ...schema };
  for (const keyword of Object.keys(schema)) {
    const value = schema[keyword];
    const apply = (child: unknown): unknown => (isObject(child) ? change(child, keyword) : child);
    if (SINGLE_OR_LIST.includes(keyword)) {
      copy[keyword] = Array.isArray(value) ? value.map(apply) : apply(value);
    } else if (NAMED.includes(keyword) && isObject(value)) {
      copy[keyword] = Object.fromEntries(Object.entries(value).map(([name, child]) => [name, apply(child)]));
    }
  }
  return copy;
}

/** Replaces one reference by its target, keeping the descriptions of both. */
export function expand({ $ref, ...own }: Schema, defs: Record<string, Schema>): Schema {
  const target = defs[definitionName($ref!)]!;
  return { ...mergeConstraints(target, own), ...joinDescriptions(own, target) };
}

export function joinDescriptions(...schemas: Schema[]): Schema {
  const description = [...new Set(schemas.map((schema) => schema.description))].filter(Boolean).join("\n");
  return description ? { description } : {};
}
