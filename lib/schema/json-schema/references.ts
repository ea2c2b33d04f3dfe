import { messageOf } from "../../errors";
import { copyJson } from "../json";
import type { Schema } from "../types";
import { badSchema } from "./bad-schema";
import { mapSubschemas } from "./subschemas";

/** Follows the `$ref`s of a user's schema. */
export interface References {
  /** The schema, or a copy of it. `follow` takes the parts of this one. */
  root: Schema;
  /** What the part's `$ref` leads to. Undefined if that is not in the schema. */
  follow(part: Schema): unknown;
}

/** Hand-written schemas have references such as `#/$defs/100%`, in which the sign is not an escape. */
function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The keys in a reference such as `#/a/b`. */
export function pointerSteps(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((step) => percentDecoded(step).replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** What a reference such as `#/a/b` leads to, or undefined if `root` has nothing there. */
export function followPointer(root: Schema, pointer: string): unknown {
  return pointerSteps(pointer).reduce<unknown>((at, step) => (at as Schema | undefined)?.[step], root);
}

/** Whether the schema has references, and also names some part of itself, which changes what they mean. */
function refersByName(root: Schema): boolean {
  const parts = new Set([root]);
  for (const part of parts) mapSubschemas(part, (child) => (parts.add(child), child));
  const hasAny = (...keywords: string[]): boolean =>
    [...parts].some((part) => keywords.some((keyword) => typeof part[keyword] === "string"));
  return hasAny("$ref") && hasAny("$id", "id", "$anchor", "$dynamicAnchor");
}

export function referencesOf(source: Schema): References {
  if (!refersByName(source)) {
    const follow = ({ $ref }: Schema): unknown =>
      /^#(?:\/|$)/.test($ref!) ? followPointer(source, $ref!) : undefined;
    return { root: source, follow };
  }
  const { dereference } = require("./library") as typeof import("./library");
  try {
    // The library writes each reference's absolute address into the schema that it is given.
    const root = copyJson(source);
    const parts = dereference(root as object);
    return { root, follow: (part) => parts[String(part.__absolute_ref__).replace(/#$/, "")] };
  } catch (cause) {
    throw badSchema("", messageOf(cause), cause);
  }
}
