import { noteOrder, withOrdersOf } from "./key-order";
import { MAX_DEPTH } from "./limits";
import type { Json } from "./types";

export type Fields = Record<string, unknown>;

export function isObject(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** An array, or an object that is no class's instance. It holds for a value from another realm too. */
export function isPlainData(value: object): boolean {
  return Array.isArray(value) || Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null;
}

/** `Date`, `Set`, `Map`… Unlike `instanceof`, it holds for a value from another realm. */
export function builtinName(value: unknown): string {
  if (Array.isArray(value)) return "Array";
  if (isObject(value) && Object.getPrototypeOf(value) === Object.prototype) return "Object";
  return Object.prototype.toString.call(value).slice(8, -1);
}

/** Assigns a key that may be `__proto__`, as `JSON.parse` does. */
export function setField(target: Fields, key: string, value: unknown): void {
  if (key !== "__proto__") target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

/** Text that is the same for equal values, whatever the order of their keys. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_key, part: unknown) => {
    if (typeof part === "bigint") return `${part}n`;
    const name = builtinName(part);
    if (name === "Set" || name === "Map") return [name, ...(part as Iterable<unknown>)];
    if (!isObject(part)) return part;
    return Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}

export interface Survey {
  keys: number;
  tooDeep: boolean;
  /** It holds a number past 2^53, whose digits may not be those that were written. */
  hugeNumbers: boolean;
}

/** One quick pass over parsed JSON, after which a recursive walk is safe unless it is `tooDeep`. */
export function survey(json: unknown): Survey {
  const found: Survey = { keys: 0, tooDeep: false, hugeNumbers: false };
  visit(json, 0, found);
  return found;
}

function visit(json: unknown, depth: number, found: Survey): void {
  if (typeof json === "string" || json === null || found.tooDeep) return;
  if (typeof json === "number") {
    if (!(Math.abs(json) <= Number.MAX_SAFE_INTEGER)) found.hugeNumbers = true;
  } else if (typeof json !== "object") {
    if (typeof json === "bigint") found.hugeNumbers = true;
  } else if (depth >= MAX_DEPTH) {
    found.tooDeep = true;
  } else if (Array.isArray(json)) {
    for (let index = 0; index < json.length; index++) visit(json[index], depth + 1, found);
  } else {
    for (const key in json) {
      found.keys++;
      visit((json as Fields)[key], depth + 1, found);
    }
  }
}

type IsHidden = (owner: object, key: string) => boolean | undefined;

/** What a program would mean by this value as JSON, where no type says. `isHidden` tells which keys to leave out. */
export function asJson(value: unknown, isHidden?: IsHidden): Json {
  return withOrdersOf(value, JSON.parse(asJsonText(value, isHidden)) as Json);
}

/** The text of `asJson`, in which the keys that are integers are sorted. */
export function asJsonText(value: unknown, isHidden?: IsHidden): string {
  return JSON.stringify(value, function (this: object, key, item: unknown) {
    if (isHidden?.(this, key)) return undefined;
    if (typeof item === "bigint") return String(item);
    if (item instanceof Set) return [...item];
    if (!(item instanceof Map)) return item;
    const fields = Object.fromEntries(item) as Fields;
    // From here on, copies keep their order.
    noteOrder(fields, item.keys());
    return fields;
  });
}

export function copyJson<T>(value: T): T {
  return withOrdersOf(value, JSON.parse(JSON.stringify(value)) as T);
}
