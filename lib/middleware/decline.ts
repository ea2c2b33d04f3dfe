import { LlmethodError, messageOf, ToolError } from "../errors";
import { parseObject } from "../models/calls";
import { memo } from "../memo";
import type { ToolDefinition } from "../models/model";
import type { Middleware } from "../run/middleware";
import { mayHaveRun } from "./chat/unfinished";

const DECLINE: ToolDefinition = {
  name: "decline",
  description: "Call this instead of answering if the job cannot be done. Never make up a result.",
  parameters: {
    type: "object",
    properties: { reason: { type: "string" } },
    required: ["reason"],
    additionalProperties: false,
  },
};

const withDecline = memo((tools: readonly ToolDefinition[]) => {
  if (tools.some(({ name }) => name === DECLINE.name))
    throw new LlmethodError("setup", 'two tools are named "decline". Give yours another "name".');
  return [...tools, DECLINE];
});

/** The `canDecline` option: gives the model an honest way out of a job that it cannot do. */
export const decline: Middleware = {
  async request(request, next, run) {
    // The tools stay even in a repair, where leaving them out would leave the model no way to decline.
    const reply = await next({ ...request, tools: withDecline(run.conversation.tools.definitions) });
    const call = reply.finish === "stop" && reply.message.calls?.find(({ name }) => name === DECLINE.name);
    if (!call) return reply;
    const { reason } = parseObject(call.arguments) ?? {};
    const value = typeof reason === "string" ? reason : "It gave no reason.";
    throw new LlmethodError("declined", `the model cannot do this: ${value}`, { value });
  },

  /** A model that can decline may hear that a tool broke. It never hears the error, which may name hosts and keys. */
  async tool(call, next, run) {
    try {
      return await next(call);
    } catch (error) {
      const code = error instanceof LlmethodError ? error.code : undefined;
      const { failure, record } = run.call(call.id);
      if (!failure || error !== failure.error || code === "setup") throw error;
      await run.emit({ type: "warning", message: `the tool "${call.name}" failed: ${messageOf(error)}` });
      const problem = code === "timeout" ? "The tool took too long." : "The tool failed unexpectedly.";
      const isReadOnly = run.conversation.tools.get(call.name)?.parts.readOnly;
      // A tool may fail after it has had its effect.
      throw new ToolError(isReadOnly ? problem : `${problem} ${mayHaveRun(record)}`);
    }
  },
};
