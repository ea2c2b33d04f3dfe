// The parts of the AI SDK's provider specification (versions 2 to 4) that we use. They are written out here so
// that llmethod depends on none of its packages.

/** A language model from any AI SDK provider package, such as `google("gemini-3.8-flash")`. */
export interface AiSdkModel extends AiSdkIdentity {
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

/** An embedding model from any AI SDK provider package, such as `mistral.embedding("mistral-embed")`. */
export interface AiSdkEmbeddingModel extends AiSdkIdentity {
  readonly maxEmbeddingsPerCall?: PromiseLike<number | undefined> | number;
  doEmbed(options: never): PromiseLike<{ embeddings: number[][]; usage?: { tokens?: number } }>;
}

export interface AiSdkIdentity {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
}

/** A piece of a reply. `providerMetadata`, such as a signature, must go back with it as `providerOptions`. */
export type Content = { providerMetadata?: object } & (
  | { type: "text" | "reasoning"; text: string }
  | { type: "tool-call"; toolCallId: string; toolName: string; input: string; providerExecuted?: boolean }
  | { type: "source"; url?: string; title?: string }
);

/** Version 2 has a plain string and flat counts. */
export interface Ending {
  finishReason: string | { unified: string; raw?: string };
  usage?: {
    inputTokens?: number | { total?: number; cacheRead?: number; cacheWrite?: number };
    outputTokens?: number | { total?: number; reasoning?: number };
    cachedInputTokens?: number;
    reasoningTokens?: number;
  };
}

export interface Generated extends Ending {
  content: Content[];
  response?: { headers?: Record<string, string> };
}

type StreamPart =
  | Extract<Content, { type: "tool-call" | "source" }>
  | {
      type: `${"text" | "reasoning"}-${"start" | "delta" | "end"}`;
      id: string;
      delta?: string;
      providerMetadata?: object;
    }
  | ({ type: "finish" } & Ending)
  | { type: "error"; error: unknown };

export interface Streamed extends Pick<Generated, "response"> {
  stream: ReadableStream<StreamPart>;
}

export interface PromptMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: string | object[];
  providerOptions?: object;
}
