import { memoMessage } from "../../memo";
import type { Message, ModelRequest, ToolChoice, ToolMessage } from "../../models/model";
import type { Target } from "./api";
import { isCommonMedia, mediaTypeOf } from "./media";

/** Rewrites a request for the quirks that are the same on every API. The run's own history is not changed. */
export function adaptRequest(request: ModelRequest, { quirks }: Pick<Target, "quirks">): ModelRequest {
  const { tools, toolChoice } = request;
  if (toolChoice && (tools.length === 0 || toolChoice === "auto")) {
    request = { ...request, toolChoice: undefined };
  } else if (toolChoice && quirks.has(toolChoice === "none" ? "no-tool-choice" : "no-forced-tool")) {
    request = { ...withNote(request, instructionFor(toolChoice)), toolChoice: undefined };
  }
  if (request.reasoning && quirks.has("no-reasoning")) request = { ...request, reasoning: undefined };
  if (request.reasoning === "none" && quirks.has("always-reasons"))
    request = { ...request, reasoning: "low" };

  if (quirks.has("common-media-only") && request.messages.some(hasRareMedia)) {
    request = rewrite(request, (messages) => messages.map(withCommonMedia));
  }
  if (tools.length === 0 && quirks.has("calls-need-tools")) {
    request = rewrite(request, (messages) => messages.map(withCallsAsText));
  }
  return quirks.has("alternating-roles") ? rewrite(request, alternating) : request;
}

/** Adds a message that the model sees in this request only. */
export function withNote(request: ModelRequest, content: string): ModelRequest {
  return { ...request, messages: [...request.messages, { role: "user", content }] };
}

export function instructionFor(choice: ToolChoice): string {
  if (typeof choice === "object") return `Call the tool ${choice.name} now.`;
  return choice === "none" ? "Answer now, without calling a tool." : "Call one of the tools now.";
}

function rewrite(request: ModelRequest, change: (messages: readonly Message[]) => Message[]): ModelRequest {
  const { messages, stablePrefix } = request;
  return {
    ...request,
    messages: change(messages),
    stablePrefix: stablePrefix && change(messages.slice(0, stablePrefix)).length,
  };
}

/** One attachment that a server rejects would otherwise fail every later request of the conversation. */
function hasRareMedia(message: Message): message is ToolMessage {
  return message.role === "tool" && message.media !== undefined && !message.media.every(isCommonMedia);
}

const withCommonMedia = memoMessage((message): Message => {
  if (!hasRareMedia(message)) return message;
  const notes = message.media!.flatMap((item, index) =>
    isCommonMedia(item) ? [] : `[attachment ${index + 1} is ${mediaTypeOf(item)}, which cannot be shown]`,
  );
  return {
    ...message,
    content: [message.content, ...notes].join("\n"),
    media: message.media!.filter(isCommonMedia),
  };
});

const withCallsAsText = memoMessage((message): Message => {
  if (message.role === "tool") {
    const content = `${message.isError ? "Error from" : "Result of"} ${message.name}: ${message.content}`;
    return { role: "user", content, media: message.media };
  }
  if (message.role === "user" || !message.calls) return message;
  const calls = message.calls.map((call) => `I called ${call.name} with ${call.arguments || "{}"}.`);
  return { role: "assistant", content: [message.content, ...calls].join("\n").trimStart() };
});

function joinNeighbours(messages: readonly Message[]): Message[] {
  const joined: Message[] = [];
  for (const message of messages) {
    const last = joined.at(-1);
    if (message.role === "tool" || last?.role !== message.role) {
      joined.push(message);
      continue;
    }
    const both = { ...message, content: `${last.content}\n\n${message.content}` };
    if (both.role === "user" && last.role === "user")
      both.media = [...(last.media ?? []), ...(both.media ?? [])];
    joined[joined.length - 1] = both;
  }
  return joined;
}

const OPENING: Message = { role: "user", content: "Begin." };
export const ACKNOWLEDGEMENT: Message = { role: "assistant", content: "I have the results." };

function alternating(messages: readonly Message[]): Message[] {
  return joinNeighbours(messages).flatMap((message, index, all) => {
    if (index === 0 && message.role === "assistant") return [OPENING, message];
    return message.role === "user" && all[index - 1]?.role === "tool"
      ? [ACKNOWLEDGEMENT, message]
      : [message];
  });
}
