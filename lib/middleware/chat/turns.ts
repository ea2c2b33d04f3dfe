import { LlmethodError, PausedError } from "../../errors";
import { digest } from "../../hash";
import type { Message } from "../../models/model";
import type { ActiveRun } from "../../run/context";
import { outputJson } from "../../run/job";
import type { Middleware, RunContext } from "../../run/middleware";
import { withoutOpaque } from "../opaque";
import { marksOf, summarisedCount } from "../compact/marks";
import type { CompactOptions } from "../compact/options";
import type { StoreOption } from "../persistence";
import { rememberSecrets, secretsIn } from "../secrets";
import { isOverflow } from "../size";
import { beginAfter, keepInReach, timelineOf } from "../timeline";
import type { Chat, OpenChat, StoredTurn } from "./chat";
import { newestTurns } from "./history";
import { readOnlyCalls } from "./effects";
import { beginNoting, nestedEffects } from "./note-effects";
import { asText, firstMessage, isAnswer, keptMessages, roundsOf, unfinishedMessages } from "./unfinished";

export interface ChatOption {
  /** Carries the conversation from call to call. */
  chat?: Chat;
}

type ChatRun = RunContext<ChatOption & CompactOptions & StoreOption>;

interface Memory {
  /** See `StoredTurn.basis`. Empty if the thinking data of earlier turns cannot be sent. */
  basis?: string;
}

const DEFAULT_MAX_CHARS = 400_000;
/** A smaller `maxChars` leaves no room for a summary, so old turns are left out instead. */
const MIN_SUMMARISED_CHARS = 4_000;
const NESTED_AFTER_MS = 2_000;

/** How many turns came before a run, and their `History.prefix` if the run begins with them all. */
const earlierTurns = new WeakMap<object, { count: number; prefix?: string }>();

/**
 * The runs that have kept their turn in the chat's `data`, as a script does for a chat that it has called. The
 * function is given the text that passed the `run` hooks, or nothing if they refused the reply.
 */
export const ownTurns = new WeakMap<object, (passed?: string) => void>();

/** Makes a call a turn of its `chat`: it waits for earlier turns, begins with their messages, and adds its own. */
export const chatTurns: Middleware<ChatOption & CompactOptions> = {
  name: "llmethod.chat",

  async run(args, next, run) {
    const open = await openChat(run);
    try {
      await begin(run, open);
      const value = await next(args);
      const amend = ownTurns.get(run.liveState);
      amend?.(answerText(run, value));
      const turn = amend ? undefined : completed(run, value);
      if (turn) await open.put(withMemory(turn, run, open));
      // This also discards the draft, and stores the chat's `data`.
      else await open.remove(run.id);
      return value;
    } catch (error) {
      // A resumption that never began, as when it is refused, may have an older state than the chat has.
      if (run.resumed && !run.conversation.args) throw error;
      if (ownTurns.has(run.liveState)) {
        ownTurns.get(run.liveState)!();
        await open.remove(run.id);
        throw error;
      }
      const turn = unfinished(
        run,
        error instanceof PausedError && error.state === undefined ? "paused" : "interrupted",
      );
      if (turn) await open.put(withMemory(turn, run, open));
      else if (!isOverflow(error, run)) await keepMemory(run, open);
      throw error;
    } finally {
      open.close();
    }
  },

  /** Claude rejects thinking data unless all that came before it is unchanged. */
  request(request, next, run) {
    const memory = run.memory as Memory;
    const { start } = run.liveState;
    const earlier = earlierTurns.get(run.liveState);
    if (earlier && memory.basis === undefined) {
      const examples = request.messages.slice(0, start - run.conversation.earlier.length);
      const prefix = digest(JSON.stringify([request.system, request.tools, examples]));
      const intact = earlier.count === 0 || earlier.prefix === prefix;
      memory.basis = intact ? `${prefix}:${earlier.count}` : "";
    }
    if (memory.basis) return next(request);
    return next({
      ...request,
      messages: request.messages.map((message, index) => (index < start ? withoutOpaque(message) : message)),
    });
  },
};

async function openChat(run: ChatRun): Promise<OpenChat> {
  const { chat } = run.options;
  const inSameChat = (runs: ChatRun[]): boolean => runs.some((outer) => outer.options.chat === chat);
  const nested = (): LlmethodError =>
    new LlmethodError(
      "setup",
      "a nested call cannot join the chat whose turn it is part of. Give it another Chat, or none.",
    );
  const waiter = (run.parent ?? run.place.waiter) as ActiveRun | undefined;
  if (inSameChat(waiter?.lineage.filter(({ cancel }) => !cancel.ended) ?? [])) throw nested();
  // A tool that made this call waits for it for ever. One that only shares a queue with it soon ends.
  const { seemsInside: tool } = run.place;
  const timer =
    tool && inSameChat(tool.run.lineage)
      ? setTimeout(() => tool.open && run.stop(nested()), NESTED_AFTER_MS)
      : undefined;
  const opening = chat!.open(run.options.store);
  try {
    return await run.race(opening);
  } catch (error) {
    opening.then(
      ({ close }) => close(),
      () => undefined,
    );
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

async function begin(run: ChatRun, open: OpenChat): Promise<void> {
  const { liveState: state, options } = run;
  let drafted = false;
  beginNoting(state, (callId, effect) => {
    const turn = drafted ? undefined : { id: run.id, asked: firstMessage(run) };
    drafted = true;
    return open.draft({ turn, callId, effect });
  });
  if (state.messages.length === 0) await open.updateResumed();
  const history = open.history();
  const { turns, messages, secrets, secretTools, prefix } = history;
  if (secrets.size + secretTools.size > 0)
    rememberSecrets(run, { texts: [...secrets], tools: [...secretTools] });
  keepInReach(state, messages);
  if (state.messages.length > 0) return;
  for (const turn of history.paused) await open.put({ ...turn, status: "interrupted" });

  const maxChars = Math.min(options.chat!.maxChars ?? DEFAULT_MAX_CHARS, Number.MAX_SAFE_INTEGER);
  Object.assign(state.memory, history.carriedMemory(summarises(run)));
  if (summarises(run)) {
    const skipped = summarisedCount(marksOf(state));
    beginAfter(run, messages.slice(skipped), { skipped, maxChars });
    earlierTurns.set(state, { count: turns.length, prefix });
    return;
  }
  const sent = newestTurns(turns, maxChars);
  beginAfter(
    run,
    sent.flatMap((turn) => turn.messages),
    { skipped: 0 },
  );
  earlierTurns.set(state, { count: turns.length, prefix: sent.length === turns.length ? prefix : undefined });
  if (sent.length < turns.length && sent.length <= newestTurns(turns.slice(0, -1), maxChars).length) {
    const message = `the chat is past its maxChars, so ${turns.length - sent.length} of its ${turns.length} earlier turns are not sent.`;
    await run.emit({ type: "warning", message });
  }
}

function summarises({ options: { chat, compact } }: ChatRun): boolean {
  return compact !== false && (chat!.maxChars ?? DEFAULT_MAX_CHARS) >= MIN_SUMMARISED_CHARS;
}

/** Adds what the run's middleware has learned, such as a summary, for the turns after this one. */
function withMemory(turn: StoredTurn, run: ChatRun, open: OpenChat): StoredTurn {
  if (turn.status === "intercepted") return turn;
  const history = open.history(turn.id);
  const { earlier, skipped } = timelineOf(run.liveState);
  // While the run was paused, an earlier turn may have been resumed. Its summary then counts other messages.
  const hasMoved = run.resumed && earlier + skipped !== history.messages.length;
  const memory = history.memoryChanges(run.liveState, summarises(run) && !hasMoved);
  return memory ? { ...turn, memory } : turn;
}

/**
 * A turn that failed at its first reply is not kept, but a summary that it paid for is, with the turn before it.
 * That is not so for a message that was too long, which has had the history squeezed in vain.
 */
async function keepMemory(run: ChatRun, open: OpenChat): Promise<void> {
  const { liveState: state } = run;
  const last = open.history().turns.at(-1);
  if (run.resumed || last?.id === undefined || state.messages.length !== state.start + 1) return;
  const turn = withMemory(last, run, open);
  if (JSON.stringify(turn.memory) !== JSON.stringify(last.memory)) await open.put(turn);
}

function completed(run: ChatRun, value: unknown): StoredTurn | undefined {
  const { liveState } = run;
  const content = run.guarded ? answerText(run, value) : "";
  const messages = keptMessages(liveState);
  const last = messages.at(-1);
  if (!last) {
    const asked: Message = { role: "user", content: JSON.stringify(liveState.args.json) };
    return run.guarded ? turnOf(run, [asked, { role: "assistant", content }], "intercepted") : undefined;
  }
  // A hook may have replaced the answer, and the chat keeps what the caller got.
  if (!run.guarded || (isAnswer(last) && last.content === content)) return turnOf(run, messages);
  return turnOf(run, [...roundsOf(liveState), { role: "assistant", content }]);
}

/** A hook's value as the model would have written it, with only its declared properties. */
function answerText(run: ChatRun, value: unknown): string {
  const written = run.conversation.output?.write?.(value);
  return written?.ok ? written.value : asText(outputJson(run as unknown as ActiveRun, value));
}

/** A turn that did not end in an answer is kept if it called a tool, so that the model will not repeat the effect. */
function unfinished(run: ChatRun, status: "paused" | "interrupted"): StoredTurn | undefined {
  const messages = unfinishedMessages(run.liveState, firstMessage(run));
  // A part of a split call may wait for a person before any tool has run.
  const waits = status === "paused" && Object.values(run.liveState.slots).some(({ child }) => child);
  return waits || messages.some(({ role }) => role === "tool") ? turnOf(run, messages, status) : undefined;
}

function turnOf(run: ChatRun, messages: Message[], status?: StoredTurn["status"]): StoredTurn {
  const { messages: record, start } = run.liveState;
  const unchanged =
    messages.length === record.length - start &&
    messages.every((message, index) => message === record[start + index]);
  const { texts, tools } = secretsIn(run.liveState) ?? {};
  const nested = !status || status === "intercepted" ? nestedEffects(run.liveState) : [];
  return {
    id: run.id,
    messages: unchanged ? messages : messages.map(withoutOpaque),
    status,
    pausedInStore: (status === "paused" && run.options.store !== undefined) || undefined,
    guarded: run.guarded || undefined,
    basis: (run.memory as Memory).basis,
    secrets: texts,
    secretTools: tools,
    nested: nested.length > 0 ? nested : undefined,
    readOnly: readOnlyCalls(messages, run.conversation.tools),
  };
}
