import { LlmethodError } from "../../errors";
import type { Attachment, Json, Schema } from "../../schema/types";
import { callOf, parseArguments, parseObject, portable, withoutRepeats } from "../../models/calls";
import { memo } from "../../memo";
import type { AssistantMessage, Call, Message, ModelRequest, Reasoning } from "../../models/model";
import {
  nonBlank,
  perMessage,
  placeResult,
  sourcesOf,
  usageOf,
  type Answer,
  type Api,
  type Target,
} from "../http/api";
import { breakpoints } from "../http/breakpoints";
import { badEnding, Failure, notAReply } from "../http/failure";
import { isImage, mediaTypeOf } from "../http/media";
import { beforeHostedCall } from "../http/narration";
import { reusable, reusableGroup, withFields, type Body } from "../http/serialise";
import { toolsFor } from "./tools";
import {
  cites,
  collectMessage,
  isHosted,
  type Block,
  type MessageEvent,
  type MessageResponse,
} from "./messages-stream";
import { strictForAnthropic } from "../http/strict";

/** The API requires a limit, and thinking counts towards it. */
const DEFAULT_MAX_TOKENS = 16_384;
const HIGH_EFFORT_MAX_TOKENS = 32_000;
/** For the models that take a number of tokens in place of an effort. The API allows no less than `low`. */
const THINKING_BUDGETS = { low: 1024, medium: 4096, high: 16_384 };
const MAX_BREAKPOINTS = 4;

const ENDINGS = new Map<unknown, Answer["finish"]>([
  ["end_turn", "stop"],
  ["stop_sequence", "stop"],
  ["tool_use", "stop"],
  ["pause_turn", "pause"],
  ["compaction", "pause"],
  ["max_tokens", "length"],
  ["refusal", "refusal"],
]);

/** Anthropic's Messages API. */
export const messages: Api<MessageResponse, MessageEvent> = {
  name: "anthropic",
  path: "/v1/messages",
  tools: (tools) => toolsFor(tools, undefined),
  collect: collectMessage,

  write(request, target, stream) {
    const { tools, toolChoice, temperature, reasoning } = request;
    const { quirks } = target;
    if (target.official && temperature !== undefined) {
      const problem = "does not take temperature: Anthropic has removed it. Leave that option out.";
      throw new LlmethodError("setup", `anthropic:${target.model} ${problem}`);
    }
    // A result has no loose mode here: one that cannot be strict is only described.
    const strict =
      request.result && !quirks.has("no-strict") ? strictForAnthropic(request.result) : undefined;
    // A reply that is held to a schema cannot have citations.
    const withTools = quirks.has("schema-with-tools") && !tools.some((tool) => tool.hosted);
    const { system, send, unconstrained } = placeResult(request, target, request.result, !!strict, withTools);
    const defaultMaxTokens = reasoning === "high" ? HIGH_EFFORT_MAX_TOKENS : DEFAULT_MAX_TOKENS;
    const maxTokens = request.maxTokens ?? defaultMaxTokens;
    const { thinking, effort } = thinkingFields(reasoning, maxTokens, target);
    const { mark, slots } = cacheMarks(request, target);
    const systemBlock = /\S/.test(system) && { type: "text", text: system, ...(slots > 0 && mark) };
    const marks = breakpoints(request, false).slice(0, Math.max(0, slots - 1));
    const body: Body = {
      model: target.model,
      max_tokens: maxTokens,
      system: systemBlock ? [systemBlock] : undefined,
      messages: history(request, target, marks, mark),
      tools: tools.length > 0 ? toolsFor(tools, strict, quirks) : undefined,
      tool_choice: toolChoice && toolChoiceOf(toolChoice),
      thinking,
      output_config:
        send || effort ? { format: send ? format(strict!.schema) : undefined, effort } : undefined,
      temperature,
      stream: stream || undefined,
    };
    return { body, unconstrained, defaultMaxTokens: request.maxTokens ? undefined : defaultMaxTokens };
  },

  read({ content: sent, stop_reason, stop_details, usage: counts, container, error }, request) {
    if (error) throw Failure.from(error);
    if (!Array.isArray(sent)) throw notAReply();
    const blocks = withoutRepeats(sent, callIn);
    const uncached = counts?.input_tokens;
    const cached = counts?.cache_read_input_tokens ?? 0;
    const cacheWrite = counts?.cache_creation_input_tokens ?? 0;
    const usage = usageOf({
      input: uncached == null ? uncached : uncached + cached + cacheWrite,
      output: counts?.output_tokens,
      cached,
      cacheWrite,
      reasoning: counts?.output_tokens_details?.thinking_tokens,
      searches: counts?.server_tool_use?.web_search_requests,
    });
    const finish = ENDINGS.get(stop_reason);
    if (!finish) throw badEnding(stop_reason, usage);
    let [content, latest, thought] = ["", "", ""];
    let cited = false;
    for (const block of blocks) {
      cited ||= cites(block);
      thought += block.thinking ?? "";
      latest += block.text ?? "";
      if (!isHosted(block)) continue;
      const earlier = beforeHostedCall(latest, request, cited);
      [content, latest, thought] = [content + earlier.content, "", thought + earlier.thought];
      cited = false;
    }
    content += latest;
    const plain = blocks.every((block) => block.type === "text" || block.type === "tool_use");
    return {
      content:
        finish === "refusal" ? (stop_details?.explanation ?? stop_details?.category ?? content) : content,
      calls: blocks.flatMap((block) => callIn(block) ?? []),
      finish,
      expectsCall: stop_reason === "tool_use",
      thought,
      sources: blocks.flatMap((block) => sourcesOf(block.citations)),
      opaque:
        finish === "pause" || (finish === "stop" && !plain)
          ? (blocks.map(withParsedInput) as Json)
          : undefined,
      resumeWith: container ? { container: container.id } : undefined,
      usage,
    };
  },

  turn(message, results, { content }) {
    const said = {
      role: "assistant",
      content: convert(message, (id) => id, withoutRepeats(content!, callIn)),
    };
    const heard = { role: "user", content: results.flatMap((result) => convert(result, (id) => id)) };
    return results.length > 0 ? [said, heard] : [said];
  },
};

const isCall = (block: Block): boolean => block.type === "tool_use";

function callIn(block: Block): Call | undefined {
  return isCall(block) ? callOf(block.id, block.name, block.input) : undefined;
}

/** The API takes a block back only with an object as its input. */
function withParsedInput(block: Block): Block {
  return typeof block.input === "string" ? { ...block, input: parseObject(block.input) ?? {} } : block;
}

const format = memo((schema: Schema) => reusable({ type: "json_schema", schema }));

function toolChoiceOf(choice: NonNullable<ModelRequest["toolChoice"]>): object {
  if (typeof choice === "object") return { type: "tool", name: choice.name };
  return { type: choice === "required" ? "any" : choice };
}

function thinkingFields(
  effort: Reasoning | undefined,
  maxTokens: number,
  { quirks }: Target,
): { thinking?: object; effort?: Reasoning } {
  if (!effort) return {};
  if (effort === "none") return { thinking: { type: "disabled" } };
  if (!quirks.has("thinking-budget"))
    return { thinking: { type: "adaptive", display: "summarized" }, effort };
  const budget_tokens = Math.min(THINKING_BUDGETS[effort], Math.floor(maxTokens * 0.75));
  return budget_tokens < THINKING_BUDGETS.low ? {} : { thinking: { type: "enabled", budget_tokens } };
}

/**
 * The field that asks for everything up to a block to be cached, and how many blocks may have it. The user's own
 * marks count towards the API's limit, and a mark for one hour must not follow one for five minutes.
 */
function cacheMarks({ providerOptions }: ModelRequest, { quirks }: Target): { mark: object; slots: number } {
  const own =
    JSON.stringify(withFields({}, providerOptions?.anthropic)).match(/"cache_control":\{[^}]*/g) ?? [];
  const ttl = own.some((text) => text.includes('"1h"')) ? "1h" : undefined;
  return {
    mark: { cache_control: { type: "ephemeral", ttl } },
    slots: quirks.has("no-cache-marks") ? 0 : MAX_BREAKPOINTS - own.length,
  };
}

interface WireMessage {
  role: "user" | "assistant";
  content: Block[];
}

/** Neighbours of one role become one message, which puts all the results of a turn together. */
function history({ messages }: ModelRequest, target: Target, marks: number[], mark: object): WireMessage[] {
  const turns: WireMessage[][] = [];
  messages.forEach((message, index) => {
    let own = converted(message, target);
    const last = own.content.at(-1);
    if (!last) return;
    if (marks.includes(index) && !last.type.endsWith("thinking")) {
      own = { ...own, content: own.content.with(-1, { ...last, ...mark }) };
    }
    if (turns.at(-1)?.[0]!.role === own.role) turns.at(-1)!.push(own);
    else turns.push([own]);
  });
  return turns.map((turn) =>
    turn.length === 1 ? turn[0]! : { role: turn[0]!.role, content: turn.flatMap(({ content }) => content) },
  );
}

const converted = perMessage((message, _target, opaque): WireMessage => {
  const blocks = convert(message, (id) => portable(id, 64), opaque as Block[] | undefined);
  // A copy of each, because the opaque blocks belong to the run's history.
  const content = blocks.map((block) => reusable({ ...block }));
  return reusableGroup({ role: message.role === "assistant" ? "assistant" : "user", content });
});

function convert(message: Message, idOf: (id: string) => string, own?: Block[]): Block[] {
  if (message.role === "assistant") return assistantBlocks(message, idOf, own);
  const text = nonBlank(message.content);
  const blocks = [{ type: "text", text }, ...(message.media ?? []).map(mediaBlock)];
  if (message.role === "user") return blocks;
  const content = blocks.length > 1 ? blocks : text;
  const failed = message.isError && { is_error: true };
  return [{ type: "tool_result", tool_use_id: idOf(message.callId), content, ...failed }];
}

function assistantBlocks(message: AssistantMessage, idOf: (id: string) => string, own?: Block[]): Block[] {
  const calls = (message.calls ?? []).map((call) => ({
    type: "tool_use",
    id: idOf(call.id),
    name: portable(call.name, 128),
    input: parseArguments(call),
  }));
  const blocks: Block[] =
    own?.filter(isCall).length === calls.length
      ? own.map((block) => (isCall(block) ? { ...block, ...calls.shift() } : block))
      : [{ type: "text", text: message.content }, ...calls];
  return blocks.filter((block) => block.type !== "text" || block.text?.trim());
}

function mediaBlock(media: Attachment): Block {
  const source =
    "url" in media
      ? { type: "url", url: media.url }
      : { type: "base64", media_type: mediaTypeOf(media), data: media.data };
  return isImage(media) ? { type: "image", source } : { type: "document", source, title: media.name };
}
