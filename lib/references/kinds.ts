// The analyser marks a place with `x-param` (a type parameter), `x-ref` (a `Ref`) or `x-quote` (a `Quote`).
import { memo } from "../memo";
import { resolve } from "../schema/codec/shape";
import { TypeCodec } from "../schema/codec/value";
import { isObject } from "../schema/json";
import { mapSubschemas } from "../schema/json-schema/subschemas";
import { plainSchema } from "../schema/json-schema/wire";
import type { Signature } from "../schema/signature";
import type { Json, Schema } from "../schema/types";

export const QUOTE = "quote";

/** One sort of record that a model names by its handle. */
export class RecordKind {
  /** Carries a record to and from JSON, with only the properties that its type declares. */
  readonly codec: TypeCodec;
  readonly #asJson: TypeCodec;

  /** With `parameter`, a record is an argument of that type parameter. Without, it is any object that fits. */
  constructor(
    schema: Schema,
    readonly parameter: string | undefined,
  ) {
    this.codec = new TypeCodec({ schema });
    this.#asJson = new TypeCodec({ schema: plainSchema(schema) });
  }

  /** Whether a place of this type may hold the type parameter, alone or as a member of a union. */
  isAmong(place: Schema): boolean {
    const schema = resolve(place, this.codec.type.schema.$defs);
    return (
      schema["x-param"] === this.parameter || (schema.anyOf ?? []).some((member) => this.isAmong(member))
    );
  }

  /** The declared part of this JSON, or undefined if it does not fit. */
  project(json: Json): Json | undefined {
    const { kind, properties } = this.#asJson.shape;
    if (kind === "object" && properties.size > 0) {
      // Most objects in a tool's result are of other types, and this spares building a failure for each.
      const declared = isObject(json) ? [...properties.values()] : [];
      if (!this.parameter && !declared.some(({ key }) => Object.hasOwn(json as object, key)))
        return undefined;
      if (declared.some(({ key, required }) => required && !Object.hasOwn(json as object, key)))
        return undefined;
    }
    const encoded = this.#asJson.encode(json);
    return encoded.ok ? encoded.value.json : undefined;
  }
}

/** A signature in which each marked place has become a string that stands for its value. */
export interface Referring {
  signature: Signature;
  /** By the `x-look-up` of those places. */
  kinds: Map<string, RecordKind>;
}

function referring(signature: Signature, withParameters: boolean): Referring {
  const kinds = new Map<string, RecordKind>();
  function replace(schema: Schema): Schema {
    const parameter = withParameters ? schema["x-param"] : undefined;
    if (!parameter && !schema["x-ref"] && !schema["x-quote"]) return mapSubschemas(schema, replace);
    const key = schema["x-quote"] ? QUOTE : `${kinds.size}`;
    if (key !== QUOTE) kinds.set(key, new RecordKind({ ...schema, $defs: signature.$defs }, parameter));
    const how =
      key === QUOTE
        ? "A passage copied exactly from the arguments."
        : parameter
          ? "The handle of an item in the arguments."
          : `The handle of ${schema["x-ref"]}, from the arguments or a tool's result.`;
    const description = [schema.description, how].filter(Boolean).join("\n");
    return { type: "string", description, "x-type": "reference", "x-look-up": key };
  }
  const parameters = signature.parameters.map((each) =>
    each.schema && !withParameters ? { ...each, schema: replace(each.schema) } : each,
  );
  const result = withParameters ? replace(signature.result) : signature.result;
  const $defs =
    signature.$defs &&
    Object.fromEntries(Object.entries(signature.$defs).map(([name, each]) => [name, replace(each)]));
  return { signature: { ...signature, parameters, result, $defs }, kinds };
}

/** For the result of an `@llm` method. */
export const referringResult = memo((signature: Signature) => referring(signature, true));

/** For the parameters of a tool. */
export const referringParameters = memo((signature: Signature) => referring(signature, false));
