// A message's index in a run's state changes from one turn of a chat to the next, because the examples before it
// vary, refused answers are not kept, and old turns are left out. Its *position* does not: the conversation's
// first message is at 0, and the messages of the `context` option are below 0.
import type { Message } from "../models/model";
import type { RunContext } from "../run/middleware";
import type { State } from "../run/state";

const MEMORY = "llmethod.timeline";

/** How a run that carries on a conversation is joined to it. */
type Timeline = {
  /** How many of the state's messages, directly before the run's own, are of earlier turns. */
  earlier: number;
  /** How many still earlier messages a summary stands for, which are not in the state. */
  skipped: number;
  /** The most characters of earlier turns to send. */
  maxChars?: number;
};

const NEW_CONVERSATION: Timeline = { earlier: 0, skipped: 0 };

/** The whole conversation before a run, for as long as the run has its chat. */
const wholeConversations = new WeakMap<State, readonly Message[]>();

export function timelineOf({ memory }: State): Timeline {
  return (memory[MEMORY] as Timeline | undefined) ?? NEW_CONVERSATION;
}

/** Has a new run begin with these messages, which follow the `skipped` first ones of a conversation. */
export function beginAfter(
  { liveState, conversation }: RunContext,
  earlier: readonly Message[],
  { skipped, maxChars }: Omit<Timeline, "earlier">,
): void {
  conversation.earlier = earlier;
  liveState.memory[MEMORY] = { earlier: earlier.length, skipped, ...(maxChars && { maxChars }) };
}

/** Keeps the skipped messages within reach of `everyMessage`. The list may go on past them. */
export function keepInReach(state: State, conversation: readonly Message[]): void {
  wholeConversations.set(state, conversation);
}

function skippedMessages(state: State): Message[] {
  return wholeConversations.get(state)?.slice(0, timelineOf(state).skipped) ?? [];
}

/** True of a run that was resumed without its chat, if a summary stands for some of that. */
export function lacksSkipped(state: State): boolean {
  return timelineOf(state).skipped > 0 && !wholeConversations.has(state);
}

/** The messages of all earlier turns, those that a summary stands for included. */
export function wholeEarlier({ liveState, conversation }: RunContext): readonly Message[] {
  return [...skippedMessages(liveState), ...conversation.earlier];
}

/** The position of each message of the state. A refused answer and its repair lie half way between their neighbours. */
export function positionsOf(state: State): number[] {
  const { earlier, skipped } = timelineOf(state);
  const rejected = new Set(state.rejected);
  let next = skipped + earlier - state.start;
  return state.messages.map((_, index) => (rejected.has(index) ? next - 0.5 : next++));
}

/** Every message of the conversation that is within reach, with its position, oldest first. */
export function everyMessage(state: State): { message: Message; position: number }[] {
  const positions = positionsOf(state);
  return [
    ...skippedMessages(state).map((message, position) => ({ message, position })),
    ...state.messages.map((message, index) => ({ message, position: positions[index]! })),
  ].sort((a, b) => a.position - b.position);
}
