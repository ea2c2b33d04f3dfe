import type { Attachment, Json, Schema } from "../../schema/types";
import { callOf, parseArguments, portable } from "../../models/calls";
import { memo } from "../../models/memo";
import type { AssistantMessage, Message, ModelRequest, ToolDefinition } from "../../models/model";
import {
  Failure,
  isImage,
  jsonArray,
  notAReply,
  perMessage,
  placeResult,
  unknownEnding,
  usageOf,
  type Answer,
  type Api,
  type Target,
} from "../http/api";
import { looseParameters } from "../http/loose";
import { collectMessage, type Block, type MessageEvent, type MessageResponse } from "./messages-stream";
import { strictForAnthropic, type Strict } from "../http/strict";

/** The API requires a limit, and thinking counts towards it. */
const DEFAULT_MAX_TOKENS = 16_384;
/** For all the strict schemas of one request together. */
const STRICT_BUDGET = { tools: 20, optionals: 24, unions: 16 };

const ENDINGS = new Map<unknown, Answer["finish"]>([
  ["end_turn", "stop"],
  ["stop_sequence", "stop"],
  ["tool_use", "stop"],
  ["pause_turn", "pause"],
  ["max_tokens", "length"],
  ["model_context_window_exceeded", "length"],
  ["refusal", "refusal"],
]);

/** Anthropic's Messages API. */
export const messages: Api<MessageResponse, MessageEvent> = {
  name: "anthropic",
  path: "/v1/messages",
  tools: (tools) => toolsWithin(tools, undefined),
  collect: collectMessage,

  write(request, target) {
    const loose = target.concessions.includes("no-strict");
    // A result has no loose mode here: one that cannot be strict is only described.
    const strict = request.result && !loose ? strictForAnthropic(request.result) : undefined;
    const { system, send, unconstrained } = placeResult(
      request,
      target,
      request.result,
      strict !== undefined,
    );
    const tools = loose ? jsonArray(request.tools.map(looseTool)) : toolsWithin(request.tools, strict);
    const fields = {
      model: JSON.stringify(target.model),
      max_tokens: JSON.stringify(request.maxTokens ?? DEFAULT_MAX_TOKENS),
      system: system.trim() ? `[${breakpoint(JSON.stringify({ type: "text", text: system }))}]` : undefined,
      messages: history(request, target),
      tools: request.tools.length > 0 ? tools : undefined,
      output_config: send ? format(strict!.schema) : undefined,
      temperature: JSON.stringify(request.temperature),
      stream: request.onDelta && "true",
    };
    return { fields, unconstrained };
  },

  read({ content: blocks, stop_reason, stop_details, usage, error }) {
    if (error) throw Failure.from(error);
    if (!Array.isArray(blocks)) throw notAReply();
    const finish = ENDINGS.get(stop_reason);
    if (!finish) throw unknownEnding(stop_reason);
    const content = blocks.map((block) => block.text ?? "").join("");
    const cached = usage?.cache_read_input_tokens ?? 0;
    const uncached = usage?.input_tokens;
    const plain = blocks.every((block) => block.type === "text" || block.type === "tool_use");
    return {
      content:
        finish === "refusal" ? (stop_details?.explanation ?? stop_details?.category ?? content) : content,
      calls: blocks.filter(isCall).map((block) => callOf(block.id, block.name, block.input)),
      finish,
      thought: blocks.map((block) => block.thinking ?? "").join(""),
      opaque: finish === "pause" || (finish === "stop" && !plain) ? (blocks as Json) : undefined,
      usage: usageOf({
        input: uncached == null ? uncached : uncached + cached + (usage?.cache_creation_input_tokens ?? 0),
        output: usage?.output_tokens,
        cached,
        reasoning: usage?.output_tokens_details?.thinking_tokens,
      }),
    };
  },

  turn(message, results, { content }) {
    const said = { role: "assistant", content: convert(message, (id) => id, content) };
    const heard = { role: "user", content: results.flatMap((result) => convert(result, (id) => id)) };
    return results.length > 0 ? [said, heard] : [said];
  },
};

const isCall = (block: Block): boolean => block.type === "tool_use";

const format = memo((schema: Schema) => JSON.stringify({ format: { type: "json_schema", schema } }));

const looseTool = memo(({ name, description, parameters }: ToolDefinition) =>
  JSON.stringify({ name, description, input_schema: looseParameters(parameters), strict: false }),
);

const strictTool = memo(({ name, description, parameters }: ToolDefinition) =>
  JSON.stringify({ name, description, input_schema: strictForAnthropic(parameters)?.schema, strict: true }),
);

/** The result has first call on the budget, and then the tools in their order. */
function toolsWithin(tools: readonly ToolDefinition[], result: Strict | undefined): string {
  const spent = { tools: 0, optionals: result?.optionals ?? 0, unions: result?.unions ?? 0 };
  return jsonArray(
    tools.map((tool) => {
      const strict = spent.tools < STRICT_BUDGET.tools ? strictForAnthropic(tool.parameters) : undefined;
      if (!strict) return looseTool(tool);
      const [optionals, unions] = [spent.optionals + strict.optionals, spent.unions + strict.unions];
      if (optionals > STRICT_BUDGET.optionals || unions > STRICT_BUDGET.unions) return looseTool(tool);
      Object.assign(spent, { tools: spent.tools + 1, optionals, unions });
      return strictTool(tool);
    }),
  );
}

/** Asks for everything up to this block to be cached. */
function breakpoint(block: string): string {
  return `${block.slice(0, -1)},"cache_control":{"type":"ephemeral"}}`;
}

/** Neighbours of one role become one message, which puts all the results of a turn together. */
function history({ messages, stablePrefix = 0 }: ModelRequest, target: Target): string {
  const turns: { role: string; blocks: string[] }[] = [];
  messages.forEach((message, index) => {
    const { blocks, cacheable } = serialised(message, target);
    if (blocks.length === 0) return;
    const role = message.role === "assistant" ? "assistant" : "user";
    if (turns.at(-1)?.role !== role) turns.push({ role, blocks: [] });
    const turn = turns.at(-1)!.blocks;
    turn.push(...blocks);
    // Writing to the cache costs extra, so the end is marked only in a tool loop, which will send it again.
    const repeats = index === stablePrefix - 1 || (index === messages.length - 1 && message.role === "tool");
    if (repeats && cacheable) turn.push(breakpoint(turn.pop()!));
  });
  return jsonArray(turns.map(({ role, blocks }) => `{"role":"${role}","content":${jsonArray(blocks)}}`));
}

const serialised = perMessage((message, _target, opaque) => {
  const blocks = convert(message, (id) => portable(id, 64), opaque as Block[] | undefined);
  const cacheable = !blocks.at(-1)?.type.endsWith("thinking");
  return { blocks: blocks.map((block) => JSON.stringify(block)), cacheable };
});

function convert(message: Message, idOf: (id: string) => string, own?: Block[]): Block[] {
  if (message.role === "assistant") return assistantBlocks(message, idOf, own);
  // The API refuses blank text.
  const text = message.content.trim() ? message.content : JSON.stringify(message.content);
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
      : { type: "base64", media_type: media.mediaType, data: media.data };
  return isImage(media) ? { type: "image", source } : { type: "document", source, title: media.name };
}
