import type { Shape } from "../schema/codec/shape";
import { currentParts } from "./snapshot";

const IDENTIFIER = /^[\p{ID_Start}$_][\p{ID_Continue}$]*$/u;

/** A place among the arguments as JavaScript would write it, such as `pages[2].body` or `files["a.txt"]`. */
export function pathTo(parent: string, key: string | number): string {
  if (parent === "") return String(key);
  return typeof key === "string" && IDENTIFIER.test(key)
    ? `${parent}.${key}`
    : `${parent}[${JSON.stringify(key)}]`;
}

/**
 * A program's value by the keys of its JSON. It is undefined if `toJSON` may have made that JSON, whose keys then
 * say nothing of the value. `shapes` are what the value was encoded as, where that is known.
 */
export function partsOf(value: unknown, shapes: Shape[]): Record<string, unknown> | undefined {
  const parts = currentParts(value);
  const wasReadByKey =
    shapes.length > 0 && shapes.every((shape) => shape.properties.size > 0 && !shape.callsToJson);
  return typeof parts?.toJSON === "function" && !wasReadByKey ? undefined : parts;
}
