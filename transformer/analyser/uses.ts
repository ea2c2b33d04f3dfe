// Recognises our decorators, and reads their options.
import { ts } from "../compiler";
import type { AnalysedMethod } from "./analysis";
import { brandOf, type Decorator } from "./brand";
import type { Compilation } from "./program";

/** One of our decorators, where it is written. */
export interface Use {
  kind: Decorator;
  node: ts.Decorator;
}

export function callOf({ expression }: ts.Decorator): ts.CallExpression | undefined {
  while (ts.isParenthesizedExpression(expression)) expression = expression.expression as typeof expression;
  return ts.isCallExpression(expression) ? expression : undefined;
}

export function useOf(node: ts.Decorator, compilation: Compilation): Use | undefined {
  const { checker } = compilation;
  const callee = (callOf(node) ?? node).expression;
  if (isFromUnrelatedPackage(callee, compilation)) return undefined;
  const kind = brandOf(checker.getTypeAtLocation(callee), checker);
  return kind === "tool" || kind === "llm" || kind === "human" ? { kind, node } : undefined;
}

/**
 * Whether a name such as `Injectable` or `orm.Entity` is imported from a package that does not depend on llmethod.
 * It asks for no type, since that would load the package.
 */
export function isFromUnrelatedPackage(name: ts.Expression, compilation: Compilation): boolean {
  while (ts.isPropertyAccessExpression(name)) name = name.expression;
  if (!ts.isIdentifier(name)) return false;
  const local = compilation.checker.resolveName(name.text, name, ts.SymbolFlags.Alias, true);
  const specifier = ts.findAncestor(local?.declarations?.[0], ts.isImportDeclaration)?.moduleSpecifier;
  if (!specifier || !ts.isStringLiteral(specifier)) return false;
  const target = compilation.targetOf(name.getSourceFile().fileName, specifier.text);
  return target === undefined ? specifier.text.startsWith("node:") : compilation.isUnrelatedPackage(target);
}

/** Whether a decorator's options may set an option to something other than `false`. */
export function mayHaveOption(use: Use, option: string, checker: ts.TypeChecker): boolean {
  const isIn = (options: ts.Expression): boolean => {
    // The type of a literal would need those of its callbacks, and the packages that they use.
    if (!ts.isObjectLiteralExpression(options)) {
      return checker.getTypeAtLocation(options).getNonNullableType().getProperty(option) !== undefined;
    }
    return options.properties.some((each) => {
      if (ts.isSpreadAssignment(each)) return isIn(each.expression);
      const isOff = ts.isPropertyAssignment(each) && each.initializer.kind === ts.SyntaxKind.FalseKeyword;
      return "text" in each.name && each.name.text === option && !isOff;
    });
  };
  const options = callOf(use.node)?.arguments[0];
  return options !== undefined && isIn(options);
}

/** The options that change a method's prompt or schemas, sorted by whether their values are known without running the file. */
export function promptOptionsOf(uses: Use[]): Pick<AnalysedMethod, "literals" | "computed"> {
  const literals: Record<string, string> = {};
  const computed: string[] = [];
  for (const options of uses.flatMap(({ node }) => callOf(node)!.arguments.slice(0, 1))) {
    for (const option of ts.isObjectLiteralExpression(options) ? options.properties : [options]) {
      const key = ts.isObjectLiteralElement(option) ? option.name : undefined;
      const name = key && "text" in key ? key.text : undefined;
      if (name !== undefined && !/^(?:name|description|system|returns)$/.test(name)) continue;
      if (name && ts.isPropertyAssignment(option) && ts.isStringLiteralLike(option.initializer))
        literals[name] = option.initializer.text;
      else computed.push(name ?? option.getText());
    }
  }
  return { literals, computed };
}
