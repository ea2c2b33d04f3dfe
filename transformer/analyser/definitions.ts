import { mapSubschemas } from "../../lib/schema/json-schema/subschemas";
import type { Schema } from "../../lib/schema/types";
import { SignatureError } from "./signature-error";

/** Limits on one method's types, far above real use. A generic that expands without end meets them. */
const MAX_DEPTH = 100;
const MAX_TYPES = 20_000;

interface Identity {
  type: string;
  syntax: string;
  name: string | undefined;
  /** Whether this type should become the `$defs` entry of a recursion: `Tree` should, and `Tree[]` should not. */
  preferred: boolean;
}

// Keyed by an object schema's `properties`, which its annotated copies share.
const names = new WeakMap<object, string>();
const alone = new WeakMap<object, boolean>();

/** Builds each type of one method once, and puts the recursive ones in `$defs`. */
export class Definitions {
  readonly #defs = new Map<string, Schema>();
  readonly #built = new Map<string, Schema>();
  readonly #open = new Map<string, { canCut: boolean; name?: string }>();
  #depth = 0;

  /** `shared` holds, for all the methods of a program, the schemas that need no `$defs` and no classes. */
  constructor(private readonly shared: Map<string, Schema>) {}

  once({ type, syntax, name, preferred }: Identity, build: () => Schema): Schema {
    const key = `${type} ${syntax}`;
    const outer = this.#open.get(type);
    if (outer?.canCut) return reference((outer.name ??= this.#reserve(name ?? "Type")));
    const known = this.shared.get(key) ?? this.#built.get(key);
    if (known) return known;
    if (this.#depth >= MAX_DEPTH || this.#built.size >= MAX_TYPES) {
      throw new SignatureError(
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

    if (schema.properties && name) names.set(schema.properties, name);
    if (entry.name !== undefined) {
      this.#defs.set(entry.name, schema);
      schema = reference(entry.name);
    }
    this.#built.set(key, schema);
    if (standsAlone(schema)) this.shared.set(key, schema);
    return schema;
  }

  get $defs(): Record<string, Schema> {
    return Object.fromEntries(this.#defs);
  }

  #reserve(wanted: string): string {
    const name = unusedName(wanted.replace(/\W/g, "_"), this.#defs);
    this.#defs.set(name, {});
    return name;
  }
}

/** The name of the type that an object schema was built from, if it has one. */
export function nameOf({ properties }: Schema): string | undefined {
  return properties && names.get(properties);
}

/** Adds a number to a name that is taken, since two types may have the same name. */
export function unusedName(wanted: string, used: { has(name: string): boolean }): string {
  let name = wanted;
  for (let suffix = 2; used.has(name); suffix++) name = `${wanted}_${suffix}`;
  return name;
}

/** Whether a schema needs no `$defs`, classes or type parameters, so that other methods can reuse it. */
function standsAlone(schema: Schema): boolean {
  if (schema.$ref || schema["x-class"] || schema["x-param"]) return false;
  const key = schema.properties ?? schema;
  if (!alone.has(key)) {
    const children: Schema[] = [];
    mapSubschemas(schema, (child) => (children.push(child), child));
    alone.set(key, children.every(standsAlone));
  }
  return alone.get(key)!;
}

export function reference(name: string): Schema {
  return { $ref: `#/$defs/${name}` };
}
