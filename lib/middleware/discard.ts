import { LlmethodError, PausedError } from "../errors";
import type { Reply } from "../models/model";
import type { Middleware, RunContext } from "../run/middleware";
import type { State } from "../run/state";

/** Each run's replies that something has kept, by their index in its messages. */
const kept = new WeakMap<RunContext, Map<number, Reply>>();

/** When a run fails, has caches forget its wrong replies, which would lead the next call to the same failure. */
export const discarding: Middleware = {
  async request(request, next, run) {
    const reply = await next(request);
    if (reply.discard) kept.set(run, (kept.get(run) ?? new Map()).set(run.liveState.messages.length, reply));
    return reply;
  },

  run: (args, next, run) =>
    next(args).catch(async (error: unknown) => {
      const replies = error instanceof PausedError ? [] : [...(kept.get(run) ?? [])];
      const wasInterrupted = isInterruption(error);
      for (const [index, reply] of replies) {
        const isAnswer = reply === replies.at(-1)![1] && !reply.message.calls?.length;
        const isWrong = run.liveState.rejected?.includes(index) || hasFailedCall(run.liveState, index, reply);
        if (wasInterrupted ? isAnswer && run.conversation.answered : isAnswer || isWrong)
          await reply.discard!();
      }
      throw error;
    }),
};

/** Whether the run failed for a reason that its replies did not cause. A provider's 400 may be about one of them. */
function isInterruption(error: unknown): boolean {
  if (!(error instanceof LlmethodError)) return false;
  return (
    error.code === "aborted" || error.code === "timeout" || (error.code === "model" && error.status !== 400)
  );
}

function hasFailedCall({ messages }: State, index: number, { message }: Reply): boolean {
  const results = messages.slice(index + 1, index + 1 + (message.calls?.length ?? 0));
  return results.some((result) => result.role === "tool" && result.isError);
}
