import { refuse } from "../errors";
import type { CacheOption, ModelChoice } from "../models";
import type { Message, ProviderOptions, UserMessage } from "../models/model";
import type { ResultCodec } from "../schema/codec/codec";
import type { UserSchema } from "../schema/types";
import type { Chat } from "./chat";
import type { Listener } from "./events";
import type { ConfirmRequest, Question } from "./state";

/** Deny with a reason, edit the arguments, or supply the result in place of running the tool. */
export type ConfirmAnswer = boolean | { accept: boolean; message?: string; args?: object; result?: unknown };

export interface Withdrawable {
  /** Aborted once the answer is no longer wanted. */
  readonly signal?: AbortSignal;
}

/** Chooses the messages that precede one call. A `FewShot` is one. */
export interface ContextSource {
  select(call: ContextQuery): readonly Message[] | Promise<readonly Message[]>;
}

export interface ContextQuery {
  /** The method's own name, such as `refund`. */
  name: string;
  args: unknown[];
  input: UserMessage;
  /** How this call's result goes on the wire, which `returns` may change. */
  result: ResultCodec;
}

/** The name of one of the instance's own `@tool` methods, a decorated object, a `defineTool` result, or a list of these. */
export type ToolSource = string | object;

/** `true`, or a message that tells the model what is wrong. */
export type Verdict = boolean | string;

export interface Options extends ModelChoice {
  temperature?: number;
  /** The most tokens in one reply. */
  maxTokens?: number;
  /** Further fields for the request body, under the vendor's name: `{ openai: { seed: 1 } }`. */
  providerOptions?: ProviderOptions;
  /** Keep replies, and reuse them for identical requests. */
  cache?: CacheOption;

  /** Instructions that are added to the doc comments. */
  system?: string;
  /** Examples or other messages that precede the call. */
  context?: readonly Message[] | ContextSource;
  /** Carries the conversation from call to call. */
  chat?: Chat;
  /** Replaces the instance's own tools. */
  tools?: Iterable<ToolSource> & object;
  /** Reaches tools as `ToolContext.inject`, and never the model. */
  inject?: unknown;

  /** A schema known only at run time, which narrows the declared result type. */
  returns?: UserSchema;
  /** Judges a result that fits its type. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- one set of options serves methods of any signature
  check?: (value: any, ...args: any[]) => Verdict | Promise<Verdict>;
  /** How often a wrong answer goes back to the model. Default 2. */
  maxRepairs?: number;
  /** Lets the model say that it cannot do the job, which rejects with `declined`. */
  canDecline?: boolean;

  signal?: AbortSignal;
  /** For the whole run. */
  timeoutMs?: number;
  /** The most model requests, nested calls included. Without it, each run may make 20 of its own. */
  maxSteps?: number;
  /** No request is sent once the run and its nested calls have spent this many. */
  maxTotalTokens?: number;
  /** A longer tool result is cut, and the model is told so. Default 100,000. */
  maxToolResultChars?: number;

  /** Approves calls of tools marked `confirm`. Without it, such a call pauses the run. */
  confirm?: (call: ConfirmRequest & Withdrawable) => ConfirmAnswer | Promise<ConfirmAnswer>;
  /** Answers `@human()` methods. Without it, such a call pauses the run. */
  prompt?: (question: Question & Withdrawable) => unknown;
  onEvent?: Listener | readonly Listener[];
  /** Prints a tree of the run on stderr. `LLMETHOD_DEBUG=1` does the same. */
  debug?: boolean;

  /** Variables for commands. In `configure` they replace the process's; elsewhere they are added. */
  env?: Record<string, string | undefined>;
}

/** For our own layers: a listener that joins the user's `onEvent`, and does not replace it. */
export const OBSERVER = Symbol("observer");
export type Observed = Options & { [OBSERVER]?: Listener };

type Rule = [expected: string, test: (value: unknown) => boolean];

const ofType = (expected: string, ...types: string[]): Rule => [expected, (v) => types.includes(typeof v)];
const atLeast = (least: number): Rule => [
  `a number of at least ${least}`,
  (value) => typeof value === "number" && value >= least,
];
const having = (expected: string, member: string): Rule => [expected, (value) => member in Object(value)];

const rules: Record<keyof Options, Rule> = {
  model: [
    "a model or its name",
    (value) => typeof value === "string" || "reply" in Object(value) || "doGenerate" in Object(value),
  ],
  apiKey: ofType("a string", "string"),
  baseURL: ofType("a string", "string"),
  temperature: atLeast(0),
  maxTokens: atLeast(1),
  providerOptions: ofType("an object", "object"),
  cache: ofType("a boolean, settings or a store", "boolean", "object"),
  system: ofType("a string", "string", "function"),
  context: ofType("a list of messages or a FewShot", "object", "function"),
  chat: having("a Chat (load a stored one with Chat.from)", "open"),
  tools: ofType("a list", "object", "function"),
  inject: ["", () => true],
  returns: ofType("a schema", "object", "function", "boolean"),
  check: ofType("a function", "function"),
  maxRepairs: atLeast(0),
  canDecline: ofType("a boolean", "boolean"),
  signal: having("an AbortSignal", "aborted"),
  timeoutMs: atLeast(0),
  maxSteps: atLeast(1),
  maxTotalTokens: atLeast(0),
  maxToolResultChars: atLeast(1),
  confirm: ofType("a function that answers each call", "function"),
  prompt: ofType("a function that answers each question", "function"),
  onEvent: ["a function or a list of them", (value) => [value].flat().every((f) => typeof f === "function")],
  debug: ofType("a boolean", "boolean"),
  env: ofType("an object", "object"),
};

/** A checked copy. A misspelt limit or handler must not pass unnoticed in plain JavaScript. */
export function checkOptions<T extends object>(options: T, place: string): T {
  for (const [key, value] of Object.entries(options)) {
    if (!Object.hasOwn(rules, key)) {
      const known = Object.keys(rules).join(", ");
      refuse(place, `there is no option "${key}". The options are ${known}.`);
    }
    const [expected, test] = rules[key as keyof Options];
    if (value !== undefined && ((value === null && key !== "inject") || !test(value))) {
      refuse(place, `the option "${key}" must be ${expected}.`);
    }
  }
  return { ...options };
}

/** Later layers win, and `undefined` means "not given". */
export function mergeOptions(layers: readonly Options[]): Options {
  const merged: Record<string, unknown> = {};
  for (const layer of layers) {
    for (const key in layer) {
      const value = layer[key as keyof Options];
      if (value !== undefined) merged[key] = value;
    }
  }
  return merged;
}

export function namesModel({ model, baseURL, apiKey }: ModelChoice): boolean {
  return model !== undefined || baseURL !== undefined || apiKey !== undefined;
}
