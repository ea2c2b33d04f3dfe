// Writes each part that a method's schemas repeat only once, in `$defs`. Parts are compared by content, since
// generated packages declare the same type again and again under different names.
import { definitionName } from "../../lib/schema/codec/shape";
import { mapSubschemas } from "../../lib/schema/json-schema/subschemas";
import type { Schema } from "../../lib/schema/types";
import { nameOf, reference, unusedName } from "./definitions";

/** In characters of JSON. A smaller part costs less, or reads better, when it is written in place each time. */
const MIN_SHARED_OBJECT = 150;
const MIN_SHARED_OTHER = 300;
const REFERENCE_SIZE = 30;

/** What equal schemas have in common. */
interface Part {
  id: number;
  /** The first of them, without the keywords that belong to the place where it is used. */
  schema: Schema;
  /** The characters that it takes in its parent: those of a reference, if it is large enough to be shared. */
  size: number;
  canShare: boolean;
  isRepeated: boolean;
  /** The paragraphs that end the description of every use. They come from the type's own comment. */
  common?: string[];
  /** Its key in `$defs`, once it is there. */
  name?: string;
}

export interface MethodSchemas {
  parameters: Schema[];
  result: Schema;
  $defs: Record<string, Schema>;
}

/** Copies the schemas into plain trees that share nothing but `$defs`. */
export function shareRepeats(schemas: MethodSchemas): MethodSchemas {
  const parts = new Parts(schemas.$defs);
  // The parameters and the result never travel together, so one use in each is not a repeat.
  parts.findRepeats(schemas.parameters);
  parts.findRepeats([schemas.result]);
  return parts.rewrite(schemas);
}

class Parts {
  readonly #byContent = new Map<string, Part>();
  readonly #bySchema = new Map<Schema, Part>();
  readonly #written = new Map<string, Schema>();

  constructor(private readonly recursive: Record<string, Schema>) {}

  findRepeats(roots: Schema[]): void {
    const seen = new Set<Part | string>();
    const visit = (schema: Schema): Schema => {
      const part = this.#partOf(schema);
      if (part.canShare) {
        part.common = commonEnd(part.common, paragraphsOf(schema));
        part.isRepeated ||= seen.has(part);
        if (seen.has(part)) return schema;
        seen.add(part);
      }
      if (schema.$ref && !seen.has(schema.$ref)) {
        seen.add(schema.$ref);
        mapSubschemas(this.recursive[definitionName(schema.$ref)]!, visit);
      }
      return mapSubschemas(schema, visit);
    };
    roots.forEach(visit);
  }

  rewrite({ parameters, result }: MethodSchemas): MethodSchemas {
    // Their names are taken first, since references to them exist already.
    for (const name of Object.keys(this.recursive)) this.#written.set(name, {});
    for (const [name, schema] of Object.entries(this.recursive))
      this.#written.set(name, this.#inPlace(schema, name));
    return {
      parameters: parameters.map((schema) => this.#write(schema, "Type")),
      result: this.#inPlace(result, "Type"),
      $defs: Object.fromEntries(this.#written),
    };
  }

  /** `key` is that of the nearest property, and names a part whose type has no name. */
  #write(schema: Schema, key: string): Schema {
    const part = this.#partOf(schema);
    if (!part.isRepeated) return this.#inPlace(schema, key);
    const common = part.common!;
    if (part.name === undefined) {
      part.name = unusedName((nameOf(schema) ?? key).replace(/\W/g, "_") || "Type", this.#written);
      this.#written.set(part.name, {});
      this.#written.set(part.name, { ...this.#inPlace(part.schema, key), ...described(common) });
    }
    const own = paragraphsOf(schema);
    return {
      ...reference(part.name),
      ...described(own.slice(0, own.length - common.length)),
      ...split(schema).use,
    };
  }

  #inPlace(schema: Schema, key: string): Schema {
    const { properties, ...rest } = schema;
    const entries = Object.entries(properties ?? {}).map(([name, child]) => [name, this.#write(child, name)]);
    return {
      ...schema,
      ...mapSubschemas(rest, (child) => this.#write(child, key)),
      ...(properties && { properties: Object.fromEntries(entries) }),
    };
  }

  #partOf(schema: Schema): Part {
    let part = this.#bySchema.get(schema);
    if (!part) this.#bySchema.set(schema, (part = this.#identify(schema)));
    return part;
  }

  #identify(schema: Schema): Part {
    const { bare } = split(schema);
    let size = 0;
    const content = JSON.stringify(
      mapSubschemas(bare, (child) => {
        const part = this.#partOf(child);
        size += part.size;
        return { id: part.id, ...split(child).use, ...(part.canShare && { description: child.description }) };
      }),
    );
    size += JSON.stringify(mapSubschemas(bare, () => ({}))).length;
    const isLarge = size >= (schema.properties ? MIN_SHARED_OBJECT : MIN_SHARED_OTHER);
    // A small part is still worth sharing for a long description, but only among the uses that have the same one.
    const description = isLarge ? "" : (schema.description ?? "");
    const key = content + description;
    if (!this.#byContent.has(key)) {
      const canShare = isLarge || size + description.length >= MIN_SHARED_OTHER;
      size = canShare ? REFERENCE_SIZE : size + description.length;
      this.#byContent.set(key, { id: this.#byContent.size, schema: bare, size, canShare, isRepeated: false });
    }
    return this.#byContent.get(key)!;
  }
}

/** Separates a schema, less its description, from the keywords that must stay where it is used. */
function split({ description: _, default: value, "x-to-json": toJson, ...bare }: Schema): {
  bare: Schema;
  use: Schema;
} {
  return {
    bare,
    use: { ...(value !== undefined && { default: value }), ...(toJson && { "x-to-json": toJson }) },
  };
}

function paragraphsOf({ description }: Schema): string[] {
  return description?.split("\n\n") ?? [];
}

function described(paragraphs: string[]): Schema {
  return paragraphs.length > 0 ? { description: paragraphs.join("\n\n") } : {};
}

function commonEnd(known: string[] | undefined, next: string[]): string[] {
  if (!known) return next;
  let length = 0;
  while (length < known.length && known.at(-1 - length) === next.at(-1 - length)) length++;
  return known.slice(known.length - length);
}
