import { memo } from "../memo";
import { callsOf } from "./calls";
import type { ModelRequest, ToolDefinition } from "./model";

const jsonLength = memo((part: readonly ToolDefinition[] | object) => JSON.stringify(part).length);

/** The characters of a request, without its attachments. */
export function charsOf({ system, messages, tools, result }: ModelRequest): number {
  let length = system.length + (tools.length > 0 ? jsonLength(tools) : 0) + (result ? jsonLength(result) : 0);
  for (const message of messages) {
    length += message.content.length;
    for (const call of callsOf(message)) length += call.arguments.length;
  }
  return length;
}
