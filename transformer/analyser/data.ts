// Tells data, which JSON can carry, from functions, built-in objects and private state.
import { ts } from "../compiler";
import type { SchemaBuilder } from "./builder";
import { SignatureError } from "./signature-error";
import type { SyntaxReader } from "./syntax";

const INSTEAD: [name: RegExp, fix: string][] = [
  [/^URL$/, "Use a string with the tag `@format url`"],
  [/Error$/, "Use its message as a string, or throw a ToolError to tell the model of a failure"],
  [/Buffer$|^Uint8Array$|^Blob$|^File$/, "Use a string, or Media for an image or a PDF"],
  [/^Object$/, "Use `unknown`, or `Record<string, unknown>`"],
];

/** The built-in classes that have a form in JSON. */
const CARRIED = /^(?:Array|Date|Map|Set)$/;

export function baseTypesOf(type: ts.Type, checker: ts.TypeChecker): ts.Type[] {
  const declared = (type as ts.TypeReference).target ?? type;
  return declared.isClassOrInterface() ? checker.getBaseTypes(declared) : [];
}

export function isInstance(type: ts.Type): boolean {
  const isClass = Boolean((type.getSymbol()?.flags ?? 0) & ts.SymbolFlags.Class);
  return (
    isClass &&
    Boolean((type as ts.ObjectType).objectFlags & (ts.ObjectFlags.Class | ts.ObjectFlags.Reference))
  );
}

export function isFunction(type: ts.Type, reader: SyntaxReader): boolean {
  const isCallable = type.getCallSignatures().length > 0 || type.getConstructSignatures().length > 0;
  return isCallable || (type.getSymbol()?.name === "Function" && reader.isStandard(type.symbol));
}

export function isMethod(node: ts.Node): boolean {
  return ts.isMethodSignature(node) || ts.isMethodDeclaration(node);
}

export function isPublic(node: ts.Declaration | undefined): boolean {
  return !node || !(ts.getCombinedModifierFlags(node) & ts.ModifierFlags.NonPublicAccessibilityModifier);
}

/** Whether a property is keyed by a symbol, has a #private name, or is a brand. */
export function isHiddenKey({ escapedName, name }: ts.Symbol): boolean {
  return /^__[@#]/.test(escapedName as string) || /^(__?brand|~llmethod)$/.test(name);
}

export function refuseNonData(type: ts.Type, builder: SchemaBuilder): void {
  if (isFunction(type, builder.reader)) {
    throw new SignatureError(
      "is a function, which JSON cannot carry",
      "Pass it to the constructor instead, or leave it out with Omit",
    );
  }
  if (builtInClassOf(type, builder)) {
    throw new SignatureError(
      `has the type ${builder.checker.typeToString(type)}, which JSON cannot carry`,
      INSTEAD.find(([name]) => name.test(type.symbol.name))?.[1] ??
        "Use a string or an interface for its data",
    );
  }
}

/**
 * Whether the members of a union are things that only code can make, such as a callback, an `AbortSignal` or Stripe's
 * `Decimal`. Beside them it may have `null` and `""`, which say that there is no value.
 */
export function hasOnlyOpaqueValues(members: readonly ts.Type[], builder: SchemaBuilder): boolean {
  const isEmpty = (type: ts.Type): boolean =>
    Boolean(type.flags & ts.TypeFlags.Null) || (type.isStringLiteral() && type.value === "");
  const values = members.filter((member) => !isEmpty(member));
  return values.length > 0 && values.every((type) => isOpaque(type, builder));
}

function isOpaque(type: ts.Type, builder: SchemaBuilder): boolean {
  const parts = type.isIntersection() ? type.types : [type];
  if (!parts.every(({ flags }) => flags & ts.TypeFlags.Object)) return false;
  const builtIns = parts.flatMap((part) => builtInClassOf(part, builder) ?? []);
  if (builtIns.length > 0) return !builtIns.some(({ name }) => CARRIED.test(name));
  const holdsNoData = (property: ts.Symbol): boolean =>
    isHiddenKey(property) ||
    !isPublic(property.valueDeclaration) ||
    Boolean(property.declarations?.some(isMethod));
  return (
    isFunction(type, builder.reader) || (parts.some(isInstance) && type.getProperties().every(holdsNoData))
  );
}

/** RegExp, Error, Uint8Array and the like keep their state where no property shows it. */
function builtInClassOf(type: ts.Type, { checker, reader }: SchemaBuilder): ts.Symbol | undefined {
  return [type, ...baseTypesOf(type, checker)]
    .map(({ symbol }) => symbol)
    .find((symbol) => reader.isStandard(symbol) && symbol.flags & ts.SymbolFlags.Variable);
}
