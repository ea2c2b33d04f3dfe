import type { Attachment, Json, Schema } from "../schema/types";

/**
 * Anything that can answer a request. Adapters, wrappers and test doubles all have this shape.
 */
export interface Model {
  /** Such as `openai:gpt-6-luna`. */
  readonly id: string;
  /** Where requests go, without credentials. Saved runs and cache keys record it. */
  readonly endpoint?: string;
  /**
   * Rejects with an `LlmethodError` (code `model`, or `setup`) unless `signal` or `onDelta` stopped it.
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
  /** The schema of the final answer, always of an object. Absent when the answer is plain text. */
  result?: Schema;
  temperature?: number;
  maxTokens?: number;
  /** Further fields for the request body, under the vendor's name: `{ openai: { seed: 1 } }`. */
  providerOptions?: ProviderOptions;
  /** Absent when nothing can stop the run. */
  signal?: AbortSignal;
  /** Present only when someone listens: stream if it is. If it throws, stop and reject with that error. */
  onDelta?: (delta: Delta) => void;
}

export type ProviderOptions = Record<string, Record<string, unknown> | undefined>;

export interface ToolDefinition {
  name: string;
  description?: string;
  /** The schema of an object. */
  parameters: Schema;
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
  /** `result` was only described, because tools were on offer. A request without tools would enforce it. */
  unconstrained?: boolean;
  /** The id of the model that answered, where a wrapper chose among several. */
  model?: string;
  /** Called when the reply turns out to be wrong, so that a wrapper that kept it can forget it. Never rejects. */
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
  /** The part of the output spent on reasoning. */
  reasoningTokens: number;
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
