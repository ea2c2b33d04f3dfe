export { cached, type CacheOption, type CacheOptions, type Store } from "./cache/cached";
export { fallback } from "./fallback";
export { anthropic, type AnthropicOptions } from "./hosted/anthropic";
export { openai, type OpenAIOptions } from "./hosted/openai";
export { listModels } from "./list";
export { local } from "./local";
export { promptedTools } from "./prompted";
export { resolveModel, type ModelChoice } from "./resolve";
