import { LlmethodError, PausedError } from "../errors";
import type { Reply } from "../models/model";
import type { Middleware, RunContext } from "../run/middleware";
import type { State } from "../run/state";

/** Each run's replies that something has kept, by their index in its messages. */
const kept = new WeakMap<RunContext, Map<number, Reply>>();

/** By run, what is to be done with the answer at each index of its messages, if that passes. */
const awaitingVerdict = new WeakMap<State, { index: number; work: () => Promise<void> }[]>();

/** Does `work` if the run's newest answer passes every `run` hook, before the caller gets it. */
export function whenAnswerPasses({ liveState: state }: RunContext, work: () => Promise<void>): void {
  awaitingVerdict.set(state, [
    ...(awaitingVerdict.get(state) ?? []),
    { index: state.messages.length - 1, work },
  ]);
}

/**
 * Sees to it that nothing keeps a refused answer. When a run fails, it has caches forget its wrong replies, which
 * would lead the next call to the same failure.
 */
export const discarding: Middleware = {
  async request(request, next, run) {
    const reply = await next(request);
    if (reply.discard) kept.set(run, (kept.get(run) ?? new Map()).set(run.liveState.messages.length, reply));
    return reply;
  },

  async run(args, next, run) {
    let value: unknown;
    try {
      value = await next(args);
    } catch (error) {
      if (!(error instanceof PausedError)) await discardWrongReplies(run, isInterruption(error));
      throw error;
    }
    for (const { index, work } of awaitingVerdict.get(run.liveState) ?? [])
      if (!run.liveState.rejected?.includes(index)) await work();
    return value;
  },
};

async function discardWrongReplies(run: RunContext, wasInterrupted: boolean): Promise<void> {
  const replies = [...(kept.get(run) ?? [])];
  for (const [index, reply] of replies) {
    const isAnswer = reply === replies.at(-1)![1] && !reply.message.calls?.length;
    const isWrong = run.liveState.rejected?.includes(index) || hasFailedCall(run.liveState, index, reply);
    if (wasInterrupted ? isAnswer && run.conversation.answered : isAnswer || isWrong) await reply.discard!();
  }
}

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
