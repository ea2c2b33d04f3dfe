import type { Json } from "../../lib/schema/types";
import { ts } from "../compiler";

const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
};

/** The JSON that an initializer is sure to give. Nothing is run. */
export function literalValue(node: ts.Expression, checker: ts.TypeChecker): Json | undefined {
  if (
    ts.isAssertionExpression(node) ||
    ts.isSatisfiesExpression(node) ||
    ts.isParenthesizedExpression(node)
  ) {
    return literalValue(node.expression, checker);
  }
  if (ts.isArrayLiteralExpression(node)) {
    const items = node.elements.map((item) => literalValue(item, checker));
    return items.includes(undefined) ? undefined : (items as Json[]);
  }
  if (ts.isObjectLiteralExpression(node)) {
    const entries = node.properties.map((property) =>
      ts.isPropertyAssignment(property) && !ts.isComputedPropertyName(property.name)
        ? [property.name.text, literalValue(property.initializer, checker)]
        : [],
    );
    return entries.some(([, value]) => value === undefined) ? undefined : Object.fromEntries(entries);
  }
  if (ts.isBinaryExpression(node)) {
    const [a, b] = [node.left, node.right].map((side) => literalValue(side, checker));
    const operate = ARITHMETIC[node.operatorToken.getText()];
    const value = typeof a === "number" && typeof b === "number" ? operate?.(a, b) : undefined;
    return Number.isFinite(value) ? value : undefined;
  }
  // Asking for the type of a call would load the packages that it comes from.
  if (ts.isCallOrNewExpression(node) || ts.isSpreadElement(node)) return undefined;
  const frozen = frozenInitializer(node, checker);
  if (frozen) return literalValue(frozen, checker);

  const type = checker.getTypeAtLocation(node);
  if (type.flags & ts.TypeFlags.Null) return null;
  if (type.flags & ts.TypeFlags.BooleanLiteral) return checker.typeToString(type) === "true";
  if (!type.isLiteral()) return undefined;
  const { value } = type;
  return typeof value === "object" ? `${value.negative ? "-" : ""}${value.base10Value}` : value;
}

/** What a name stands for, if it is declared as `const NAME = … as const`. */
function frozenInitializer(node: ts.Expression, checker: ts.TypeChecker): ts.Expression | undefined {
  let symbol = checker.getSymbolAtLocation(node);
  if (symbol && symbol.flags & ts.SymbolFlags.Alias) symbol = checker.getAliasedSymbol(symbol);
  const declaration = symbol?.valueDeclaration;
  if (!declaration || !ts.isVariableDeclaration(declaration)) return undefined;
  // A constant that refers to itself has the type any, and following it would never end.
  if (checker.getTypeOfSymbol(symbol!).flags & ts.TypeFlags.Any) return undefined;
  let value = ts.getCombinedNodeFlags(declaration) & ts.NodeFlags.Const ? declaration.initializer : undefined;
  if (value && ts.isSatisfiesExpression(value)) value = value.expression;
  return value && ts.isAsExpression(value) && ts.isConstTypeReference(value.type) ? value : undefined;
}
