import type { Json, JsonObject, Schema } from "../../schema/types";
import { withResult } from "../../models/describe";
import { memoMessage } from "../../memo";
import type {
  AssistantMessage,
  Call,
  Delta,
  Message,
  ModelRequest,
  Reply,
  Source,
  ToolDefinition,
  Usage,
} from "../../models/model";
import type { Quirk } from "./quirks";
import type { Body } from "./serialise";

export type ApiName = "openai-chat" | "openai-responses" | "anthropic";

/** One wire format. It knows nothing of keys, clients or HTTP. */
export interface Api<Response = unknown, Event = unknown> {
  name: ApiName;
  path: string;
  /** The body is for a whole reply, unless `stream` is true. */
  write(request: ModelRequest, target: Target, stream: boolean): Written;
  /** Throws a `Failure` if the response is an error, or ended in a way that is not a success. */
  read(response: Response, request: Pick<ModelRequest, "result">): Answer;
  /** Rebuilds from a stream the response that `read` takes, so that both ways give the same reply. */
  collect(onDelta: (delta: Delta) => void, request: ModelRequest): Collector<Response, Event>;
  /** For a loop that the user owns: the definitions. */
  tools(tools: readonly ToolDefinition[]): object[];
  /** For a loop that the user owns: a reply and its results, as the next request needs them. */
  turn(message: AssistantMessage, results: readonly Message[], response: Response): object[];
}

export interface Collector<Response, Event> {
  /** Answers `idle` for an event that only keeps the connection alive, and `last` for one that ends the stream. */
  push(event: Event): "idle" | "last" | void;
  /** Undefined unless the server has said why the reply ended. */
  end(): Response | undefined;
}

/** The model and server that a request is written for. */
export interface Target {
  api: ApiName;
  model: string;
  /** Names this API, model and server in `opaque`. */
  owner: string;
  /** The vendor's own host, as opposed to a compatible server. */
  official: boolean;
  quirks: ReadonlySet<Quirk>;
}

export interface Written {
  body: Body;
  /** See `Reply.unconstrained`. */
  unconstrained: boolean;
  /** The token limit that we sent because the API requires one. */
  defaultMaxTokens?: number;
}

export interface Answer {
  /** The server says that the model stopped in order to call a tool. */
  expectsCall: boolean;
  content: string;
  /** With the server's own ids, which may be empty or repeated. */
  calls: Call[];
  /** `pause`: the server wants its reply sent back, to carry on with it. */
  finish: Reply["finish"] | "pause";
  usage: Usage;
  thought: string;
  sources: Source[];
  opaque?: Json;
  /** After a pause: further fields for the request that carries on. */
  resumeWith?: Body;
}

type Counts = Record<
  "input" | "output" | "cached" | "cacheWrite" | "reasoning",
  number | null | undefined
> & { searches?: number };

export function usageOf(counts: Counts): Usage {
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
  if (counts.cacheWrite) usage.cacheWriteTokens = counts.cacheWrite;
  if (counts.searches) usage.webSearches = counts.searches;
  if (counts.input == null || counts.output == null) usage.incomplete = true;
  return usage;
}

export function uniqueSources(sources: Source[]): Source[] {
  return [...new Map(sources.map((source) => [source.url, source])).values()];
}

/** The web pages among a reply's citations. */
export function sourcesOf(citations: readonly unknown[] | null | undefined): Source[] {
  return (citations ?? []).flatMap((citation) => {
    const { url, title } = Object(citation) as Record<string, unknown>;
    if (typeof url !== "string") return [];
    return typeof title === "string" && title ? { url, title } : { url };
  });
}

/**
 * Decides whether the result's schema is sent for the server to enforce, described in the system prompt, or both.
 * @param sendable The API can express this schema.
 * @param withTools The server can enforce it and still let the model call the tools on offer.
 */
export function placeResult(
  request: ModelRequest,
  { quirks }: Target,
  schema: Schema | undefined,
  sendable = true,
  withTools = quirks.has("schema-with-tools"),
): { system: string; send: boolean; unconstrained: boolean } {
  if (!schema) return { system: request.system, send: false, unconstrained: false };
  const possible = sendable && !quirks.has("no-format");
  const send = possible && (withTools || request.tools.length === 0);
  const shown = send && quirks.has("schema-with-tools");
  const system = shown ? request.system : withResult(request.system, schema);
  return { system, send, unconstrained: possible && !send };
}

const withdrawn = new WeakSet<object>();

/** Stops replaying the opaque data of these messages. False if there was none left to withdraw. */
export function withdrawOpaque(messages: readonly Message[], target: Target): boolean {
  const replayed = messages.filter((message) => opaqueOf(message, target) !== undefined);
  for (const message of replayed) withdrawn.add((message as AssistantMessage).opaque!);
  return replayed.length > 0;
}

function opaqueOf(message: Message, target: Target): Json | undefined {
  if (message.role !== "assistant" || message.opaque?.owner !== target.owner) return undefined;
  return withdrawn.has(message.opaque) ? undefined : message.opaque.data;
}

/** Converts a message once, unless it goes to another target or its opaque data is withdrawn. */
export function perMessage<T>(
  convert: (message: Message, target: Target, opaque: Json | undefined) => T,
): (message: Message, target: Target) => T {
  const entryOf = memoMessage((): { target?: Target; opaque?: Json; value?: T } => ({}));
  return (message, target) => {
    const opaque = opaqueOf(message, target);
    const entry = entryOf(message);
    if (entry.target !== target || entry.opaque !== opaque) {
      Object.assign(entry, { target, opaque, value: convert(message, target, opaque) });
    }
    return entry.value as T;
  };
}

/** Many servers reject a message whose text is blank, so such a text is sent in quotation marks. */
export function nonBlank(text: string): string {
  return /\S/.test(text) ? text : JSON.stringify(text);
}

/** For the APIs that have no flag for a failed call. */
export function resultText(result: { content: string; isError?: true }): string {
  return result.isError && !/^error\b/i.test(result.content) ? `Error: ${result.content}` : result.content;
}

export type Fields = Partial<JsonObject>;
