import { ts } from "../compiler";
import { SignatureError } from "./signature-error";
import type { SyntaxReader } from "./syntax";

/** Where a property of a mapped type came from. The compiler's declarations leave it out; its version is pinned. */
export function linksOf(property: ts.Symbol): {
  mappedType?: { declaration: ts.MappedTypeNode };
  syntheticOrigin?: ts.Symbol;
  nameType?: ts.Type;
  keyType?: ts.Type;
} {
  return (property as { links?: object }).links ?? {};
}

/**
 * The property as it was declared, before a mapped type renamed it with `as`, which leaves it no declarations. If
 * several properties got the same name, none of them speaks for the rest.
 */
export function originOf(property: ts.Symbol): ts.Symbol {
  const { mappedType, syntheticOrigin, keyType } = linksOf(property);
  if (property.declarations || !syntheticOrigin || keyType?.isUnion()) return property;
  // Without `T[K]` it is a new property, such as the `emailError: string` that stands beside `email`.
  const template = mappedType?.declaration.type;
  return template && hasIndexedAccess(template) ? originOf(syntheticOrigin) : property;
}

export function hasIndexedAccess(node: ts.Node): boolean {
  return ts.isIndexedAccessTypeNode(node) || Boolean(ts.forEachChild(node, hasIndexedAccess));
}

/** Whether a mapped type such as `Partial` has put a `?` on the property. */
export function isMadeOptional(property: ts.Symbol | undefined): boolean {
  if (!property || !(property.flags & ts.SymbolFlags.Optional)) return false;
  const { mappedType, syntheticOrigin } = linksOf(property);
  return mappedType?.declaration.questionToken !== undefined || isMadeOptional(syntheticOrigin);
}

/** `DeepReadonly` and `DeepPartial`, as they are often written, map over the methods of a Date. */
export function isMappedDate(type: ts.Type, reader: SyntaxReader): boolean {
  const isMapped = (type as ts.ObjectType).objectFlags & ts.ObjectFlags.Mapped;
  return Boolean(isMapped) && reader.isStandard(type.getProperty("getTimezoneOffset"));
}

/** True of a mapped type over a type parameter, such as `Record<L, number>`, for which the checker lists no keys. */
export function hasOpenKeys(type: ts.Type, checker: ts.TypeChecker): boolean {
  if (!((type as ts.ObjectType).objectFlags & ts.ObjectFlags.Mapped)) return false;
  if (checker.getIndexInfosOfType(type).length > 0) return false;
  // `keyof T` gives the keys of T's constraint, if there are any.
  const { TypeVariable, Instantiable } = ts.TypeFlags;
  const open = type.getProperties().length > 0 ? TypeVariable : Instantiable;
  const keys = (type as { constraintType?: ts.Type }).constraintType;
  return keys !== undefined && (keys.isUnion() ? keys.types : [keys]).some(({ flags }) => flags & open);
}

export function openKeys(type: string): SignatureError {
  return new SignatureError(
    `has the type ${type}, whose keys are unknown at run time`,
    "Use a list such as { key: T; value: number }[], or Record<string, …>",
  );
}
