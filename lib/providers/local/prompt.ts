// How tools and results are put to a model as text. Calls use the tagged form that Qwen, Hermes and
// Granite were trained on; the grammar holds any other model to it.
import type { ChatHistoryItem } from "node-llama-cpp" with { "resolution-mode": "import" };
import { resultText } from "../http/api";
import { argumentsText, parseObject } from "../../models/calls";
import { describeResult } from "../../models/describe";
import type { Message, ModelRequest } from "../../models/model";
import { spaced } from "./json-grammar";

export const OPEN = "<tool_call>";
export const CLOSE = "</tool_call>";

export const callHead = (name: string): string => `{"name": ${JSON.stringify(name)}, "arguments": `;

/** The conversation, ending with the model's empty turn. */
export function history(request: ModelRequest): ChatHistoryItem[] {
  const system = instructions(request);
  const items: ChatHistoryItem[] = system ? [{ type: "system", text: system }] : [];
  request.messages.forEach((message, index) => {
    const last = items.at(-1);
    const text = written(message);
    if (message.role === "assistant") items.push({ type: "model", response: [text] });
    else if (last?.type === "user" && request.messages[index - 1]?.role === "tool") last.text += `\n${text}`;
    else items.push({ type: "user", text });
  });
  return [...items, { type: "model", response: [] }];
}

function instructions({ system, tools, result }: ModelRequest): string {
  // The tools come last, where the default model's own template puts them.
  const parts = [system, result && describeResult(result)];
  if (tools.length > 0) {
    const signatures = tools.map(({ name, description, parameters }) =>
      spaced(JSON.stringify({ type: "function", function: { name, description, parameters } })),
    );
    // Word for word what the default model was trained on.
    parts.push(
      "# Tools\n\nYou may call one or more functions to assist with the user query.",
      `You are provided with function signatures within <tools></tools> XML tags:\n<tools>\n${signatures.join("\n")}\n</tools>`,
      `For each function call, return a json object with function name and arguments within ${OPEN}${CLOSE} XML tags:\n` +
        `${OPEN}\n{"name": <function-name>, "arguments": <args-json-object>}\n${CLOSE}`,
    );
  }
  return parts.filter(Boolean).join("\n\n");
}

function written(message: Message): string {
  if (message.role === "user") return defused(message.content);
  if (message.role === "tool") return `<tool_response>\n${defused(resultText(message))}\n</tool_response>`;
  const calls = (message.calls ?? []).map(
    (call) => `${OPEN}\n${callHead(call.name)}${spaced(argumentsText(call))}}\n${CLOSE}`,
  );
  // An example must read exactly as the grammar would have made the model write it.
  const content = parseObject(message.content) ? spaced(message.content) : message.content;
  return [content, ...calls].filter(Boolean).join("\n");
}

/** Tokenizers read these tags even in plain text, so text that has one could pose as a call or its result. */
function defused(text: string): string {
  return text.replace(/<(?=\/?tool_(?:call|response)>)/g, "\\u003c");
}
