import { LlmethodError, PausedError } from "../../errors";
import { digest } from "../../hash";
import type { Message } from "../../models/model";
import type { Middleware, RunContext } from "../../run/middleware";
import { openResults, withoutOpaque, type CallRecord } from "../../run/state";
import { hide, storedSecrets } from "../secrets";
import type { Chat, OpenChat, StoredTurn } from "./chat";

export interface ChatOption {
  /** Carries the conversation from call to call. */
  chat?: Chat;
}

type Run = RunContext<ChatOption>;

interface Memory {
  /** See `StoredTurn.basis`. Empty if the thinking data of earlier turns cannot be sent. */
  basis?: string;
}

const DEFAULT_MAX_CHARS = 400_000;
/** About what a provider charges for an image, whatever its size in bytes. */
const CHARS_PER_ATTACHMENT = 6_000;
const INTERRUPTED = "[This turn was interrupted before it was finished.]";

/** The turns that a run's conversation begins with, until its first request. */
const earlierTurns = new WeakMap<object, { turns: StoredTurn[]; all: boolean }>();

/** Makes a call a turn of its `chat`: it waits for earlier turns, begins with their messages, and adds its own. */
export const chatTurns: Middleware<ChatOption> = {
  name: "llmethod.chat",

  async run(args, next, run) {
    const open = await openChat(run);
    try {
      await begin(run, open);
      const value = await next(args);
      const turn = completed(run, value);
      if (turn) await open.put(turn);
      else if (run.resumed) await open.remove(run.id);
      return value;
    } catch (error) {
      const turn = unfinished(
        run,
        error instanceof PausedError && error.state === undefined ? "paused" : "interrupted",
      );
      if (turn) await open.put(turn);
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
      const intact = earlier.all && earlier.turns.every(({ basis }, index) => basis === `${prefix}:${index}`);
      memory.basis = intact ? `${prefix}:${earlier.turns.length}` : "";
    }
    if (memory.basis) return next(request);
    return next({
      ...request,
      messages: request.messages.map((message, index) => (index < start ? withoutOpaque(message) : message)),
    });
  },
};

async function openChat(run: Run): Promise<OpenChat> {
  const { chat } = run.options;
  if (run.waiting.some((outer) => outer.options.chat === chat))
    throw new LlmethodError(
      "setup",
      "a nested call cannot join the chat whose turn it is part of. Give it another Chat, or none.",
    );
  const opening = chat!.open();
  return run.race(opening).catch((error: unknown) => {
    opening.then(
      ({ close }) => close(),
      () => undefined,
    );
    throw error;
  });
}

async function begin(run: Run, open: OpenChat): Promise<void> {
  for (const { secrets = [], secretTools } of open.turns)
    if (secrets.length > 0 || secretTools) hide(run, { texts: secrets, tools: secretTools });
  if (run.liveState.messages.length > 0) return;
  for (const turn of open.turns)
    if (turn.status === "paused") await open.put({ ...turn, status: "interrupted" });
  const sendable = open.turns.filter(({ status }) => status !== "intercepted");
  let room = run.options.chat!.maxChars ?? DEFAULT_MAX_CHARS;
  let first = sendable.length;
  while (
    first > 0 &&
    (room -= sendable[first - 1]!.messages.reduce((sum, each) => sum + sizeOf(each), 0)) >= 0
  )
    first--;
  const turns = sendable.slice(first);
  run.conversation.earlier = turns.flatMap(({ messages }) => messages);
  earlierTurns.set(run.liveState, { turns, all: first === 0 });
}

function sizeOf(message: Message): number {
  const further =
    message.role === "assistant"
      ? (message.calls ?? []).reduce((sum, call) => sum + call.arguments.length, 0)
      : (message.media?.length ?? 0) * CHARS_PER_ATTACHMENT;
  return message.content.length + further;
}

const isAnswer = (message: Message | undefined): boolean =>
  message?.role === "assistant" && !message.calls?.length;

/** The run's own messages, without the answers that were refused and the requests for a repair. */
function keptMessages({ liveState: { messages, start, rejected = [] } }: Run): Message[] {
  return messages.slice(start).filter((_, index) => !rejected.includes(start + index));
}

function completed(run: Run, value: unknown): StoredTurn | undefined {
  const { conversation, liveState } = run;
  const written = run.guarded ? conversation.output?.write?.(value) : undefined;
  const content = written?.ok
    ? written.value
    : typeof value === "string"
      ? value
      : JSON.stringify(value ?? null);
  const messages = keptMessages(run);
  const last = messages.at(-1);
  if (!last) {
    const asked: Message = { role: "user", content: JSON.stringify(liveState.args.json) };
    return run.guarded ? turnOf(run, [asked, { role: "assistant", content }], "intercepted") : undefined;
  }
  if (!conversation.answered && !run.guarded)
    return openResults(liveState).length > 0 ? undefined : unfinished(run, "interrupted");
  // A hook may have replaced the answer, and the chat keeps what the caller got.
  if (!run.guarded || (isAnswer(last) && last.content === content)) return turnOf(run, messages);
  const before = isAnswer(last) ? messages.slice(0, -1) : [...messages, ...openResults(liveState)];
  return turnOf(run, [...before, { role: "assistant", content }]);
}

/** A turn that did not end in an answer is kept if it called a tool, so that the model will not repeat the effect. */
function unfinished(run: Run, status: "paused" | "interrupted"): StoredTurn | undefined {
  const messages = keptMessages(run);
  if (isAnswer(messages.at(-1))) messages.pop();
  if (!messages.some(({ role }) => role === "assistant")) return undefined;
  const results = openResults(run.liveState, describeUnfinished);
  return turnOf(run, [...messages, ...results, { role: "assistant", content: INTERRUPTED }], status);
}

function describeUnfinished(record: CallRecord | undefined): string {
  const waits = record?.needsApproval && !record.begun && !record.mayHaveRun;
  if (waits) return "The user did not approve this call, so it did not run.";
  const finished = (record?.child?.messages.slice(record.child.start) ?? []).filter(
    (message) => message.role === "tool" && !message.isError,
  );
  const steps = finished.map(
    (message) => `\nIt had called ${(message as { name: string }).name}, which gave: ${message.content}`,
  );
  return `This call was interrupted, and may have had its effect.${steps.join("")}`;
}

function turnOf(run: Run, messages: Message[], status?: StoredTurn["status"]): StoredTurn {
  const { messages: record, start } = run.liveState;
  const unchanged =
    messages.length === record.length - start &&
    messages.every((message, index) => message === record[start + index]);
  const { texts, tools } = storedSecrets(run) ?? {};
  return {
    id: run.id,
    messages: unchanged ? messages : messages.map(withoutOpaque),
    status,
    basis: (run.memory as Memory).basis,
    secrets: texts,
    secretTools: tools,
  };
}
