import { ts } from "../compiler";

/** Where a property of a mapped type came from. The compiler's declarations leave it out; its version is pinned. */
export function linksOf(property: ts.Symbol): {
  mappedType?: { declaration: ts.MappedTypeNode };
  syntheticOrigin?: ts.Symbol;
  nameType?: ts.Type;
} {
  return (property as { links?: object }).links ?? {};
}

/** Whether a mapped type such as `Partial` has put a `?` on the property. */
export function isMadeOptional(property: ts.Symbol | undefined): boolean {
  if (!property || !(property.flags & ts.SymbolFlags.Optional)) return false;
  const { mappedType, syntheticOrigin } = linksOf(property);
  return mappedType?.declaration.questionToken !== undefined || isMadeOptional(syntheticOrigin);
}
