import type { Message, RunEvent, Usage } from "../index";
import { callsOf } from "../internal";

export type Attributes = Record<string, string | number | boolean | string[] | undefined>;

type ModelEnd = Extract<RunEvent, { type: "modelEnd" }>;

/** A model's id is `provider:name`, or a bare name for a model of the user's own. */
export function splitModel(id: string): { provider: string; name: string } {
  const colon = id.indexOf(":");
  return { provider: colon < 0 ? id : id.slice(0, colon), name: id.slice(colon + 1) };
}

export function requestAttributes(
  event: Extract<RunEvent, { type: "modelStart" }>,
  typed: boolean,
): Attributes {
  // A fallback lists several endpoints, and so names no one server.
  const server =
    event.endpoint && !event.endpoint.includes(", ") && URL.canParse(event.endpoint)
      ? new URL(event.endpoint)
      : undefined;
  return {
    "gen_ai.output.type": typed ? "json" : "text",
    "gen_ai.request.stream": event.stream === true,
    "gen_ai.request.max_tokens": event.maxTokens,
    "gen_ai.request.temperature": event.temperature,
    "server.address": server?.hostname || undefined,
    "server.port": server?.hostname
      ? Number(server.port || (server.protocol === "http:" ? 80 : 443))
      : undefined,
  };
}

export function usageAttributes(usage: Usage): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage.inputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cachedTokens,
    "gen_ai.usage.cache_write.input_tokens": usage.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": usage.reasoningTokens,
    // The conventions have no attribute for cost.
    "llmethod.usage.cost": usage.cost,
  };
}

export function responseAttributes(event: ModelEnd): Attributes {
  return {
    ...usageAttributes(event.usage),
    "gen_ai.response.id": event.response?.id,
    "gen_ai.response.model": event.response?.model ?? splitModel(event.model).name,
    "gen_ai.response.finish_reasons": [finishReason(event)],
  };
}

function finishReason({ finish, message }: ModelEnd): string {
  if (finish === "refusal") return "content_filter";
  return finish === "stop" && message?.calls?.length ? "tool_call" : finish;
}

/** A message in the shape that the GenAI conventions give it. Attachments are left out. */
function shaped(message: Message): object {
  const { role, content } = message;
  if (role === "tool") {
    return { role, parts: [{ type: "tool_call_response", id: message.callId, response: content }] };
  }
  const calls = callsOf(message);
  const text = content ? [{ type: "text", content }] : [];
  return { role, parts: [...text, ...calls.map((call) => ({ type: "tool_call", ...call }))] };
}

/** All that an event says of prompts, arguments and results. No other attribute holds any. */
export function contentAttributes(event: RunEvent): Attributes {
  switch (event.type) {
    case "runStart":
      return { "llmethod.arguments": JSON.stringify(event.args) };
    case "runEnd":
      return { "llmethod.result": JSON.stringify(event.value) };
    case "modelStart":
      return {
        "gen_ai.system_instructions":
          event.system && JSON.stringify([{ type: "text", content: event.system }]),
        "gen_ai.input.messages": JSON.stringify(event.messages.map(shaped)),
      };
    case "modelEnd":
      return {
        "gen_ai.output.messages":
          event.message && JSON.stringify([{ ...shaped(event.message), finish_reason: finishReason(event) }]),
      };
    case "toolStart":
      return { "gen_ai.tool.call.arguments": JSON.stringify(event.args) };
    case "toolEnd":
      return { "gen_ai.tool.call.result": event.result };
    default:
      return {};
  }
}
