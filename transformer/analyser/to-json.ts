import type { Schema } from "../../lib/schema/types";
import { ts } from "../compiler";
import type { SchemaBuilder } from "./builder";
import { linksOf } from "./mapped";
import { isHiddenKey } from "./data";
import { objectSchema } from "./objects";
import { within } from "./signature-error";
import type { TypeSyntax } from "./syntax";
import { membersOf, unionOf } from "./unions";

/**
 * The schema of what `toJSON` gives, as for a decimal, a URL or an entity that hides a field. Undefined for a
 * type that has no such method.
 */
export function toJsonSchema(
  builder: SchemaBuilder,
  type: ts.Type,
  syntax: TypeSyntax | undefined,
): Schema | undefined {
  const { checker } = builder;
  const method = checker.getPropertyOfType(type, "toJSON");
  // A Buffer's would spell out each byte.
  if (!method || type.getNumberIndexType()) return undefined;

  const [signature, overload] = checker.getTypeOfSymbol(method).getCallSignatures();
  const json = overload || addsData(type, checker) ? undefined : signature?.getReturnType();
  // Through `Omit` or `Pick`, the whole of what `toJSON` gives could bring back what they leave out.
  const isMapped = linksOf(method).mappedType !== undefined;
  if (isMapped && json && !checker.isTypeAssignableTo(json, checker.getNonPrimitiveType())) return undefined;
  if (!json || isMapped || membersOf(json).some((member) => isVague(member, checker))) {
    // Only what is both declared and given, so that neither way of hiding a field is undone.
    const { required: _, ...declared } = objectSchema(builder, type, syntax);
    return marked(json && isMapped ? withFormatted(json, declared, type, builder) : declared);
  }
  const schema = within(".toJSON()", () => builder.getTypeDefinition(json));
  return schema.anyOf ? { ...schema, anyOf: schema.anyOf.map(marked) } : marked(schema);
}

/**
 * `toJSON` may give a field as text or as a number where the class has another type, as when it formats a price. The
 * class's own type stays allowed, since a stored value may be from before `toJSON` was used here.
 */
function withFormatted(json: ts.Type, schema: Schema, own: ts.Type, builder: SchemaBuilder): Schema {
  const { checker } = builder;
  const properties = Object.entries(schema.properties ?? {}).map(([key, declared]) => {
    const [given, field] = [json, own]
      .map((type) => type.getProperty(key))
      .map((each) => each && checker.getTypeOfSymbol(each));
    if (!given && !isVague(json, checker)) return [key, declared];
    const isSame =
      given &&
      field &&
      !(given.flags & ts.TypeFlags.Any) &&
      checker.isTypeAssignableTo(checker.getNonNullableType(given), field);
    return [key, isSame ? declared : unionOf([declared, { type: "string" }, { type: "number" }])];
  });
  return { ...schema, properties: Object.fromEntries(properties) as Record<string, Schema> };
}

/** Whether a type is like `Entity & { extra: string }`, whose `toJSON` knows nothing of `extra`. A brand adds no data. */
function addsData(type: ts.Type, checker: ts.TypeChecker): boolean {
  const others = type.isIntersection() ? type.types.filter((part) => !part.getProperty("toJSON")) : [];
  return others.some(
    (part) => checker.getIndexInfosOfType(part).length > 0 || !part.getProperties().every(isHiddenKey),
  );
}

function marked(schema: Schema): Schema {
  return { ...schema, "x-to-json": true };
}

/** Whether a return type says nothing reliable of the JSON. That of `{ ...this, key: undefined }` is never. */
function isVague(type: ts.Type, checker: ts.TypeChecker): boolean {
  const { Any, Unknown, NonPrimitive, Instantiable, Object } = ts.TypeFlags;
  return (
    Boolean(type.flags & (Any | Unknown | NonPrimitive | Instantiable)) ||
    (Boolean(type.flags & Object) && type.getStringIndexType() !== undefined) ||
    checker.getPropertyOfType(type, "toJSON") !== undefined ||
    checker.isTypeAssignableTo(type, checker.getNeverType())
  );
}
