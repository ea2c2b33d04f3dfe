import type { Attachment, Json } from "../../schema/types";
import { argumentsText, callOf, portable } from "../../models/calls";
import type { Message, Reply } from "../../models/model";
import {
  Failure,
  isImage,
  jsonArray,
  notAReply,
  perMessage,
  resultText,
  unknownEnding,
  urlOf,
  usageOf,
  type Api,
  type Fields,
  type Target,
} from "../http/api";
import { collectChat, textOf, thoughtOf, type ChatChunk, type ChatCompletion } from "./chat-stream";
import { openaiSchemas } from "./schemas";

/** The fields that a server added to its message and to each call, such as signed reasoning. */
type Extras = { message: Fields; calls: Fields[] };

const ENDINGS = new Map<string, Reply["finish"]>([
  ...["", "stop", "tool_calls", "eos", "eos_token", "end_turn", "stop_sequence"].map(
    (reason) => [reason, "stop"] as const,
  ),
  ["length", "length"],
  ["max_tokens", "length"],
  ["model_length", "length"],
  ["content_filter", "refusal"],
]);
/** `parsed` is added by the SDK's own helpers. */
const MESSAGE_FIELDS = [
  "role",
  "content",
  "tool_calls",
  "refusal",
  "annotations",
  "audio",
  "function_call",
  "parsed",
];
const CALL_FIELDS = ["id", "index", "type", "function"];

const schemas = openaiSchemas({
  tool: (definition) => ({ type: "function", function: definition }),
  format: (format) => ({ type: "json_schema", json_schema: format }),
});

/** Chat Completions, as OpenAI and the servers compatible with it speak it. */
export const chat: Api<ChatCompletion, ChatChunk> = {
  name: "openai-chat",
  path: "/chat/completions",
  tools: schemas.tools,
  collect: collectChat,

  write(request, target) {
    const { system, tools, format, unconstrained } = schemas.write(request, target);
    const { official, concessions } = target;
    const limit =
      official || concessions.includes("max-completion-tokens") ? "max_completion_tokens" : "max_tokens";
    const history = inOrder(request.messages, (message) => serialised(message, target));
    const countUsage = request.onDelta && !concessions.includes("no-stream-options");
    const fields = {
      model: JSON.stringify(target.model),
      messages: jsonArray([system && JSON.stringify({ role: "system", content: system }), ...history]),
      tools,
      response_format: format,
      temperature: JSON.stringify(request.temperature),
      [limit]: JSON.stringify(request.maxTokens),
      store: official ? "false" : undefined,
      stream: request.onDelta && "true",
      stream_options: countUsage ? '{"include_usage":true}' : undefined,
    };
    return { fields, unconstrained };
  },

  read({ choices, usage, error }) {
    const choice = choices?.[0];
    if (error ?? choice?.error) throw Failure.from(error ?? choice?.error);
    if (!choice || !(choice.message ?? choice.finish_reason)) throw notAReply();
    const message = choice.message ?? {};
    const finish = message.refusal ? "refusal" : ENDINGS.get(choice.finish_reason?.toLowerCase() ?? "");
    if (!finish) throw unknownEnding(choice.finish_reason);
    const calls = message.tool_calls ?? [];
    const extras: Extras = {
      message: unknownFields(message, MESSAGE_FIELDS),
      calls: calls.map((call) => unknownFields(call, CALL_FIELDS)),
    };
    const anyExtras = [extras.message, ...extras.calls].some((fields) => Object.keys(fields).length > 0);
    return {
      content: message.refusal || textOf(message),
      calls: calls.map((call) => callOf(call.id, call.function?.name, call.function?.arguments)),
      finish,
      thought: thoughtOf(message),
      opaque: anyExtras ? (extras as Json) : undefined,
      usage: usageOf({
        input: usage?.prompt_tokens,
        output: usage?.completion_tokens,
        cached: usage?.prompt_tokens_details?.cached_tokens,
        reasoning: usage?.completion_tokens_details?.reasoning_tokens,
      }),
    };
  },

  turn: (message, results) =>
    inOrder([message, ...results], (each) =>
      convert(each, undefined, message.opaque?.data as Extras | undefined),
    ),
};

function unknownFields(object: object, known: string[]): Fields {
  const fields: Fields = {};
  for (const [name, value] of Object.entries(object)) {
    if (value != null && !known.includes(name)) fields[name] = value;
  }
  return fields;
}

/** A tool message holds only text, so its media follows in a user message, after the last of the results. */
function inOrder<T>(messages: readonly Message[], write: (message: Message) => T[]): T[] {
  const ordered: T[] = [];
  const waiting: T[] = [];
  for (const message of messages) {
    if (message.role !== "tool" && waiting.length > 0) ordered.push(...waiting.splice(0));
    const [own, media] = write(message);
    ordered.push(own!);
    if (media) waiting.push(media);
  }
  return ordered.concat(waiting);
}

const serialised = perMessage((message, target, opaque) =>
  convert(message, target, opaque as Extras | undefined).map((part) => JSON.stringify(part)),
);

function convert(message: Message, target?: Target, extras?: Extras): object[] {
  // Some compatible servers encode meaning in their ids, and want them back as they were.
  const idOf = (id: string): string => (target?.official ? portable(id, 40) : id);
  if (message.role === "user") return [userMessage(message.content, message.media)];
  if (message.role === "tool") {
    const result = { role: "tool", tool_call_id: idOf(message.callId), content: resultText(message) };
    if (!message.media?.length) return [result];
    return [result, userMessage(`Attachments of the result of ${message.name}:`, message.media)];
  }
  const calls = message.calls?.map((call, index) => ({
    id: idOf(call.id),
    type: "function",
    function: { name: portable(call.name, 64), arguments: argumentsText(call) },
    ...extras?.calls[index],
  }));
  return [
    {
      role: "assistant",
      content: message.content || (calls ? null : ""),
      tool_calls: calls,
      reasoning_content: target?.concessions.includes("reasoning-content") ? "" : undefined,
      ...extras?.message,
    },
  ];
}

function userMessage(text: string, media: Attachment[] = []): object {
  const parts = media.map((item) =>
    isImage(item)
      ? { type: "image_url", image_url: { url: urlOf(item) } }
      : { type: "file", file: { filename: item.name ?? "document.pdf", file_data: urlOf(item) } },
  );
  return { role: "user", content: parts.length > 0 ? [{ type: "text", text }, ...parts] : text };
}
