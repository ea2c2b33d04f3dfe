// An object puts the keys that are integers in ascending order, which would spoil a `Map` that is a ranking.
import type { KeyOrder } from "./types";

/** The order of an object's keys as a model wrote them, or as the `Map` had them that it stands for. */
export const writtenKeys = new WeakMap<object, string[]>();

/** Until a `Map` has needed it, JSON is neither searched for orders nor written with the replacer, which is slower. */
let isNeeded = false;

/** Notes the order of a `Map`'s keys, if `json`, which stands for it, has another. Says whether it has. */
export function noteOrder(json: object, given: Iterable<unknown>): boolean {
  const keys = [...new Set(Array.from(given, String))].filter((key) => Object.hasOwn(json, key));
  if (Object.keys(json).every((key, index) => key === keys[index])) return false;
  writtenKeys.set(json, keys);
  return (isNeeded = true);
}

/** The orders that are noted within `json`, in a form that can be stored or sent beside it. */
export function ordersIn(json: unknown, path: string[] = [], found: KeyOrder[] = []): KeyOrder[] {
  if (!isNeeded || typeof json !== "object" || json === null) return found;
  const keys = writtenKeys.get(json);
  if (keys) found.push([path, keys]);
  for (const [key, part] of Object.entries(json))
    if (typeof part === "object") ordersIn(part, [...path, key], found);
  return found;
}

/** Notes again, for a copy of the JSON, what `ordersIn` gave. */
export function restoreOrders(json: unknown, orders: KeyOrder[] = []): void {
  for (const [path, keys] of orders)
    noteOrder(Object(path.reduce((outer, key) => Object(outer)[key] as unknown, json)) as object, keys);
}

/** Notes for `copy`, which is JSON, the orders that the same places of `original` have. */
export function withOrdersOf<T>(original: unknown, copy: T): T {
  if (!isNeeded || Object(original) !== original || Object(copy) !== copy) return copy;
  const keys = writtenKeys.get(original as object);
  if (keys) noteOrder(copy as object, keys);
  for (const [key, part] of Object.entries(copy as object))
    if (typeof part === "object") withOrdersOf((original as Record<string, unknown>)[key], part);
  return copy;
}

/** The `Map` that has these fields, in the order that is noted for `json`. */
export function mapOf(fields: Record<string, unknown>, json: object): Map<string, unknown> {
  const written = writtenKeys.get(json)?.filter((key) => Object.hasOwn(fields, key)) ?? [];
  return new Map([...written, ...Object.keys(fields)].map((key) => [key, fields[key]]));
}

/** As `JSON.stringify`, but a `Map` keeps its order. A hook may have changed the keys since. */
export function stringifyInOrder(json: unknown, replacer?: (key: string, part: unknown) => unknown): string {
  if (!isNeeded) return JSON.stringify(json, replacer);
  return JSON.stringify(json, (key, part: object) => {
    const keys = writtenKeys.get(part);
    if (keys) return new Proxy(part, { ownKeys: () => [...new Set([...keys, ...Object.keys(part)])] });
    return replacer ? replacer(key, part) : part;
  });
}
