// What becomes of a split call's parts when a `run` hook calls `next` again.
import { isAnswer } from "../../middleware/chat/unfinished";
import { reject } from "../../run/answer";
import type { ActiveRun } from "../../run/context";
import { hasCalledTools, type State } from "../../run/state";
import type { JsonObject } from "../../schema/types";

/** By run, the arguments that the `run` hooks last passed on. */
const lastArguments = new WeakMap<State, JsonObject>();

/**
 * If the text is the same, a part that has called tools is asked again in its own conversation, so that it does not
 * repeat them. Every other part starts afresh. It says whether the text may still be cut where it was.
 */
export function reopenParts(
  { liveState: state, conversation, askAgain }: ActiveRun,
  source: string,
): boolean {
  const args = conversation.args!.json as JsonObject;
  const { [source]: text, ...others } = args;
  const isSameText = lastArguments.get(state)?.[source] === text;
  lastArguments.set(state, args);
  if (!askAgain) return true;
  const content = `That answer was not accepted. The other arguments are now ${JSON.stringify(others)}. Reply with the whole answer again.`;
  for (const [key, { child }] of Object.entries(state.slots)) {
    if (!key.startsWith("part-")) continue;
    if (!isSameText || !child || !hasCalledTools(child)) delete state.slots[key];
    else if (isAnswer(child.messages.at(-1))) reject({ liveState: child }, { role: "user", content });
  }
  return isSameText;
}
