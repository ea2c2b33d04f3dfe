export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export type JsonType = "null" | "boolean" | "integer" | "number" | "string" | "array" | "object";

/**
 * JSON Schema 2020-12. From the analyser it comes in one normal form: `type` is a single name, unions
 * are `anyOf` (or `enum`, when every member is a literal), objects with declared properties have
 * `additionalProperties: false`, tuples use `prefixItems`, and `{}` is `unknown`.
 */
export interface Schema {
  type?: JsonType | JsonType[];
  description?: string;
  default?: Json;
  const?: Json;
  enum?: Json[];
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  patternProperties?: Record<string, Schema>;
  propertyNames?: Schema;
  prefixItems?: Schema[];
  items?: Schema | boolean;
  minItems?: number;
  maxItems?: number;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  pattern?: string;
  format?: string;
  /** `#/$defs/NAME`, where NAME has only letters, digits and `_`. */
  $ref?: string;
  $defs?: Record<string, Schema>;
  /**
   * What the JSON stands for in a program; the other keywords describe the JSON. `date`: a `date-time`
   * string. `bigint`: a decimal string. `set`: an array. `map`: an object. `media`: a `Media`, which goes
   * only towards the model. `undefined`: `void`, or `undefined` where a key cannot be left out; JSON null.
   * `reference`: a string that stands for a value, which `Type.lookUps[schema["x-look-up"]]` knows.
   */
  "x-type"?: "date" | "bigint" | "set" | "map" | "media" | "undefined" | "reference";
  /** The place has this type parameter's type, is a `Ref` of the type so named, or is a `Quote`. */
  "x-param"?: string;
  "x-ref"?: string;
  "x-quote"?: true;
  /** The object is an instance of `classes[name]`. */
  "x-class"?: string;
  /** The fields that have `@Exclude()`, which are never sent. A model may fill those that are in `properties`. */
  "x-excluded"?: string[];
  /** The other keywords describe what the value's `toJSON` gives. Only towards the model. */
  "x-to-json"?: true;
  [keyword: string]: unknown;
}

/** Functions, so that a class may be declared after the method that mentions it. */
export type Classes = Record<string, () => new () => object>;

/** A type as data. `schema` carries its own `$defs`. */
export interface Type {
  schema: Schema;
  classes?: Classes;
  lookUps?: Record<string, LookUp>;
}

/** Turns a string into the value that it stands for, and back. Undefined means that there is none. */
export interface LookUp {
  /** What such a string is, for a message. */
  expected: string;
  read(text: string): unknown;
  write(value: unknown): string | undefined;
}

/** A `T` that the run has really seen, in its arguments or in a tool's result. The model names it by a handle. */
export type Ref<T extends object> = T & {
  /** How the analyser knows this type. Never set. */
  readonly "~llmethod"?: "ref";
};

/** A passage of a string argument. `text` is always that argument's own `slice(start, end)`. */
export interface Quote {
  /** How the analyser knows this type. Never set. */
  readonly "~llmethod"?: "quote";
  text: string;
  start: number;
  end: number;
  /** The argument's path, such as `contract` or `pages[2].body`. */
  source: string;
}

/** A schema from a library such as Zod that implements Standard Schema and Standard JSON Schema. */
export interface StandardSchema<T = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => StandardResult<T> | Promise<StandardResult<T>>;
    readonly jsonSchema: {
      readonly input: (options: { readonly target: string }) => Record<string, unknown>;
    };
  };
}

type StandardResult<T> =
  | { readonly value: T; readonly issues?: undefined }
  | {
      readonly issues: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
      }[];
    };

/** A schema that a user gives at run time: any JSON Schema, or a Standard Schema. */
export type UserSchema<T = unknown> = StandardSchema<T> | Readonly<Record<string, unknown>> | true;

export interface Issue {
  /** Such as `items[2].price`; empty for the value itself. */
  path: string;
  /** What was expected and what came. */
  message: string;
}

export type Checked<T = unknown> =
  | { ok: true; value: T }
  | {
      ok: false;
      issues: Issue[];
      /** What came, as far as it could be read. */
      value: unknown;
      /** The reply is no attempt at an answer, such as a tool call written as text. The model still needs its tools. */
      notAnAnswer?: true;
    };

/** An image or PDF as plain JSON: base64 `data` or a `url`. */
export type Attachment = { mediaType: string; name?: string } & ({ data: string } | { url: string });

/** A value ready to send or store. Each `Media` in it has become a numbered mention of `media`. */
export interface Encoded {
  json: Json;
  media?: Attachment[];
  /** Present if a `Map` in it has an order that JSON would lose. */
  order?: KeyOrder[];
}

/** The path of an object that stands for a `Map`, and its keys in the `Map`'s order. */
export type KeyOrder = [path: string[], keys: string[]];

/** A value that is still arriving. */
export type DeepPartial<T> = T extends Date | bigint | string | number | boolean | null | undefined
  ? T
  : T extends ReadonlyMap<infer K, infer V>
    ? Map<K, DeepPartial<V>>
    : T extends ReadonlySet<infer V>
      ? Set<DeepPartial<V>>
      : T extends readonly (infer V)[]
        ? DeepPartial<V>[]
        : T extends object
          ? { [K in keyof T as T[K] extends (...args: never[]) => unknown ? never : K]?: DeepPartial<T[K]> }
          : T;
