import { resolve } from "../schema/codec/shape";
import { mapSubschemas } from "../schema/json-schema/subschemas";
import type { Schema } from "../schema/types";

/**
 * A result's schema with the handles that each place may hold, by its `x-look-up`. Where a place has none, a
 * list of it must be empty and a union loses that member, so that a grammar leaves no room to invent one.
 */
export function withHandlesListed(root: Schema, handles: ReadonlyMap<string, string[]>): Schema {
  function isEmpty(place: Schema): boolean {
    const { "x-look-up": key, anyOf } = resolve(place, root.$defs);
    return anyOf ? anyOf.every(isEmpty) : handles.get(key as string)?.length === 0;
  }
  function list(schema: Schema): Schema {
    const own = handles.get(schema["x-look-up"] as string);
    if (own?.length) return { ...schema, enum: own };
    const { anyOf, items, prefixItems, minItems } = schema;
    if (typeof items === "object" && !prefixItems && !minItems && isEmpty(items))
      return { ...schema, maxItems: 0 };
    const members = anyOf?.filter((member) => !isEmpty(member));
    return mapSubschemas(members?.length ? { ...schema, anyOf: members } : schema, list);
  }
  return list(root);
}
