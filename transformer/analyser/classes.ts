import path from "node:path";
import { ts } from "../compiler";
import type { Compilation } from "./program";
import { SignatureError } from "./signature-error";

/** Finds, for the code of one file, an expression for each class that has to be built. */
export class ClassFinder {
  /**
   * The name of a namespace import for each specifier. The file's own imports are of no use: a compiler
   * drops those that only types mention.
   */
  readonly imports = new Map<string, string>();
  private readonly checker: ts.TypeChecker;

  constructor(
    private readonly file: ts.SourceFile,
    private readonly compilation: Compilation,
  ) {
    this.checker = compilation.checker;
  }

  /** The name of the class as written, and an expression for it that is valid at `place`. */
  find(type: ts.Type, place: ts.Node): { name: string; expression: string } {
    const declaration = type.symbol.declarations!.find(ts.isClassLike)!;
    const name = classNameOf(declaration);
    this.#refuseUnbuildable(type.symbol, declaration, name);

    // Try the class itself or the variable that holds it, and then each namespace that encloses it.
    const holder = ts.isVariableDeclaration(declaration.parent) ? declaration.parent.name : undefined;
    let symbol = (holder && this.checker.getSymbolAtLocation(holder)) ?? type.symbol;
    let members = "";
    for (let node: ts.Node = declaration; ;) {
      const own = members ? symbol.name : name;
      const found = this.#inScope(symbol, own, place) ?? this.#imported(symbol, name);
      if (found) return { name, expression: found + members };
      const outer = ts.findAncestor(node.parent, ts.isModuleDeclaration);
      const namespace = outer && ts.isIdentifier(outer.name) && this.checker.getSymbolAtLocation(outer.name);
      if (!namespace || !namespace.exports?.has(symbol.escapedName)) break;
      members = `.${own}${members}`;
      [symbol, node] = [namespace, outer];
    }
    throw new SignatureError(
      `is the class ${name}, which this file cannot reach to build it`,
      `Export it from ${path.basename(declaration.getSourceFile().fileName)} and import it here, or use an interface`,
    );
  }

  #refuseUnbuildable(symbol: ts.Symbol, declaration: ts.ClassLikeDeclaration, name: string): void {
    const refuse = (fault: string, fix: string): never => {
      throw new SignatureError(`is the class ${name}, which ${fault}`, `${fix}, or use an interface`);
    };
    if (ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.Abstract) {
      refuse("is abstract and cannot be built", "Use a union of its subclasses");
    }
    const constructors = this.checker.getTypeOfSymbol(symbol).getConstructSignatures();
    const bare = constructors.find((each) => (each as { minArgumentCount?: number }).minArgumentCount === 0);
    if (!bare)
      refuse("has required constructor parameters", `Make them optional, so that \`new ${name}()\` works`);
    const modifiers = bare?.declaration ? ts.getCombinedModifierFlags(bare.declaration) : 0;
    if (modifiers & ts.ModifierFlags.NonPublicAccessibilityModifier) {
      refuse("has no public constructor", "Make its constructor public");
    }
  }

  #inScope(symbol: ts.Symbol, name: string, place: ts.Node): string | undefined {
    const found = this.checker.resolveName(name, place, ts.SymbolFlags.Value, false);
    if (!found || found.flags & ts.SymbolFlags.Alias) return undefined;
    return this.checker.getExportSymbolOfSymbol(found) === symbol ? name : undefined;
  }

  #imported(symbol: ts.Symbol, className: string): string | undefined {
    const home = symbol.declarations![0]!.getSourceFile();
    if (home === this.file) return undefined;
    const imports = this.file.statements.filter(ts.isImportDeclaration);
    const bindings = imports.flatMap(bindingsOf).filter((node) => this.#resolve(node.name!) === symbol);
    if (bindings.length > 0 && bindings.every(ts.isTypeOnlyImportDeclaration)) {
      throw new SignatureError(
        `is the class ${className}, which is imported only as a type and so cannot be built`,
        "Remove `type` from its import",
      );
    }

    // The class's own file is tried before the other imports, which may be type-only and absent at run time.
    const own = bindings.map((node) => ts.findAncestor(node, ts.isImportDeclaration)!.moduleSpecifier);
    for (const node of [...own, home, ...imports.map(({ moduleSpecifier }) => moduleSpecifier)]) {
      const module = this.checker.getSymbolAtLocation(node);
      const exported = module && this.#exportOf(module, symbol);
      const specifier = exported && (ts.isStringLiteral(node) ? node.text : this.#specifierOf(home));
      if (!specifier) continue;
      if (!this.imports.has(specifier)) this.imports.set(specifier, `llmethod$${this.imports.size}`);
      return `${this.imports.get(specifier)}[${JSON.stringify(exported)}]`;
    }
    return undefined;
  }

  #resolve(name: ts.Node): ts.Symbol | undefined {
    const symbol = this.checker.getSymbolAtLocation(name);
    return symbol && this.checker.getAliasedSymbol(symbol);
  }

  /** The name under which a module exports the symbol at run time. */
  #exportOf(module: ts.Symbol, symbol: ts.Symbol): string | undefined {
    // The module's type has only its run-time exports. The list of exports also has those of `export type *`.
    const values = this.checker.getTypeOfSymbol(module);
    return this.checker.getExportsOfModule(module).find((exported) => {
      let step: ts.Symbol | undefined = exported;
      while (step && step !== symbol && step.flags & ts.SymbolFlags.Alias) {
        if (step.declarations?.some(ts.isTypeOnlyImportOrExportDeclaration)) return false;
        step = this.checker.getImmediateAliasedSymbol(step);
      }
      return step === symbol && this.checker.getPropertyOfType(values, exported.name);
    })?.name;
  }

  /** A path to a file of the same package, with the kind of ending that the project's own imports have. */
  #specifierOf(target: ts.SourceFile): string | undefined {
    const from = path.posix.dirname(this.file.fileName);
    const packageOf = (folder: string): string | undefined =>
      ts.findConfigFile(folder, ts.sys.fileExists, "package.json");
    if (packageOf(from) !== packageOf(path.posix.dirname(target.fileName))) return undefined;

    const [, stem, letter = "", extension] =
      /^(.*?)(?:\.d)?\.([cm])?([jt]sx?)$/.exec(path.posix.relative(from, target.fileName)) ?? [];
    const endings = [...this.compilation.importsOf(this.file.fileName).keys()]
      .filter((specifier) => specifier.startsWith("."))
      .map((specifier) => /\.[cm]?([jt])sx?$/.exec(specifier)?.[1]);
    const { moduleResolution, module = ts.ModuleKind.None } = this.compilation.project.options;
    const followsNode = module >= ts.ModuleKind.Node16 && module <= ts.ModuleKind.NodeNext;
    const needsEnding = followsNode && moduleResolution !== ts.ModuleResolutionKind.Bundler;
    const hasEnding = letter || needsEnding || endings.some(Boolean);
    const ending = endings.includes("t") ? `.${letter}${extension}` : hasEnding ? `.${letter}js` : "";
    return `${stem!.startsWith("../") ? "" : "./"}${stem}${ending}`;
  }
}

export function classNameOf(node: ts.ClassLikeDeclaration): string {
  const holder = ts.isVariableDeclaration(node.parent) ? node.parent.name : undefined;
  return (holder ?? node.name)?.getText() ?? "Anonymous";
}

function bindingsOf({ importClause }: ts.ImportDeclaration): (ts.ImportClause | ts.ImportSpecifier)[] {
  const named = importClause?.namedBindings;
  return [
    ...(importClause?.name ? [importClause] : []),
    ...(named && ts.isNamedImports(named) ? named.elements : []),
  ];
}
