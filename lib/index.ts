export { human, llm, tool, type MethodOptions } from "./decorators/decorators";
export { resume } from "./resume";
export { withOptions } from "./options/with-options";
export { embedder, type EmbedderOptions } from "./embed";
export { LlmethodError, PausedError, ToolError, type ErrorCode } from "./errors";
export { FewShot, type Embed, type StoredFewShot } from "./fewshot";
export { anthropic, fallback, local, openai, promptedTools, wrapModels } from "./models";
export type { AnthropicOptions, OpenAIOptions } from "./models";
export type { CacheOptions } from "./middleware/cache/cache";
export type { CacheStore } from "./middleware/cache/cache-store";
export type { Middleware, Request as MiddlewareRequest, RunContext, ToolCall } from "./run/middleware";
export type { Store } from "./store/store";
export type { AiSdkEmbeddingModel, AiSdkModel } from "./providers/ai-sdk/types";
export type { LocalOptions } from "./providers/local";
export type {
  AssistantMessage,
  Attempt,
  AttemptOutcome,
  Call,
  Delta,
  HostedTool,
  Message,
  Model,
  ModelRequest,
  Reasoning,
  Reply,
  Source,
  ToolChoice,
  ToolDefinition,
  ToolMessage,
  Turn,
  Usage,
  UserMessage,
} from "./models/model";
export type { Price } from "./models/prices";
export { Chat, type StoredChat } from "./middleware/chat/chat";
export type { TranscriptEntry } from "./middleware/chat/transcript";
export type { Listener, RunEvent } from "./events";
export { configure, listModels } from "./options/configure";
export type { ConfirmAnswer } from "./middleware/approval/human";
export type { Options } from "./options/options";
export type { Run } from "./stream/run";
export type { ConfirmRequest, Pending, Question } from "./people";
export type { State } from "./run/state";
export { terminal } from "./middleware/approval/terminal";
export { defineTool, type Tool, type ToolContext } from "./tool/tool";
export { Media } from "./schema";
export type { DeepPartial, Issue, Json, Quote, Ref, Schema } from "./schema/types";
export { task, type TaskOutcome } from "./task";
export { Toolbox } from "./toolbox";
export type { RateLimit } from "./middleware/admission/stated";
