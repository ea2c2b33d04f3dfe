import type { Checked, Encoded, Json, Schema, Type } from "../types";

/** Carries values of one type to and from JSON. No method throws on bad data. */
export interface Codec<T = unknown> {
  /** Plain JSON Schema, with only the `$defs` that it uses and none of our own keywords. */
  readonly schema: Schema;
  /** Checks a program's value against the type, and keeps only its declared properties. Issues quote no value. */
  encode(value: T): Checked<Encoded>;
  /** Checks JSON from a model or a person: repairs what has one reading, builds classes, applies their rules. */
  decode(json: unknown): Promise<Checked<T>>;
  /**
   * The inverse of `encode`, for what was stored, perhaps under an earlier version of the type. It checks the
   * value against today's type, repairs nothing and skips class rules. Issues quote no value.
   */
  restore(encoded: Encoded): Checked<T>;
}

/** A method's arguments as one JSON object. The list has `undefined` in the place of a `ToolContext`. */
export interface ArgumentsCodec extends Codec<unknown[]> {
  /** The `$schema` that a user's JSON Schema named. `schema` leaves it out, since models have no use for it. */
  readonly dialect?: string;
  /** Decodes the arguments of a tool call from the model's text. Empty text is `{}`. */
  read(text: string): Promise<Checked<unknown[]>>;
}

/** A result as the text of a reply: plain for a string, itself for an object, else `{ "result": … }`. */
export interface ResultCodec {
  /** The schema of the reply, always of an object. Undefined when the reply is plain text. */
  readonly schema: Schema | undefined;
  /** The result itself, without any wrapper. */
  readonly value: Codec;
  /** For a list, one of its items. */
  readonly item: Codec | undefined;
  /** All that a `PartialReader` needs, as JSON with no descriptions, so that it may go to a browser. */
  readonly outline: Outline;
  read(text: string, options?: ReadOptions): Promise<Checked>;
  /** The reply that a model would give for this value. */
  write(value: unknown): Checked<string>;
}

export interface ReadOptions {
  /** The names of the tools on offer, by which a call that was written as text is known. */
  tools?: readonly string[];
  /** The model has given this very reply again after it was sent back, which settles a slight doubt. */
  repeated?: boolean;
}

export interface Outline {
  form: "text" | "object" | "wrapped";
  /** Of the result itself, with `x-type`. */
  schema: Schema;
  /** Where the reply has handles or quotations: what they stand for, and the schema of the value with them in place. */
  lookUps?: Type["lookUps"];
  valueSchema?: Schema;
}

/** Follows one reply as it arrives, in time linear in its length. */
export interface PartialReader {
  /** Takes the next piece. Returns the value's next text, with no prose, reasoning or undeclared key. */
  push(text: string): string;
  /** For plain text: the part of the value that `push` was still holding back when the reply ended. */
  end?(): string;
  /**
   * The value so far, or undefined if there is nothing new to show. A snapshot never changes, and shares
   * its finished parts with later ones.
   */
  snapshot(): { value: unknown } | undefined;
  /** For a list, the JSON of the items that have closed since the last call. */
  takeItems(): Json[];
}
