// A subclass's doc comment adds to the prompts of the methods that it inherits. The subclass may have no decorator
// to carry the comment, so it gets a static property.
import { ts } from "../compiler";
import { docOf } from "./docs";
import type { Compilation } from "./program";
import { basesOf } from "./syntax";
import { commentHolder } from "./signature";
import { isFromUnrelatedPackage, useOf } from "./uses";

/** The doc comment of a class that inherits an `@llm` method. */
export function subclassDoc(node: ts.ClassLikeDeclaration, compilation: Compilation): string | undefined {
  const { text } = docOf(commentHolder(node));
  const isAmbient = ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Ambient;
  return text && !isAmbient && inheritsLlmMethod(node, compilation) ? text : undefined;
}

function inheritsLlmMethod(subclass: ts.ClassLikeDeclaration, compilation: Compilation): boolean {
  // Everything that the `extends` clause leads to. For a mixin, that is its function and its arguments.
  const reached = new Set<ts.Node>(basesOf(subclass));
  for (const node of reached) {
    if (ts.isClassLike(node)) {
      // A compiled library's declarations have lost their decorators.
      const { isDeclarationFile, fileName } = node.getSourceFile();
      if (isDeclarationFile ? !compilation.isUnrelatedPackage(fileName) : hasLlmMethod(node, compilation))
        return true;
      for (const base of basesOf(node)) reached.add(base);
    } else if (ts.isIdentifier(node) || ts.isPropertyAccessExpression(node)) {
      for (const declaration of declarationsOf(node, compilation)) reached.add(declaration);
    } else if (!ts.isTypeNode(node) || ts.isExpressionWithTypeArguments(node)) {
      ts.forEachChild(node, (child) => void reached.add(child));
    }
  }
  return false;
}

function hasLlmMethod({ members }: ts.ClassLikeDeclaration, compilation: Compilation): boolean {
  const decorators = members
    .filter(ts.isMethodDeclaration)
    .flatMap((method) => ts.getDecorators(method) ?? []);
  return decorators.some((decorator) => useOf(decorator, compilation)?.kind === "llm");
}

/** None for a global such as `Error`, or for a package that cannot have our methods, which so need not be loaded. */
function declarationsOf(name: ts.Expression, compilation: Compilation): ts.Declaration[] {
  const { checker } = compilation;
  const meaning = ts.SymbolFlags.Value | ts.SymbolFlags.Alias;
  if (ts.isIdentifier(name) && !checker.resolveName(name.text, name, meaning, true)) return [];
  if (isFromUnrelatedPackage(name, compilation)) return [];
  const symbol = checker.getSymbolAtLocation(name);
  const target = symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  return target?.valueDeclaration && !ts.isSourceFile(target.valueDeclaration)
    ? [target.valueDeclaration]
    : [];
}
