import type { Shape } from "../codec/shape";
import { isObject, type Fields } from "../json";

export const ECHO = "this repeats the schema or a template; give a value that fits it";

/**
 * Whether the JSON is the result's own schema, or a template of it such as `{"a":"...","b":"<b>","c":"string"}`.
 * Another schema is a fair answer to a method that asks for one.
 */
export function isEcho(json: unknown, shape: Shape, wrapperKey: string | undefined): boolean {
  if (!isObject(json)) return false;
  if (shape.kind === "object" && shape.properties.size > 1 && isTemplate(json)) return true;
  if (json.type !== "object") return false;
  const { properties } = json;
  if (wrapperKey !== undefined) return isObject(properties) && Object.keys(properties).join() === wrapperKey;
  if (shape.properties.size === 0) {
    return properties === undefined && isObject(json.additionalProperties);
  }
  return isObject(properties) && !shape.properties.has("properties");
}

function isTemplate(json: Fields): boolean {
  let count = 0;
  let hasZero = false;
  let hasNamedBlank = false;
  for (const key in json) {
    const value = json[key];
    if (value === 0) hasZero = true;
    else if (value === `<${key}>` || (value === "string" && !/type|kind/i.test(key))) hasNamedBlank = true;
    else if (value !== "..." && value !== "…") return false;
    count++;
  }
  return count > 1 && (hasNamedBlank || !hasZero);
}
