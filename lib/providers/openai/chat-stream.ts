import type { CompletionUsage } from "openai/resources/completions";
import { callOf, isObject, parseObject } from "../../models/calls";
import type { Call, Delta } from "../../models/model";
import { Failure, type Collector } from "../http/api";

// Compatible servers leave out, repeat and add fields, so these are looser than the SDK's types.

interface ChatCall {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown };
}

interface ChatMessage {
  content?: string | { type?: string; text?: string }[] | null;
  refusal?: string | null;
  tool_calls?: ChatCall[] | null;
  [extra: string]: unknown;
}

interface Envelope<Choice> {
  choices?: (Choice & { index?: number; finish_reason?: string | null; error?: unknown })[];
  usage?: Partial<CompletionUsage> | null;
  error?: unknown;
}

export type ChatCompletion = Envelope<{ message?: ChatMessage }>;
export type ChatChunk = Envelope<{ delta?: ChatMessage }>;

export function textOf({ content }: ChatMessage): string {
  if (!Array.isArray(content)) return content ?? "";
  return content.map((part) => (part.type === "text" ? part.text : "")).join("");
}

export function thoughtOf(message: ChatMessage): string {
  const thought = message.reasoning_content ?? message.reasoning;
  return typeof thought === "string" ? thought : "";
}

type Building = Call & { extras: Record<string, unknown> };

export function collectChat(onDelta: (delta: Delta) => void): Collector<ChatCompletion, ChatChunk> {
  const message: ChatMessage = {};
  const calls: Building[] = [];
  const byIndex = new Map<number, Building>();
  let content = "";
  let ending: string | undefined;
  let usage: ChatCompletion["usage"];

  function addFragment({ index, id, function: named, ...extras }: ChatCall): void {
    const fragment = callOf(id, named?.name, named?.arguments);
    let call =
      index == null
        ? (calls.findLast((known) => fragment.id && known.id === fragment.id) ?? calls.at(-1))
        : byIndex.get(index);
    // A signature may come in a fragment of its own, under a new index.
    if (!call && !fragment.id && !fragment.name && !fragment.arguments) call = calls.at(-1);
    if (call && isRepeat(call, fragment)) return;
    if (!call || startsAnother(call, fragment))
      calls.push((call = { id: "", name: "", arguments: "", extras: {} }));
    if (index != null && (fragment.id || fragment.name || fragment.arguments)) byIndex.set(index, call);
    call.id ||= fragment.id;
    call.name ||= fragment.name;
    call.arguments += fragment.arguments;
    for (const [name, value] of Object.entries(extras)) call.extras[name] = value ?? call.extras[name];
  }

  return {
    push(chunk) {
      const choice = chunk.choices?.[0];
      if (chunk.error ?? choice?.error) throw Failure.from(chunk.error ?? choice?.error);
      usage = chunk.usage ?? usage;
      if (!choice || choice.index) return;
      ending = choice.finish_reason || ending;
      const { delta } = choice;
      if (!delta) return;
      for (const name in delta) {
        if (name === "tool_calls") delta.tool_calls?.forEach(addFragment);
        else if (name !== "content" && name !== "role")
          message[name] = extend(name, message[name], delta[name]);
      }
      const thought = thoughtOf(delta);
      if (thought) onDelta({ type: "thought", text: thought });
      const text = textOf(delta);
      if (!text) return;
      content += text;
      onDelta({ type: "text", text });
    },

    end(done) {
      if (!ending && !done) return undefined;
      const tool_calls = calls.map(({ id, extras, ...named }) => ({ ...extras, id, function: named }));
      return { choices: [{ message: { ...message, content, tool_calls }, finish_reason: ending }], usage };
    },
  };
}

/** Some servers send a finished call once more at the end. */
function isRepeat(call: Call, fragment: Call): boolean {
  const same =
    fragment.id === call.id && fragment.name === call.name && fragment.arguments === call.arguments;
  return same && fragment.id !== "" && parseObject(call.arguments) !== undefined;
}

/** An index cannot be trusted to tell calls apart: some servers send none, and others always send 0. */
function startsAnother(call: Call, fragment: Call): boolean {
  if (!fragment.name || !call.name) return false;
  if (fragment.name !== call.name) return true;
  const newId = fragment.id !== "" && call.id !== "" && fragment.id !== call.id;
  if (call.arguments === "") return newId;
  return (newId || fragment.arguments.startsWith("{")) && parseObject(call.arguments) !== undefined;
}

/** Adds a piece of a field that we do not know: text and lists grow, and anything else is replaced. */
function extend(name: string, whole: unknown, piece: unknown): unknown {
  if (whole == null || piece == null) return piece ?? whole;
  if (typeof whole === "string" && /^(reasoning|refusal|text$|summary$|thinking$)/.test(name))
    return whole + piece;
  if (!Array.isArray(whole) || !Array.isArray(piece)) return piece === "" ? whole : piece;
  for (const item of piece) {
    // OpenRouter sends each of its `reasoning_details` in pieces that share a type and an index.
    const last: unknown = whole.at(-1);
    const continues = isObject(last) && isObject(item) && !("data" in item) && item.index !== undefined;
    if (continues && last.index === item.index && last.type === item.type) {
      for (const key in item) Object.assign(last, { [key]: extend(key, last[key], item[key]) });
    } else whole.push(item);
  }
  return whole;
}
