import type * as Wire from "openai/resources/responses/responses";
import type { Attachment, Json } from "../../schema/types";
import { argumentsText, callOf, portable, withoutRepeats } from "../../models/calls";
import type { AssistantMessage, Call, Message, ModelRequest, Reply, Source, Usage } from "../../models/model";
import { nonBlank, perMessage, resultText, sourcesOf, usageOf, type Api, type Target } from "../http/api";
import { breakpoints } from "../http/breakpoints";
import { badEnding, Failure, notAReply } from "../http/failure";
import { isImage, urlOf } from "../http/media";
import { beforeHostedCall, narrated } from "../http/narration";
import { reusable, type Body } from "../http/serialise";
import { cacheFields, cacheMark, marked } from "./caching";
import { openaiSchemas } from "./schemas";

type Item = Wire.ResponseOutputItem;

const schemas = openaiSchemas({
  tool: (definition) => ({ type: "function", ...definition }),
  hostedTool: ({ type, allowedDomains }) => ({
    type,
    filters: allowedDomains && { allowed_domains: allowedDomains },
  }),
  format: (format) => ({ format: { type: "json_schema", ...format } }),
});

/** OpenAI's Responses API, used without storage: every request carries the whole conversation. */
export const responses: Api<Wire.Response, Wire.ResponseStreamEvent> = {
  name: "openai-responses",
  path: "/responses",
  tools: schemas.tools,

  write(request, target, stream) {
    const { system, tools, format, unconstrained } = schemas.write(request, target);
    const { reasoning: effort } = request;
    const summarise = effort !== "none" && !target.quirks.has("no-reasoning-summary");
    const mark = cacheMark(target);
    const body: Body = {
      model: target.model,
      instructions: (!mark && system) || undefined,
      input: history(request, system, target, mark),
      tools,
      tool_choice: toolChoiceOf(request),
      max_tool_calls: request.tools.find((tool) => tool.hosted)?.hosted?.maxUses,
      text: format,
      reasoning: effort && { effort, summary: summarise ? "auto" : undefined },
      temperature: request.temperature,
      max_output_tokens: request.maxTokens,
      store: false,
      stream: stream || undefined,
    };
    return { body: Object.assign(body, cacheFields(mark, system)), unconstrained };
  },

  read(response, request) {
    const { usage: counts, error } = response;
    if (error) throw Failure.from(error);
    if (!Array.isArray(response.output)) throw notAReply();
    const output = withoutRepeats(response.output, callIn);
    const usage = usageOf({
      input: counts?.input_tokens,
      output: counts?.output_tokens,
      cached: counts?.input_tokens_details?.cached_tokens,
      cacheWrite: counts?.input_tokens_details?.cache_write_tokens,
      reasoning: counts?.output_tokens_details?.reasoning_tokens,
      searches: output.filter(isSearch).length,
    });
    const calls = output.flatMap((item) => callIn(item) ?? []);
    const sources: Source[] = [];
    let [content, latest, aside, thought, refusal] = ["", "", "", "", ""];
    let cited = false;
    for (const item of output) {
      if (item.type === "reasoning") {
        for (const part of [...(item.summary ?? []), ...(item.content ?? [])]) thought += part.text ?? "";
      }
      if (isHostedCall(item)) {
        const earlier = beforeHostedCall(latest, request, cited);
        [content, latest, thought] = [content + earlier.content, "", thought + earlier.thought];
        cited = false;
      }
      if (item.type !== "message") continue;
      cited ||= cites(item);
      for (const part of item.content) {
        if (part.type === "refusal") refusal += part.refusal;
        else if (isAside(item)) aside += part.text ?? "";
        else latest += part.text ?? "";
        if (part.type === "output_text") sources.push(...sourcesOf(part.annotations));
      }
    }
    content += latest;
    const finish = refusal ? "refusal" : endingOf(response, usage);
    return {
      content: refusal || content,
      calls,
      finish,
      expectsCall: aside !== "" && content === "",
      thought: thought + aside,
      opaque: finish === "stop" && mustReplay(output) ? (output as unknown as Json) : undefined,
      sources,
      usage,
    };
  },

  collect(listener, request) {
    const { onDelta, onHostedCall, onCitation, flush } = narrated(listener, request);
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
            if (isHostedCall(event.item)) onHostedCall();
            return;
          case "response.output_item.done":
            items.push(event.item);
            if (cites(event.item)) onCitation();
            return;
          case "response.completed":
          case "response.incomplete":
          case "response.failed":
            response = event.response;
            flush();
            return "last";
          default:
            return /keep.?alive|ping|^response\.(queued|in_progress)/.test(event.type) ? "idle" : undefined;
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
    [message, ...results].flatMap((each) =>
      convert(each, (id) => id, withoutRepeats(output, callIn).map(withoutParsed)),
    ),
};

function callIn(item: Item): Call | undefined {
  return item.type === "function_call" ? callOf(item.call_id, item.name, item.arguments) : undefined;
}

/** Commentary is prose about the work, which must not run into the answer. */
function isAside(item: Item): boolean {
  return item.type === "message" && item.phase === "commentary";
}

function cites(item: Item): boolean {
  return (
    item.type === "message" &&
    !isAside(item) &&
    item.content.some((part) => part.type === "output_text" && sourcesOf(part.annotations).length > 0)
  );
}

function isHostedCall({ type }: Item): boolean {
  return type.endsWith("_call") && type !== "function_call";
}

/** Opening a page, or looking within one, costs no fee. */
function isSearch(item: Item): boolean {
  return item.type === "web_search_call" && (item.action?.type ?? "search") === "search";
}

function toolChoiceOf({ toolChoice, tools }: ModelRequest): unknown {
  if (typeof toolChoice !== "object") return toolChoice;
  const hosted = tools.find((tool) => tool.name === toolChoice.name)?.hosted;
  return hosted ? { type: hosted.type } : { type: "function", name: toolChoice.name };
}

/** The SDK's `parse()` and `finalResponse()` add fields of their own, which are no part of the API. */
function withoutParsed(item: Item): Item {
  const { parsed_arguments, ...sent } = item as Item & { parsed_arguments?: unknown };
  if (sent.type !== "message") return sent;
  return { ...sent, content: sent.content.map((part) => ({ ...part, parsed: undefined })) };
}

function endingOf(
  { status = "completed", incomplete_details }: Wire.Response,
  usage: Usage,
): Reply["finish"] {
  if (status === "completed") return "stop";
  const reason = incomplete_details?.reason;
  if (reason === "max_output_tokens") return "length";
  if (reason === "content_filter") return "refusal";
  throw badEnding(reason ?? status, usage);
}

/** Whether the items hold more than our own message does, and the API would take them back. */
function mustReplay(output: Item[]): boolean {
  // Nothing is stored, so reasoning that is only an id would be "not found".
  const bare = (item: Item): boolean =>
    item.type === "reasoning" && !item.encrypted_content && !item.content?.length;
  if (output.some(bare) || output.at(-1)?.type === "reasoning") return false;
  return output.some((item) => (item.type === "message" ? item.phase : item.type !== "function_call"));
}

function history(request: ModelRequest, system: string, target: Target, mark: object | undefined): object[] {
  // `instructions` cannot be marked, so the system prompt is a message where marks are in use.
  const items: object[] =
    mark && system ? [{ role: "developer", content: marked(system, "input_text", mark) }] : [];
  const marks = mark ? breakpoints(request, true) : [];
  request.messages.forEach((message, index) => {
    const own = converted(message, target);
    if (!marks.includes(index) || message.role === "assistant") return void items.push(...own);
    const [item, field] = [own[0] as Body, message.role === "user" ? "content" : "output"];
    items.push({ ...item, [field]: marked(item[field], "input_text", mark!) });
  });
  return items;
}

const converted = perMessage((message, _target, opaque) =>
  // A copy of each, because the opaque items belong to the run's history.
  convert(message, (id) => portable(id, 64), opaque as Item[] | undefined).map((item) =>
    reusable({ ...item }),
  ),
);

function convert(message: Message, idOf: (id: string) => string, output?: Item[]): object[] {
  if (message.role === "assistant") return assistantItems(message, idOf, output);
  if (message.role === "user")
    return [{ role: "user", content: withMedia(nonBlank(message.content), message.media) }];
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
