import { addUsage } from "../../errors";
import { uniqueCalls } from "../../models/calls";
import type { AssistantMessage, ModelRequest, Reply } from "../../models/model";
import type { Json } from "../../schema/types";
import { uniqueSources, type Answer, type Written } from "./api";
import { Failure } from "./failure";

/** An answer, with what `Reply` needs to know of the request that got it. */
export type Outcome = Answer & Omit<Written, "body"> & Pick<Reply, "response"> & { owner: string };

export function pausedFailure({ usage }: Answer, kind: "rejected" | "outage"): Failure {
  return new Failure("the server paused its reply, and did not finish it", { kind, usage });
}

export function assistantMessageOf(
  { content, calls, opaque, owner }: Outcome,
  request: ModelRequest,
): AssistantMessage {
  const message: AssistantMessage = { role: "assistant", content };
  if (calls.length > 0) message.calls = uniqueCalls(calls, request.messages);
  if (opaque !== undefined) message.opaque = { owner, data: opaque };
  return message;
}

export function replyOf(outcome: Outcome, request: ModelRequest): Reply {
  const { finish, usage, thought, sources, unconstrained, defaultMaxTokens } = outcome;
  const reply: Reply = {
    message: assistantMessageOf(outcome, request),
    finish: finish as Reply["finish"],
    usage,
  };
  if (thought) reply.thought = thought;
  if (sources.length > 0) reply.sources = uniqueSources(sources);
  if (outcome.response?.id ?? outcome.response?.model) reply.response = outcome.response;
  if (unconstrained) reply.unconstrained = true;
  if (finish === "length" && defaultMaxTokens) reply.defaultMaxTokens = defaultMaxTokens;
  return reply;
}

/** A paused reply and its continuation, as one. */
export function joined(first: Outcome, rest: Outcome): Outcome {
  const plain = [{ type: "text", text: rest.content }, ...rest.calls.map(() => ({ type: "tool_use" }))];
  return {
    ...rest,
    content: first.content + rest.content,
    thought: first.thought + rest.thought,
    calls: [...first.calls, ...rest.calls],
    sources: [...first.sources, ...rest.sources],
    opaque: [...(first.opaque as Json[]), ...((rest.opaque ?? plain) as Json[])],
    usage: addUsage(first.usage, rest.usage),
    resumeWith: rest.resumeWith ?? first.resumeWith,
  };
}
