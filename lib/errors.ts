import type { Message, Usage } from "./models/model";
import type { Pending } from "./people";
import type { State } from "./run/state";
import type { Issue } from "./schema/types";

export type ErrorCode =
  | "setup"
  | "model"
  | "context"
  | "tool"
  | "invalid_output"
  | "truncated"
  | "refused"
  | "declined"
  | "limit"
  | "timeout"
  | "aborted"
  | "paused";

export interface ErrorDetails {
  cause?: unknown;
  usage?: Usage;
  messages?: Message[];
  state?: State;
  value?: unknown;
  issues?: Issue[];
  status?: number;
  transient?: boolean;
  retryAfterMs?: number;
  window?: number;
}

/** Non-enumerable, so that logging an error prints none of the conversation. */
function defineHidden(error: Error, details: object): void {
  for (const [key, value] of Object.entries(details)) {
    Object.defineProperty(error, key, { value, writable: true, configurable: true });
  }
}

/** Why a run failed. The message names the method, the cause and the fix. */
export class LlmethodError extends Error {
  readonly code: ErrorCode;
  /** Tokens spent before the failure. */
  declare readonly usage: Usage;
  /** The conversation so far, with a result for every call. */
  declare readonly messages: Message[];
  /** Pass to `resume` to carry on without repeating finished tool calls. Absent if the run never began. */
  declare readonly state: State | undefined;
  /** With `invalid_output`: the last answer, and what was wrong with it. */
  declare readonly value: unknown;
  declare readonly issues: Issue[] | undefined;
  /** With `model`: the HTTP status, if a server answered. */
  declare readonly status: number | undefined;
  /** With `model`: an outage, a rate limit or a timeout, which another try or model may get past. */
  declare readonly transient: boolean | undefined;
  /** With `model`: how long the server asked us to wait before another try, if it said. */
  declare readonly retryAfterMs: number | undefined;
  /** With `context`: the model's context window in tokens, if the server said. */
  declare readonly window: number | undefined;

  constructor(code: ErrorCode, message: string, { cause, ...details }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    defineHidden(this, { name: "LlmethodError", usage: noUsage(), messages: [], ...details });
  }
}

/** A run waits for a person. Keep `state`, answer each of `pending`, and pass both to `resume`. */
export class PausedError extends LlmethodError {
  declare readonly state: State;
  declare readonly pending: Pending[];

  constructor(message: string, pending: Pending[], details: ErrorDetails = {}) {
    super("paused", message, details);
    defineHidden(this, { name: "PausedError", pending });
  }
}

export function paused(method: string, pending: Pending[], details: ErrorDetails): PausedError {
  const awaited = new Set(
    pending.map((each) => (each.type === "confirm" ? `approval of "${each.name}"` : "an answer")),
  );
  const fix =
    'Pass error.state and an answer for each of error.pending to resume(), or give a "confirm" or "prompt" handler.';
  return new PausedError(`${method} waits for ${[...awaited].join(" and ")}. ${fix}`, pending, details);
}

export function cannotPause(method: string, pending: Pending[]): LlmethodError {
  const handlers = [...new Set(pending.map(({ type }) => `"${type}"`))].join(" and ");
  return new LlmethodError(
    "setup",
    `${method} needs a person, but hand-written code called it, and that code's place cannot be saved. Give it a ${handlers} handler, or mark it @tool() so that the model calls it directly.`,
  );
}

/** Throw this from a tool to tell the model what went wrong and let the run go on. */
export class ToolError extends Error {
  override name = "ToolError";
}

/** For a mistake in how the library is used. `place` names the function, and the part of its input. */
export function refuse(place: string, problem: string): never {
  throw new LlmethodError("setup", `${place}: ${problem}`);
}

/** Refuses stored data of another version. Data that has none is left to the check of its shape. */
export function checkVersion(stored: unknown, known: number, what: string, fix = "Upgrade llmethod."): void {
  const { version = known } = Object(stored) as { version?: unknown };
  if (Number(version) === known) return;
  throw new LlmethodError(
    "setup",
    `${what} has version ${JSON.stringify(version)}, and this llmethod reads version ${known}. ${fix}`,
  );
}

/** What an error keeps when it is told again one level up. */
export function detailsOf(error: LlmethodError): ErrorDetails {
  const { value, issues, status, transient, retryAfterMs, window } = error;
  return { value, issues, status, transient, retryAfterMs, window };
}

export function noUsage(): Usage {
  return { inputTokens: 0, outputTokens: 0, totalTokens: 0, cachedTokens: 0, reasoningTokens: 0 };
}

const OPTIONAL_COUNTS = ["cacheWriteTokens", "webSearches", "embeddingTokens"] as const;

/** Adds `spent` to `total`, and returns that. */
export function addUsage(total: Usage, spent: Usage): Usage {
  // A sum of tokens with a price and tokens without one has only a part of its cost.
  const isUnpriced = ({ totalTokens, embeddingTokens = 0, cost }: Usage): boolean =>
    totalTokens + embeddingTokens > 0 && cost === undefined;
  if ((isUnpriced(total) && spent.cost !== undefined) || (isUnpriced(spent) && total.cost !== undefined)) {
    total.incomplete = true;
  }
  total.inputTokens += spent.inputTokens;
  total.outputTokens += spent.outputTokens;
  total.totalTokens += spent.totalTokens;
  total.cachedTokens += spent.cachedTokens;
  total.reasoningTokens += spent.reasoningTokens;
  for (const key of OPTIONAL_COUNTS) if (spent[key]) total[key] = (total[key] ?? 0) + spent[key];
  if (spent.cost !== undefined) total.cost = (total.cost ?? 0) + spent.cost;
  if (spent.incomplete) total.incomplete = true;
  return total;
}

export function messageOf(error: unknown): string {
  // Not `instanceof`: errors from Node's own modules belong to another realm under jest.
  const message = (error as Partial<Error> | null | undefined)?.message;
  return typeof message === "string" ? message : String(error);
}

/**
 * The error for an optional peer that failed to load. Write the `require("name")` itself at the place of
 * use, inside `try`: that is the form which bundlers accept when the package is absent.
 */
export function missingPeer(name: string, feature: string, cause: unknown): LlmethodError {
  const code = (cause as { code?: unknown } | undefined)?.code;
  const absent = code === "MODULE_NOT_FOUND" || code === "ERR_MODULE_NOT_FOUND";
  const problem = absent ? "is not installed" : `did not load (${messageOf(cause)})`;
  return new LlmethodError("setup", `${feature} needs ${name}, which ${problem}. Run: npm install ${name}`, {
    cause,
  });
}
