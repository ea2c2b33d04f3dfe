import { Decoder } from "../codec/decode";
import { IssueTree } from "../codec/issues";
import { shapeOf } from "../codec/shape";
import { mergeConstraints } from "./merge";
import { expand, joinDescriptions } from "./subschemas";
import type { Json, Schema } from "../types";

type Part = Schema | boolean | undefined;

export function hasType(value: Json, type: Schema["type"]): boolean {
  if (type === undefined) return true;
  if (Array.isArray(type)) return type.some((each) => hasType(value, each));
  if (type === "integer") return Number.isInteger(value);
  return type === (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
}

function isEmpty(schema: Schema): boolean {
  return Object.keys(schema).every((keyword) => keyword === "description");
}

/**
 * Writes two schemas in normal form as one, for the model to read and for repairs to aim at. It may allow
 * more than both do (of two formats it keeps one), so a value must still be checked against each.
 */
export class Intersection {
  /** The references being expanded. Meeting one again means that both sides are recursive. */
  private readonly open = new Set<string>();

  constructor(private readonly defs: Record<string, Schema> = {}) {}

  /** Undefined if no value fits both. */
  of(a: Schema, b: Schema): Schema | undefined {
    if (isEmpty(a) || isEmpty(b)) return { ...a, ...b, ...joinDescriptions(a, b) };
    if (a.$ref || b.$ref) return this.references(a, b);
    if (a.anyOf) return this.union(a, (branch) => this.of(branch, { ...b, description: undefined }), b);
    if (b.anyOf) return this.union(b, (branch) => this.of({ ...a, description: undefined }, branch), a);

    const types = new Set([a.type, b.type].filter(Boolean));
    if (types.has("integer")) types.delete("number");
    if (types.size > 1) return undefined;
    const { description, ...both } = mergeConstraints(a, b);
    Object.assign(both, joinDescriptions(a, b), types.size > 0 && { type: [...types][0] });
    if (both.enum || both.const !== undefined) return this.literals(a, b, both);
    if (both.type === "object") return this.objects(a, b, both);
    return both.type === "array" ? this.arrays(a, b, both) : both;
  }

  private references(a: Schema, b: Schema): Schema | undefined {
    const pair = `${a.$ref ?? JSON.stringify(a)} ${b.$ref ?? JSON.stringify(b)}`;
    if (this.open.has(pair)) return a;
    this.open.add(pair);
    const both = this.of(a.$ref ? expand(a, this.defs) : a, b.$ref ? expand(b, this.defs) : b);
    this.open.delete(pair);
    return both;
  }

  private union(
    union: Schema,
    narrow: (branch: Schema) => Schema | undefined,
    other: Schema,
  ): Schema | undefined {
    const { anyOf, ...own } = union;
    const branches = anyOf!.map(narrow).filter((branch) => branch !== undefined);
    if (branches.length === 0) return undefined;
    if (branches.length > 1) return { ...own, ...joinDescriptions(own, other), anyOf: branches };
    return { ...own, ...branches[0], ...joinDescriptions(own, other, branches[0]!) };
  }

  private literals(a: Schema, b: Schema, { const: _, ...both }: Schema): Schema | undefined {
    const [first, second] = [a, b].flatMap((side) =>
      side.const !== undefined ? [[side.const]] : side.enum ? [side.enum] : [],
    );
    const allowed = second && new Set(second);
    const values = first!.filter((value) => hasType(value, both.type) && (allowed?.has(value) ?? true));
    return values.length > 0 ? { ...both, enum: values } : undefined;
  }

  private part(a: Part, b: Part): Schema | false {
    if (a === false || b === false) return false;
    return this.of(a === true ? {} : (a ?? {}), b === true ? {} : (b ?? {})) ?? false;
  }

  private objects(a: Schema, b: Schema, both: Schema): Schema | undefined {
    const required = new Set([...(a.required ?? []), ...(b.required ?? [])]);
    const under = (
      { properties = {}, patternProperties, additionalProperties }: Schema,
      key: string,
    ): Part =>
      Object.hasOwn(properties, key) ? properties[key] : patternProperties ? true : additionalProperties;
    const properties: [string, Schema][] = [];
    for (const key of Object.keys({ ...a.properties, ...b.properties })) {
      let property = this.part(under(a, key), under(b, key));
      if (property && !this.defaultFits(property)) {
        // The other side rules the default out, so the model has to give a value.
        const { default: _, ...without } = property;
        property = without;
        required.add(key);
      }
      if (property) properties.push([key, property]);
      else if (required.has(key)) return undefined;
    }
    if (both.properties) both.properties = Object.fromEntries(properties);
    if (required.size > 0) both.required = [...required];
    if ("additionalProperties" in both)
      both.additionalProperties = this.part(a.additionalProperties, b.additionalProperties);
    return both;
  }

  private defaultFits(schema: Schema): boolean {
    if (schema.default === undefined) return true;
    const shape = shapeOf({ schema: { ...schema, $defs: this.defs } });
    return !(new Decoder({ repair: "arguments" }).decode(shape, schema.default) instanceof IssueTree);
  }

  private arrays(a: Schema, b: Schema, both: Schema): Schema | undefined {
    const length = Math.max(a.prefixItems?.length ?? 0, b.prefixItems?.length ?? 0);
    const prefix = Array.from({ length }, (_, index) =>
      this.part(a.prefixItems?.[index] ?? a.items, b.prefixItems?.[index] ?? b.items),
    );
    if (length > 0) both.prefixItems = prefix.map((item) => item || { not: {} });
    if ("items" in both) both.items = this.part(a.items, b.items);
    return both;
  }
}
