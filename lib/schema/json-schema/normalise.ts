import { messageOf } from "../../errors";
import { badSchema } from "./bad-schema";
import { CONSTRAINT_KEYWORDS } from "./constraints";
import { hasType, Intersection } from "./intersect";
import { joinPath, show } from "../codec/issues";
import { isObject } from "../json";
import { MAX_DEPTH, TOO_DEEP } from "../limits";
import { definitionName } from "../codec/shape";
import { compilePattern } from "./merge";
import { pointerSteps, referencesOf, type References } from "./references";
import type { Json, JsonType, Schema } from "../types";

const TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"];
const CONSTRAINTS: readonly string[] = Object.values(CONSTRAINT_KEYWORDS).flat();

/** The keywords that apply to each JSON type, of those that the normal form keeps. */
const KEYWORDS: Partial<Record<JsonType, readonly string[]>> = {
  number: CONSTRAINT_KEYWORDS.number,
  integer: CONSTRAINT_KEYWORDS.number,
  string: CONSTRAINT_KEYWORDS.string,
  array: [...CONSTRAINT_KEYWORDS.array, "items", "prefixItems"],
  object: [
    ...CONSTRAINT_KEYWORDS.object,
    ...["properties", "required", "additionalProperties", "patternProperties", "propertyNames"],
  ],
};

/** The walker enforces these in part or not at all. */
const LIBRARY_KEYWORDS = [
  ...["oneOf", "allOf", "not", "if", "contains", "patternProperties", "unevaluatedItems"],
  ...["unevaluatedProperties", "dependencies", "dependentRequired", "dependentSchemas"],
  ...["propertyNames", "$dynamicRef", "$recursiveRef"],
];

/** These mean something only beside another keyword, or only to a reader. */
const OTHER_KEYWORDS = [
  ...["type", "enum", "const", "anyOf", "$ref", "nullable", "definitions", "id"],
  ...["then", "else", "minContains", "maxContains", "additionalItems"],
  ...["description", "title", "default", "example", "examples", "deprecated", "readOnly", "writeOnly"],
  ...["contentEncoding", "contentMediaType", "contentSchema"],
];

/** Constraints of draft 3 and of Ajv's extensions. Nothing here enforces them, so they are refused. */
const FOREIGN_KEYWORDS = [
  ...["divisibleBy", "disallow", "extends"],
  ...["formatMinimum", "formatMaximum", "formatExclusiveMinimum", "formatExclusiveMaximum"],
];

/** JSON Schema ignores what it does not know, so `{ city: { type: "string" } }` would allow anything. */
export function checkHasKeyword(schema: Schema): void {
  const known = [...OTHER_KEYWORDS, ...LIBRARY_KEYWORDS, ...Object.values(KEYWORDS).flat()];
  const keys = Object.keys(schema).filter((key) => !/^(?:\$|x-)/.test(key) || known.includes(key));
  if (keys.length > 0 && !keys.some((key) => known.includes(key))) {
    throw badSchema(
      "",
      `${show(keys[0])} is no JSON Schema keyword. For a property, write { type: "object", properties: { ${keys[0]}: … } }`,
    );
  }
}

/** Rewrites a JSON Schema of any common draft in the analyser's normal form, and checks it on the way. */
export class Normaliser {
  readonly schema: Schema;
  /** The normal form allows more than the source does, so a JSON Schema library must have the last word. */
  isLoose = false;
  private readonly defs: Record<string, Schema> = {};
  /** The name in `defs` of each schema that a reference leads to. */
  private readonly names = new Map<unknown, string>();
  private readonly references: References;
  private depth = 0;

  /** No definition gets a name that is in `taken`. */
  constructor(
    source: Schema,
    private readonly taken: object = {},
  ) {
    this.references = referencesOf(source);
    const root = this.convert(this.references.root, "");
    this.schema = this.names.size > 0 ? { ...root, $defs: this.defs } : root;
    for (const name of this.names.values()) {
      let target = this.defs[name]!;
      for (let hops = 0; target.$ref; hops++) {
        if (hops > this.names.size) throw badSchema(name, "it refers to nothing but itself");
        target = this.defs[definitionName(target.$ref)]!;
      }
    }
  }

  private convert(source: unknown, path: string): Schema {
    if (typeof source === "boolean") return source ? {} : { not: {} };
    if (!isObject(source)) throw badSchema(path, `expected a schema, got ${show(source)}`);
    if (++this.depth > MAX_DEPTH) throw badSchema("", `it is ${TOO_DEEP}, or contains itself; use $ref`);
    const foreign = FOREIGN_KEYWORDS.find((keyword) => keyword in source);
    if (foreign)
      throw badSchema(
        path,
        `${foreign} is not part of JSON Schema from draft 4 on, and would not be enforced`,
      );
    const parts = [this.own(source, path)];
    if (source.$ref !== undefined) parts.push(this.reference(source, path));
    for (const keyword of ["anyOf", "oneOf"]) {
      if (source[keyword] !== undefined) parts.push({ anyOf: this.list(source, keyword, path) });
    }
    if (source.allOf !== undefined) parts.push(...this.list(source, "allOf", path));
    this.depth--;

    const telling = parts.filter((part) => Object.keys(part).length > 0);
    if (telling.length > 1 || LIBRARY_KEYWORDS.some((keyword) => keyword in source)) this.isLoose = true;
    const merged = telling.length > 1 ? this.merge(telling) : (telling[0] ?? {});
    const schema = source.nullable === true ? { anyOf: [merged, { type: "null" as const }] } : merged;
    return typeof source.description === "string" ? { ...schema, description: source.description } : schema;
  }

  private merge(parts: Schema[]): Schema {
    return parts.reduce((a, b) => new Intersection(this.defs).of(a, b) ?? { not: {} });
  }

  private list(source: Schema, keyword: string, path: string): Schema[] {
    const [list, place] = [source[keyword], joinPath(path, keyword)];
    if (!Array.isArray(list)) throw badSchema(place, `expected an array of schemas, got ${show(list)}`);
    return list.map((each, index) => this.convert(each, joinPath(place, index)));
  }

  private reference(source: Schema, path: string): Schema {
    const ref: unknown = source.$ref;
    if (typeof ref !== "string") throw badSchema(path, `$ref must be a string, got ${show(ref)}`);
    const target = this.references.follow(source);
    if (target === undefined) {
      const problem = ref.startsWith("#")
        ? "leads nowhere"
        : "is outside the schema; copy its target into $defs";
      throw badSchema(path, `$ref ${show(ref)} ${problem}`);
    }
    let name = this.names.get(target);
    if (!name) {
      const steps = pointerSteps(ref);
      const wanted = (steps.at(-1) || ref.replace("#", "") || "Root").replace(/\W/g, "_");
      name = wanted;
      for (let suffix = this.names.size; name in this.taken || name in this.defs; suffix++)
        name = `${wanted}_${suffix}`;
      this.names.set(target, name);
      // While a definition is being converted, a reference to it allows anything.
      this.defs[name] = {};
      this.defs[name] = this.convert(target, steps.join(".") || ref);
    }
    return { $ref: `#/$defs/${name}` };
  }

  /** What the schema says itself, without its references and combinators. */
  private own(source: Schema, path: string): Schema {
    const types = source.type === undefined ? [] : [source.type].flat();
    for (const type of types) {
      if (!TYPES.includes(type))
        throw badSchema(path, `${show(type)} is not a type; use one of ${TYPES.join(", ")}`);
    }
    const keywords = { ...constraintsOf(source, path), ...this.children(source, path) };
    const values = source.const !== undefined ? [source.const] : source.enum;
    if (values !== undefined) {
      if (!Array.isArray(values) || values.length === 0) {
        throw badSchema(path, `enum must list at least one value, got ${show(values)}`);
      }
      const areScalars = values.every((value) => typeof value !== "object" || value === null);
      if (!areScalars || Object.keys(keywords).length > 0 || (source.enum && values !== source.enum))
        this.isLoose = true;
      if (areScalars) return literals(values.filter((value) => hasType(value, source.type)));
    }
    if (types.length === 0) {
      if (Object.keys(keywords).length > 0) this.isLoose = true;
      return keywords;
    }
    const branches = types.map((type): Schema => {
      const applicable = Object.entries(keywords).filter(([keyword]) => KEYWORDS[type]?.includes(keyword));
      return { type, ...Object.fromEntries(applicable) };
    });
    return branches.length === 1 ? branches[0]! : { anyOf: branches };
  }

  private children(source: Schema, path: string): Schema {
    const schema: Schema = {};
    const isOldTuple = Array.isArray(source.items);
    if (isOldTuple || source.prefixItems)
      schema.prefixItems = this.list(source, isOldTuple ? "items" : "prefixItems", path);
    for (const keyword of ["items", "additionalProperties", "propertyNames"]) {
      const child = source[keyword === "items" && isOldTuple ? "additionalItems" : keyword];
      if (child === false && keyword !== "propertyNames") schema[keyword] = false;
      else if (child !== undefined) schema[keyword] = this.convert(child, joinPath(path, keyword));
    }
    for (const keyword of ["properties", "patternProperties"]) {
      const [named, place] = [source[keyword], joinPath(path, keyword)];
      if (named === undefined) continue;
      if (!isObject(named)) throw badSchema(place, `expected an object of schemas, got ${show(named)}`);
      if (keyword === "patternProperties")
        Object.keys(named).forEach((pattern) => checkPattern(pattern, place));
      const entries = Object.entries(named).map(([key, child]) => [
        key,
        this.convert(child, joinPath(place, key)),
      ]);
      schema[keyword] = Object.fromEntries(entries);
    }
    const { required } = source;
    if (required === undefined) return schema;
    if (Array.isArray(required) && required.every((key) => typeof key === "string"))
      return { ...schema, required };
    throw badSchema(path, `required must be an array of names, beside properties, got ${show(required)}`);
  }
}

function literals(values: Json[]): Schema {
  const type = (["string", "number", "boolean"] as const).find((each) =>
    values.every((value) => hasType(value, each)),
  );
  return { ...(type && { type }), enum: values };
}

function checkPattern(pattern: string, path: string): void {
  try {
    compilePattern(pattern);
  } catch (cause) {
    throw badSchema(path, messageOf(cause), cause);
  }
}

function constraintsOf(source: Schema, path: string): Schema {
  const schema: Schema = {};
  for (const keyword of CONSTRAINTS) {
    let value = source[keyword];
    // In draft 4, `exclusiveMinimum: true` qualifies `minimum`.
    if (keyword.startsWith("exclusive") && typeof value === "boolean") {
      value = value ? source[keyword.slice("exclusive".length).toLowerCase()] : undefined;
    }
    if (value === undefined) continue;
    const type =
      keyword === "uniqueItems"
        ? "boolean"
        : keyword === "pattern" || keyword === "format"
          ? "string"
          : "number";
    if (typeof value !== type) throw badSchema(path, `${keyword} must be a ${type}, got ${show(value)}`);
    if (keyword === "multipleOf" && (value as number) <= 0)
      throw badSchema(path, "multipleOf must be more than 0");
    if (keyword === "pattern") checkPattern(value as string, path);
    schema[keyword] = value;
  }
  return schema;
}
