import { parseObject } from "../../models/calls";
import type { AssistantMessage, Message, UserMessage } from "../../models/model";
import { withoutReasoning } from "../../schema/reply/reasoning";
import type { Attachment, JsonObject } from "../../schema/types";
import { INTERRUPTED, type StoredTurn } from "./stored";

/** One message as a person would read it. */
export interface TranscriptEntry {
  /** `rewind` takes this. */
  id: string;
  role: "user" | "assistant";
  /** The user's own words, or the answer. An answer that is not text is the model's JSON. */
  content: string;
  media?: Attachment[];
  /** All the arguments of the call that the user's words came from. */
  args?: JsonObject;
  /** The names of the tools that were called on the way to this answer. */
  tools?: string[];
  status?: "paused" | "interrupted";
}

/** The first release kept refused answers, and the requests for their repair. */
const isRepair = (message: Message | undefined): boolean =>
  message?.role === "user" && message.content.startsWith("That answer was not accepted:");

/** A call's message is its arguments as JSON. The user's words are `message`, or else the first string. */
function said({ content, media }: UserMessage, isCall: boolean): Omit<TranscriptEntry, "id"> {
  const args = isCall && content.startsWith("{") ? parseObject(content) : undefined;
  const words = [args?.message, ...Object.values(args ?? {})].find((value) => typeof value === "string");
  return { role: "user", content: words ?? content, ...(media && { media }), ...(args && { args }) };
}

function answered(replies: AssistantMessage[]): Omit<TranscriptEntry, "id"> {
  const tools = replies.flatMap(({ calls = [] }) => calls.map(({ name }) => name));
  const texts = replies.map(({ content }) =>
    (withoutReasoning(content) ?? "").replace(INTERRUPTED, "").trim(),
  );
  return { role: "assistant", content: texts.filter(Boolean).join("\n\n"), ...(tools[0] && { tools }) };
}

export function entriesOf(turn: StoredTurn, index: number): TranscriptEntry[] {
  const { messages, origin, status, guarded } = turn;
  if (origin === "rewind") return [];
  const entries: Omit<TranscriptEntry, "id">[] = [];
  const replies: AssistantMessage[] = [];
  for (const [at, message] of messages.entries()) {
    if (message.role === "tool" || (at > 0 && isRepair(message)) || isRepair(messages[at + 1])) continue;
    if (message.role === "assistant")
      replies.push(guarded && message.calls?.length ? { ...message, content: "" } : message);
    else {
      if (replies.length > 0) entries.push(answered(replies.splice(0)));
      entries.push(said(message, at === 0 && origin !== "import"));
    }
  }
  if (replies.length > 0)
    entries.push({ ...answered(replies), ...(status && status !== "intercepted" && { status }) });
  // Turns that the first release stored have no id.
  const id = turn.id ?? `turn-${index}`;
  return entries.map((entry, at) => ({ id: at === 0 ? id : `${id}:${at}`, ...entry }));
}
