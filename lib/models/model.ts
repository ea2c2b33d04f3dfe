import type { Attachment, Json, Schema } from "../schema/types";

/**
 * Anything that can answer a request. Adapters, wrappers and test doubles all have this shape.
 */
export interface Model {
  /** Such as `openai:gpt-6-luna`. */
  readonly id: string;
  /** Where requests go, without credentials. Saved runs and cache keys record it. */
  readonly endpoint?: string;
  /** The most tokens in a request and its reply together, if the model knows. */
  readonly contextWindow?: number;
  /**
   * What decides the replies besides `id` and `endpoint`, as JSON: a key, say, or the file that the model runs.
   * Two models share cache entries only if both have an identity and the two are equal. It may hold a
   * credential, so hash it before you store it.
   */
  identity?(): unknown;
  /** Set by `wrapModels`: the models inside a wrapper, and how to make the same wrapper round others. */
  readonly wraps?: { models: readonly Model[]; wrap(models: Model[]): Model };
  /**
   * Rejects with an `LlmethodError` (`model`, `context`, `refused` or `setup`) unless `signal` or `onDelta` stopped it.
   * Must not change the request or anything in it.
   */
  reply(request: ModelRequest): Promise<Reply>;
}

/**
 * `tools`, `result` and each message are never changed, and are the same objects from one request to the
 * next, so that a model can keep their serialised form in a WeakMap.
 */
export interface ModelRequest {
  system: string;
  messages: readonly Message[];
  /** How many of the first messages (examples, earlier turns) later calls are likely to repeat. */
  stablePrefix?: number;
  tools: readonly ToolDefinition[];
  /** Whether the model may, must or must not call a tool. Default `auto`. It has no effect without `tools`. */
  toolChoice?: ToolChoice;
  /** The schema of the final answer, always of an object. Absent when the answer is plain text. */
  result?: Schema;
  temperature?: number;
  maxTokens?: number;
  /** How hard the model thinks before it answers. By default the provider decides. */
  reasoning?: Reasoning;
  /** Further fields for the request body, under the vendor's name: `{ openai: { seed: 1 } }`. */
  providerOptions?: ProviderOptions;
  /** Sensitive texts that may be in the messages. A model that stores requests or replies must hide them. */
  secrets?: readonly string[];
  /** Another model can take over, so it is better to fail soon than to wait out a rate limit. */
  hasFallback?: boolean;
  /**
   * Paces the HTTP attempts of a hosted model. Each attempt, retries included, is sent once this has resolved.
   * If it rejects, the request fails with that error.
   */
  admit?: (attempt: Attempt) => Turn | Promise<Turn>;
  /**
   * Present if an `apiKey` option could not be applied, because the model has no `endpoint`. A hosted model inside
   * it calls this with its own key, and it throws if that is another one.
   */
  checkKey?: (apiKey: string | undefined) => void;
  /** Absent when nothing can stop the run. */
  signal?: AbortSignal;
  /** Present only when someone listens: stream if it is. If it throws, stop and reject with that error. */
  onDelta?: (delta: Delta) => void;
}

export type ToolChoice = "auto" | "none" | "required" | { name: string };

export type Reasoning = "none" | "low" | "medium" | "high";

/** One HTTP request that a hosted model is about to send. */
export interface Attempt {
  endpoint: string;
  /** A hash of the credentials, so that each key can have its own pace. */
  account: string;
  /** Such as `openai:gpt-6-luna`. */
  model: string;
  /** The length of the prompt without its attachments, from which to estimate the input tokens. */
  chars: number;
  maxTokens?: number;
  /** False with `maxRetries: 0` or a fallback, where the caller would rather fail than wait out a rate limit. */
  patient: boolean;
  signal?: AbortSignal;
}

/** Permission to send one attempt. */
export interface Turn {
  /**
   * Called exactly once, when the attempt is over. Return true after a rate limit to take charge of the wait:
   * a patient attempt then goes straight back to `admit`, and does not use up `maxRetries`.
   */
  end(outcome: AttemptOutcome): boolean | void;
}

export interface AttemptOutcome {
  /** The HTTP status and headers, if the server answered. */
  status?: number;
  headers?: { get(name: string): string | null | undefined };
  /** The server refused for a rate limit that waiting mends. A spent quota is not one. */
  rateLimited: boolean;
  /** How long the server asked us to wait. */
  retryAfterMs?: number;
  /** Present if the attempt gave a reply. */
  usage?: Usage;
}

export type ProviderOptions = Record<string, Record<string, unknown> | undefined>;

export interface ToolDefinition {
  name: string;
  description?: string;
  /** The schema of an object. */
  parameters: Schema;
  /** The vendor runs this tool on its own servers, so no call of it comes back. A model that cannot refuses. */
  hosted?: HostedTool;
}

export interface HostedTool {
  type: "web_search";
  /** Search only these domains and their subdomains. */
  allowedDomains?: readonly string[];
  /** The most searches in one request. */
  maxUses?: number;
}

/** A page that a reply cites. */
export interface Source {
  url: string;
  title?: string;
}

/** `restart` withdraws the deltas so far, as when a fallback takes over. A model may also send none at all. */
export type Delta = { type: "text" | "thought"; text: string } | { type: "restart" };

export interface Reply {
  message: AssistantMessage;
  /** `length`: cut off by a token limit. `refusal`: refused or filtered; `message.content` may say why. */
  finish: "stop" | "length" | "refusal";
  usage: Usage;
  /** Readable reasoning, if the provider shows any. */
  thought?: string;
  /** The pages that the reply cites, each once. Absent when there are none. */
  sources?: Source[];
  /** `result` was only described, because tools were on offer. A request without tools would enforce it. */
  unconstrained?: boolean;
  /** With `length`: the limit that cut the reply off, if it was a default of ours and not the model's own. */
  defaultMaxTokens?: number;
  /** The id of the model that answered, where a wrapper chose among several. */
  model?: string;
  /** What the server calls this response, and the model that it says has served it. */
  response?: { id?: string; model?: string };
  /** Called if the reply was wrong and its run has failed, so that a wrapper that kept it can forget it. Never rejects. */
  discard?(): Promise<void>;
}

export interface Usage {
  /** All input, cached or not. */
  inputTokens: number;
  /** All output, reasoning included. */
  outputTokens: number;
  totalTokens: number;
  /** The part of the input that the provider read from its cache. */
  cachedTokens: number;
  /** The part of the input that the provider wrote to its cache. Absent means 0. */
  cacheWriteTokens?: number;
  /** The part of the output spent on reasoning. */
  reasoningTokens: number;
  /** Searches that the vendor made, and charges for. Absent means 0. */
  webSearches?: number;
  /** What an `embedder` read for the run. The other counts leave these out. Absent means 0. */
  embeddingTokens?: number;
  /** In US dollars, if the model's price is known. */
  cost?: number;
  /** A request broke off or reported no usage, so more was spent than these counts show. */
  incomplete?: true;
}

export type Message = UserMessage | AssistantMessage | ToolMessage;

export interface UserMessage {
  role: "user";
  content: string;
  media?: Attachment[];
}

export interface AssistantMessage {
  role: "assistant";
  content: string;
  /** Absent when there are none. */
  calls?: Call[];
  /** What a provider wants back unchanged, such as signed reasoning. Only the model named by `owner` reads it. */
  opaque?: { owner: string; data: Json };
}

export interface Call {
  /** Not empty, and unique within the conversation. */
  id: string;
  name: string;
  /** JSON text, exactly as the model wrote it. */
  arguments: string;
}

/** One for each call, in the order of the calls, directly after them. */
export interface ToolMessage {
  role: "tool";
  callId: string;
  name: string;
  /** Never empty. */
  content: string;
  isError?: true;
  media?: Attachment[];
}
