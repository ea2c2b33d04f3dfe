import { ts } from "../compiler";
import type { Compilation } from "./program";
import { SignatureError } from "./signature-error";
import { basesOf, type SyntaxReader } from "./syntax";

/**
 * The checker carries on past a name that it cannot resolve: `keyof Missing` is any key, and an interface
 * that extends `Missing` merely has fewer properties. These checks stop that becoming a looser schema.
 */
export class Unresolved {
  readonly #checked = new Set<ts.Node>();

  constructor(
    private readonly compilation: Compilation,
    private readonly reader: SyntaxReader,
  ) {}

  /** Looks at a written type and the aliases that it names. Properties are checked when they are read. */
  checkNode(node: ts.Node | undefined): void {
    if (!node || this.#checked.has(node) || ts.isTypeLiteralNode(node) || ts.isFunctionLike(node)) return;
    this.#checked.add(node);
    if (ts.isTypeReferenceNode(node) || ts.isImportTypeNode(node) || ts.isTypeQueryNode(node)) {
      if (isError(this.compilation.checker.getTypeFromTypeNode(node))) throw unresolved(node.getText());
      for (const declaration of this.reader.target(node)?.declarations ?? []) {
        this.compilation.noteUse(declaration);
        if (declaration.getSourceFile().isDeclarationFile) continue;
        if (ts.isTypeAliasDeclaration(declaration)) this.checkNode(declaration.type);
        else this.#checkBases(declaration);
      }
    }
    ts.forEachChild(node, (child) => this.checkNode(child));
  }

  checkType(type: ts.Type): void {
    if (isError(type)) throw unresolved(type.aliasSymbol?.name);
    for (const declaration of type.getSymbol()?.declarations ?? []) this.#checkBases(declaration);
  }

  #checkBases(declaration: ts.Declaration): void {
    this.compilation.noteUse(declaration);
    for (const base of basesOf(declaration)) {
      if (this.#checked.has(base)) continue;
      this.#checked.add(base);
      const type = this.compilation.checker.getTypeAtLocation(base);
      if (type.flags & ts.TypeFlags.Any) throw unresolved(base.getText());
      base.typeArguments?.forEach((argument) => this.checkNode(argument));
      for (const part of type.isIntersection() ? type.types : [type]) this.checkType(part);
    }
  }
}

function isError(type: ts.Type): boolean {
  const { intrinsicName } = type as { intrinsicName?: string };
  return Boolean(type.flags & ts.TypeFlags.Any) && intrinsicName !== "any";
}

function unresolved(name: string | undefined): SignatureError {
  return new SignatureError(
    `depends on ${name ? `the type ${name}, which` : "a type that"} cannot be resolved`,
    "Correct the name or its import, or install the package that declares it",
    true,
  );
}
