import type { Schema } from "../../lib/schema/types";
import { ts } from "../compiler";
import { docOf } from "./docs";
import { isExcluded } from "./excluded";
import type { Generator } from "./generator";
import { literalValue } from "./literals";
import { isMadeOptional } from "./mapped";
import { patternOf } from "./patterns";
import { Refusal, within } from "./refusal";
import { type Bindings, type Site, siteAt, typeNodeOf } from "./sites";
import { annotate } from "./tags";
import { inWrittenOrder, isUndefined, membersOf } from "./unions";

const INSTEAD: [name: RegExp, fix: string][] = [
  [/^URL$/, "Use a string with the tag `@format url`"],
  [/Error$/, "Use its message as a string, or throw a ToolError to tell the model of a failure"],
  [/Buffer$|^Uint8Array$|^Blob$|^File$/, "Use a string, or Media for an image or a PDF"],
  [/^Object$/, "Use `unknown`, or `Record<string, unknown>`"],
];

interface Owner {
  isInstance: boolean;
  bindings: Bindings;
  /** Where the type of every property is written, for a mapped type such as `Record<K, V>`. */
  template: Site | undefined;
}

/** The schema of an interface, a class, an object literal type, a mapped type or an intersection of them. */
export function objectSchema(generator: Generator, given: ts.Type, site: Site | undefined): Schema {
  const { checker, sites } = generator;
  const [wrapped] = given.aliasSymbol?.name === "Readonly" ? (given.aliasTypeArguments ?? []) : [];
  const type = wrapped && isInstance(wrapped) ? wrapped : given;
  const parts = type.isIntersection() ? type.types : [type];
  for (const part of parts) refuseNonData(generator, part);

  const classes = parts.filter(isInstance);
  if (generator.incoming && classes.length > 1) {
    throw new Refusal("is an instance of two classes at once", "Make one of them an interface");
  }
  const bindings = sites.memberBindings(site);
  const mapped = site && ts.isMappedTypeNode(site.node) ? site.node.type : undefined;
  const template = mapped && !hasIndexedAccess(mapped) ? siteAt(mapped, bindings) : undefined;
  const owner: Owner = { isInstance: classes.length > 0, bindings, template };

  const entries: [string, Schema][] = [];
  const required: string[] = [];
  for (const property of propertiesOf(type, template && site, checker)) {
    const read = within(`.${property.name}`, () => propertySchema(generator, property, owner));
    if (!read) continue;
    entries.push([property.name, read.schema]);
    if (read.required) required.push(property.name);
  }
  const rest = within("[]", () => indexSchema(generator, type, owner, entries));
  if (
    rest &&
    !generator.incoming &&
    type.getProperties().some(({ valueDeclaration }) => !isPublic(valueDeclaration))
  ) {
    throw new Refusal(
      "has an index signature, under which its private and protected members would be sent",
      "Make them #private, or use an interface",
    );
  }
  const hasMethods = type.getProperties().some(({ declarations }) => declarations?.some(isMethod));
  if ((classes[0] || hasMethods) && entries.length === 0 && !rest) {
    throw new Refusal(
      `has the type ${checker.typeToString(type)}, which has no public data properties`,
      "Use a string or an interface for its data",
    );
  }

  const schema: Schema = {
    type: "object",
    ...((entries.length > 0 || !rest) && { properties: Object.fromEntries(entries) }),
    ...(required.length > 0 && { required }),
    ...(rest ?? { additionalProperties: false }),
    ...(generator.incoming && classes[0] && { "x-class": generator.nameClass(classes[0]) }),
  };
  const declarations = parts.flatMap(({ symbol }) =>
    sites.isStandard(symbol) ? [] : (symbol?.declarations ?? []),
  );
  return declarations
    .filter((node) => ts.isInterfaceDeclaration(node) || ts.isClassLike(node))
    .map(docOf)
    .reduceRight(annotate, schema);
}

/** A model writes in the order of the schema: inherited properties first, and a `Record`'s keys as given. */
function propertiesOf(type: ts.Type, mapped: Site | undefined, checker: ts.TypeChecker): ts.Symbol[] {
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

function baseTypesOf(type: ts.Type, checker: ts.TypeChecker): ts.Type[] {
  const declared = (type as ts.TypeReference).target ?? type;
  return declared.isClassOrInterface() ? checker.getBaseTypes(declared) : [];
}

function isInstance(type: ts.Type): boolean {
  const isClass = Boolean((type.getSymbol()?.flags ?? 0) & ts.SymbolFlags.Class);
  return (
    isClass &&
    Boolean((type as ts.ObjectType).objectFlags & (ts.ObjectFlags.Class | ts.ObjectFlags.Reference))
  );
}

function isFunction(type: ts.Type): boolean {
  const isCallable = type.getCallSignatures().length > 0 || type.getConstructSignatures().length > 0;
  return isCallable || type.getSymbol()?.name === "Function";
}

function refuseNonData({ checker, sites }: Generator, type: ts.Type): void {
  if (isFunction(type)) {
    throw new Refusal(
      "is a function, which JSON cannot carry",
      "Pass it to the constructor instead, or leave it out with Omit",
    );
  }
  // RegExp, Error, Uint8Array and their like keep their state where no property shows it.
  const isBuiltIn = (symbol: ts.Symbol | undefined): boolean =>
    sites.isStandard(symbol) && Boolean(symbol!.flags & ts.SymbolFlags.Variable);
  if ([type, ...baseTypesOf(type, checker)].some(({ symbol }) => isBuiltIn(symbol))) {
    throw new Refusal(
      `has the type ${checker.typeToString(type)}, which JSON cannot carry`,
      INSTEAD.find(([name]) => name.test(type.symbol.name))?.[1] ??
        "Use a string or an interface for its data",
    );
  }
}

function propertySchema(
  generator: Generator,
  property: ts.Symbol,
  owner: Owner,
): { schema: Schema; required: boolean } | undefined {
  const declarations = owner.template ? [] : (property.declarations ?? []);
  const [declaration] = declarations;
  // Symbol keys, #private names and brands.
  if (/^__[@#]/.test(property.escapedName as string) || /^__?brand$/.test(property.name)) return undefined;
  if (!isPublic(declaration)) return undefined;
  if (isExcluded(property.declarations ?? [], generator.incoming, generator.checker)) return undefined;
  const inClass =
    declaration !== undefined && (ts.isClassLike(declaration.parent) || ts.isParameter(declaration));
  if (owner.isInstance && inClass) {
    if (ts.isMethodDeclaration(declaration)) return undefined;
    // A getter with a setter is a field by other means. A getter alone is worked out from the data.
    if (ts.isAccessor(declaration) && declarations.filter(isPublic).length < 2) return undefined;
  }

  const type = generator.checker.getTypeOfSymbol(property);
  const values = membersOf(type).filter((member) => !isUndefined(member));
  let optional = Boolean(property.flags & ts.SymbolFlags.Optional) || values.length < membersOf(type).length;
  if (values.every(({ flags }) => flags & ts.TypeFlags.Never) && (optional || !generator.incoming))
    return undefined;
  // A class brings its own functions, and a plain object that we build from its type cannot.
  if (declarations.some(isMethod) || (inClass && values.some(isFunction))) {
    if ((owner.isInstance && inClass) || optional || !generator.incoming) return undefined;
    throw new Refusal(
      "is a function, which JSON cannot carry",
      "Leave it out with Omit, or use a class that has it",
    );
  }
  if (declaration) refuseImplicitAny(declaration, type);

  // A type inferred from a value, as by `z.infer`, has its literals listed in that value.
  const value = declaration && ts.isPropertyAssignment(declaration) ? declaration.initializer : undefined;
  const site =
    owner.template ??
    siteAt(
      typeNodeOf(declarations.find(ts.isGetAccessor) ?? declaration) ?? (value as ts.Node as ts.TypeNode),
      owner.bindings,
    );
  // A mapped type may have changed the type that the tags were written for.
  const isAsDeclared = !(property.flags & ts.SymbolFlags.Transient);
  const docs = declarations.map((node) => {
    const doc = docOf(node);
    const tagged = ts.isParameter(node) ? docOf(node.parent).parameters.get(property.name) : undefined;
    return { ...(tagged ?? doc), strict: doc.strict && isAsDeclared };
  });
  let schema = docs.reduce(annotate, generator.getTypeDefinition(type, site, optional));

  if (isMadeOptional(property)) {
    // `Partial<Settings>` is a patch: what it leaves out is to stay as it is, and not be reset.
    const { default: _, ...patch } = schema;
    return { schema: patch, required: false };
  }

  const initializer =
    owner.isInstance && inClass ? (declaration as ts.PropertyDeclaration).initializer : undefined;
  if (initializer && generator.incoming && !("const" in schema)) {
    const value = literalValue(initializer, generator.checker);
    // These are usually there only to satisfy the checker, and would pass for data that nobody gave.
    const isPlaceholder = value === "" || value === 0;
    optional ||= !isPlaceholder;
    if (value !== undefined && !isPlaceholder) schema = { default: value, ...schema };
  }
  return { schema, required: !optional && !(generator.incoming && "default" in schema) };
}

function isMethod(node: ts.Node): boolean {
  return ts.isMethodSignature(node) || ts.isMethodDeclaration(node);
}

function isPublic(node: ts.Declaration | undefined): boolean {
  return !node || !(ts.getCombinedModifierFlags(node) & ts.ModifierFlags.NonPublicAccessibilityModifier);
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
    throw new Refusal("has no declared type", "Declare one, or `unknown` to allow any JSON");
  }
}

function indexSchema(
  generator: Generator,
  type: ts.Type,
  owner: Owner,
  declared: [string, Schema][],
): Schema | undefined {
  const indexes = generator.checker
    .getIndexInfosOfType(type)
    .filter(
      (index) =>
        !(index.keyType.flags & ts.TypeFlags.ESSymbolLike) && !(index.type.flags & ts.TypeFlags.Never),
    );
  const [index] = indexes;
  if (!index) return undefined;
  if (indexes.some((other) => other.type !== index.type)) {
    throw new Refusal("has index signatures of different types", "Keep one, or give them the same type");
  }
  const site = owner.template ?? siteAt(index.declaration?.type, owner.bindings);
  const values = generator.getTypeDefinition(index.type, site);
  const additionalProperties = annotate(values, index.declaration && docOf(index.declaration));

  const anyKey = patternOf(generator.checker.getStringType());
  const patterns = indexes.map(({ keyType }) => patternOf(keyType));
  if (patterns.includes(anyKey)) return { additionalProperties };
  const names = declared.map(([name]) => patternOf(generator.checker.getStringLiteralType(name)));
  return {
    propertyNames: { type: "string", pattern: `^(?:${[...patterns, ...names].join("|")})$` },
    additionalProperties,
  };
}

function hasIndexedAccess(node: ts.Node): boolean {
  return ts.isIndexedAccessTypeNode(node) || Boolean(ts.forEachChild(node, hasIndexedAccess));
}
