// How large a request is, without a tokenizer.
import { LlmethodError } from "../errors";
import { memo, memoMessage } from "../memo";
import { callsOf } from "../models/calls";
import type { Message, Model, ToolDefinition } from "../models/model";
import { windowOf } from "../models/prices";
import { partsOf } from "../models/wrapper";
import type { RunContext } from "../run/middleware";

export const BYTES_PER_TOKEN = 4;
/** About what a provider charges for an image, whatever its size in bytes. */
const CHARS_PER_ATTACHMENT = 6_000;
/** For a message's role and the markup round it. */
const TOKENS_PER_MESSAGE = 4;

export function charsOfMessage(message: Message): number {
  let chars = message.content.length;
  if (message.role !== "assistant") return chars + (message.media?.length ?? 0) * CHARS_PER_ATTACHMENT;
  for (const call of message.calls ?? []) chars += call.arguments.length;
  return chars;
}

const encoder = new TextEncoder();

/** An estimate. It counts UTF-8 bytes, since a Chinese character takes about three times the tokens of a letter. */
export function tokensOfText(text: string): number {
  return encoder.encode(text).length / BYTES_PER_TOKEN;
}

export const tokensOfMessage: (message: Message) => number = memoMessage((message) => {
  const besides = (charsOfMessage(message) - message.content.length) / BYTES_PER_TOKEN;
  const calls = callsOf(message).length;
  return tokensOfText(message.content) + besides + TOKENS_PER_MESSAGE * (1 + calls);
});

export const tokensOfTool: (tool: ToolDefinition) => number = memo((tool: ToolDefinition) =>
  tokensOfText(JSON.stringify(tool)),
);

export function sum<T>(items: readonly T[], sizeOf: (item: T) => number): number {
  let total = 0;
  for (const item of items) total += sizeOf(item);
  return total;
}

/** A model's window in tokens, or Infinity if it is unknown. For a fallback, it is the smallest. */
export function knownWindow(model: Model): number {
  const windows = partsOf(model).map((part) => part.contextWindow ?? windowOf(part.id, part.endpoint));
  return Math.min(model.contextWindow ?? Infinity, ...windows.map((tokens) => tokens ?? Infinity));
}

/** Whether a model has refused a request as too long. An error that the user's own code threw is never that. */
export function isOverflow(error: unknown, { shared }: Pick<RunContext, "shared">): error is LlmethodError {
  return error instanceof LlmethodError && error.code === "context" && !shared.ownErrors.has(error);
}
