import { checkVersion, LlmethodError } from "../errors";
import type { Message, ToolMessage, Usage } from "../models/model";
import { copyJson } from "../schema/json";
import type { Encoded, Json, JsonObject, Schema } from "../schema/types";

export const STATE_VERSION = 1;

/**
 * All that a run has done, as plain JSON. It holds no key, no code and no `inject`. It is trusted input:
 * keep it on the server, and let it be resumed only once.
 */
export interface State {
  version: typeof STATE_VERSION;
  /** What started the run: `method`, `task` or `script`. */
  kind: string;
  /** The ids of the run's calls, questions and sub-agents all begin with this. */
  id: string;
  /** Such as `Shop.refund`. */
  method: string;
  /** A fingerprint of the parameter and result types. */
  signature: string;
  args: Encoded;
  model?: { id: string; endpoint?: string };
  /** The fingerprint of each tool on offer, by name. */
  tools?: Record<string, string>;
  /** Options that could not be stored, and without which the run must not go on. */
  needs: string[];
  /** Options that could. */
  settings: JsonObject;
  system: string;
  messages: Message[];
  /** Where the run's own messages begin, after examples and earlier turns. */
  start: number;
  /** What the turn was built on, when it belongs to a `Chat`. */
  chatBasis?: string;
  /** Model requests so far, and how many of them nested calls made. */
  steps: number;
  nestedSteps: number;
  repairs: number;
  /** The newest reply was written with tools on offer and the result's schema only described. */
  unconstrained?: true;
  /** The next request leaves the tools out, so that the result's schema can be enforced. */
  enforce?: true;
  usage: Usage;
  /** Calls and questions that have begun and are not yet part of `messages`. */
  slots: Record<string, Slot>;
  /** Sensitive answers in `messages`, to be kept out of events after a resume too. */
  secrets?: string[];
  /** Whatever else this kind of job must remember. */
  data?: Json;
}

export interface Slot {
  /** The call needs approval, whatever its predicate may say by the time of a resume. */
  gated?: true;
  /** What a person decided or answered. It is final. */
  decision?: Decision;
  answer?: Encoded;
  /** The sub-agent that the call started. */
  child?: State;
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
}

/** A value that a person must supply. */
export interface Question {
  id: string;
  message: string;
  schema: Schema;
  sensitive: boolean;
}

export type Pending = ({ type: "confirm" } & ConfirmRequest) | ({ type: "prompt" } & Question);

/** Unwinds a run that waits for people. It never reaches a user: the run's end makes it a `PausedError`. */
export class Pause {
  constructor(readonly pending: Pending[]) {}
}

/** A private copy of stored state, or a clear refusal. */
export function loadState(stored: unknown): State {
  const state = stored as Partial<State> | null | undefined;
  checkVersion(state, STATE_VERSION, "the state");
  if (!state?.version || typeof state.id !== "string" || !Array.isArray(state.messages) || !state.slots) {
    throw new LlmethodError(
      "setup",
      "this is not a run's state. Pass the `state` of an LlmethodError or PausedError, parsed if you stored it as text.",
    );
  }
  return copyJson(state as State);
}

/** The slot of a call in the newest message. */
export function slotKey(state: State, index: number): string {
  return `${state.messages.length}-${index}`;
}

/** The conversation so far, with a result for every call, as providers require. */
export function history(state: State): Message[] {
  const last = state.messages.at(-1);
  const open = last?.role === "assistant" ? (last.calls ?? []) : [];
  const results = open.map(
    ({ id, name }, index): ToolMessage =>
      state.slots[slotKey(state, index)]?.result ?? {
        role: "tool",
        callId: id,
        name,
        content: "The run stopped before this call finished.",
        isError: true,
      },
  );
  return [...state.messages, ...results];
}

const bare = new WeakMap<Message, Message>();

/** A message without its provider's private data. Always the same object, so that models can reuse its serialised form. */
export function withoutOpaque<T extends Message>(message: T): T {
  if (!("opaque" in message)) return message;
  const { opaque, ...rest } = message;
  if (!bare.has(message)) bare.set(message, rest as unknown as Message);
  return bare.get(message) as T;
}
