import { sha256 } from "../../hash";
import type { Attachment } from "../../schema/types";
import { argumentsText, portable } from "../../models/calls";
import type { AssistantMessage, Message } from "../../models/model";
import { nonBlank, resultText, type Fields, type Target } from "../http/api";
import { ACKNOWLEDGEMENT } from "../http/history";
import { isImage, urlOf } from "../http/media";

/** What a server added to its message and to each call, such as signed reasoning. */
export type Extras = {
  message: Fields;
  calls: Fields[];
  /** Reasoning that came as a part of `content`, as Mistral's does. */
  thinking?: string;
};

export interface WireMessage {
  role: string;
  content: unknown;
  [field: string]: unknown;
}

const NO_QUIRKS: Target["quirks"] = new Set();
const UNSIGNED = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

/** A tool message holds only text, so its media follows in a user message, after the last of the results. */
export function inOrder(
  messages: readonly Message[],
  convertEach: (message: Message, index: number) => WireMessage[],
  quirks = NO_QUIRKS,
): WireMessage[] {
  const ordered: WireMessage[] = [];
  let waiting: WireMessage[] = [];
  messages.forEach((message, index) => {
    const converted = convertEach(message, index);
    ordered.push(converted[0]!);
    if (converted[1]) waiting.push(converted[1]);
    if (waiting.length === 0 || messages[index + 1]?.role === "tool") return;
    if (quirks.has("alternating-roles")) {
      const content = waiting.flatMap((each) => each.content);
      waiting = [{ ...ACKNOWLEDGEMENT }, { role: "user", content }];
    }
    ordered.push(...waiting.splice(0));
  });
  return ordered;
}

/** The message, and then a second one if a tool's result has media. */
export function convert(message: Message, extras: Extras | undefined, quirks = NO_QUIRKS): WireMessage[] {
  if (message.role === "assistant") return [assistantMessage(message, extras, quirks)];
  if (message.role === "user") return [userMessage(nonBlank(message.content), message.media)];
  const result = { role: "tool", tool_call_id: idFor(message.callId, quirks), content: resultText(message) };
  if (!message.media?.length) return [result];
  return [result, userMessage(`Attachments of the result of ${message.name}:`, message.media)];
}

function idFor(id: string, quirks: Target["quirks"]): string {
  if (quirks.has("nine-character-ids")) return /^[a-z\d]{9}$/i.test(id) ? id : sha256(id).slice(0, 9);
  return quirks.has("plain-ids") ? portable(id, 40) : id;
}

function assistantMessage(
  message: AssistantMessage,
  extras: Extras | undefined,
  quirks: Target["quirks"],
): WireMessage {
  const calls = message.calls?.map((call, index) => ({
    id: idFor(call.id, quirks),
    type: "function",
    function: { name: portable(call.name, 64), arguments: argumentsText(call) },
    // Of parallel calls, only the first is signed.
    ...(index === 0 && quirks.has("call-signatures") && UNSIGNED),
    ...extras?.calls[index],
  }));
  const replayed = quirks.has("no-reasoning-replay") ? undefined : extras;
  const text = calls ? message.content : nonBlank(message.content);
  let content: unknown = text || (quirks.has("no-null-content") ? "" : null);
  if (replayed?.thinking) {
    const thinking = { type: "thinking", thinking: [{ type: "text", text: replayed.thinking }] };
    content = text ? [thinking, { type: "text", text }] : [thinking];
  }
  return {
    role: "assistant",
    content,
    tool_calls: calls,
    reasoning_content: quirks.has("reasoning-content") ? "" : undefined,
    ...replayed?.message,
  };
}

function userMessage(text: string, media: Attachment[] = []): WireMessage {
  const parts = media.map((item) =>
    isImage(item)
      ? { type: "image_url", image_url: { url: urlOf(item) } }
      : { type: "file", file: { filename: item.name ?? "document.pdf", file_data: urlOf(item) } },
  );
  return { role: "user", content: parts.length > 0 ? [{ type: "text", text }, ...parts] : text };
}
