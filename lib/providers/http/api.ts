import type { Attachment, Json, JsonObject, Schema } from "../../schema/types";
import { isObject } from "../../models/calls";
import { withResult } from "../../models/describe";
import { memoMessage } from "../../models/memo";
import type {
  AssistantMessage,
  Call,
  Delta,
  Message,
  ModelRequest,
  Reply,
  ToolDefinition,
  Usage,
} from "../../models/model";

export type ApiName = "openai-chat" | "openai-responses" | "anthropic";

/** One wire format. It knows nothing of keys, clients or HTTP. */
export interface Api<Response = unknown, Event = unknown> {
  name: ApiName;
  path: string;
  write(request: ModelRequest, target: Target): Written;
  /** Throws a `Failure` if the response is an error, or ended in a way that we do not know. */
  read(response: Response, request: Pick<ModelRequest, "result">): Answer;
  /** Rebuilds from a stream the response that `read` takes, so that both ways give the same reply. */
  collect(onDelta: (delta: Delta) => void): Collector<Response, Event>;
  /** For a loop that the user owns: the definitions, as JSON text. */
  tools(tools: readonly ToolDefinition[]): string;
  /** For a loop that the user owns: a reply and its results, as the next request needs them. */
  turn(message: AssistantMessage, results: readonly Message[], response: Response): object[];
}

export interface Collector<Response, Event> {
  push(event: Event): void;
  /** `done`: the stream closed with `[DONE]`. Undefined if the response is unfinished. */
  end(done: boolean): Response | undefined;
}

export interface Target {
  model: string;
  /** Names this API, model and server in `opaque`. */
  owner: string;
  /** The vendor's own host, as opposed to a compatible server. */
  official: boolean;
  concessions: readonly Concession[];
}

/** A change to our requests that a server has asked for by rejecting one. */
export type Concession =
  | "no-strict"
  | "no-strict-field"
  | "no-format"
  | "no-stream-options"
  | "max-completion-tokens"
  | "reasoning-content";

export interface Written {
  /** The request body, each field as JSON text, so that its large parts are serialised only once. */
  fields: Record<string, string | undefined>;
  unconstrained: boolean;
}

export interface Answer {
  content: string;
  /** With the server's own ids, which may be empty or repeated. */
  calls: Call[];
  /** `pause`: the server wants its reply sent back, to carry on with it. */
  finish: Reply["finish"] | "pause";
  usage: Usage;
  thought: string;
  opaque?: Json;
}

/** What a server said went wrong, before we have made it safe to show. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly details: {
      status?: number;
      code?: string;
      transient?: boolean;
      requestId?: string;
      /** The status is that of the HTTP response, so no part of a reply has arrived. */
      beforeReply?: true;
    } = {},
  ) {
    super(message);
  }

  /** From an error body, or an error inside a response or a stream, in any server's layout. */
  static from(body: unknown, status?: number): Failure {
    if (Array.isArray(body) && isObject(body[0])) return Failure.from(body[0], status);
    if (!isObject(body)) return new Failure(String(body ?? ""), { status });
    if (body.error) return Failure.from(body.error, status);
    const said = body.message ?? body.detail ?? body;
    const code = [body.code, body.type].find((value) => typeof value === "string");
    return new Failure(typeof said === "string" ? said : JSON.stringify(said), {
      status: status ?? (typeof body.code === "number" && body.code >= 400 ? body.code : undefined),
      code,
    });
  }
}

export function unknownEnding(ending: unknown): Failure {
  const transient = /error|resource|failed|deadline/.test(String(ending));
  return new Failure(`the reply ended with ${JSON.stringify(ending)}, so it cannot be used`, { transient });
}

export function notAReply(): Failure {
  return new Failure("the response is not a model's reply", { code: "not_a_reply", transient: false });
}

type Count = number | null | undefined;

export function usageOf(counts: Record<"input" | "output" | "cached" | "reasoning", Count>): Usage {
  const inputTokens = counts.input ?? 0;
  const reasoningTokens = counts.reasoning ?? 0;
  const output = counts.output ?? 0;
  // Some servers count reasoning apart from the output.
  const outputTokens = reasoningTokens > output ? output + reasoningTokens : output;
  const usage: Usage = {
    inputTokens,
    outputTokens,
    totalTokens: inputTokens + outputTokens,
    cachedTokens: counts.cached ?? 0,
    reasoningTokens,
  };
  if (counts.input == null || counts.output == null) usage.incomplete = true;
  return usage;
}

/**
 * How the result's schema travels. A compatible server may enforce it by a grammar that the model never sees
 * and that rules out every tool call, so there it is always described, and sent only when there are no tools.
 */
export function placeResult(
  request: ModelRequest,
  target: Target,
  schema: Schema | undefined,
  sendable = true,
): { system: string; send: boolean; unconstrained: boolean } {
  if (!schema) return { system: request.system, send: false, unconstrained: false };
  const possible = sendable && !target.concessions.includes("no-format");
  const send = possible && (target.official || request.tools.length === 0);
  const system = send && target.official ? request.system : withResult(request.system, schema);
  return { system, send, unconstrained: possible && !send };
}

const withdrawn = new WeakSet<Message>();

/** Stops replaying the opaque data of these messages. False if there was none left to withdraw. */
export function withdrawOpaque(messages: readonly Message[], target: Target): boolean {
  const replayed = messages.filter((message) => opaqueOf(message, target) !== undefined);
  for (const message of replayed) withdrawn.add(message);
  return replayed.length > 0;
}

function opaqueOf(message: Message, target: Target): Json | undefined {
  if (message.role !== "assistant" || message.opaque?.owner !== target.owner) return undefined;
  return withdrawn.has(message) ? undefined : message.opaque.data;
}

/** Serialises a message once, unless it goes to another target or its opaque data is withdrawn. */
export function perMessage<T>(
  write: (message: Message, target: Target, opaque: Json | undefined) => T,
): (message: Message, target: Target) => T {
  const slotOf = memoMessage((): { target?: Target; opaque?: Json; value?: T } => ({}));
  return (message, target) => {
    const opaque = opaqueOf(message, target);
    const slot = slotOf(message);
    if (slot.target !== target || slot.opaque !== opaque) {
      Object.assign(slot, { target, opaque, value: write(message, target, opaque) });
    }
    return slot.value as T;
  };
}

/** A JSON array of items that are JSON already. It only links them, where `join` would copy each. */
export function jsonArray(items: readonly string[]): string {
  let text = "";
  for (const item of items) if (item) text += text ? `,${item}` : item;
  return `[${text}]`;
}

/** The user's own fields are laid over ours: objects merge, arrays join, and anything else replaces. */
export function bodyOf({ fields }: Written, extra: Record<string, unknown> | undefined): string {
  for (const [name, value] of Object.entries(extra ?? {})) {
    if (value === undefined) continue;
    const ours: unknown = JSON.parse(fields[name] ?? "null");
    if (Array.isArray(ours) && Array.isArray(value)) fields[name] = JSON.stringify([...ours, ...value]);
    else fields[name] = JSON.stringify(isObject(ours) && isObject(value) ? { ...ours, ...value } : value);
  }
  let text = "";
  for (const name in fields) {
    if (fields[name] !== undefined) text += `${text ? "," : "{"}${JSON.stringify(name)}:${fields[name]}`;
  }
  return `${text}}`;
}

export function isImage(media: Attachment): boolean {
  return media.mediaType.startsWith("image/");
}

export function urlOf(media: Attachment): string {
  return "url" in media ? media.url : `data:${media.mediaType};base64,${media.data}`;
}

/** For the APIs that have no flag for a failed call. */
export function resultText(result: { content: string; isError?: true }): string {
  return result.isError && !/^error\b/i.test(result.content) ? `Error: ${result.content}` : result.content;
}

export type Fields = Partial<JsonObject>;
