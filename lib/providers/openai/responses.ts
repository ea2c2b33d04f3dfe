import type * as Wire from "openai/resources/responses/responses";
import type { Attachment, Json } from "../../schema/types";
import { argumentsText, callOf, portable } from "../../models/calls";
import type { AssistantMessage, Call, Message, Reply } from "../../models/model";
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
} from "../http/api";
import { openaiSchemas } from "./schemas";

type Item = Wire.ResponseOutputItem;

const schemas = openaiSchemas({
  tool: (definition) => ({ type: "function", ...definition }),
  format: (format) => ({ format: { type: "json_schema", ...format } }),
});

/** OpenAI's Responses API, used without storage: every request carries the whole conversation. */
export const responses: Api<Wire.Response, Wire.ResponseStreamEvent> = {
  name: "openai-responses",
  path: "/responses",
  tools: schemas.tools,

  write(request, target) {
    const { system, tools, format, unconstrained } = schemas.write(request, target);
    const fields = {
      model: JSON.stringify(target.model),
      instructions: system ? JSON.stringify(system) : undefined,
      input: jsonArray(request.messages.map((message) => serialised(message, target))),
      tools,
      text: format,
      temperature: JSON.stringify(request.temperature),
      max_output_tokens: JSON.stringify(request.maxTokens),
      store: "false",
      stream: request.onDelta && "true",
    };
    return { fields, unconstrained };
  },

  read(response, request) {
    const { output, usage, error } = response;
    if (error) throw Failure.from(error);
    if (!Array.isArray(output)) throw notAReply();
    const calls: Call[] = [];
    let [content, aside, thought, refusal] = ["", "", "", ""];
    for (const item of output) {
      if (item.type === "function_call") calls.push(callOf(item.call_id, item.name, item.arguments));
      if (item.type === "reasoning") {
        for (const part of [...(item.summary ?? []), ...(item.content ?? [])]) thought += part.text ?? "";
      }
      if (item.type !== "message") continue;
      for (const part of item.content) {
        if (part.type === "refusal") refusal += part.refusal;
        else if (isAside(item)) aside += part.text ?? "";
        else content += part.text ?? "";
      }
    }
    // Commentary is the answer only to a request for text that got nothing else.
    if (content || calls.length > 0 || request.result) thought += aside;
    else content = aside;
    const finish = refusal ? "refusal" : endingOf(response);
    return {
      content: refusal || content,
      calls,
      finish,
      thought,
      opaque: finish === "stop" && mustReplay(output) ? (output as unknown as Json) : undefined,
      usage: usageOf({
        input: usage?.input_tokens,
        output: usage?.output_tokens,
        cached: usage?.input_tokens_details?.cached_tokens,
        reasoning: usage?.output_tokens_details?.reasoning_tokens,
      }),
    };
  },

  collect(onDelta) {
    const items: Item[] = [];
    let response: Wire.Response | undefined;
    let aside = false;
    return {
      push(event) {
        switch (event.type) {
          case "response.output_text.delta":
            return onDelta({ type: aside ? "thought" : "text", text: event.delta });
          case "response.reasoning_text.delta":
          case "response.reasoning_summary_text.delta":
            return onDelta({ type: "thought", text: event.delta });
          case "response.output_item.added":
            aside = isAside(event.item);
            return;
          case "response.output_item.done":
            items.push(event.item);
            return;
          case "response.completed":
          case "response.incomplete":
          case "response.failed":
            response = event.response;
            return;
          default:
            if (event.type === "error" || "error" in event) throw Failure.from(event);
        }
      },
      // Encrypted reasoning is sure to be whole only in the item's own last event.
      end: () =>
        response && items.length >= (response.output?.length ?? 0)
          ? { ...response, output: items }
          : response,
    };
  },

  turn: (message, results, { output }) =>
    [message, ...results].flatMap((each) => convert(each, (id) => id, output.map(withoutParsed))),
};

/** Commentary is prose about the work, which must not run into the answer. */
function isAside(item: Item): boolean {
  return item.type === "message" && item.phase === "commentary";
}

/** The SDK's `parse()` and `finalResponse()` add fields of their own, which are no part of the API. */
function withoutParsed(item: Item): Item {
  const { parsed_arguments, ...sent } = item as Item & { parsed_arguments?: unknown };
  if (sent.type !== "message") return sent;
  return { ...sent, content: sent.content.map((part) => ({ ...part, parsed: undefined })) };
}

function endingOf({ status = "completed", incomplete_details }: Wire.Response): Reply["finish"] {
  if (status === "completed") return "stop";
  const reason = incomplete_details?.reason;
  if (reason === "max_output_tokens") return "length";
  if (reason === "content_filter") return "refusal";
  throw unknownEnding(reason ?? status);
}

/** Whether the items hold more than our own message does, and the API would take them back. */
function mustReplay(output: Item[]): boolean {
  // Nothing is stored, so reasoning that is only an id would be "not found".
  const bare = (item: Item): boolean =>
    item.type === "reasoning" && !item.encrypted_content && !item.content?.length;
  if (output.some(bare) || output.at(-1)?.type === "reasoning") return false;
  return output.some((item) => (item.type === "message" ? item.phase : item.type !== "function_call"));
}

const serialised = perMessage((message, _target, opaque) =>
  JSON.stringify(convert(message, (id) => portable(id, 64), opaque as Item[] | undefined)).slice(1, -1),
);

function convert(message: Message, idOf: (id: string) => string, output?: Item[]): object[] {
  if (message.role === "assistant") return assistantItems(message, idOf, output);
  if (message.role === "user") return [{ role: "user", content: withMedia(message.content, message.media) }];
  const result = withMedia(resultText(message), message.media);
  return [{ type: "function_call_output", call_id: idOf(message.callId), output: result }];
}

function assistantItems(message: AssistantMessage, idOf: (id: string) => string, output?: Item[]): object[] {
  const calls = (message.calls ?? []).map((call) => ({
    type: "function_call",
    call_id: idOf(call.id),
    name: portable(call.name, 64),
    arguments: argumentsText(call),
  }));
  if (output?.filter((item) => item.type === "function_call").length === calls.length) {
    return output.map((item) => (item.type === "function_call" ? { ...item, ...calls.shift() } : item));
  }
  const said = { type: "message", role: "assistant", content: message.content };
  return message.content || calls.length === 0 ? [said, ...calls] : calls;
}

function withMedia(text: string, media: Attachment[] = []): string | object[] {
  const parts = media.map((item) => {
    if (isImage(item)) return { type: "input_image", image_url: urlOf(item), detail: "auto" };
    if ("url" in item) return { type: "input_file", file_url: item.url };
    return { type: "input_file", filename: item.name ?? "document.pdf", file_data: urlOf(item) };
  });
  return parts.length > 0 ? [{ type: "input_text", text }, ...parts] : text;
}
