import type { ToolDefinition } from "../../models/model";
import { sum, tokensOfTool } from "../size";

/** OpenAI refuses a request with more. */
export const MAX_TOOLS = 128;
const MAX_TOKENS = 20_000;

/** In a run's memory once it searches: how many messages it had when its list last changed. A chat does not carry it. */
export const CHANGED = "llmethod.toolSearch.changed";

/** Whether these are too many for one request, beside `others` that are small. */
export function isTooMany(tools: readonly ToolDefinition[], others = 0, maxTokens = Infinity): boolean {
  return tools.length + others > MAX_TOOLS || sum(tools, tokensOfTool) > Math.min(maxTokens, MAX_TOKENS);
}
