import { noUsage, ToolError } from "../errors";
import { callsOf } from "../models/calls";
import type { Message, Reply } from "../models/model";
import type { Middleware, RunContext, ToolCall } from "../run/middleware";
import type { State } from "../run/state";
import { sentResult } from "../tool/call";
import type { Tool } from "../tool/tool";
import { withoutOpaque } from "./opaque";
import type { Codec } from "../schema/codec/codec";
import { copyJson } from "../schema/json";
import type { Encoded, Json, JsonObject } from "../schema/types";
import { HAS_RUN } from "./chat/stored";
import { COMPACT_MEMORY, marksOf } from "./compact/marks";
import { beginAfter, everyMessage, keepInReach, timelineOf } from "./timeline";

const MEMORY = "llmethod.handoff";
/** In the memory of a guarded run: the names of the tools that it has handed off to. */
const GUARDED = "llmethod.guardedHandoffs";
/** The rounds of tool calls that the sub-agents of the run's earlier hand-offs made. */
const ROUNDS = "llmethod.handoffRounds";
const HANDED_OVER = "The conversation was handed over.";

/** The call that has taken the conversation over. `result` is there once it has one. */
interface Handoff {
  callId: string;
  name: string;
  /** How many messages the run had, the reply that made the call included. */
  after: number;
  result?: Encoded;
}

const handoffOf = ({ liveState }: RunContext): Handoff | undefined =>
  liveState.memory[MEMORY] as unknown as Handoff | undefined;

const handsOff = (run: RunContext, name: string): boolean =>
  run.conversation.tools.get(name)?.parts.handoff === true;

/**
 * `@tool({ handoff: true })`. The tool's result takes the place of the model's next reply, so it is checked,
 * streamed and kept in a chat as any answer is.
 */
export const handoff: Middleware<{ chat?: unknown }> = {
  run(args, next, run) {
    const isHandedTo = run.asTool !== undefined && handsOff(run.parent!, run.asTool);
    if (!isHandedTo || run.options.chat) return next(args);
    takeConversation(run, run.parent!);
    return next(args).then((value) => (keepRounds(run, run.parent!.liveState), value));
  },

  tool: (call, next, run) => (handsOff(run, call.name) ? handOff(call, next, run) : next(call)),

  request(request, next, run) {
    const taken = handoffOf(run);
    return taken ? answerWith(taken, run).then((reply) => reply ?? next(request)) : next(request);
  },
};

/** A message as a chat may keep it. In a guarded run, a hand-off's result is an answer that may have been refused. */
export function withoutGuardedAnswer(message: Message, { memory }: State): Message {
  if (message.role !== "tool" || message.isError) return message;
  const isAnswer = Object.hasOwn((memory[GUARDED] ?? {}) as JsonObject, message.name);
  return isAnswer ? { ...message, content: HANDED_OVER, media: undefined } : message;
}

/** By the id of each sub-agent's run. */
type Attempts = Record<string, { name: string; rounds: Message[] }>;
const attemptsIn = ({ memory }: State): Attempts => (memory[ROUNDS] ?? {}) as unknown as Attempts;

/** If the answer is refused, the run may hand off again, and the next sub-agent must not repeat this one's calls. */
function keepRounds({ liveState: { id, messages, start }, asTool: name }: RunContext, parent: State): void {
  const rounds = messages
    .slice(start)
    .filter((message) => message.role === "tool" || callsOf(message).length > 0);
  if (rounds.length > 0)
    parent.memory[ROUNDS] = copyJson({ ...attemptsIn(parent), [id]: { name, rounds } }) as unknown as Json;
}

/** What a tool gave is for the sub-agent that called it. Another sees only that the call has run. */
function roundsFor({ asTool }: RunContext, parent: State): Message[] {
  return Object.values(attemptsIn(parent)).flatMap(({ name, rounds }) =>
    rounds.map((message) =>
      name === asTool || message.role !== "tool" || message.isError
        ? message
        : { ...message, content: HAS_RUN, media: undefined },
    ),
  );
}

/** The newest answer and the message that refused it, if there was one. */
const lastRefusal = ({ messages, rejected = [] }: State): Message[] =>
  rejected.slice(-2).map((index) => messages[index]!);

/** The sub-agent begins with what its parent's model has seen, except for the parent's examples and the call itself. */
function takeConversation(run: RunContext, { liveState: parent }: RunContext): void {
  const { skipped } = timelineOf(parent);
  const said = everyMessage(parent)
    .slice(0, -1)
    .filter(({ position }) => position >= 0 && Number.isInteger(position));
  keepInReach(
    run.liveState,
    said.filter(({ position }) => position < skipped).map(({ message }) => message),
  );
  if (run.liveState.messages.length > 0) return;
  const earlier = said.filter(({ position }) => position >= skipped).map(({ message }) => message);
  const attempts = [...roundsFor(run, parent), ...lastRefusal(parent)];
  beginAfter(run, [...earlier, ...attempts].map(withoutOpaque), { skipped });
  const { includesContext, ...marks } = marksOf(parent) ?? {};
  if (marksOf(parent)) run.liveState.memory[COMPACT_MEMORY] = copyJson(marks);
}

async function handOff(
  call: ToolCall,
  next: (call: ToolCall) => Promise<unknown>,
  run: RunContext,
): Promise<unknown> {
  const { memory, messages } = run.liveState;
  const first = handoffOf(run);
  if (first?.after === messages.length && first.callId !== call.id)
    throw new ToolError(`The tool did not run, because the conversation was handed to "${first.name}".`);
  const taken: Handoff = { callId: call.id, name: call.name, after: messages.length };
  memory[MEMORY] = taken as unknown as Json;
  if (run.guarded) memory[GUARDED] = { ...(memory[GUARDED] as JsonObject), [call.name]: true };
  const value = await next(call);
  // The user's middleware may have replaced the tool's own result.
  const { result } = run.call(call.id);
  taken.result = result && result.json === value ? result : { json: copyJson(value ?? null) as Json };
  return value;
}

/**
 * Keeps an excluded field only where the run's type is a class too. Under `unknown` or an interface, nothing would
 * stop the field on its way to a browser.
 */
function resultAs(type: Codec, tool: Tool | undefined, result: Encoded): Encoded {
  const sent = sentResult(tool, result);
  if (sent === result) return result;
  const instances = tool!.fullResult.restore(result);
  const encoded = instances.ok ? type.encode(instances.value) : instances;
  return encoded.ok ? encoded.value : sent;
}

/**
 * The tool's result as a reply. Undefined if the model is to go on, as when the call failed or a user's message
 * has come since.
 */
async function answerWith({ callId, name, result }: Handoff, run: RunContext): Promise<Reply | undefined> {
  const { liveState: state, conversation } = run;
  if (!result || state.messages.at(-1)!.role !== "tool") return void delete state.memory[MEMORY];
  const type = conversation.output!.value;
  const value = type.restore(resultAs(type, conversation.tools.get(name), result));
  const written = value.ok ? conversation.output!.write!(value.value) : value;
  if (!written.ok) {
    delete state.memory[MEMORY];
    const message = `the result of "${name}" does not fit the type of ${run.method}, so its model answers instead.`;
    return void (await run.emit({ type: "warning", message }));
  }
  await run.emit({ type: "handoff", callId, name });
  await run.emit({ type: "text", text: written.value });
  delete state.memory[MEMORY];
  return { message: { role: "assistant", content: written.value }, finish: "stop", usage: noUsage() };
}
