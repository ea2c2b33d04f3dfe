// An object puts the keys that are integers in ascending order, which would spoil a `Map` that is a ranking.
import type { Fields } from "./json";

/** The order of an object's keys as a model wrote them, or as the `Map` had them that it stands for. */
export const writtenKeys = new WeakMap<object, string[]>();

/** Until a `Map` has needed it, JSON is written without the replacer, which is slower. */
let isNeeded = false;

/** Notes the order of a `Map`'s keys for `stringifyInOrder`, if `json`, which stands for it, has another. */
export function noteOrder(json: Fields, map: ReadonlyMap<unknown, unknown>): void {
  const keys = [...new Set(Array.from(map.keys(), String))].filter((key) => Object.hasOwn(json, key));
  if (Object.keys(json).every((key, index) => key === keys[index])) return;
  writtenKeys.set(json, keys);
  isNeeded = true;
}

/** As `JSON.stringify`, but a `Map` keeps its order. A hook may have changed the keys since. */
export function stringifyInOrder(json: unknown): string {
  if (!isNeeded) return JSON.stringify(json);
  return JSON.stringify(json, (_key, part: object) => {
    const keys = writtenKeys.get(part);
    return keys ? new Proxy(part, { ownKeys: () => [...new Set([...keys, ...Object.keys(part)])] }) : part;
  });
}
