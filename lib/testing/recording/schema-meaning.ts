import type { Schema } from "../../index";
import { canonical, digest, followPointer, mapSubschemas, memo } from "../../internal";
import { isOurNote } from "./wording";

/** A recursive type is unrolled this far, so that it does not matter where its references stand. */
const DEPTH = 32;
const UNTYPED_KEYWORDS = ["$schema", "$id", "$defs", "definitions", "title", "description", "default"];

/** What a schema says, whatever its layout: inline or by reference, `enum` or `anyOf`, in any order. */
interface Meaning {
  /** A digest of the types and their constraints. */
  type: string;
  /** The lines of the doc comments in it. A default counts as one, since that of a package is now only described. */
  notes: Set<string>;
}

export const meaningOf = memo((root: Schema): Meaning => {
  const notes = new Set<string>();
  const digests = memo((_schema: Schema): string[] => []);

  /** The alternatives that a schema allows, none of which is a reference or a union. */
  function members(schema: Schema, open: Schema[] = []): Schema[] {
    if (open.includes(schema)) return [];
    for (const line of schema.description?.split("\n") ?? []) if (line && !isOurNote(line)) notes.add(line);
    if (schema.default !== undefined) notes.add(`Default: ${canonical(schema.default)}`);
    const { $ref, anyOf, oneOf, ...own } = schema as Schema & { oneOf?: Schema[] };
    const parts = $ref === undefined ? (anyOf ?? oneOf) : [Object(followPointer(root, $ref)) as Schema];
    if (parts) {
      const inner = parts.flatMap((part) => members(part, [...open, schema]));
      return inner.map((member) => ({ ...member, ...own }));
    }
    const { type, enum: listed, const: only, ...rest } = own;
    const values = only === undefined ? listed : [only];
    if (values) return values.map((value) => ({ ...rest, const: value }));
    return [type].flat().flatMap((each): Schema[] => {
      if (each === "boolean") return [true, false].map((value) => ({ ...rest, const: value }));
      return [each === "null" ? { ...rest, const: null } : { ...rest, type: each }];
    });
  }

  function typeOf(schema: Schema, depth: number): string {
    if (depth === DEPTH) return "";
    return (digests(schema)[depth] ??= digest(
      [...new Set(members(schema).map((member) => describe(member, depth)))].sort().join(),
    ));
  }

  function describe(member: Schema, depth: number): string {
    const said = Object.entries(member).filter(([keyword, value]) => !saysNothing(keyword, value));
    const typed = mapSubschemas(Object.fromEntries(said), (child) => ({ is: typeOf(child, depth + 1) }));
    return canonical({ ...typed, required: typed.required?.toSorted() });
  }

  return { type: typeOf(root, 0), notes };
});

function saysNothing(keyword: string, value: unknown): boolean {
  if (keyword === "required" || keyword === "properties") return Object.keys(value ?? {}).length === 0;
  // A recording may be older than the constraints on a dictionary's keys. Its reply is still checked against them.
  if (keyword === "propertyNames") return true;
  return UNTYPED_KEYWORDS.includes(keyword) || (keyword === "additionalProperties" && value === false);
}
