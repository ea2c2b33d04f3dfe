import type { ToolDefinition } from "../../models/model";
import { sum, tokensOfTool } from "../size";

/** OpenAI refuses a request with more. */
const MAX_TOOLS = 128;
const MAX_TOKENS = 20_000;

/** Whether these are too many for one request, beside `others` that are small. */
export function isTooMany(tools: readonly ToolDefinition[], others = 0): boolean {
  return tools.length + others > MAX_TOOLS || sum(tools, tokensOfTool) > MAX_TOKENS;
}
