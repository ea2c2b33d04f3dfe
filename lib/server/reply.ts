// What a client may see of an answer, in no particular protocol. Nothing else of a run leaves the server.
import type { Json } from "../index";
import { MAY_HAVE_RUN, type JsonObject } from "../internal";

/** A tool call, or a question to the user, which is shown as a call of the tool `question`. */
export interface ToolPart {
  type: "tool";
  id: string;
  name: string;
  state: "running" | "waiting" | "done" | "failed" | "denied";
  /** What the user was asked for, if the run has paused here. */
  asks?: "approval" | "answer";
  input?: JsonObject;
  output?: Json;
  error?: string;
}

/** Anything else that is shown. One with the `name` and `id` of an earlier one replaces it. */
export interface DataPart {
  type: "data";
  name: "progress" | "result" | "approval" | "effects";
  id: string;
  data: JsonObject;
}

export interface TextPart {
  type: "text" | "reasoning";
  text: string;
}

export interface SourcePart {
  type: "source";
  url: string;
  title?: string;
}

/** A `step` comes before the parts of each model request, and before the calls that a pause waits for. */
export type Part = { type: "step" } | TextPart | ToolPart | DataPart | SourcePart;

export interface Ending {
  status: "paused" | "done" | "stopped" | "failed";
  /** With `failed`: only the error's code, since its message may name tools, hosts and data. */
  code?: string;
}

export interface Reply {
  id: string;
  status: "running" | Ending["status"];
  code?: string;
  parts: Part[];
  /** Absent until the run has begun. */
  runId?: string;
  /** How often the run has been resumed from a pause. */
  resumes: number;
}

/** `keep` withdraws every part after that many, as when a model's reply breaks off and another takes its place. */
export type Change = { at: number; part: Part } | { at: number; text: string } | { keep: number } | Ending;

/** Parts are replaced and never changed, so a copy of the list is a snapshot. */
export function applyChange(reply: Reply, change: Change): void {
  const { parts } = reply;
  if ("text" in change) {
    const { type, text } = parts[change.at] as TextPart;
    parts[change.at] = { type, text: text + change.text };
  } else if ("part" in change) parts[change.at] = change.part;
  else if ("keep" in change) parts.length = change.keep;
  else Object.assign(reply, change);
}

/** Adds a change to those that wait to be sent, and joins it to the last if both add to one text. */
export function enqueue(queue: Change[], change: Change): void {
  const last = queue.at(-1);
  if (last && "text" in last && "text" in change && last.at === change.at)
    queue[queue.length - 1] = { at: last.at, text: last.text + change.text };
  else queue.push(change);
}

/** The changes that end a reply. Unless it has paused, no call is left running or waiting. */
export function closingChanges({ parts }: Reply, ending: Ending): Change[] {
  const closed = parts.flatMap((part, at): Change[] => {
    if (part.type !== "tool" || ending.status === "paused") return [];
    if (part.state === "waiting" && part.asks === "approval")
      return [{ at, part: { ...part, state: "denied" } }];
    if (part.state === "waiting") return [{ at, part: failed(part, "This question was not answered.") }];
    if (part.state !== "running") return [];
    return [{ at, part: ending.status === "done" ? { ...part, state: "done" } : failed(part) }];
  });
  return [...closed, ending];
}

export function failed(part: ToolPart, error = MAY_HAVE_RUN): ToolPart {
  return { ...part, state: "failed", error };
}

export const copyOf = (reply: Reply): Reply => ({ ...reply, parts: reply.parts.slice() });

/** A copy of the reply as it is once it has ended. */
export function closed(reply: Reply, ending: Ending): Reply {
  const copy = copyOf(reply);
  for (const change of closingChanges(reply, ending)) applyChange(copy, change);
  return copy;
}

/** A reply that is being written, and those who follow it. */
export class LiveReply {
  readonly followers = new Set<(change: Change) => void>();

  constructor(readonly reply: Reply) {}

  apply(change: Change): void {
    applyChange(this.reply, change);
    for (const follower of this.followers) follower(change);
  }
}

export const failureText = ({ code }: Pick<Reply, "code">): string => `The answer failed (${code}).`;
