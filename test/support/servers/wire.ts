/** Parsed JSON from the wire, which the tests poke at freely. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Wire = any;

/** What the model says, in no API's terms. */
export interface Turn {
  text?: string;
  /** `args` as a string is sent as it is. */
  calls?: { name: string; args?: object | string; id?: string }[];
  /** Comes with signed data, which the server insists on getting back. */
  thought?: string;
  /** Before its text, the model says this and then searches the web. The text cites `url`. */
  search?: { narration: string; url: string; narrationCites?: boolean };
  finish?: "stop" | "length" | "refusal";
}

/** What a request held, in no API's terms. */
export interface Seen {
  system: string;
  /** The results of all the tool calls so far. */
  results: string[];
  tools: { name: string; strict: boolean; schema: Wire }[];
  /** The schema that the answer is held to. */
  format?: { strict: boolean; schema: Wire };
}

/** A request's input in tokens: all of it, and the parts that were read from the cache and written to it. */
export interface InputTokens {
  total: number;
  read: number;
  written: number;
}

/** One API's half of the server. */
export interface Face {
  /** Throws a `Rejection` for what the real API is documented to reject. */
  inspect(body: Wire): Seen;
  /** `serial` makes ids unique. */
  respond(turn: Turn, body: Wire, serial: number): Wire;
  /** The fields of `usage` that count the input. */
  inputUsage(tokens: InputTokens): Wire;
  /** The same response as a stream. */
  events(response: Wire, body: Wire): Wire[];
}

export class Rejection extends Error {}

export function insist(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Rejection(message);
}

/** The text of a message's content, which may be a list of parts. */
export const textIn = (content: Wire): string => content?.[0]?.text ?? content ?? "";

export const pieces = (text: string): string[] => text.match(/[^]{1,4}/g) ?? [];

export const argumentsOf = ({ args = {} }: { args?: object | string }): string =>
  typeof args === "string" ? args : JSON.stringify(args);

export function checkNames(names: string[], maxLength: number): void {
  for (const name of names)
    insist(/^[\w-]+$/.test(name) && name.length <= maxLength, `Invalid name '${name}'.`);
  insist(new Set(names).size === names.length, "Names and ids must be unique.");
}

export function readTools(definitions: Wire[] = [], maxNameLength: number): Seen["tools"] {
  checkNames(
    definitions.map(({ name, type }) => name ?? type),
    maxNameLength,
  );
  return definitions
    .filter(({ type }) => !type?.startsWith("web_search"))
    .map(({ name, strict, parameters, input_schema }) => ({
      name,
      strict,
      schema: parameters ?? input_schema,
    }));
}
