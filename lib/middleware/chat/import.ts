import { refuse } from "../../errors";
import { newId } from "../../hash";
import type { Message } from "../../models/model";
import { copyJson } from "../../schema/json";
import type { StoredTurn } from "./stored";

type TextParts = readonly { type: string; text?: string }[];

/** One of our own messages, or a text message as OpenAI, Anthropic, AG-UI or the AI SDK keep it. */
export type ImportedMessage = Message | { role: string; content?: string | TextParts; parts?: TextParts };

/** Parts that say nothing which a later request needs. */
const SKIPPED = ["step-start", "reasoning", "thinking", "redacted_thinking", "source"];
/** The fields in which other libraries keep tool calls and attachments. */
const OTHER_CALLS = ["tool_calls", "toolCalls", "toolInvocations", "function_call"];
const OTHER_ATTACHMENTS = ["experimental_attachments", "attachments", "images", "audio"];

function refuseMessage(index: number, problem: string): never {
  refuse("Chat.from", `message ${index + 1} ${problem}`);
}

function textOf(given: unknown, index: number): string {
  if (typeof given === "string") return given;
  if (!Array.isArray(given)) refuseMessage(index, 'has no text. Give it a "content" that is a string.');
  const parts = (given as TextParts).filter((part) => !SKIPPED.includes(part?.type));
  const other = parts.findIndex((part) => typeof part?.text !== "string");
  if (other >= 0)
    refuseMessage(index, `has a part of the type "${parts[other]?.type}", and only text can be imported.`);
  return parts.map(({ text }) => text).join("\n");
}

function messageOf(given: ImportedMessage, index: number): Message {
  const { role, content, parts, media, calls, callId, name, isError, ...others } = Object(given);
  const isFilled = (field: string): boolean => Object.keys(others[field] ?? {}).length > 0;
  if (role === "system" || role === "developer")
    refuseMessage(index, `has the role "${role}". Pass its text as the "system" option.`);
  if (role !== "user" && role !== "assistant" && role !== "tool")
    refuseMessage(index, 'must have the role "user", "assistant" or "tool".');
  if (OTHER_CALLS.some(isFilled))
    refuseMessage(index, 'has tool calls in another form. Give them as "calls": [{ id, name, arguments }].');
  const attached = OTHER_ATTACHMENTS.find(isFilled);
  if (attached) refuseMessage(index, `has "${attached}", and only text can be imported.`);
  // Version 4 of the AI SDK keeps the text in both, and all else only in `parts`.
  const ofParts = parts ? textOf(parts, index) : undefined;
  const text = textOf(content ?? ofParts, index) || (ofParts ?? "");
  if (role === "user") return copyJson({ role, content: text, media });
  if (role === "assistant") return copyJson({ role, content: text, calls });
  return copyJson({ role, content: text, callId, name, isError, media });
}

/** Each user message begins a turn. Providers reject a call without a result, so that is refused here. */
export function importTurns(given: readonly ImportedMessage[]): StoredTurn[] {
  const turns: StoredTurn[] = [];
  let unanswered: string[] = [];
  const checkAnswered = (): void => {
    if (unanswered.length > 0) refuse("Chat.from", `the tool call "${unanswered[0]}" has no result.`);
  };
  for (const [index, message] of given.map(messageOf).entries()) {
    if (message.role !== "tool") checkAnswered();
    else if (!unanswered.includes(message.callId) || typeof message.name !== "string")
      refuseMessage(index, 'must have the "callId" and "name" of a call in the assistant message before it.');
    if (message.role === "tool") unanswered = unanswered.filter((id) => id !== message.callId);
    if (message.role === "assistant") unanswered = message.calls?.map(({ id }) => id) ?? [];
    if (message.role === "user" || turns.length === 0)
      turns.push({ id: newId(), origin: "import", messages: [] });
    turns.at(-1)!.messages.push(message);
  }
  checkAnswered();
  return turns;
}
