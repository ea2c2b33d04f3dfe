// Tool calls written as text, in the <tool_call> form that Qwen, Hermes and Granite were trained on.
// `promptedTools` and the embedded model both use it.
import { LlmethodError } from "../errors";
import { resultText } from "../providers/http/api";
import { argumentsText } from "./calls";
import type { AssistantMessage, ModelRequest, ToolDefinition, ToolMessage } from "./model";

export const OPEN = "<tool_call>";
export const CLOSE = "</tool_call>";

/** JSON with a space after each colon and comma, as in these models' training. */
export function spaced(json: string): string {
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[:,]|\s+/g, (part) =>
    part === ":" || part === "," ? `${part} ` : part.trim(),
  );
}

/** The tools that the next reply may call, and whether it must call one. */
export function callableTools({ tools, toolChoice = "auto" }: ModelRequest): {
  tools: readonly ToolDefinition[];
  required: boolean;
} {
  const hosted = tools.find((tool) => tool.hosted);
  if (hosted) {
    throw new LlmethodError(
      "setup",
      `The tool "${hosted.name}" runs on a vendor's servers, so a model that writes its calls as text cannot use it.`,
    );
  }
  if (toolChoice === "none" || tools.length === 0) return { tools: [], required: false };
  if (typeof toolChoice === "string") return { tools, required: toolChoice === "required" };
  const named = tools.filter(({ name }) => name === toolChoice.name);
  if (named.length > 0) return { tools: named, required: true };
  throw new LlmethodError("setup", `toolChoice names the tool "${toolChoice.name}", which is not on offer.`);
}

/** A call's JSON, up to its arguments. */
export const callHead = (name: string): string => `{"name": ${JSON.stringify(name)}, "arguments": `;

export function writeCalls({ content, calls = [] }: AssistantMessage): string {
  const written = calls.map(
    (call) => `${OPEN}\n${callHead(call.name)}${escapeTags(spaced(argumentsText(call)))}}\n${CLOSE}`,
  );
  return [content.trimEnd(), ...written].filter(Boolean).join("\n");
}

export function writeResult(message: ToolMessage): string {
  return `<tool_response>\n${escapeTags(resultText(message))}\n</tool_response>`;
}

/** Text that holds one of these tags could otherwise pose as a call or its result. */
export function escapeTags(text: string): string {
  return text.replace(/<(?=\/?tool_(?:call|response))/g, "\\u003c");
}

/** The part of an unfinished reply that comes before any call, or anything that may turn out to be one. */
export function beforeCalls(text: string): string {
  const first = text.indexOf(OPEN);
  if (first >= 0) return text.slice(0, first);
  const last = text.lastIndexOf("<");
  return last >= 0 && OPEN.startsWith(text.slice(last)) ? text.slice(0, last) : text;
}
