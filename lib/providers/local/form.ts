import type { ChatHistoryItem } from "node-llama-cpp" with { "resolution-mode": "import" };
import { parseObject } from "../../models/calls";
import type { AssistantMessage } from "../../models/model";
import { spaced } from "../../models/tool-tags";
import type { Rule } from "./grammar";

/** A small model may never stop calling. It can ask for more in its next reply. */
export const MOST_CALLS = 16;

/** One request as text for a model, the replies that it allows, and how to read one. */
export interface Form {
  /** The conversation. It ends with the model's turn, which the reply continues. */
  readonly history: ChatHistoryItem[];
  /** Undefined if any text will do. */
  readonly grammar: Rule | undefined;
  /** The part of an unfinished reply that is sure to be in its content. */
  contentSoFar(text: string): string;
  read(text: string): AssistantMessage;
}

/** An example must read exactly as the grammar would have made the model write it. */
export function asWritten(content: string): string {
  return parseObject(content) ? spaced(content) : content;
}
