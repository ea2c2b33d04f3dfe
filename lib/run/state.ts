import type { Message, Source, ToolMessage, Usage } from "../models/model";
import type { HumanRecord } from "../people";
import type { Encoded, Json, JsonObject } from "../schema/types";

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
  /** The limits that `configure` or the decorator gave. Those of the code that resumes the run replace them. */
  defaults?: JsonObject;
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

/** What is known of one tool call, or of one question to a person. */
export interface CallRecord extends HumanRecord {
  /** The sub-agent that the call started. */
  child?: State;
  /** What the tool gave, and a digest of the call, until the hooks round it have finished too. */
  output?: { call: string; value?: Encoded };
  /** The tool has returned a value that does not fit its type. It must not run again for that. */
  misfit?: true;
  result?: ToolMessage;
}

/** JSON data of the run `from`, as the run `to` would have it. The ids of all its parts begin with the run's own. */
export function withRunId<T>(data: T, from: string, to: string): T {
  return from === to ? data : (JSON.parse(JSON.stringify(data).replaceAll(from, to)) as T);
}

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

/** Whether the run's own messages have the result of a tool that is not ignored. */
export function hasCalledTools({ messages, start }: State, isIgnored?: (tool: string) => boolean): boolean {
  return messages.slice(start).some((message) => message.role === "tool" && !isIgnored?.(message.name));
}

/** The conversation so far, with a result for every call, as providers require. */
export function history(state: State): Message[] {
  return [...state.messages, ...openResults(state)];
}
