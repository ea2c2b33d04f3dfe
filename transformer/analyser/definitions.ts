import { mapSubschemas } from "../../lib/schema/json-schema/subschemas";
import type { Schema } from "../../lib/schema/types";
import { Refusal } from "./refusal";

/** Limits on one method's types, far above real use. A generic that expands without end meets them. */
const MAX_DEPTH = 100;
const MAX_TYPES = 20_000;

/** An object that occurs twice is written twice, which models follow best, up to this many characters. */
const MAX_REPEATED = 1000;

interface Identity {
  type: string;
  site: string;
  name: string;
  /** Whether a recursion should be cut here: at `Tree`, and not at `Tree[]`. */
  preferred: boolean;
}

// Keyed by an object schema's `properties`, which its annotated copies share.
const names = new WeakMap<object, string>();
const alone = new WeakMap<object, boolean>();

/** Builds each type of one method once, and decides which go in `$defs`: the recursive and the large. */
export class Definitions {
  readonly #defs = new Map<string, Schema>();
  readonly #built = new Map<string, Schema>();
  readonly #open = new Map<string, { canCut: boolean; name?: string }>();
  #depth = 0;

  /** `shared` holds, for all the methods of a program, the schemas that need no `$defs` and no classes. */
  constructor(private readonly shared: Map<string, Schema>) {}

  once({ type, site, name, preferred }: Identity, build: () => Schema): Schema {
    const key = `${type} ${site}`;
    const outer = this.#open.get(type);
    if (outer?.canCut) return reference((outer.name ??= this.#reserve(name)));
    const known = this.shared.get(key) ?? this.#built.get(key);
    if (known) return known;
    if (this.#depth >= MAX_DEPTH || this.#built.size >= MAX_TYPES) {
      throw new Refusal(
        `is nested over ${MAX_DEPTH} deep or has over ${MAX_TYPES} parts`,
        "Use a smaller type, and no generic that wraps its own argument again and again",
      );
    }

    const entry: { canCut: boolean; name?: string } = { canCut: preferred || outer !== undefined };
    this.#open.set(type, entry);
    this.#depth++;
    let schema = build();
    this.#depth--;
    if (outer) this.#open.set(type, outer);
    else this.#open.delete(type);

    if (schema.properties) names.set(schema.properties, name);
    if (entry.name !== undefined) {
      this.#defs.set(entry.name, schema);
      schema = reference(entry.name);
    }
    this.#built.set(key, schema);
    if (standsAlone(schema)) this.shared.set(key, schema);
    return schema;
  }

  /** Copies the method's schemas into plain trees that share nothing but `$defs`. */
  finish(roots: Schema[]): { schemas: Schema[]; $defs: Record<string, Schema> | undefined } {
    const uses = new Map<object, number>();
    const count = (schema: Schema): Schema => {
      const before = schema.properties ? (uses.get(schema.properties) ?? 0) : 0;
      if (schema.properties) uses.set(schema.properties, before + 1);
      return before ? schema : mapSubschemas(schema, count);
    };
    const recursive = [...this.#defs];
    [...roots, ...this.#defs.values()].forEach(count);

    const hoisted = new Map<object, string>();
    const copy = (schema: Schema): Schema => {
      const { properties } = schema;
      if (!properties || uses.get(properties) === 1) return mapSubschemas(schema, copy);
      const { description, default: fallback, "x-to-json": toJson, ...shape } = schema;
      if (!hoisted.has(properties)) {
        const whole = mapSubschemas(shape, copy);
        if (JSON.stringify(whole).length <= MAX_REPEATED) return { ...schema, ...whole };
        hoisted.set(properties, this.#reserve(names.get(properties) ?? "Type"));
        this.#defs.set(hoisted.get(properties)!, whole);
      }
      return {
        ...reference(hoisted.get(properties)!),
        ...(description && { description }),
        ...(fallback !== undefined && { default: fallback }),
        ...(toJson && { "x-to-json": toJson }),
      };
    };
    const schemas = roots.map(copy);
    for (const [name, schema] of recursive) this.#defs.set(name, mapSubschemas(schema, copy));
    return { schemas, $defs: this.#defs.size ? Object.fromEntries(this.#defs) : undefined };
  }

  #reserve(wanted: string): string {
    const name = unusedName(wanted.replace(/\W/g, "_"), this.#defs);
    this.#defs.set(name, {});
    return name;
  }
}

/** Two types may have one name. */
export function unusedName(wanted: string, used: { has(name: string): boolean }): string {
  let name = wanted;
  for (let suffix = 2; used.has(name); suffix++) name = `${wanted}_${suffix}`;
  return name;
}

function standsAlone(schema: Schema): boolean {
  if (schema.$ref || schema["x-class"]) return false;
  const key = schema.properties ?? schema;
  if (!alone.has(key)) {
    const children: Schema[] = [];
    mapSubschemas(schema, (child) => (children.push(child), child));
    alone.set(key, children.every(standsAlone));
  }
  return alone.get(key)!;
}

function reference(name: string): Schema {
  return { $ref: `#/$defs/${name}` };
}
