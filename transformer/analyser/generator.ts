import { mergeConstraints } from "../../lib/schema/json-schema/merge";
import type { Schema } from "../../lib/schema/types";
import { getDefaultArgs, JsonSchemaGenerator, ts } from "../compiler";
import { brandOf } from "./brand";
import { isHiddenKey } from "./data";
import type { SchemaBuilder } from "./builder";
import { Definitions } from "./definitions";
import { type Doc, docOf } from "./docs";
import { lengthOf, refuseListFields, tupleSchema } from "./lists";
import { hasOpenKeys, isMappedDate, openKeys } from "./mapped";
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
      refuseListFields(
        type.types.filter((part) => !candidates.includes(part)),
        this.checker,
      );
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
    const bounded = schema.type === "array" ? { ...schema, ...lengthOf(type, schema, this.checker) } : schema;
    return parts.flatMap(({ docs }) => docs).reduce(annotate, bounded);
  }

  /** In a generic alias, `T[]` stands for another type than `string[]`, but one with the same target. */
  #isWrittenAt(type: ts.Type, { node }: TypeSyntax): boolean {
    const targetOf = (each: ts.Type): ts.Type => (each as ts.TypeReference).target ?? each;
    return targetOf(this.checker.getTypeFromTypeNode(node)) === targetOf(type);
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
    if (checker.isTupleType(type)) return tupleSchema(this, type as ts.TupleTypeReference, syntax);

    const argument = (index: number): ts.Type => checker.getTypeArguments(type as ts.TypeReference)[index]!;
    const item = (index: number): Schema | false =>
      argument(index).flags & ts.TypeFlags.Never
        ? false
        : within("[]", () => this.getTypeDefinition(argument(index), this.reader.argument(syntax, index)));
    switch (this.#builtIn(type) ?? (isMappedDate(type, this.reader) && "Date")) {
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
    if (hasOpenKeys(type, checker)) {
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
}

/** The comment on one member of a union. */
function memberDoc(syntax: TypeSyntax | undefined): Doc | undefined {
  return syntax && docOf(syntax.node);
}
