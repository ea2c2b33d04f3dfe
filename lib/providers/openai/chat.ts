import { LlmethodError } from "../../errors";
import type { Json } from "../../schema/types";
import { callOf, withoutRepeats } from "../../models/calls";
import type { Call, Message, ModelRequest, Reasoning, Reply } from "../../models/model";
import { perMessage, sourcesOf, usageOf, type Api, type Fields, type Target } from "../http/api";
import { breakpoints } from "../http/breakpoints";
import { badEnding, Failure, notAReply } from "../http/failure";
import { isImage } from "../http/media";
import { reusable, type Body } from "../http/serialise";
import { cacheFields, cacheMark, marked } from "./caching";
import { convert, inOrder, type Extras, type WireMessage } from "./chat-history";
import {
  collectChat,
  textOf,
  thinkingOf,
  thoughtOf,
  type ChatCall,
  type ChatChunk,
  type ChatCompletion,
} from "./chat-stream";
import { openaiSchemas } from "./schemas";

/** Servers pass on their own model's finish reasons, some with a prefix, as in `content_filter: SAFETY`. */
const ENDINGS: [Reply["finish"], RegExp][] = [
  ["stop", /^(|stop|tool_calls?|tool_use|eos|eos_token|end|end_turn|stop_sequence)$/i],
  ["length", /^(length|max_tokens|max_output_tokens)$/i],
  ["refusal", /content_filter|safety|recitation|blocklist|prohibited|spii|sensitive|refusal|guardrail/i],
];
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
const COUNT_USAGE = { include_usage: true };

const schemas = openaiSchemas({
  tool: (definition) => ({ type: "function", function: definition }),
  hostedTool() {
    const fix =
      'Use openai(id, { api: "responses" }) if the server has that API, or a search tool of your own.';
    throw new LlmethodError("setup", `webSearch() does not work on Chat Completions. ${fix}`);
  },
  format: (format) => ({ type: "json_schema", json_schema: format }),
});

/** Chat Completions, as OpenAI and the servers compatible with it speak it. */
export const chat: Api<ChatCompletion, ChatChunk> = {
  name: "openai-chat",
  path: "/chat/completions",
  tools: schemas.tools,
  collect: collectChat,

  write(request, target, stream) {
    const { system, tools, format, unconstrained } = schemas.write(request, target);
    const { quirks } = target;
    const { toolChoice } = request;
    const mark = cacheMark(target);
    const body: Body = {
      model: target.model,
      messages: history(request, system, target, mark),
      tools,
      tool_choice: typeof toolChoice === "object" ? { type: "function", function: toolChoice } : toolChoice,
      response_format: format,
      temperature: request.temperature,
      store: target.official ? false : undefined,
      stream: stream || undefined,
      stream_options: stream && !quirks.has("no-stream-options") ? COUNT_USAGE : undefined,
    };
    body[quirks.has("max-completion-tokens") ? "max_completion_tokens" : "max_tokens"] = request.maxTokens;
    Object.assign(
      body,
      request.reasoning && reasoningFields(request.reasoning, target),
      cacheFields(mark, system),
    );
    return { body, unconstrained };
  },

  read({ choices, usage: counts, error }) {
    const choice = choices?.[0];
    if (error ?? choice?.error) throw Failure.from(error ?? choice?.error);
    if (!choice || !(choice.message ?? choice.finish_reason)) throw notAReply();
    const usage = usageOf({
      input: counts?.prompt_tokens,
      output: counts?.completion_tokens,
      cached:
        counts?.prompt_tokens_details?.cached_tokens ??
        counts?.prompt_cache_hit_tokens ??
        counts?.num_cached_tokens ??
        counts?.cached_tokens,
      cacheWrite: counts?.prompt_tokens_details?.cache_write_tokens,
      reasoning: counts?.completion_tokens_details?.reasoning_tokens,
    });
    const message = choice.message ?? {};
    // OpenRouter may report a malformed call or a reply that was cut off as a plain stop, with the real reason beside it.
    const native = choice.native_finish_reason ?? "";
    const reason = /malformed|^(length|max_(output_)?tokens|safety|recitation)$/i.test(native)
      ? native
      : (choice.finish_reason ?? "");
    const finish = message.refusal ? "refusal" : ENDINGS.find(([, pattern]) => pattern.test(reason))?.[0];
    if (!finish) throw badEnding(reason, usage);
    // Some gateways put the text in the first choice, and the calls that it announces in the others.
    const scattered = reason === "tool_calls" && !message.tool_calls?.length;
    const sent = scattered
      ? choices!.flatMap((each) => each.message?.tool_calls ?? [])
      : (message.tool_calls ?? []);
    const calls = withoutRepeats(sent, callIn);
    const extras: Extras = {
      message: unknownFields(message, MESSAGE_FIELDS),
      calls: calls.map((call) => unknownFields(call, CALL_FIELDS)),
    };
    const thinking = thinkingOf(message);
    if (thinking) extras.thinking = thinking;
    const anyExtras = [extras.message, ...extras.calls].some((fields) => Object.keys(fields).length > 0);
    return {
      content: message.refusal || textOf(message),
      calls: calls.map(callIn),
      finish,
      expectsCall: /^tool_/i.test(reason),
      thought: thoughtOf(message),
      sources: sourcesOf(message.annotations?.map((annotation) => annotation.url_citation)),
      opaque: anyExtras || thinking ? (extras as Json) : undefined,
      usage,
    };
  },

  turn: (message, results) =>
    inOrder([message, ...results], (each) => convert(each, message.opaque?.data as Extras | undefined)),
};

const callIn = (call: ChatCall): Call => callOf(call.id, call.function?.name, call.function?.arguments);

function unknownFields(object: object, known: string[]): Fields {
  const fields: Fields = {};
  for (const [name, value] of Object.entries(object)) {
    if (value != null && !known.includes(name)) fields[name] = value;
  }
  return fields;
}

function reasoningFields(effort: Reasoning, { quirks }: Target): Body {
  if (quirks.has("reasoning-object")) return { reasoning: { effort } };
  if (effort === "none") {
    return quirks.has("thinking-switch") ? { thinking: { type: "disabled" } } : { reasoning_effort: effort };
  }
  return {
    thinking: quirks.has("thinking-switch") ? { type: "enabled" } : undefined,
    reasoning_effort: quirks.has("high-effort-only") ? "high" : effort,
  };
}

function history(request: ModelRequest, system: string, target: Target, mark: object | undefined): object[] {
  const marks = mark ? breakpoints(request, true) : [];
  const withMark = (message: WireMessage): WireMessage =>
    mark ? { ...message, content: marked(message.content, "text", mark) } : message;
  const messages = inOrder(
    request.messages,
    (message, index) => {
      const parts = converted(message, target);
      return marks.includes(index) ? parts.with(-1, withMark(parts.at(-1)!)) : parts;
    },
    target.quirks,
  );
  if (!system) return messages;
  if (!target.quirks.has("no-system-role"))
    return [withMark({ role: "system", content: system }), ...messages];
  if (messages[0]?.role !== "user") return [{ role: "user", content: system }, ...messages];
  const { content } = messages[0];
  const joined = Array.isArray(content)
    ? [{ type: "text", text: system }, ...content]
    : `${system}\n\n${content}`;
  return messages.with(0, { role: "user", content: joined });
}

const converted = perMessage((message, target, opaque) => {
  if (target.official && hasLinkedFile(message)) {
    const fix = 'Pass its bytes, or use api: "responses".';
    throw new LlmethodError(
      "setup",
      `openai:${target.model} cannot take a PDF by URL on Chat Completions. ${fix}`,
    );
  }
  return convert(message, opaque as Extras | undefined, target.quirks).map((part) => reusable(part));
});

function hasLinkedFile(message: Message): boolean {
  return (
    message.role !== "assistant" && (message.media ?? []).some((item) => "url" in item && !isImage(item))
  );
}
