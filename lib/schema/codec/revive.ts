import { memo } from "../../memo";
import { isObject, setField, type Fields } from "../json";
import { mapOf, noteOrder, restoreOrders, writtenKeys } from "../key-order";
import type { Outline } from "./codec";
import { parseBigint, parseDate } from "./scalars";
import { shapeOf, type Shape } from "./shape";
import type { Json, KeyOrder, Schema } from "../types";

/*
 * Types JSON without checking it. A place in the value has a list of the shapes that it may still be, since
 * the key that settles a union may not have come yet.
 */

/** Stands for a value that its place cannot hold. */
export const WITHHELD = Symbol("withheld");

export function containers(shapes: Shape[], isArray: boolean): Shape[] {
  return shapes.filter(({ kind }) => kind === "unknown" || kind === (isArray ? "array" : "object"));
}

export function children(shapes: Shape[], key: string | number): Shape[] {
  if (shapes.length === 1) return shapes[0]!.child(key)?.options ?? [];
  if (shapes.some((shape) => shape.excludes(key as string))) return [];
  return [...new Set(shapes.flatMap((shape) => shape.child(key)?.options ?? []))];
}

/** The shapes that can hold `json` under `key`, or all of them if none can. */
export function admitting(shapes: Shape[], key: string | number, json: unknown): Shape[] {
  if (shapes.length < 2) return shapes;
  const left = shapes.filter((shape) => {
    const options = children([shape], key);
    if (typeof json === "object" && json !== null) return containers(options, Array.isArray(json)).length > 0;
    const isAbsent = json === null && shape.properties.get(key as string)?.required === false;
    return isAbsent || typeScalar(options, json) !== WITHHELD;
  });
  return left.length > 0 ? left : shapes;
}

export function typeScalar(shapes: Shape[], json: unknown): unknown {
  if (typeof json === "bigint") return shapes.some(({ kind }) => kind === "bigint") ? json : WITHHELD;
  if (json === Infinity || json === -Infinity) return WITHHELD;
  const type = json === null ? "null" : typeof json;
  let converted: unknown;
  for (const { kind, literals, lookUp } of shapes) {
    if (kind === type || kind === "unknown" || literals?.has(json as Json)) return json;
    if (type === "string" && lookUp) converted ??= lookUp.read(json as string);
    if (type === "string" && kind === "date") converted ??= parseDate(json as string);
    if (type === "string" && kind === "bigint") converted ??= parseBigint(json as string);
  }
  return (
    converted ?? (json === null && shapes.some(({ kind }) => kind === "undefined") ? undefined : WITHHELD)
  );
}

/** Turns an array into a `Set`, or an object into a `Map`, where that is what it stands for. */
export function typeContainer(shapes: Shape[], parts: unknown[] | Fields): unknown {
  if (!shapes[0]?.isCollection) return parts;
  return Array.isArray(parts) ? new Set(parts) : mapOf(parts, parts);
}

function reviveAs(options: Shape[], json: unknown): unknown {
  if (typeof json !== "object" || json === null) {
    const value = typeScalar(options, json);
    return value === WITHHELD ? json : value;
  }
  return typeContainer(...mapParts(options, json, reviveAs));
}

/** The shapes that an object or array may be, and a copy in which `change` has replaced each part that is sent. */
function mapParts(
  options: Shape[],
  json: object,
  change: (options: Shape[], part: unknown) => unknown,
): [Shape[], unknown[] | Fields] {
  const entries: [string | number, unknown][] = isObject(json)
    ? Object.entries(json)
    : [...(json as unknown[]).entries()];
  const sentBy = (shapes: Shape[]): typeof entries =>
    entries.filter(([key]) => !shapes.some((shape) => shape.excludes(key as string)));
  const all = containers(options, !isObject(json));
  const complete = all.filter(({ schema }) => (schema.required ?? []).every((key) => key in json));
  const candidates = complete.length > 0 ? complete : all;
  const shapes = sentBy(candidates).reduce((left, [key, part]) => admitting(left, key, part), candidates);
  const parts = isObject(json) ? {} : [];
  for (const [key, part] of sentBy(shapes))
    setField(parts, key as string, change(children(shapes, key), part));
  const order = writtenKeys.get(json);
  if (order) noteOrder(parts as Fields, order);
  return [shapes, parts];
}

function sentAs(options: Shape[], json: unknown): unknown {
  return typeof json === "object" && json !== null ? mapParts(options, json, sentAs)[1] : json;
}

const hasExclusions = memo((schema: Schema): boolean => JSON.stringify(schema).includes('"x-excluded"'));

/** What a browser may get of an encoded result: all but the fields that have `@Exclude()`. */
export function forBrowser(json: Json, outline: Outline | undefined): { value: Json; schema: Schema } {
  const schema = outline?.valueSchema ?? outline?.schema ?? {};
  return {
    value: hasExclusions(schema) ? (sentAs(shapeOf({ schema }).options, json) as Json) : json,
    schema,
  };
}

/** Gives an encoded value back its dates, bigints, sets and maps. `schema` is that of an `Outline`. */
export function revive(json: Json, schema: Schema, order?: KeyOrder[]): unknown {
  restoreOrders(json, order);
  return reviveAs(shapeOf({ schema }).options, json);
}
