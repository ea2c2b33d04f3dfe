import type { Message, ToolMessage } from "../../models/model";
import type { Middleware } from "../../run/middleware";

const DEFAULT_MAX_RESULT_CHARS = 100_000;

export interface CompactOptions {
  /** The model sees only this much of a tool's result, and is told so. Default 100,000. */
  maxToolResultChars?: number;
}

const cuts = new WeakMap<Message, { limit: number; message: ToolMessage }>();

/** A tool's result as a model may see it. */
export function cutResult(message: ToolMessage, limit = DEFAULT_MAX_RESULT_CHARS): ToolMessage {
  const { content } = message;
  if (content.length <= limit) return message;
  if (cuts.get(message)?.limit !== limit) {
    const kept = content.slice(0, limit).replace(/[\ud800-\udbff]$/, "");
    const note = `[Cut off: this is the first ${kept.length} of ${content.length} characters.]`;
    cuts.set(message, { limit, message: { ...message, content: `${kept}\n${note}` } });
  }
  return cuts.get(message)!.message;
}

/** Keeps a request small enough for the model. The run's own record stays whole. */
export const compaction: Middleware<CompactOptions> = {
  request(request, next, run) {
    const { maxToolResultChars: limit = DEFAULT_MAX_RESULT_CHARS } = run.options;
    if (!request.messages.some(({ role, content }) => role === "tool" && content.length > limit))
      return next(request);
    const messages = request.messages.map((message) =>
      message.role === "tool" ? cutResult(message, limit) : message,
    );
    return next({ ...request, messages });
  },
};
