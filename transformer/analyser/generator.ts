import type { Schema } from "../../lib/schema/types";
import { getDefaultArgs, JsonSchemaGenerator, ts } from "../compiler";
import { brandOf } from "./brand";
import { Definitions } from "./definitions";
import { docOf } from "./docs";
import { objectSchema } from "./objects";
import { bothPatterns, INTEGER, patternOf } from "./patterns";
import type { Compilation } from "./program";
import { Refusal, within } from "./refusal";
import { type Site, siteAt, Sites } from "./sites";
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

/** The base class prints each type that it is given, which is slow. */
const primitives = new WeakMap<ts.Type, Schema>();

const keptFor = new WeakMap<ts.Program, { sites: Sites; schemas: Map<string, Schema> }>();

/**
 * The schemas of one method. typescript-json-schema maps the primitives and literals. For the rest it would
 * lose value types, aliases' tags and unresolved names without a word, so this subclass takes those over.
 */
export class Generator extends Base {
  readonly checker: ts.TypeChecker;
  readonly sites: Sites;
  readonly unresolved: Unresolved;
  readonly definitions: Definitions;
  /** Whether the value comes from the model, and so has to be built. */
  incoming = false;

  constructor(
    compilation: Compilation,
    /** Makes a class available at run time, and gives its key in `classes`. */
    readonly nameClass: (type: ts.Type) => string,
  ) {
    const { program, checker } = compilation;
    super([], {}, {}, {}, checker, getDefaultArgs());
    this.checker = checker;
    const kept = keptFor.get(program) ?? { sites: new Sites(program, checker), schemas: new Map() };
    keptFor.set(program, kept);
    this.sites = kept.sites;
    this.definitions = new Definitions(kept.schemas);
    this.unresolved = new Unresolved(compilation, this.sites);
  }

  /** With `optional`, the key can be left out, so `undefined` needs no form of its own. */
  getTypeDefinition(type: ts.Type, site?: Site, optional = false): Schema {
    this.unresolved.checkNode(site?.node);
    const members = membersOf(type);
    const present = optional ? members.filter((member) => !isUndefined(member)) : members;
    const schema = present.length ? this.#anyOf(present, site, type.aliasSymbol?.name) : UNDEFINED;
    const isEnum = type.isUnion() && type.flags & ts.TypeFlags.EnumLiteral;
    return isEnum && !site ? annotate(schema, docOf(type.symbol.declarations![0]!)) : schema;
  }

  #anyOf(types: readonly ts.Type[], written: Site | undefined, aliasName?: string): Schema {
    const { site, docs, alias = aliasName } = this.sites.follow(written);
    const build = (): Schema => this.#members(types, site);
    if (!types.some(({ flags }) => flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) {
      return docs.reduce(annotate, build());
    }
    const [only] = types.length === 1 ? types : [];
    const isList = only && this.checker.isArrayLikeType(only);
    const ownName = only?.getSymbol()?.name.replace(/^__.*/, "");
    const schema = this.definitions.once(
      {
        type: `${this.incoming} ${types.map((type) => this.sites.id(type)).sort()}`,
        site: this.sites.key(site),
        name: (isList ? alias : ownName || alias) ?? "Type",
        preferred: only ? !isList : alias !== undefined,
      },
      build,
    );
    return docs.reduce(annotate, schema);
  }

  #members(types: readonly ts.Type[], site: Site | undefined): Schema {
    if (site && ts.isUnionTypeNode(site.node)) {
      const parts = site.node.types.map((node) => ({ node, bindings: site.bindings }));
      const groups = partition(types, parts, this.sites, this.checker);
      // A lone part has all the members, so it must not be taken for a recursion into the same union.
      if (groups.length === 1) {
        const { site: inner, docs } = this.sites.follow(groups[0]!.site);
        return docs.reduce(annotate, this.#members(groups[0]!.types, inner));
      }
      return unionOf(groups.map((group) => this.#anyOf(group.types, group.site)));
    }
    const enumeration = site && this.sites.target(site.node)?.declarations?.find(ts.isEnumDeclaration);
    const schema =
      types.length === 1
        ? this.#single(types[0]!, site)
        : unionOf(
            inWrittenOrder(types, site, this.checker).map((type) =>
              // Members that come from distributing an intersection, such as a brand, share its site.
              this.#anyOf([type], site && ts.isIntersectionTypeNode(site.node) ? site : undefined),
            ),
          );
    return enumeration ? annotate(schema, docOf(enumeration)) : schema;
  }

  #single(type: ts.Type, site: Site | undefined): Schema {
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
    if (flags & TypeFlags.Object) return this.#object(type, site);
    if (type.isIntersection()) return this.#intersection(type, site);
    if (flags & (TypeFlags.Literal | TypeFlags.String | TypeFlags.Number | TypeFlags.Null)) {
      if (!primitives.has(type)) primitives.set(type, this.getDefinitionForRootType(type, undefined, {}));
      const schema = primitives.get(type)!;
      const member = type.getSymbol()?.declarations?.find(ts.isEnumMember);
      if (!member) return schema;
      // A number alone would tell the model nothing.
      const name = type.isNumberLiteral() ? type.symbol.name : "";
      return describe(schema, [name, docOf(member).text].filter(Boolean).join(". "));
    }

    const name = this.checker.typeToString(type);
    if (flags & TypeFlags.Instantiable) {
      throw new Refusal(
        `has the open type ${name}, which is unknown at run time`,
        "Use a concrete type, or `unknown` with the `returns` option",
      );
    }
    if (flags & TypeFlags.Enum) {
      throw new Refusal(`is the enum ${name}, whose values are computed`, "Give each member a literal value");
    }
    if (flags & TypeFlags.Never)
      throw new Refusal("is never, which no value fits", "Use a type that has values");
    throw new Refusal(`is a ${name}, which JSON cannot carry`, "Use a string instead");
  }

  #intersection(type: ts.IntersectionType, site: Site | undefined): Schema {
    // The other parts of a primitive, a list or a Date are brands, which exist only for the checker.
    const carriers = type.types.filter(
      (part) =>
        !(part.flags & (ts.TypeFlags.Object | ts.TypeFlags.NonPrimitive)) ||
        this.checker.isArrayLikeType(part) ||
        this.#builtIn(part) !== undefined,
    );
    if (carriers.length === 0) {
      for (const part of type.types) this.unresolved.checkType(part);
      return this.#object(type, site);
    }
    const written = site && ts.isIntersectionTypeNode(site.node) ? site.node.types : [];
    const parts = written
      .map((node) => this.sites.follow({ node, bindings: site!.bindings }))
      .filter((part) => part.site && carriers.includes(this.checker.getTypeFromTypeNode(part.site.node)));
    const schema = carriers
      .map((carrier) => this.#single(carrier, carriers.length === 1 ? parts[0]?.site : undefined))
      .reduce((all, next) => {
        if (next.type === "array")
          throw new Refusal("is an intersection of lists", "Write it as one list type");
        return { ...all, ...next, ...(next.pattern && { pattern: bothPatterns(all.pattern, next.pattern) }) };
      });
    return parts.flatMap(({ docs }) => docs).reduce(annotate, schema);
  }

  #builtIn(type: ts.Type): string | undefined {
    const symbol = type.getSymbol();
    const isBuiltIn = symbol && symbol.flags & ts.SymbolFlags.Interface && this.sites.isStandard(symbol);
    return isBuiltIn ? symbol.name : undefined;
  }

  #object(type: ts.Type, site: Site | undefined): Schema {
    const { checker } = this;
    const brand = brandOf(type, checker);
    if (brand === "media") {
      if (!this.incoming) return { type: "string", "x-type": "media" };
      throw new Refusal("is a Media, which a model cannot supply", "Use a string for its path or URL");
    }
    if (brand === "context") {
      throw new Refusal("is a ToolContext, which is not data", "Make it a parameter of its own");
    }
    if (checker.isTupleType(type)) return this.#tuple(type as ts.TupleTypeReference, site);

    const argument = (index: number): ts.Type => checker.getTypeArguments(type as ts.TypeReference)[index]!;
    const item = (index: number): Schema | false =>
      argument(index).flags & ts.TypeFlags.Never
        ? false
        : within("[]", () => this.getTypeDefinition(argument(index), this.sites.argument(site, index)));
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
          ...this.#mapKeys(argument(0), site),
          additionalProperties: item(1),
          "x-type": "map",
        };
      case "Date":
        return { type: "string", format: "date-time", "x-type": "date" };
      case "Promise":
      case "PromiseLike":
        throw new Refusal("is a promise, which JSON cannot carry", "Await it, and use the type of its value");
    }
    // Such as `interface Tags extends Array<string> {}`.
    const [base, otherBase] = type.isClassOrInterface() && !type.isClass() ? checker.getBaseTypes(type) : [];
    if (base && !otherBase && !type.symbol.members?.size && checker.isArrayType(base)) {
      return this.#single(base, undefined);
    }
    return (!this.incoming && toJsonSchema(this, type, site)) || objectSchema(this, type, site);
  }

  /** `DeepReadonly` and `DeepPartial`, as they are often written, map over the methods of a Date. */
  #isMappedDate(type: ts.Type): boolean {
    const isMapped = (type as ts.ObjectType).objectFlags & ts.ObjectFlags.Mapped;
    return Boolean(isMapped) && this.sites.isStandard(type.getProperty("getTimezoneOffset"));
  }

  #mapKeys(key: ts.Type, site: Site | undefined): Schema {
    if (!this.checker.isTypeAssignableTo(key, this.checker.getStringType())) {
      throw new Refusal("is a Map whose keys are not strings", "Use string keys, or an array of pairs");
    }
    const propertyNames = this.getTypeDefinition(key, this.sites.argument(site, 0));
    return Object.keys(propertyNames).length > 1 ? { propertyNames } : {};
  }

  #tuple(type: ts.TupleTypeReference, site: Site | undefined): Schema {
    const { elementFlags, minLength, labeledElementDeclarations: labels } = type.target;
    const rest = elementFlags.findIndex((flags) => flags & ts.ElementFlags.Variable);
    if (rest !== -1 && rest !== elementFlags.length - 1) {
      throw new Refusal(
        "is a tuple with items after its rest, which a schema cannot express",
        "Put the rest last",
      );
    }
    const nodes = site && ts.isTupleTypeNode(site.node) ? site.node.elements : [];
    const types = this.checker.getTypeArguments(type);
    const items = elementFlags.map((flags, index) => {
      let node = nodes.length === elementFlags.length ? nodes[index] : undefined;
      if (node && (ts.isNamedTupleMember(node) || ts.isOptionalTypeNode(node) || ts.isRestTypeNode(node))) {
        node = node.type;
      }
      const written = siteAt(node, site?.bindings);
      const at = index === rest ? this.sites.argument(this.sites.follow(written).site, 0) : written;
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
