import type { Shape } from "../codec/shape";
import { vocabularyOf } from "../codec/vocabulary";
import { canonical, isObject, type Fields } from "../json";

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

/** Whether there is a template at any depth of the JSON, which `text` holds. In a list, every item must be one. */
export function holdsTemplate(json: unknown, text: string, shape: Shape): boolean {
  if (!/"(?:string"|<\w+>"|\.\.\."|…")/.test(text)) return false;
  const { keys, labels } = vocabularyOf(shape);
  // A dictionary may well give each of its keys the type "string".
  const isBlank = (part: unknown): boolean =>
    isObject(part) && isTemplate(part) && Object.keys(part).every((key) => keys.has(key));
  const holds = (part: unknown): boolean => {
    if (Array.isArray(part)) return part.length > 0 && part.every(holds);
    if (!isObject(part)) return false;
    // Beside real text, "string" is more likely to name a type than to be a blank.
    const hasText = Object.values(part).some((each) => typeof each === "string" && each !== "string");
    const isType = (each: unknown): boolean => hasText && canonical(each).includes(':"string"');
    return isBlank(part) || Object.values(part).some((each) => holds(each) && !isType(each));
  };
  return !labels.has("string") && holds(json);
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
