import type { Classes, Schema } from "./types";

/** Compiled libraries carry signatures, so a change to their shape needs a new version. */
export const SIGNATURE_VERSION = 1;

/** The static property that holds the doc comment of a class that inherits `@llm` methods. */
export const SUBCLASS_DOC = "~llmethod.doc";

/** What the analyser learns of one method. Hosts pass it as the decorator's second argument. */
export interface Signature {
  version: typeof SIGNATURE_VERSION;
  /** As written in the source, so that it survives minifying. */
  className: string;
  classDoc?: string;
  doc?: string;
  parameters: Parameter[];
  /**
   * How the result reaches the caller: `value` for `T` or `Promise<T>`, `run` for `Run<T>`, `text` for
   * `AsyncIterable<string>`, and `items` for any other `AsyncIterable<T>`.
   */
  delivery: "value" | "run" | "text" | "items";
  /** The schema of `T`; for `items`, of `T[]`. Its description holds the `@returns` text. */
  result: Schema;
  /** Which parts, of those that a model supplies, have a type parameter, a `Ref` or a `Quote`. */
  refers?: { parameters?: true; result?: true };
  /** Shared by the parameters and the result. */
  $defs?: Record<string, Schema>;
  /** The classes that must be built: those in a tool's parameters and in an `@llm` or `@human` result. */
  classes?: Classes;
}

export interface Parameter {
  /** A destructured parameter is named by its `@param` tag, or else `arg0`, `arg1`… */
  name: string;
  /** Its description holds the `@param` text. Absent for a `ToolContext`, which the model never sees. */
  schema?: Schema;
  /** Declared with `?`, a default, or `| undefined`. */
  optional?: true;
  /** `...name`; the schema is that of the array. */
  rest?: true;
  /**
   * For a `ToolContext<D>`, the names of the properties that `D` requires (that every member does, for a union).
   * Absent when `D` admits `undefined`, as `unknown` and `any` do, and in libraries that an older release compiled.
   */
  injects?: string[];
}
