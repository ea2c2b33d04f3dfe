export { fallback } from "./fallback";
export { anthropic, type AnthropicOptions } from "../providers/anthropic";
export { openai, type OpenAIOptions } from "../providers/openai";
export { listModels } from "./list";
export { local } from "../providers/local";
export { promptedTools } from "./prompted";
export { hasOwnKey, sendsKey, resolveModel, wrapModels, type ModelChoice } from "./resolve";
