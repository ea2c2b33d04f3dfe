export { human, llm, resume, tool, withOptions, type MethodOptions } from "./decorators";
export { embedder, type EmbedderOptions } from "./embed";
export { LlmethodError, PausedError, ToolError, type ErrorCode } from "./errors";
export { FewShot, type Embed, type StoredFewShot } from "./fewshot";
export { anthropic, fallback, local, openai, promptedTools, wrapModels } from "./models";
export type { AnthropicOptions, CacheOptions, OpenAIOptions, Store } from "./models";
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
export { Chat, type StoredChat } from "./run/chat";
export type { Listener, RunEvent } from "./run/events";
export { configure, listModels } from "./run/configure";
export { type ConfirmAnswer, type Options } from "./run/options";
export type { Run } from "./run/run";
export type { ConfirmRequest, Pending, Question, State } from "./run/state";
export { terminal } from "./run/terminal";
export { defineTool, type Tool, type ToolContext } from "./run/tool";
export { Media } from "./schema";
export type { DeepPartial, Issue, Json, Schema } from "./schema/types";
export { task, type TaskOutcome } from "./task";
export { Toolbox } from "./toolbox";
