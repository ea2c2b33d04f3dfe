import type { Message, Source, ToolMessage, Usage } from "../models/model";
import type { Encoded, Json, JsonObject, Schema } from "../schema/types";

export const STATE_VERSION = 2;

/**
 * All that a run has done, as plain JSON. It holds no key, no code and no `inject`. It is trusted input, so
 * keep it on the server.
 */
export interface State {
  version: typeof STATE_VERSION;
  /** What started the run, such as `method`, `task` or `script`. */
  kind: string;
  /** The ids of the run's calls, questions and sub-agents all begin with this. */
  id: string;
  /** Such as `Shop.refund`. */
  method: string;
  args: Encoded;
  /** How many resumptions have made progress. Of two states of one run, the later has more. */
  resumes: number;
  model?: { id: string; endpoint?: string };
  /** The names of the run's tools. */
  tools?: string[];
  /** The names of the tools in the newest request, if middleware changed them. */
  offered?: string[];
  /** The options that cannot be stored, and without which the run must not go on. */
  needs: string[];
  /** The options that can be stored. */
  settings: JsonObject;
  /** The names of the user's middleware. */
  middleware: string[];
  /** What each named middleware remembers. */
  memory: Record<string, Json>;
  system: string;
  messages: Message[];
  /** Where the run's own messages begin, after examples and earlier turns. */
  start: number;
  /** The indexes of the answers that were not accepted, and of the messages that said so. */
  rejected?: number[];
  /** What `run.send` has given, to be added before the next request. */
  inbox?: string[];
  sources?: Source[];
  /** Model requests so far, and how many of them nested runs made. */
  steps: number;
  nestedSteps: number;
  repairs: number;
  /** The newest reply was written with tools on offer, so the result's schema was only described. */
  unconstrained?: true;
  /** The next request leaves the tools out, so that the result's schema can be enforced. */
  enforce?: true;
  usage: Usage;
  /** The calls and questions that have begun and are not yet part of `messages`. */
  slots: Record<string, CallRecord>;
  /** Whatever else this kind of job must remember. */
  data?: Json;
}

/** The program's own objects that go with a state object while it stays in this process. Its JSON has none of them. */
export const ownObjects: WeakMap<State, Map<string, unknown>> = new WeakMap();

/** Gives `copy` the objects that go with `state`. What either gains later is not shared. */
export function withOwnObjects(copy: State, state: State): State {
  const objects = ownObjects.get(state);
  if (objects) ownObjects.set(copy, new Map(objects));
  return copy;
}

/** What is known of one tool call, or of one question to a person. */
export interface CallRecord {
  /** The call needs approval, whatever its predicate may say by the time of a resume. */
  needsApproval?: true;
  /** A digest of the call as the person was shown it. */
  asked?: string;
  /** How many earlier approvals of this call were used up or outdated. */
  round?: number;
  decision?: Decision;
  /** An approved execution has begun. */
  begun?: true;
  /** An earlier execution had begun, and its end is unknown. */
  mayHaveRun?: true;
  answer?: Encoded;
  /** The sub-agent that the call started. */
  child?: State;
  /** What the tool gave, and a digest of the call, until the hooks round it have finished too. */
  output?: { call: string; value?: Encoded };
  result?: ToolMessage;
}

export interface Decision {
  accept: boolean;
  message?: string;
  args?: Json;
  result?: Encoded;
}

/** A call that waits for approval. `args` are those that will run, by name. */
export interface ConfirmRequest {
  id: string;
  name: string;
  args: JsonObject;
  /** What else a person must see to judge the call, such as the command of a script's tool. */
  detail?: string;
  /** The call was approved before and had begun, so it may have had its effect already. */
  mayHaveRun?: true;
}

/** A value that a person must supply. */
export interface Question {
  id: string;
  message: string;
  schema: Schema;
  sensitive: boolean;
}

export type Pending = ({ type: "confirm" } & ConfirmRequest) | ({ type: "prompt" } & Question);

/** The key in `slots` of a call in the newest message. */
export function slotKey(state: State, index: number): string {
  return `${state.messages.length}-${index}`;
}

/** A result for each call of the newest message. `unfinished` words that of a call which has none yet. */
export function openResults(
  state: State,
  unfinished = (_record?: CallRecord): string => "The run stopped before this call finished.",
): ToolMessage[] {
  const last = state.messages.at(-1);
  const calls = last?.role === "assistant" ? (last.calls ?? []) : [];
  return calls.map(({ id, name }, index) => {
    const record = state.slots[slotKey(state, index)];
    return record?.result ?? { role: "tool", callId: id, name, content: unfinished(record), isError: true };
  });
}

/** The conversation so far, with a result for every call, as providers require. */
export function history(state: State): Message[] {
  return [...state.messages, ...openResults(state)];
}

const bare = new WeakMap<Message, Message>();

/** A message without its provider's private data. It is always the same object, so its serialised form is reused. */
export function withoutOpaque<T extends Message>(message: T): T {
  if (!("opaque" in message)) return message;
  const { opaque, ...rest } = message;
  if (!bare.has(message)) bare.set(message, rest as unknown as Message);
  return bare.get(message) as T;
}
