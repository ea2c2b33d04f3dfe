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
      const refused =
        run.conversation.answered || (error instanceof LlmethodError && error.code === "invalid_output");
      for (const [index, reply] of replies) {
        const isAnswer = reply === replies.at(-1)![1] && !reply.message.calls?.length;
        if ((isAnswer && refused) || provedWrong(run.liveState, index, reply)) await reply.discard!();
      }
      throw error;
    }),
};

function provedWrong({ messages, rejected }: State, index: number, { message }: Reply): boolean {
  const results = messages.slice(index + 1, index + 1 + (message.calls?.length ?? 0));
  return rejected?.includes(index) || results.some((result) => result.role === "tool" && result.isError);
}
