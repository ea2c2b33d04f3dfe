import type { Schema } from "../../lib/schema/types";
import { ts } from "../compiler";
import {
  baseTypesOf,
  hasOnlyOpaqueValues,
  isFunction,
  isHiddenKey,
  isInstance,
  isMethod,
  isPublic,
  refuseNonData,
} from "./data";
import { docOf, type Doc } from "./docs";
import { isExcluded } from "./excluded";
import type { SchemaBuilder } from "./builder";
import { literalValue } from "./literals";
import { hasIndexedAccess, isMadeOptional, linksOf, originOf } from "./mapped";
import { isUserCode } from "./ownership";
import { INTEGER, NUMBER } from "./patterns";
import { SignatureError, within } from "./signature-error";
import { basesOf, type Bindings, type TypeSyntax, syntaxAt, typeNodeOf } from "./syntax";
import { annotate, describe } from "./tags";
import { inWrittenOrder, isUndefined, membersOf, unionOf } from "./unions";

interface Owner {
  isInstance: boolean;
  bindings: Bindings;
  /** Where the type of every property is written, for a mapped type such as `Record<K, V>`. */
  template: TypeSyntax | undefined;
  /** Where the type of its keys is written. */
  keys: TypeSyntax | undefined;
}

/** The schema of an interface, a class, an object literal type, a mapped type or an intersection of them. */
export function objectSchema(builder: SchemaBuilder, given: ts.Type, syntax: TypeSyntax | undefined): Schema {
  const { checker, reader } = builder;
  const [wrapped] = given.aliasSymbol?.name === "Readonly" ? (given.aliasTypeArguments ?? []) : [];
  const type = wrapped && isInstance(wrapped) ? wrapped : given;
  const parts = type.isIntersection() ? type.types : [type];
  for (const part of parts) refuseNonData(part, builder);

  const classes = parts.filter(isInstance);
  if (builder.incoming && classes.length > 1) {
    throw new SignatureError("is an instance of two classes at once", "Make one of them an interface");
  }
  const bindings = reader.memberBindings(syntax);
  const mapped = syntax && ts.isMappedTypeNode(syntax.node) ? syntax.node.type : undefined;
  const template = mapped && !hasIndexedAccess(mapped) ? syntaxAt(mapped, bindings) : undefined;
  const keys =
    syntax && ts.isMappedTypeNode(syntax.node) && !syntax.node.nameType
      ? syntaxAt(syntax.node.typeParameter.constraint, bindings)
      : undefined;
  const owner: Owner = { isInstance: classes.length > 0, bindings, template, keys };

  const entries: [string, Schema][] = [];
  const required: string[] = [];
  const excluded: string[] = [];
  for (const property of propertiesOf(type, template && syntax, checker)) {
    const { declarations = [] } = originOf(property);
    const isUnsent = isExcluded(declarations, false, checker);
    const isLeftOut = builder.incoming ? isExcluded(declarations, true, checker) : isUnsent;
    if (isUnsent || isLeftOut) excluded.push(property.name);
    if (isLeftOut) continue;
    const read = within(
      `.${property.name}`,
      () => propertySchema(builder, property, owner),
      (error) => error.passThrough(property.name, originOf(property).declarations?.some(isUserCode) ?? true),
    );
    if (!read) continue;
    entries.push([property.name, read.schema]);
    if (read.required) required.push(property.name);
  }
  const rest = within("[]", () =>
    indexSchema(
      builder,
      type,
      owner,
      entries.map(([name]) => name),
    ),
  );
  if (
    rest &&
    !builder.incoming &&
    type.getProperties().some(({ valueDeclaration }) => !isPublic(valueDeclaration))
  ) {
    throw new SignatureError(
      "has an index signature, under which its private and protected members would be sent",
      "Make them #private, or use an interface",
    );
  }
  const hasMethods = type.getProperties().some(({ declarations }) => declarations?.some(isMethod));
  if ((classes[0] || hasMethods) && entries.length === 0 && !rest) {
    throw new SignatureError(
      `has the type ${checker.typeToString(type)}, which has no public data properties`,
      "Use a string or an interface for its data",
    );
  }

  const schema: Schema = {
    type: "object",
    ...((entries.length > 0 || !rest) && { properties: Object.fromEntries(entries) }),
    ...(required.length > 0 && { required }),
    ...(rest ?? { additionalProperties: false }),
    ...(builder.incoming && classes[0] && { "x-class": builder.nameClass(classes[0]) }),
    ...(excluded.length > 0 && { "x-excluded": excluded }),
  };
  const declarations = parts.flatMap(({ symbol }) =>
    reader.isStandard(symbol) ? [] : (symbol?.declarations ?? []),
  );
  return declarations
    .filter((node) => ts.isInterfaceDeclaration(node) || ts.isClassLike(node))
    .map(docOf)
    .reduceRight(annotate, schema);
}

/** A model writes in the order of the schema: inherited properties first, and a `Record`'s keys as given. */
function propertiesOf(type: ts.Type, mapped: TypeSyntax | undefined, checker: ts.TypeChecker): ts.Symbol[] {
  const namesOf = (each: ts.Type): string[] => [
    ...baseTypesOf(each, checker).flatMap(namesOf),
    ...checker.getPropertiesOfType(each).map(({ name }) => name),
  ];
  const byName = new Map(checker.getPropertiesOfType(type).map((property) => [property.name, property]));
  const keys = [...new Set(namesOf(type))].map((name) => checker.getStringLiteralType(name));
  return (mapped ? inWrittenOrder(keys, mapped, checker) : keys).flatMap(
    ({ value }) => byName.get(value) ?? [],
  );
}

function propertySchema(
  builder: SchemaBuilder,
  property: ts.Symbol,
  owner: Owner,
): { schema: Schema; required: boolean } | undefined {
  const origin = originOf(property);
  const declarations = owner.template ? [] : (origin.declarations ?? []);
  const [declaration] = declarations;
  if (isHiddenKey(property) || !isPublic(declaration)) return undefined;
  const inClass =
    declaration !== undefined && (ts.isClassLike(declaration.parent) || ts.isParameter(declaration));
  if (owner.isInstance && inClass) {
    if (ts.isMethodDeclaration(declaration)) return undefined;
    // A getter with a setter counts as a field. A getter alone is computed from other fields, so it is left out.
    if (ts.isAccessor(declaration) && declarations.filter(isPublic).length < 2) return undefined;
  }

  const type = builder.checker.getTypeOfSymbol(property);
  const values = membersOf(type).filter((member) => !isUndefined(member));
  let optional = Boolean(property.flags & ts.SymbolFlags.Optional) || values.length < membersOf(type).length;
  if (values.every(({ flags }) => flags & ts.TypeFlags.Never) && (optional || !builder.incoming))
    return undefined;
  // An instance gets its functions from its class. A plain object that we build from JSON cannot have any.
  if (declarations.some(isMethod) || (inClass && values.some((value) => isFunction(value, builder.reader)))) {
    if ((owner.isInstance && inClass) || optional || !builder.incoming) return undefined;
    throw new SignatureError(
      "is a function, which JSON cannot carry",
      "Leave it out with Omit, or use a class that has it",
    );
  }
  // The model could never supply it, and the user cannot remove it from deep inside a package's type.
  const isPackages = declaration !== undefined && !isUserCode(declaration);
  if (isPackages && optional && builder.incoming && hasOnlyOpaqueValues(values, builder)) return undefined;
  if (declaration) refuseImplicitAny(declaration, type);

  // A type inferred from a value, as by `z.infer`, has its literals listed in that value.
  const value = declaration && ts.isPropertyAssignment(declaration) ? declaration.initializer : undefined;
  const syntax =
    owner.template ??
    syntaxAt(
      typeNodeOf(declarations.find(ts.isGetAccessor) ?? declaration) ?? (value as ts.Node as ts.TypeNode),
      owner.bindings,
    );
  // A mapped type may have changed the type that the tags were written for.
  const isAsDeclared = !(property.flags & ts.SymbolFlags.Transient);
  const docs = declarations.flatMap((node) => {
    const doc = docOf(node);
    const tagged = ts.isParameter(node) ? docOf(node.parent).parameters.get(origin.name) : undefined;
    return [doc, ...(tagged ? [tagged] : [])].map((each) => ({
      ...each,
      strict: each.strict && isAsDeclared,
    }));
  });
  if (builder.incoming) docs.push(...inheritedDocs(origin, builder.checker));
  // If a renamed property has another type too, its alias's tags hold only where they still fit.
  const isRetyped =
    origin !== property &&
    !owner.template &&
    !values.some((each) => builder.checker.isTypeAssignableTo(each, builder.checker.getTypeOfSymbol(origin)));
  if (isRetyped)
    docs.unshift(...builder.reader.follow(syntax).docs.map((doc) => ({ ...doc, strict: false })));
  let schema = docs.reduce(
    annotate,
    builder.getTypeDefinition(type, isRetyped ? undefined : syntax, optional),
  );
  // In `Record<Priority, number>`, the key of a numeric enum's member tells the model nothing.
  const key = linksOf(property).nameType;
  if (key && key.flags & ts.TypeFlags.EnumLiteral)
    schema = describe(schema, builder.getTypeDefinition(key).description ?? "");

  if (isMadeOptional(property)) {
    // `Partial<Settings>` is a patch: what it leaves out is to stay as it is, and not be reset.
    const { default: _, ...patch } = schema;
    return { schema: patch, required: false };
  }

  const initializer =
    owner.isInstance && inClass ? (declaration as ts.PropertyDeclaration).initializer : undefined;
  if (initializer && builder.incoming && !("const" in schema)) {
    const value = literalValue(initializer, builder.checker);
    // `= ""` and `= 0` usually only satisfy the type checker. As defaults they would look like real data.
    const isPlaceholder = value === "" || value === 0;
    optional ||= !isPlaceholder;
    // The schema goes to the model, so it must not hold the value of a field that is never sent.
    const isHidden = isExcluded(declarations, false, builder.checker);
    if (value !== undefined && !isPlaceholder && !isHidden) schema = { default: value, ...schema };
  }
  return { schema, required: !optional && !(builder.incoming && "default" in schema) };
}

/** For a property that is declared again without a comment: that of the one which it overrides, but for `@default`. */
function inheritedDocs(property: ts.Symbol, checker: ts.TypeChecker): Doc[] {
  const [declaration] = property.declarations ?? [];
  const isBare = ({ text, tags }: Doc): boolean => !text && tags.length === 0;
  if (!declaration || basesOf(declaration.parent).length === 0 || !isBare(docOf(declaration))) return [];
  const [overridden] = baseTypesOf(checker.getTypeAtLocation(declaration.parent), checker).flatMap(
    (base) => base.getProperty(property.name) ?? [],
  );
  const original = overridden && originOf(overridden).declarations?.[0];
  if (!original) return [];
  // A narrower type, such as a literal, may be meant to leave those constraints behind.
  if (!checker.isTypeAssignableTo(checker.getTypeOfSymbol(overridden), checker.getTypeOfSymbol(property)))
    return [];
  const doc = docOf(original);
  if (isBare(doc)) return inheritedDocs(originOf(overridden), checker);
  return [
    { ...doc, tags: doc.tags.filter(({ name }) => name !== "default"), strict: false, misplaced: undefined },
  ];
}

export function refuseImplicitAny(declaration: ts.Declaration, type: ts.Type): void {
  if (
    !ts.isParameter(declaration) &&
    !ts.isPropertyDeclaration(declaration) &&
    !ts.isPropertySignature(declaration)
  ) {
    return;
  }
  if (declaration.type || (declaration as ts.ParameterDeclaration).initializer) return;
  if (type.flags & ts.TypeFlags.Any || ts.isParameter(declaration)) {
    throw new SignatureError("has no declared type", "Declare one, or `unknown` to allow any JSON");
  }
}

function indexSchema(
  builder: SchemaBuilder,
  type: ts.Type,
  owner: Owner,
  declared: string[],
): Schema | undefined {
  const indexes = builder.checker
    .getIndexInfosOfType(type)
    .filter(
      (index) =>
        !(index.keyType.flags & ts.TypeFlags.ESSymbolLike) && !(index.type.flags & ts.TypeFlags.Never),
    );
  const [index] = indexes;
  if (!index) return undefined;
  if (indexes.some((other) => other.type !== index.type)) {
    throw new SignatureError(
      "has index signatures of different types",
      "Keep one, or give them the same type",
    );
  }
  const syntax = owner.template ?? syntaxAt(index.declaration?.type, owner.bindings);
  const values = builder.getTypeDefinition(index.type, syntax);
  const additionalProperties = annotate(values, index.declaration && docOf(index.declaration));

  // The tags of an alias apply to the keys that a model writes too, as in `Record<Language, string>`.
  const keys = indexes.map(({ keyType, declaration }): Schema => {
    const written = declaration ? syntaxAt(declaration.parameters[0]?.type, owner.bindings) : owner.keys;
    const key = builder.getTypeDefinition(keyType, builder.incoming ? written : undefined);
    if (key.type !== "number" && key.type !== "integer") return key;
    return describe(
      { type: "string", pattern: `^${key.type === "integer" ? INTEGER : NUMBER}$` },
      key.description ?? "",
    );
  });
  if (keys.some((key) => Object.keys(key).length <= 1 && !key.anyOf)) return { additionalProperties };
  const names: Schema[] = declared.length > 0 ? [{ type: "string", enum: declared }] : [];
  return { propertyNames: unionOf([...keys, ...names]), additionalProperties };
}
