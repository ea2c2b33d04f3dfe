import { compilePattern, mergeConstraints } from "../json-schema/merge";
import type { Classes, Json, LookUp, Schema, Type } from "../types";

type Kind =
  | "unknown"
  | "never"
  | "undefined"
  | "null"
  | "boolean"
  | "number"
  | "string"
  | "literal"
  | "date"
  | "bigint"
  | "media"
  | "reference"
  | "array"
  | "object"
  | "union";

export interface Property {
  key: string;
  shape: Shape;
  required: boolean;
  /** Required, or filled from a default: its absence needs attention. */
  needed: boolean;
}

/** Says what a value should have been, if it breaks a constraint. */
export type Constraint = (value: never) => string | undefined;

/** A schema in normal form, made ready for walking: references are followed, and each node has one kind. */
export class Shape {
  kind: Kind = "unknown";
  /** An array that stands for a `Set`, or an object that stands for a `Map`. */
  isCollection = false;
  callsToJson = false;
  literals: ReadonlySet<Json> | undefined = undefined;
  /** Of a union, with nested unions flattened. */
  branches: Shape[] = [];
  properties = new Map<string, Property>();
  neededCount = 0;
  /** The fixed items of a tuple. */
  prefix: Shape[] = [];
  /** The other items of an array, or the values under undeclared keys. Undefined if there may be none. */
  rest: Shape | undefined = undefined;
  patterns: [RegExp, Shape][] = [];
  keys: Shape | undefined = undefined;
  getClass: Classes[string] | undefined = undefined;
  /** Of a reference. A browser has none. */
  lookUp: LookUp | undefined = undefined;
  /** Compiled on first use. */
  constraints: Constraint[] | undefined = undefined;

  constructor(readonly schema: Schema) {}

  /** The alternatives that are not themselves unions. */
  get options(): Shape[] {
    return this.kind === "union" ? this.branches : [this];
  }

  get takesNull(): boolean {
    return this.options.some(
      ({ kind, literals }) => kind === "null" || kind === "unknown" || literals?.has(null),
    );
  }

  /** What an object may hold under `key`, or an array at `key`. */
  child(key: string | number): Shape | undefined {
    if (typeof key === "number") return this.prefix[key] ?? this.rest;
    const declared = this.properties.get(key);
    if (declared || this.excludes(key)) return declared?.shape;
    return this.patterns.find(([pattern]) => pattern.test(key))?.[1] ?? this.rest;
  }

  excludes(key: string): boolean {
    return this.schema["x-excluded"]?.includes(key) === true;
  }
}

export const UNKNOWN = new Shape({});
UNKNOWN.rest = UNKNOWN;

const NEVER = new Shape({ not: {} });
NEVER.kind = "never";

export function definitionName(ref: string): string {
  return ref.slice("#/$defs/".length);
}

/** Follows `$ref`. Constraints beside a reference add to those of the definition. */
export function resolve(schema: Schema, defs: Schema["$defs"]): Schema {
  if (schema.$ref === undefined) return schema;
  const { $ref, ...own } = schema;
  return mergeConstraints(resolve(defs![definitionName($ref)]!, defs), own);
}

function kindOf(schema: Schema): Kind {
  const special = schema["x-type"];
  if (special && special !== "set" && special !== "map") return special;
  if (schema.anyOf) return schema.anyOf.length > 0 ? "union" : "never";
  if (schema.enum || schema.const !== undefined) return "literal";
  if (schema.type === "integer") return "number";
  if (schema.type) return schema.type as Kind;
  return schema.not && Object.keys(schema.not).length === 0 ? "never" : "unknown";
}

export function shapeOf({ schema: root, classes, lookUps }: Type): Shape {
  const made = new Map<Schema, Shape>();
  const unions: Shape[] = [];

  function make(source: Schema | boolean): Shape {
    if (typeof source === "boolean") return source ? UNKNOWN : NEVER;
    const isBare = source.$ref && Object.keys(source).every((key) => key === "$ref" || key === "description");
    if (isBare) return make(root.$defs![definitionName(source.$ref!)]!);
    let shape = made.get(source);
    if (!shape) {
      made.set(source, (shape = new Shape(resolve(source, root.$defs))));
      fill(shape);
    }
    return shape;
  }

  function fill(shape: Shape): void {
    const { schema } = shape;
    shape.kind = kindOf(schema);
    shape.isCollection = schema["x-type"] === "set" || schema["x-type"] === "map";
    shape.callsToJson = schema["x-to-json"] === true;
    if (shape.kind === "unknown") {
      shape.rest = UNKNOWN;
    } else if (shape.kind === "reference") {
      shape.lookUp = lookUps?.[schema["x-look-up"] as string];
    } else if (shape.kind === "literal") {
      shape.literals = new Set(schema.enum ?? [schema.const!]);
    } else if (shape.kind === "union") {
      unions.push(shape);
      shape.branches = schema.anyOf!.map(make);
    } else if (shape.kind === "array") {
      shape.prefix = (schema.prefixItems ?? []).map(make);
      if (schema.items !== false) shape.rest = make(schema.items ?? true);
    } else if (shape.kind === "object") {
      fillObject(shape);
    }
  }

  function fillObject(shape: Shape): void {
    const { schema } = shape;
    const required = new Set(schema.required);
    const declare = (key: string, child: Shape, isRequired: boolean): void => {
      const needed = isRequired || child.schema.default !== undefined;
      shape.properties.set(key, { key, shape: child, required: isRequired, needed });
      if (needed) shape.neededCount++;
    };
    for (const [key, property] of Object.entries(schema.properties ?? {}))
      declare(key, make(property), required.delete(key));
    for (const [pattern, value] of Object.entries(schema.patternProperties ?? {})) {
      shape.patterns.push([compilePattern(pattern), make(value)]);
    }
    if (schema.additionalProperties !== false) shape.rest = make(schema.additionalProperties ?? true);
    for (const key of required) declare(key, shape.child(key) ?? NEVER, true);
    if (schema.propertyNames)
      shape.keys = make({ type: "string", ...resolve(schema.propertyNames, root.$defs) });
    if (schema["x-class"]) shape.getClass = classes?.[schema["x-class"]];
  }

  const shape = make(root);
  for (const union of unions) {
    // A set visits what is added while it is iterated, and each member once.
    const reached = new Set(union.branches);
    for (const branch of reached) branch.branches.forEach((inner) => reached.add(inner));
    union.branches = [...reached].filter((branch) => branch.kind !== "union" && branch.kind !== "never");
  }
  return shape;
}
