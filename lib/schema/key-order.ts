// An object puts the keys that are integers in ascending order, which would spoil a `Map` that is a ranking.
import type { KeyOrder } from "./types";

/** The order of an object's keys as a model wrote them, or as the `Map` had them that it stands for. */
export const writtenKeys = new WeakMap<object, string[]>();

/** Until a `Map` has needed it, JSON is neither searched for orders nor written with the replacer, which is slower. */
let isNeeded = false;

/** Notes the order of a `Map`'s keys, if `json`, which stands for it, has another. Says whether it has. */
export function noteOrder(json: object, given: Iterable<unknown>): boolean {
  const keys = keysInOrder(json, Array.from(given, String));
  if (Object.keys(json).every((key, index) => key === keys[index])) return false;
  writtenKeys.set(json, keys);
  return (isNeeded = true);
}

/** The orders that are noted within `json`, in a form that can be stored or sent beside it. Undefined if there are none. */
export function ordersIn(json: unknown, path: string[] = [], found: KeyOrder[] = []): KeyOrder[] | undefined {
  if (!isNeeded || typeof json !== "object" || json === null) return undefined;
  const keys = writtenKeys.get(json);
  if (keys) found.push([path, keys]);
  for (const [key, part] of Object.entries(json))
    if (typeof part === "object") ordersIn(part, [...path, key], found);
  return found.length > 0 ? found : undefined;
}

/** Notes again, for a copy of the JSON, what `ordersIn` gave. */
export function restoreOrders(json: unknown, orders: KeyOrder[] = []): void {
  for (const [path, keys] of orders)
    noteOrder(Object(path.reduce((outer, key) => Object(outer)[key] as unknown, json)) as object, keys);
}

/** Notes for `copy`, which is JSON, the orders that the same places of `original` have. An order of its own stays. */
export function withOrdersOf<T>(original: unknown, copy: T): T {
  if (!isNeeded || Object(original) !== original || Object(copy) !== copy) return copy;
  const json = copy as object;
  const isMap = original instanceof Map;
  const keys = isMap ? Array.from(original.keys(), String) : writtenKeys.get(original as object);
  if (keys && !writtenKeys.has(json)) writtenKeys.set(json, keysInOrder(json, keys));
  const parts = (isMap ? Object.fromEntries(original) : original) as Record<string, unknown>;
  for (const [key, part] of Object.entries(json))
    if (typeof part === "object") withOrdersOf(parts[key], part);
  return copy;
}

/** The keys that `fields` has now, with those of `order` first. A hook may have changed them since it was noted. */
function keysInOrder(fields: object, order: string[] = []): string[] {
  return [...new Set([...order.filter((key) => Object.hasOwn(fields, key)), ...Object.keys(fields)])];
}

/** The `Map` that has these fields, in the order that is noted for `json`. */
export function mapOf(fields: Record<string, unknown>, json: object): Map<string, unknown> {
  return new Map(keysInOrder(fields, writtenKeys.get(json)).map((key) => [key, fields[key]]));
}

/** As `JSON.stringify`, but a `Map` keeps its order. */
export function stringifyInOrder(json: unknown): string {
  if (!isNeeded) return JSON.stringify(json);
  return JSON.stringify(json, (_key, part: object) => {
    const keys = writtenKeys.get(part);
    return keys && !Array.isArray(part) ? new Proxy(part, { ownKeys: () => keysInOrder(part, keys) }) : part;
  });
}

/** JSON text with the orders that the same places of the `originals` have. The first that has one decides. */
export function textInOrder(text: string, ...originals: unknown[]): string {
  if (!isNeeded) return text;
  const json: unknown = JSON.parse(text);
  for (const original of originals) withOrdersOf(original, json);
  return stringifyInOrder(json);
}
