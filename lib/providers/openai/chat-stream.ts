import type { CompletionUsage } from "openai/resources/completions";
import { callOf, isObject, parseObject } from "../../models/calls";
import type { Call, Delta } from "../../models/model";
import type { Collector } from "../http/api";
import { Failure } from "../http/failure";

// Compatible servers leave out, repeat and add fields, so these are looser than the SDK's types.

export interface ChatCall {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown };
}

interface ContentPart {
  type?: string;
  text?: string;
  thinking?: string | ContentPart[];
}

interface ChatMessage {
  content?: string | ContentPart[] | null;
  annotations?: { url_citation?: unknown }[] | null;
  refusal?: string | null;
  tool_calls?: ChatCall[] | null;
  [extra: string]: unknown;
}

interface Ending {
  finish_reason?: string | null;
  native_finish_reason?: string | null;
}

/** DeepSeek, Mistral and Kimi each have their own name for the tokens that were read from the cache. */
type Counts = Partial<CompletionUsage> &
  Partial<Record<"prompt_cache_hit_tokens" | "num_cached_tokens" | "cached_tokens", number>>;

interface Envelope<Choice> {
  id?: string;
  model?: string;
  system_fingerprint?: string;
  choices?: (Choice & Ending & { index?: number; error?: unknown })[];
  usage?: Counts | null;
  error?: unknown;
  x_groq?: { usage?: Counts | null; error?: unknown } | null;
}

export type ChatCompletion = Envelope<{ message?: ChatMessage }>;
export type ChatChunk = Envelope<{ delta?: ChatMessage }>;

export function textOf({ content }: ChatMessage): string {
  if (!Array.isArray(content)) return content ?? "";
  return content.map((part) => (part.type === "text" ? part.text : "")).join("");
}

/** Reasoning that is a part of `content`, as Mistral sends it. */
export function thinkingOf({ content }: ChatMessage): string {
  if (!Array.isArray(content)) return "";
  return content.map((part) => textOf({ content: part.thinking })).join("");
}

export function thoughtOf(message: ChatMessage): string {
  const thought = message.reasoning_content ?? message.reasoning;
  return typeof thought === "string" ? thought : thinkingOf(message);
}

interface Building extends Call {
  extras: Record<string, unknown>;
  /** The last piece of the arguments, as long as each piece has begun with the one before it. */
  latest: string | undefined;
}

export function collectChat(onDelta: (delta: Delta) => void): Collector<ChatCompletion, ChatChunk> {
  const message: ChatMessage = {};
  const calls: Building[] = [];
  const byIndex = new Map<number, Building>();
  let content = "";
  let thinking = "";
  let ending: Ending | undefined;
  let usage: ChatCompletion["usage"];
  /** Fragments of calls in other choices than the first. */
  const elsewhere: Parameters<typeof addFragment>[0][] = [];
  const names: Pick<ChatCompletion, "id" | "model" | "system_fingerprint"> = {};

  function addFragment({ index, id, function: named, ...extras }: ChatCall): void {
    const fragment = callOf(id, named?.name, named?.arguments);
    let call =
      index == null
        ? (calls.findLast((known) => fragment.id && known.id === fragment.id) ?? calls.at(-1))
        : byIndex.get(index);
    // A signature may come in a fragment of its own, under a new index.
    if (!call && !fragment.id && !fragment.name && !fragment.arguments) call = calls.at(-1);
    if (!call || startsAnother(call, fragment))
      calls.push((call = { id: "", name: "", arguments: "", extras: {}, latest: "" }));
    if (index != null && (fragment.id || fragment.name || fragment.arguments)) byIndex.set(index, call);
    call.id ||= fragment.id;
    call.name ||= fragment.name;
    call.arguments += fragment.arguments;
    if (fragment.arguments && call.latest !== undefined) {
      const repeats = call.latest === "{}" || fragment.arguments.startsWith(call.latest);
      call.latest = repeats ? fragment.arguments : undefined;
    }
    for (const [name, value] of Object.entries(extras)) call.extras[name] = value ?? call.extras[name];
  }

  return {
    push(chunk) {
      const choice = chunk.choices?.[0];
      const error = choice?.error ?? chunk.x_groq?.error;
      if (error) throw Failure.from(error);
      names.id ||= chunk.id;
      names.model ||= chunk.model;
      names.system_fingerprint ||= chunk.system_fingerprint;
      usage = chunk.usage ?? chunk.x_groq?.usage ?? usage;
      const others =
        chunk.choices?.flatMap((each) => (each.index ? (each.delta?.tool_calls ?? []) : [])) ?? [];
      elsewhere.push(...others);
      if (!choice || choice.index) return others.length > 0 ? undefined : "idle";
      const { delta, finish_reason, native_finish_reason } = choice;
      // A gateway may follow the real reason with a "stop" of its own.
      if (finish_reason && !(ending && finish_reason === "stop"))
        ending = { finish_reason, native_finish_reason };
      if (!delta) return "idle";
      for (const name in delta) {
        if (name === "tool_calls") delta.tool_calls?.forEach(addFragment);
        else if (name !== "content" && name !== "role")
          message[name] = extend(name, message[name], delta[name]);
      }
      const thought = thoughtOf(delta);
      if (thought) onDelta({ type: "thought", text: thought });
      thinking += thinkingOf(delta);
      const text = textOf(delta);
      if (!text) return thought || delta.tool_calls?.length || delta.refusal ? undefined : "idle";
      content += text;
      return onDelta({ type: "text", text });
    },

    end() {
      if (!ending) return undefined;
      if (ending.finish_reason === "tool_calls" && calls.length === 0) elsewhere.forEach(addFragment);
      const tool_calls = calls.map((call) => ({
        ...call.extras,
        id: call.id,
        function: { name: call.name, arguments: argumentsOf(call) },
      }));
      const parts = thinking
        ? [
            { type: "thinking", thinking },
            { type: "text", text: content },
          ]
        : content;
      const choices = [{ message: { ...message, content: parts, tool_calls }, ...ending }];
      return { ...names, choices, usage };
    },
  };
}

/** Some servers send all the arguments so far in each piece, or begin with an empty object as a placeholder. */
function argumentsOf({ arguments: joined, latest }: Building): string {
  return latest && latest !== joined && !parseObject(joined) && parseObject(latest) ? latest : joined;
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
