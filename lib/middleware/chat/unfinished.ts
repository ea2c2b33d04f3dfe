// What a chat keeps of a run that has no answer yet, and how it learns what became of that run.
import type { Message } from "../../models/model";
import type { RunContext } from "../../run/middleware";
import { openResults, type CallRecord, type State } from "../../run/state";
import { holdClaim } from "../../store/claim";
import { keysOf, readRun, REWOUND, type SavedRun } from "../../store/saved-runs";
import type { Store } from "../../store/store";
import { withoutGuardedAnswer } from "../handoff";
import { withoutOpaque } from "../opaque";
import { secretsIn } from "../secrets";
import { asRounds } from "./effects";
import { nestedEffects } from "./note-effects";
import { INTERRUPTED, MAY_HAVE_RUN, type DraftEntry, type Effect, type StoredTurn } from "./stored";

/** The run may yet be resumed where the chat does not hear of it, so this must not say that the call did not run. */
const UNDECIDED =
  "The user had not approved this call when the turn ended. It has run only if they approved it afterwards, so ask them before you repeat it.";
const DENIED = "The user did not approve this call, so it did not run.";
const NOT_KEPT = "[This message was not kept.]";

export const isAnswer = (message: Message | undefined): boolean =>
  message?.role === "assistant" && !message.calls?.length;

/** The run's own messages, without the answers that were refused and the requests for a repair. */
export function keptMessages(state: State): Message[] {
  const { messages, start, rejected = [] } = state;
  return messages
    .slice(start)
    .filter((_, index) => !rejected.includes(start + index))
    .map((message) => withoutGuardedAnswer(message, state));
}

/** A result for each call of the run's newest message. */
export function keptResults(state: State): Message[] {
  return openResults(state, describeUnfinished).map((result) => withoutGuardedAnswer(result, state));
}

/** The run's own first message, also before it has one. A hook may yet redact arguments that it has not passed on. */
export function firstMessage({ liveState, conversation, guarded }: RunContext): Message {
  const args = conversation.args ?? (guarded ? undefined : liveState.args);
  const content = args ? JSON.stringify(args.json) : NOT_KEPT;
  return liveState.messages[liveState.start] ?? { role: "user", content, media: args?.media };
}

/** The run's messages before its answer, with a result for every call. */
export function roundsOf(state: State): Message[] {
  const messages = keptMessages(state);
  if (isAnswer(messages.at(-1))) messages.pop();
  return [...messages, ...keptResults(state)];
}

/** The messages of a turn that has no answer. `asked` is for a run that has none of its own, as when it is split. */
export function unfinishedMessages(state: State, asked: Message): Message[] {
  const rounds = roundsOf(state);
  return interrupted(rounds.length > 0 ? rounds : [asked], nestedEffects(state));
}

function interrupted(messages: Message[], effects: Effect[]): Message[] {
  return [...messages, ...asRounds(effects), { role: "assistant", content: INTERRUPTED }];
}

/** The turn that a process was taking when it died, if it had any effect. It may have been resuming one of `turns`. */
export function draftedTurn(
  draft: readonly DraftEntry[],
  turns: readonly StoredTurn[],
): StoredTurn | undefined {
  const newest = new Map(draft.map(({ callId, effect }) => [callId, effect]));
  const effects = [...newest.values()].filter((effect) => effect !== undefined);
  // The beginning of the log may have expired.
  const { id, asked } = draft[0]?.turn ?? {};
  if (!asked || effects.length === 0) return undefined;
  const before = turns.findLast((turn) => turn.id === id);
  const messages = interrupted(before?.messages.slice(0, -1) ?? [asked], effects);
  return { ...before, id, status: "interrupted", messages };
}

/** Whether all that a call has left to do is waiting for approval. */
function awaitsApproval(record: CallRecord): boolean {
  if (!record.child) return record.needsApproval === true && !record.begun && !record.mayHaveRun;
  const open = Object.values(record.child.slots).filter(({ result }) => !result);
  return open.length > 0 && open.every(awaitsApproval);
}

/** A line for each call that a sub-agent has made with success, its own sub-agents' too. The results are for its model alone. */
function stepsOf(child: State | undefined): string {
  if (!child) return "";
  const open = Object.values(child.slots);
  const results = [...child.messages.slice(child.start), ...open.flatMap(({ result }) => result ?? [])];
  const steps = results.flatMap((message) =>
    message.role === "tool" && !message.isError ? `\nIt had called ${message.name}.` : [],
  );
  return [...steps, ...open.map((record) => stepsOf(record.child))].join("");
}

/** What a model is told of a call whose end is unknown. */
export const mayHaveRun = (record: CallRecord | undefined): string => MAY_HAVE_RUN + stepsOf(record?.child);

function describeUnfinished(record: CallRecord | undefined): string {
  return record && awaitsApproval(record) ? UNDECIDED + stepsOf(record.child) : mayHaveRun(record);
}

export const asText = (value: unknown): string =>
  typeof value === "string" ? value : JSON.stringify(value ?? null);

/** A paused turn whose run can never be resumed. */
export function denied(turn: StoredTurn): StoredTurn {
  const messages = turn.messages.map((message) =>
    message.role === "tool" && message.isError
      ? { ...message, content: message.content.replace(UNDECIDED, DENIED) }
      : message,
  );
  return { ...turn, status: "interrupted", pausedInStore: undefined, messages };
}

const isResumable = (turn: StoredTurn): turn is StoredTurn & { id: string } =>
  turn.id !== undefined && (turn.status === "paused" || turn.status === "interrupted");

/** Sees to it that these turns are never resumed, after waiting for any resumption that is under way. */
export async function endRuns(turns: readonly StoredTurn[], stores: Store[]): Promise<void> {
  for (const turn of turns) {
    if (turn.id === undefined) continue;
    const { claim, ended, result } = keysOf(turn.id);
    for (const store of stores) {
      // A late `resume` that found the result would put a finished turn back.
      if (!isResumable(turn) && (await store.get(result)) === undefined) continue;
      const held = await holdClaim(store, claim, { race: (work) => work, stop() {} });
      await store.set(ended, REWOUND).finally(held.release);
    }
  }
}

/** The unfinished turns whose runs were resumed without their chat, as these stores now have them. */
export async function resumedTurns(turns: readonly StoredTurn[], stores: Store[]): Promise<StoredTurn[]> {
  const changed: StoredTurn[] = [];
  for (const turn of turns.filter(isResumable)) {
    for (const store of stores) {
      // A run that cannot be read leaves its turn as it is, which claims nothing about what came later.
      const saved = await readRun(store, turn.id).catch(() => undefined);
      const later = saved && laterTurn(turn, saved.progress);
      if (later) changed.push(later);
    }
  }
  return changed;
}

function laterTurn(turn: StoredTurn, { state, value }: SavedRun): StoredTurn | undefined {
  if (!state?.resumes) return undefined;
  const kept: Message[] = value
    ? [...roundsOf(state), { role: "assistant", content: asText(value.json) }]
    : unfinishedMessages(state, turn.messages[0]!);
  const messages = kept.map(withoutOpaque);
  if (JSON.stringify(messages) === JSON.stringify(turn.messages.map(withoutOpaque))) return undefined;
  const { texts: secrets, tools: secretTools } = secretsIn(state) ?? {};
  return {
    ...turn,
    status: value ? undefined : turn.status,
    pausedInStore: value ? undefined : turn.pausedInStore,
    basis: undefined,
    nested: value && nestedEffects(state),
    messages,
    secrets,
    secretTools,
  };
}
