import type { ts } from "../compiler";

export type Decorator = "tool" | "llm" | "human";
export type Brand = Decorator | "context" | "run" | "media" | "ref" | "quote";

/** Which of llmethod's decorators or types this is, by its `~llmethod` property. Unlike a name, that survives re-exporting. */
export function brandOf(type: ts.Type, checker: ts.TypeChecker): Brand | undefined {
  const property = checker.getPropertyOfType(type, "~llmethod");
  const brand = property && checker.getNonNullableType(checker.getTypeOfSymbol(property));
  return brand?.isStringLiteral() ? (brand.value as Brand) : undefined;
}
