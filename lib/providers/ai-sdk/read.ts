import { callOf, uniqueCalls, withoutRepeats } from "../../models/calls";
import { markRounded } from "../../models/long-numbers";
import type { AssistantMessage, Call, ModelRequest, Reply, Usage } from "../../models/model";
import type { Json } from "../../schema/types";
import { sourcesOf, uniqueSources, usageOf } from "../http/api";
import { badEnding, brokenConnection } from "../http/failure";
import type { Layout } from "./prompt";
import type { Content, Ending, Generated } from "./types";

/** Throws a `Failure` for a reply that did not end properly. `owner` marks the message's `opaque` data. */
export function replyOf(generated: Generated, request: ModelRequest, owner: string): Reply {
  const ours = generated.content.filter((part) => !(part.type === "tool-call" && part.providerExecuted));
  const parts = withoutRepeats(ours, callIn);
  const textOf = (type: "text" | "reasoning"): string =>
    parts.map((part) => (part.type === type ? part.text : "")).join("");
  const message: AssistantMessage = { role: "assistant", content: textOf("text") };
  const calls = parts.flatMap((part) => callIn(part) ?? []);
  if (calls.length > 0) message.calls = uniqueCalls(calls, request.messages);
  const layout = layoutOf(parts);
  if (layout.some((part) => part.type === "reasoning" || part.providerOptions)) {
    // Through text, because a package's metadata may hold `undefined`.
    message.opaque = { owner, data: JSON.parse(JSON.stringify(layout)) as Json };
  }

  const reply: Reply = { message, finish: finishOf(generated), usage: tokensOf(generated) };
  const thought = textOf("reasoning");
  if (thought) reply.thought = thought;
  const sources = sourcesOf(parts.filter(({ type }) => type === "source"));
  if (sources.length > 0) reply.sources = uniqueSources(sources);
  return reply;
}

function callIn(part: Content): Call | undefined {
  if (part.type !== "tool-call") return undefined;
  const call = callOf(part.toolCallId, part.toolName, part.input);
  // Several packages parse the arguments, and write them out again.
  return { ...call, arguments: markRounded(call.arguments) };
}

function layoutOf(parts: Content[]): Layout {
  return parts.flatMap((part): Layout => {
    const { type, providerMetadata: providerOptions } = part;
    if (type === "tool-call") return [{ type, providerOptions }];
    if ((type !== "text" && type !== "reasoning") || (!part.text && !providerOptions)) return [];
    return [
      type === "text"
        ? { type, length: part.text.length, providerOptions }
        : { type, text: part.text, providerOptions },
    ];
  });
}

function reasonOf({ finishReason }: Ending): { unified: string; raw?: string } {
  return typeof finishReason === "string" ? { unified: finishReason } : finishReason;
}

/** Whether the model is said to have stopped in order to call a tool, though no call came. */
export function lacksCall(generated: Generated): boolean {
  return (
    reasonOf(generated).unified === "tool-calls" &&
    !generated.content.some(({ type }) => type === "tool-call")
  );
}

function finishOf(ending: Ending): Reply["finish"] {
  const { unified, raw } = reasonOf(ending);
  if (unified === "stop" || unified === "tool-calls") return "stop";
  if (unified === "length") return "length";
  if (unified === "content-filter") return "refusal";
  // A package ends a stream that was cut short with a `finish` part of its own, which has no raw reason.
  if (raw === undefined) throw brokenConnection("the reply ended before it was complete");
  throw badEnding(raw, tokensOf(ending));
}

function tokensOf({ usage = {} }: Ending): Usage {
  const { inputTokens, outputTokens, cachedInputTokens, reasoningTokens } = usage;
  const input =
    typeof inputTokens === "object" ? inputTokens : { total: inputTokens, cacheRead: cachedInputTokens };
  const output =
    typeof outputTokens === "object" ? outputTokens : { total: outputTokens, reasoning: reasoningTokens };
  return usageOf({
    input: input.total,
    output: output.total,
    cached: input.cacheRead,
    cacheWrite: input.cacheWrite,
    reasoning: output.reasoning,
  });
}
