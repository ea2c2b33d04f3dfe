import { mergeConstraints } from "../../lib/schema/json-schema/merge";
import type { Schema } from "../../lib/schema/types";
import { getDefaultArgs, JsonSchemaGenerator, ts } from "../compiler";
import { brandOf } from "./brand";
import { isHiddenKey } from "./data";
import type { SchemaBuilder } from "./builder";
import { Definitions } from "./definitions";
import { type Doc, docOf } from "./docs";
import { objectSchema } from "./objects";
import { INTEGER, patternOf } from "./patterns";
import type { Compilation } from "./program";
import { QUOTE } from "./references";
import { SignatureError, within } from "./signature-error";
import { type Followed, type TypeSyntax, syntaxAt, SyntaxReader } from "./syntax";
import { annotate, describe } from "./tags";
import { toJsonSchema } from "./to-json";
import { inWrittenOrder, isUndefined, membersOf, partition, unionOf } from "./unions";
import { Unresolved } from "./unresolved";

/** The members of the base class that we use or replace, which its declarations mark as private. */
interface Base {
  getDefinitionForRootType(type: ts.Type, alias: undefined, definition: Schema): Schema;
}
const Base = JsonSchemaGenerator as unknown as new (...args: unknown[]) => Base;

const UNDEFINED: Schema = { type: "null", "x-type": "undefined" };
const BIGINT: Schema = { type: "string", pattern: `^${INTEGER}$`, "x-type": "bigint" };

/** A cache, since the base class prints each type that it is given, which is slow. */
const primitives = new WeakMap<ts.Type, Schema>();

const keptFor = new WeakMap<ts.Program, { reader: SyntaxReader; schemas: Map<string, Schema> }>();

/**
 * Builds the schemas of one method. The base class, from typescript-json-schema, maps primitives and literals. This
 * class handles the rest, where the base would silently lose dictionaries' value types, aliases' tags and unresolved names.
 */
export class Generator extends Base implements SchemaBuilder {
  readonly checker: ts.TypeChecker;
  readonly reader: SyntaxReader;
  readonly unresolved: Unresolved;
  readonly definitions: Definitions;
  incoming = false;
  /** The type parameters of an `@llm` method, whose values its caller passes in. */
  typeParameters: readonly ts.Type[] = [];

  constructor(
    compilation: Compilation,
    readonly nameClass: (type: ts.Type) => string,
  ) {
    const { program, checker } = compilation;
    super([], {}, {}, {}, checker, getDefaultArgs());
    this.checker = checker;
    const kept = keptFor.get(program) ?? { reader: new SyntaxReader(program, checker), schemas: new Map() };
    keptFor.set(program, kept);
    this.reader = kept.reader;
    this.definitions = new Definitions(kept.schemas);
    this.unresolved = new Unresolved(compilation, this.reader);
  }

  getTypeDefinition(type: ts.Type, syntax?: TypeSyntax, optional = false): Schema {
    this.unresolved.checkNode(syntax?.node);
    const members = membersOf(type);
    const present = optional ? members.filter((member) => !isUndefined(member)) : members;
    let schema = present.length ? this.#anyOf(present, syntax, type.aliasSymbol?.name) : UNDEFINED;
    // `notify?: Settings["notify"]` is a patch, as under `Partial`: leaving it out must not reset the setting.
    const written =
      optional && syntax ? (ts.isUnionTypeNode(syntax.node) ? syntax.node.types : [syntax.node]) : [];
    if (written.some((node) => this.reader.follow({ ...syntax!, node }).isBorrowed))
      delete (schema = { ...schema }).default;
    const isEnum = type.isUnion() && type.flags & ts.TypeFlags.EnumLiteral;
    return isEnum && !syntax ? annotate(schema, docOf(type.symbol.declarations![0]!)) : schema;
  }

  #anyOf(types: readonly ts.Type[], written: TypeSyntax | undefined, aliasName?: string): Schema {
    const followed = this.reader.follow(written);
    const { syntax, docs, alias = aliasName } = followed;
    const build = (): Schema => this.#members(types, syntax);
    if (!types.some(({ flags }) => flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) {
      return docs.reduce(annotate, build());
    }
    const [only] = types.length === 1 ? types : [];
    const isList = only && this.checker.isArrayLikeType(only);
    const ownName = only?.getSymbol()?.name.replace(/^__.*/, "");
    const schema = this.definitions.once(
      {
        type: `${this.incoming} ${types.map((type) => this.reader.id(type)).sort()}`,
        syntax: this.reader.key(syntax),
        name: isList ? alias : ownName || alias,
        preferred: only ? !isList : alias !== undefined,
      },
      build,
    );
    return docs.reduce(annotate, this.#without(followed, types, schema));
  }

  /** `Omit` of a type with an index signature is a plain dictionary, which would carry the omitted keys too. */
  #without(followed: Followed, [type, other]: readonly ts.Type[], schema: Schema): Schema {
    if (other || !type!.getStringIndexType()) return schema;
    const omitted = this.reader.omittedKeys(followed).filter((key) => !type!.getProperty(key));
    return omitted.length > 0 ? { ...schema, "x-excluded": omitted } : schema;
  }

  #members(types: readonly ts.Type[], syntax: TypeSyntax | undefined): Schema {
    if (syntax && ts.isUnionTypeNode(syntax.node)) {
      const parts = syntax.node.types.map((node) => ({ node, bindings: syntax.bindings }));
      const groups = partition(types, parts, this.reader, this.checker);
      // A single part has all the union's members. Passing it to `#anyOf` would make the union look recursive.
      if (groups.length === 1) {
        const followed = this.reader.follow(groups[0]!.syntax);
        const { syntax: inner, docs } = followed;
        return annotate(
          docs.reduce(
            annotate,
            this.#without(followed, groups[0]!.types, this.#members(groups[0]!.types, inner)),
          ),
          memberDoc(groups[0]!.syntax),
        );
      }
      return unionOf(
        groups.map((group) => annotate(this.#anyOf(group.types, group.syntax), memberDoc(group.syntax))),
      );
    }
    const enumeration = syntax && this.reader.target(syntax.node)?.declarations?.find(ts.isEnumDeclaration);
    const schema =
      types.length === 1
        ? this.#single(types[0]!, syntax)
        : unionOf(
            inWrittenOrder(types, syntax, this.checker).map((type) =>
              // Members that come from distributing an intersection, such as a brand, share its syntax.
              this.#anyOf([type], syntax && ts.isIntersectionTypeNode(syntax.node) ? syntax : undefined),
            ),
          );
    return enumeration ? annotate(schema, docOf(enumeration)) : schema;
  }

  #single(type: ts.Type, syntax: TypeSyntax | undefined): Schema {
    const { flags } = type;
    const { TypeFlags } = ts;
    this.unresolved.checkType(type);
    if (flags & (TypeFlags.Any | TypeFlags.Unknown)) return {};
    if (flags & TypeFlags.VoidLike) return UNDEFINED;
    if (flags & TypeFlags.BigInt) return BIGINT;
    if (flags & TypeFlags.BigIntLiteral) {
      const { negative, base10Value } = (type as ts.BigIntLiteralType).value;
      return { ...BIGINT, const: `${negative ? "-" : ""}${base10Value}` };
    }
    if (flags & (TypeFlags.TemplateLiteral | TypeFlags.StringMapping)) {
      return { type: "string", pattern: `^${patternOf(type)}$` };
    }
    if (flags & TypeFlags.NonPrimitive) return { type: "object", additionalProperties: {} };
    const [wrapped] = (type.aliasSymbol?.name === "Readonly" && type.aliasTypeArguments) || [];
    if (wrapped && this.typeParameters.includes(wrapped)) return this.#single(wrapped, undefined);
    if (flags & TypeFlags.Object) return this.#object(type, syntax);
    if (type.isIntersection()) return this.#intersection(type, syntax);
    if (flags & (TypeFlags.Literal | TypeFlags.String | TypeFlags.Number | TypeFlags.Null)) {
      if (!primitives.has(type)) primitives.set(type, this.getDefinitionForRootType(type, undefined, {}));
      const schema = primitives.get(type)!;
      const member = type.getSymbol()?.declarations?.find(ts.isEnumMember);
      if (!member) return schema;
      // The name of a numeric enum member goes in the description, since its number tells the model nothing.
      const name = type.isNumberLiteral() ? type.symbol.name : "";
      return describe(schema, [name, docOf(member).text].filter(Boolean).join(". "));
    }

    const name = this.checker.typeToString(type);
    if (this.typeParameters.includes(type)) {
      const constraint = this.checker.getBaseConstraintOfType(type);
      const written = syntaxAt(type.symbol.declarations?.find(ts.isTypeParameterDeclaration)?.constraint);
      return this.#marked({ "x-param": name }, () =>
        constraint ? this.getTypeDefinition(constraint, written) : {},
      );
    }
    if (flags & TypeFlags.Instantiable) {
      throw new SignatureError(
        `has the open type ${name}, which is unknown at run time`,
        "Use a concrete type, or `unknown` with the `returns` option",
      );
    }
    if (flags & TypeFlags.Enum) {
      throw new SignatureError(
        `is the enum ${name}, whose values are computed`,
        "Give each member a literal value",
      );
    }
    if (flags & TypeFlags.Never)
      throw new SignatureError("is never, which no value fits", "Use a type that has values");
    throw new SignatureError(`is a ${name}, which JSON cannot carry`, "Use a string instead");
  }

  /** The schema of a value that the model is shown and never writes, since it names the value by a handle. */
  #marked(mark: Schema, build: () => Schema): Schema {
    const { incoming } = this;
    this.incoming = false;
    const schema = build();
    this.incoming = incoming;
    return { ...schema, ...mark };
  }

  #intersection(type: ts.IntersectionType, syntax: TypeSyntax | undefined): Schema {
    const isMark = (part: ts.Type): boolean => brandOf(part, this.checker) === "ref";
    const isEmpty = (part: ts.Type): boolean =>
      part.flags === ts.TypeFlags.Object && this.checker.typeToString(part) === "{}";
    const open = type.types.find((part) => this.typeParameters.includes(part));
    if (open && type.types.every((part) => part === open || isMark(part) || isEmpty(part)))
      return this.#single(open, undefined);
    if (open) {
      const name = this.checker.typeToString(open);
      throw new SignatureError(
        `adds to the open type ${name}, but the caller's own values come back unchanged`,
        `Write { item: ${name}; … } instead`,
      );
    }
    if (type.types.some(isMark)) {
      const parts = type.types.filter((part) => !isMark(part));
      const name =
        parts.length === 1 ? (parts[0]!.aliasSymbol?.name ?? parts[0]!.getSymbol()?.name) : undefined;
      const mark = { "x-ref": name && !name.startsWith("__") ? `one ${name}` : "a record" };
      const schema = this.#marked(mark, () =>
        parts.length === 1 ? this.getTypeDefinition(parts[0]!) : this.#object(type, undefined),
      );
      if (schema.$ref || schema.type === "object") return schema;
      throw new SignatureError(
        "is a Ref of something that is not an object",
        "Use a type parameter, such as <T extends string>(choices: T[]): Promise<T>",
      );
    }
    // The other parts of a primitive, a list or a Date are brands, which exist only for the checker.
    const candidates = type.types.filter(
      (part) =>
        !(part.flags & (ts.TypeFlags.Object | ts.TypeFlags.NonPrimitive)) ||
        this.checker.isArrayLikeType(part) ||
        this.#builtIn(part) !== undefined,
    );
    // `T[] & [T, ...T[]]` is the tuple, which says all that the array does.
    const narrowest = candidates.find(
      (part) =>
        this.checker.isArrayLikeType(part) &&
        candidates.every((other) => this.checker.isTypeAssignableTo(part, other)),
    );
    const carriers = narrowest ? [narrowest] : candidates;
    if (carriers.length === 0) {
      for (const part of type.types) this.unresolved.checkType(part);
      return this.#object(type, syntax);
    }
    if (this.incoming && narrowest)
      this.#refuseFields(type.types.filter((part) => !candidates.includes(part)));
    const written = syntax && ts.isIntersectionTypeNode(syntax.node) ? syntax.node.types : [];
    const parts = written
      .map((node) => this.reader.follow({ node, bindings: syntax!.bindings }))
      .filter((part) => part.syntax && candidates.some((each) => this.#isWrittenAt(each, part.syntax!)));
    const carrierSyntax = parts.find(
      (part) => carriers.length === 1 && this.#isWrittenAt(carriers[0]!, part.syntax!),
    )?.syntax;
    const schema = carriers
      .map((carrier) => this.#single(carrier, carrierSyntax))
      .reduce((all, next) => {
        if (next.type === "array")
          throw new SignatureError("is an intersection of lists", "Write it as one list type");
        return mergeConstraints(all, next);
      });
    const bounded = schema.type === "array" ? { ...schema, ...this.#lengthOf(type, schema) } : schema;
    return parts.flatMap(({ docs }) => docs).reduce(annotate, bounded);
  }

  /** In `string[] & { total: number }`, the other part is data and no brand, and a JSON array cannot hold it. */
  #refuseFields(parts: ts.Type[]): void {
    const { Number, String, Boolean } = ts.TypeFlags;
    const field = parts
      .flatMap((part) => part.getProperties())
      .find(
        (each) =>
          /^(?!length$|.*brand)[a-z]/i.test(each.name) &&
          !(each.flags & ts.SymbolFlags.Optional) &&
          this.checker.getTypeOfSymbol(each).flags & (Number | String | Boolean),
      );
    if (field)
      throw new SignatureError(
        `is a list with the property "${field.name}", which JSON cannot carry`,
        `Write { items: …; ${field.name}: … } instead, or begin a brand's name with _`,
      );
  }

  /** In a generic alias, `T[]` stands for another type than `string[]`, but one with the same target. */
  #isWrittenAt(type: ts.Type, { node }: TypeSyntax): boolean {
    const targetOf = (each: ts.Type): ts.Type => (each as ts.TypeReference).target ?? each;
    return targetOf(this.checker.getTypeFromTypeNode(node)) === targetOf(type);
  }

  /** The bounds that `T[] & { 0: T }` and `T[] & { length: 3 }` put on a list. */
  #lengthOf(type: ts.Type, { minItems = 0 }: Schema): Schema {
    const length = this.checker.getTypeOfSymbol(type.getProperty("length")!);
    if (length.isNumberLiteral()) return { minItems: length.value, maxItems: length.value };
    const isRequired = (item: ts.Symbol | undefined): boolean =>
      !!item && !(item.flags & ts.SymbolFlags.Optional);
    while (isRequired(type.getProperty(`${minItems}`))) minItems++;
    return minItems > 0 ? { minItems } : {};
  }

  #builtIn(type: ts.Type): string | undefined {
    const symbol = type.getSymbol();
    const isBuiltIn = symbol && symbol.flags & ts.SymbolFlags.Interface && this.reader.isStandard(symbol);
    return isBuiltIn ? symbol.name : undefined;
  }

  #object(type: ts.Type, syntax: TypeSyntax | undefined): Schema {
    const { checker } = this;
    const brand = brandOf(type, checker);
    if (brand === "media") {
      if (!this.incoming) return { type: "string", "x-type": "media" };
      throw new SignatureError("is a Media, which a model cannot supply", "Use a string for its path or URL");
    }
    if (brand === "quote") {
      const added = type
        .getProperties()
        .find((each) => !isHiddenKey(each) && !(each.name in QUOTE.properties!));
      if (!added) return QUOTE;
      if (this.incoming)
        throw new SignatureError(
          `adds "${added.name}" to a Quote, for which a model writes only the passage`,
          `Write { quote: Quote; ${added.name}: … } instead`,
        );
    }
    // A mapped type such as `Readonly` has merged the mark with the record's own properties.
    if (brand === "ref") return this.#marked({ "x-ref": "a record" }, () => objectSchema(this, type, syntax));
    if (brand === "context") {
      throw new SignatureError("is a ToolContext, which is not data", "Make it a parameter of its own");
    }
    if (checker.isTupleType(type)) return this.#tuple(type as ts.TupleTypeReference, syntax);

    const argument = (index: number): ts.Type => checker.getTypeArguments(type as ts.TypeReference)[index]!;
    const item = (index: number): Schema | false =>
      argument(index).flags & ts.TypeFlags.Never
        ? false
        : within("[]", () => this.getTypeDefinition(argument(index), this.reader.argument(syntax, index)));
    switch (this.#builtIn(type) ?? (this.#isMappedDate(type) && "Date")) {
      case "Array":
      case "ReadonlyArray":
        return { type: "array", items: item(0) };
      case "Set":
      case "ReadonlySet":
        return { type: "array", items: item(0), "x-type": "set" };
      case "Map":
      case "ReadonlyMap":
        return {
          type: "object",
          ...this.#mapKeys(argument(0), syntax),
          additionalProperties: item(1),
          "x-type": "map",
        };
      case "Date":
        return { type: "string", format: "date-time", "x-type": "date" };
      case "Promise":
      case "PromiseLike":
        throw new SignatureError(
          "is a promise, which JSON cannot carry",
          "Await it, and use the type of its value",
        );
    }
    if (this.#hasOpenKeys(type)) {
      const [, values] = (type.aliasSymbol?.name === "Record" && type.aliasTypeArguments) || [];
      if (this.incoming || !values) throw openKeys(checker.typeToString(type));
      return { type: "object", additionalProperties: within("[]", () => this.getTypeDefinition(values)) };
    }
    // Such as `interface Tags extends Array<string> {}`.
    const [base, otherBase] = type.isClassOrInterface() && !type.isClass() ? checker.getBaseTypes(type) : [];
    if (base && !otherBase && !type.symbol.members?.size && checker.isArrayType(base)) {
      return this.#single(base, undefined);
    }
    return (!this.incoming && toJsonSchema(this, type, syntax)) || objectSchema(this, type, syntax);
  }

  /** True of a mapped type over a type parameter, such as `Record<L, number>`, for which the checker lists no keys. */
  #hasOpenKeys(type: ts.Type): boolean {
    if (!((type as ts.ObjectType).objectFlags & ts.ObjectFlags.Mapped)) return false;
    if (this.checker.getIndexInfosOfType(type).length > 0) return false;
    // `keyof T` gives the keys of T's constraint, if there are any.
    const { TypeVariable, Instantiable } = ts.TypeFlags;
    const open = type.getProperties().length > 0 ? TypeVariable : Instantiable;
    const keys = (type as { constraintType?: ts.Type }).constraintType;
    return keys !== undefined && (keys.isUnion() ? keys.types : [keys]).some(({ flags }) => flags & open);
  }

  /** `DeepReadonly` and `DeepPartial`, as they are often written, map over the methods of a Date. */
  #isMappedDate(type: ts.Type): boolean {
    const isMapped = (type as ts.ObjectType).objectFlags & ts.ObjectFlags.Mapped;
    return Boolean(isMapped) && this.reader.isStandard(type.getProperty("getTimezoneOffset"));
  }

  #mapKeys(key: ts.Type, syntax: TypeSyntax | undefined): Schema {
    if (!this.checker.isTypeAssignableTo(key, this.checker.getStringType())) {
      throw new SignatureError(
        "is a Map whose keys are not strings",
        "Use string keys, or an array of pairs",
      );
    }
    const propertyNames = this.getTypeDefinition(key, this.reader.argument(syntax, 0));
    if (this.incoming && propertyNames["x-param"]) throw openKeys(`Map<${propertyNames["x-param"]}, …>`);
    return Object.keys(propertyNames).length > 1 ? { propertyNames } : {};
  }

  #tuple(type: ts.TupleTypeReference, syntax: TypeSyntax | undefined): Schema {
    const { elementFlags, minLength, labeledElementDeclarations: labels } = type.target;
    const rest = elementFlags.findIndex((flags) => flags & ts.ElementFlags.Variable);
    if (rest !== -1 && rest !== elementFlags.length - 1) {
      throw new SignatureError(
        "is a tuple with items after its rest, which a schema cannot express",
        "Put the rest last",
      );
    }
    const nodes = syntax && ts.isTupleTypeNode(syntax.node) ? syntax.node.elements : [];
    const types = this.checker.getTypeArguments(type);
    const items = elementFlags.map((flags, index) => {
      let node = nodes.length === elementFlags.length ? nodes[index] : undefined;
      if (node && (ts.isNamedTupleMember(node) || ts.isOptionalTypeNode(node) || ts.isRestTypeNode(node))) {
        node = node.type;
      }
      const written = syntaxAt(node, syntax?.bindings);
      const at = index === rest ? this.reader.argument(this.reader.follow(written).syntax, 0) : written;
      const label = labels?.[index];
      return within(`[${index}]`, () => {
        const schema = this.getTypeDefinition(types[index]!, at, Boolean(flags & ts.ElementFlags.Optional));
        return label ? describe(annotate(schema, docOf(label)), label.name.getText()) : schema;
      });
    });
    const last = rest === -1 ? false : items.pop()!;
    return {
      type: "array",
      ...(items.length > 0 && { prefixItems: items }),
      items: last,
      minItems: minLength,
      ...(rest === -1 && { maxItems: items.length }),
    };
  }
}

/** The comment on one member of a union. */
function memberDoc(syntax: TypeSyntax | undefined): Doc | undefined {
  return syntax && docOf(syntax.node);
}

function openKeys(type: string): SignatureError {
  return new SignatureError(
    `has the type ${type}, whose keys are unknown at run time`,
    "Use a list such as { key: T; value: number }[], or Record<string, …>",
  );
}
