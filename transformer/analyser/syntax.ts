import { ts } from "../compiler";
import { brandOf } from "./brand";
import { type Doc, docOf } from "./docs";

/**
 * A type as it was written. The checker forgets that a `number` was spelt `Age`, and in which order a
 * union was listed, so the syntax is followed alongside the type to find alias comments and order.
 */
export interface TypeSyntax {
  node: ts.TypeNode;
  bindings: Bindings;
}

/** The argument that was written for each type parameter in scope. */
export type Bindings = ReadonlyMap<ts.Symbol, TypeSyntax>;

export interface Followed {
  syntax: TypeSyntax | undefined;
  /** The comments of the aliases on the way, innermost first. */
  docs: Doc[];
  alias: string | undefined;
  /** The keys that `Omit` has removed on the way. */
  omitted: string[];
  /** The way led through another type's property, as in `Settings["notify"]`. */
  isBorrowed?: true;
}

const UNBOUND: Bindings = new Map();

/** Standard types whose result is their first argument, or a part of it. */
const SEE_THROUGH = /^(Awaited|Exclude|Extract|NoInfer|NonNullable|Omit|Partial|Pick|Readonly|Required)$/;

/** A chain of aliases this long is taken to be circular. */
const MAX_HOPS = 64;

export function syntaxAt(node: ts.TypeNode | undefined, bindings = UNBOUND): TypeSyntax | undefined {
  return node && { node, bindings };
}

export function typeNodeOf(declaration: ts.Declaration | undefined): ts.TypeNode | undefined {
  return (declaration as { type?: ts.TypeNode } | undefined)?.type;
}

/** Follows type references through the source. It keeps what it has looked up for as long as its program lives. */
export class SyntaxReader {
  readonly #ids = new Map<object, number>();
  readonly #targets = new Map<ts.Node, ts.Symbol | undefined>();
  readonly #bindings = new Map<string, Bindings>();

  constructor(
    private readonly program: ts.Program,
    private readonly checker: ts.TypeChecker,
  ) {}

  isStandard(symbol: ts.Symbol | undefined): boolean {
    const declarations = symbol?.declarations ?? [];
    return declarations.some((node) => this.program.isSourceFileDefaultLibrary(node.getSourceFile()));
  }

  id(thing: object): number {
    if (!this.#ids.has(thing)) this.#ids.set(thing, this.#ids.size);
    return this.#ids.get(thing)!;
  }

  /** A cache key. It is equal for two results of `follow` that give a type the same comments and order. */
  key(syntax: TypeSyntax | undefined): string {
    if (!syntax) return "";
    if (this.target(syntax.node)) return `${this.id(this.#bind(syntax))}`;
    return `${this.id(syntax.node)}:${this.id(syntax.bindings)}`;
  }

  /** What a node refers to by name. */
  target(node: ts.Node): ts.Symbol | undefined {
    const name = nameIn(node);
    if (name && !this.#targets.has(node)) {
      const symbol = this.checker.getSymbolAtLocation(name);
      const isAlias = symbol && symbol.flags & ts.SymbolFlags.Alias;
      this.#targets.set(node, isAlias ? this.checker.getAliasedSymbol(symbol) : symbol);
    }
    return this.#targets.get(node);
  }

  /** Goes through aliases, type parameters and wrappers, to the node that gives the type its shape. */
  follow(start: TypeSyntax | undefined): Followed {
    const followed: Followed = { syntax: start, docs: [], alias: undefined, omitted: [] };
    for (let hops = 0; followed.syntax; hops++) {
      const next = this.#step(followed.syntax, followed);
      if (next === followed.syntax) break;
      followed.syntax = hops < MAX_HOPS ? next : undefined;
    }
    return followed;
  }

  /** The syntax of a type argument, such as the item of an array. Negative indexes count from the end. */
  argument(syntax: TypeSyntax | undefined, index: number): TypeSyntax | undefined {
    if (!syntax) return undefined;
    const { node, bindings } = syntax;
    if (ts.isArrayTypeNode(node)) return syntaxAt(node.elementType, bindings);
    return ts.isTypeReferenceNode(node) ? syntaxAt(node.typeArguments?.at(index), bindings) : undefined;
  }

  /** The bindings under which the members of an object type were written. `syntax` comes from `follow`. */
  memberBindings(syntax: TypeSyntax | undefined, depth = 0): Bindings {
    if (!syntax || depth > 8) return UNBOUND;
    const { own, parts: written } = this.#partsOf(syntax);
    const parts = ts.isMappedTypeNode(syntax.node) ? [...own.values()] : written;
    const inherited = parts.flatMap((part) => [...this.memberBindings(this.follow(part).syntax, depth + 1)]);
    return inherited.length ? new Map([...inherited, ...own]) : own;
  }

  /** The keys that `Omit` has removed from a type, from its parts, or from what it extends. */
  omittedKeys({ syntax, omitted }: Followed, depth = 0): string[] {
    if (!syntax || depth > 8) return omitted;
    const { parts } = this.#partsOf(syntax);
    return [...omitted, ...parts.flatMap((part) => this.omittedKeys(this.follow(part), depth + 1))];
  }

  /** What an object type extends or intersects, and the bindings under which its own members were written. */
  #partsOf(syntax: TypeSyntax): { own: Bindings; parts: TypeSyntax[] } {
    const { node } = syntax;
    const declarations = this.target(node)?.declarations;
    const own = declarations ? this.#bind(syntax) : syntax.bindings;
    const nodes = declarations?.flatMap(basesOf) ?? (ts.isIntersectionTypeNode(node) ? node.types : []);
    return { own, parts: nodes.map((part) => ({ node: part, bindings: own })) };
  }

  #literalsIn(written: TypeSyntax | undefined): string[] {
    const { syntax } = this.follow(written);
    if (!syntax) return [];
    const { node, bindings } = syntax;
    if (ts.isUnionTypeNode(node))
      return node.types.flatMap((part) => this.#literalsIn({ node: part, bindings }));
    const type = this.checker.getTypeFromTypeNode(node);
    return (type.isUnion() ? type.types : [type]).flatMap((key) => (key.isStringLiteral() ? key.value : []));
  }

  #step(syntax: TypeSyntax, followed: Followed): TypeSyntax | undefined {
    const { node, bindings } = syntax;
    const isReadonly = ts.isTypeOperatorNode(node) && node.operator === ts.SyntaxKind.ReadonlyKeyword;
    if (isReadonly || ts.isParenthesizedTypeNode(node)) return syntaxAt(node.type, bindings);
    if (ts.isIndexedAccessTypeNode(node)) return this.#index(syntax, node, followed);

    const symbol = this.target(node);
    if (!symbol) return syntax;
    if (symbol.flags & ts.SymbolFlags.TypeParameter) return bindings.get(symbol);
    const alias = symbol.declarations?.find(ts.isTypeAliasDeclaration);
    if (!alias) return syntax;
    if (this.isStandard(symbol)) {
      const keys = symbol.name === "Omit" ? (node as ts.NodeWithTypeArguments).typeArguments?.[1] : undefined;
      followed.omitted.push(...this.#literalsIn(syntaxAt(keys, bindings)));
      if (SEE_THROUGH.test(symbol.name)) return this.argument(syntax, 0);
    } else {
      const doc = docOf(alias);
      // The text on a helper such as `DeepPartial<T>` is about the helper, not about the data.
      const isHelper =
        !doc.isUsers ||
        ts.isMappedTypeNode(alias.type) ||
        ts.isConditionalTypeNode(alias.type) ||
        (symbol.name === "Ref" &&
          brandOf(this.checker.getDeclaredTypeOfSymbol(symbol), this.checker) === "ref");
      followed.docs.unshift(
        alias.typeParameters ? { ...doc, text: isHelper ? "" : doc.text, strict: false } : doc,
      );
      followed.alias = symbol.name;
    }
    return syntaxAt(alias.type, this.#bind(syntax));
  }

  /** `Person["age"]` is written where that property is. */
  #index(syntax: TypeSyntax, node: ts.IndexedAccessTypeNode, followed: Followed): TypeSyntax {
    const key = this.checker.getTypeFromTypeNode(node.indexType);
    if (!key.isStringLiteral()) return syntax;
    const declaration = this.checker.getTypeFromTypeNode(node.objectType).getProperty(key.value)
      ?.declarations?.[0];
    const written = typeNodeOf(declaration);
    if (!written) return syntax;
    followed.isBorrowed = true;
    followed.docs.unshift({ ...docOf(declaration!), strict: false });
    return { node: written, bindings: UNBOUND };
  }

  /** Pairs the parameters of a generic with the arguments at a reference to it. */
  #bind({ node, bindings }: TypeSyntax): Bindings {
    const written = (node as ts.NodeWithTypeArguments).typeArguments ?? [];
    const declaration = this.target(node)?.declarations?.find((each) => "typeParameters" in each);
    const parameters = (declaration as ts.InterfaceDeclaration | undefined)?.typeParameters ?? [];
    const pairs = parameters.flatMap((parameter, index): [ts.Symbol, TypeSyntax][] => {
      const argument = written[index] ?? parameter.default;
      if (!argument) return [];
      const passedOn = bindings.get(this.target(argument)!);
      return [[this.checker.getSymbolAtLocation(parameter.name)!, passedOn ?? { node: argument, bindings }]];
    });
    if (pairs.length === 0) return UNBOUND;
    const key = pairs
      .map(([name, syntax]) => [name, syntax.node, syntax.bindings].map((x) => this.id(x)))
      .join();
    if (!this.#bindings.has(key)) this.#bindings.set(key, new Map(pairs));
    return this.#bindings.get(key)!;
  }
}

/** What a class or an interface extends. */
export function basesOf(node: ts.Node): readonly ts.ExpressionWithTypeArguments[] {
  if (!ts.isInterfaceDeclaration(node) && !ts.isClassLike(node)) return [];
  return node.heritageClauses?.find(({ token }) => token === ts.SyntaxKind.ExtendsKeyword)?.types ?? [];
}

function nameIn(node: ts.Node): ts.Node | undefined {
  if (ts.isTypeReferenceNode(node)) return node.typeName;
  if (ts.isImportTypeNode(node)) return node.qualifier;
  return ts.isExpressionWithTypeArguments(node) ? node.expression : undefined;
}
