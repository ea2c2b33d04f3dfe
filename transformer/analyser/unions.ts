import type { Json, Schema } from "../../lib/schema/types";
import { ts } from "../compiler";
import type { TypeSyntax, SyntaxReader } from "./syntax";

export function membersOf(type: ts.Type): readonly ts.Type[] {
  return type.isUnion() ? type.types : [type];
}

export function isUndefined(type: ts.Type): boolean {
  return Boolean(type.flags & ts.TypeFlags.VoidLike);
}

/** Groups a union's members by the written part that each comes from, in the written order: `Colour | null` has two. */
export function partition(
  types: readonly ts.Type[],
  parts: TypeSyntax[],
  reader: SyntaxReader,
  checker: ts.TypeChecker,
): { types: ts.Type[]; syntax?: TypeSyntax }[] {
  const all = new Set(types);
  const left = new Set(types);
  const groups = parts.map((syntax) => {
    const written = [syntax, reader.follow(syntax).syntax].flatMap((each) =>
      each ? membersOf(checker.getTypeFromTypeNode(each.node)) : [],
    );
    // `Email | "none"` is only `string` to the checker, but "none" must escape the tags of Email.
    const isAbsorbed = (type: ts.Type): boolean =>
      type.isLiteral() &&
      !(type.flags & ts.TypeFlags.EnumLiteral) &&
      all.has(checker.getBaseTypeOfLiteralType(type));
    const own = [...new Set(written)].filter((type) => all.has(type) || isAbsorbed(type));
    for (const type of own) left.delete(type);
    return { types: own, syntax, written };
  });

  // An instance of a generic part, such as `T[]`, is another type with the same origin.
  const originOf = (type: ts.Type): unknown => type.symbol ?? (type as ts.TypeReference).target ?? type;
  for (const type of left) {
    const [home, rival] = groups.filter(({ written }) => written.some((t) => originOf(t) === originOf(type)));
    if (!home || rival) continue;
    home.types.push(type);
    left.delete(type);
  }
  return [...groups, { types: [...left] }].filter((group) => group.types.length > 0);
}

/** Orders literals as they are listed at the constant or type that a `TypeSyntax` derives them from. */
export function inWrittenOrder<T extends ts.Type>(
  types: readonly T[],
  syntax: TypeSyntax | undefined,
  checker: ts.TypeChecker,
): T[] {
  const ranks = new Map<string, number>();
  const seen = new Set<ts.Node>();
  const visit = (node: ts.Node): void => {
    if (seen.has(node)) return;
    seen.add(node);
    if ((ts.isLiteralExpression(node) || ts.isIdentifier(node)) && !ranks.has(node.text)) {
      ranks.set(node.text, ranks.size);
    }
    const name = ts.isTypeQueryNode(node) ? node.exprName : ts.isTypeReferenceNode(node) && node.typeName;
    let symbol = name ? checker.getSymbolAtLocation(name) : undefined;
    if (symbol && symbol.flags & ts.SymbolFlags.Alias) symbol = checker.getAliasedSymbol(symbol);
    const declaration = symbol?.declarations?.[0];
    if (declaration && !declaration.getSourceFile().isDeclarationFile) visit(declaration);
    ts.forEachChild(node, visit);
  };
  if (syntax && types.some((type) => type.isLiteral())) {
    for (const { node } of [syntax, ...syntax.bindings.values()]) visit(node);
  }
  const rank = (type: ts.Type): number => {
    if (type.flags & (ts.TypeFlags.Null | ts.TypeFlags.VoidLike)) return ranks.size + 1;
    const isPlain = type.isLiteral() && !(type.flags & ts.TypeFlags.EnumLiteral);
    return (isPlain ? ranks.get(`${type.value}`) : undefined) ?? ranks.size;
  };
  return types.toSorted((a, b) => rank(a) - rank(b));
}

/** One flat union in normal form. Its literals become one `enum`, whose description explains each. */
export function unionOf(schemas: Schema[]): Schema {
  const notes: string[] = [];
  const flat = schemas.flatMap((schema) => {
    // The mark of a type parameter is on the whole of its constraint.
    if (!schema.anyOf || schema["x-param"]) return [schema];
    if (schema.description) notes.push(schema.description);
    return schema.anyOf;
  });
  const literals = flat.filter(isLiteral);
  const merged = literals.length > 1 ? mergeLiterals(literals) : literals[0];
  const seen = new Set<unknown>();
  const members = flat
    .map((schema) => (isLiteral(schema) ? merged! : schema))
    .filter((schema) => {
      const key =
        schema.type === "object" || schema.type === "array" || schema === merged
          ? schema
          : JSON.stringify(schema);
      return !seen.has(key) && seen.add(key);
    });
  const union = members.length === 1 ? members[0]! : { anyOf: members };
  return notes.length
    ? { ...union, description: [...notes, union.description ?? []].flat().join("\n") }
    : union;
}

function isLiteral(schema: Schema): boolean {
  const isSpecial = schema["x-type"] || schema["x-to-json"] || schema["x-param"];
  return (schema.enum !== undefined || "const" in schema) && !isSpecial;
}

function mergeLiterals(literals: Schema[]): Schema {
  const valuesOf = (schema: Schema): Json[] => schema.enum ?? [schema.const!];
  const values = [...new Set(literals.flatMap(valuesOf))];
  const types = new Set(literals.map(({ type }) => type));
  const type = types.size === 1 ? literals[0]!.type : undefined;
  const description = literals
    .filter((schema) => schema.description)
    .map(
      (schema) =>
        `${valuesOf(schema)
          .map((value) => JSON.stringify(value))
          .join(", ")}: ${schema.description}`,
    )
    .join("\n");
  return {
    ...(type && { type }),
    ...(type === "boolean" && values.length === 2
      ? {}
      : values.length === 1
        ? { const: values[0] }
        : { enum: values }),
    ...(description && { description }),
  };
}
