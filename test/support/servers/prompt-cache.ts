import { createHash } from "node:crypto";
import type { InputTokens, Wire } from "./wire";

/** A prefix of the prompt that ends with one tool list, text or other block. */
interface Prefix {
  hash: string;
  tokens: number;
  marked: boolean;
  /** It ends with a user's message or a tool's result. */
  input: boolean;
}

const MIN_TOKENS = 1024;
const MAX_WRITES = 4;
const ANTHROPIC_LOOKBACK = 20;
const MARKS = ["cache_control", "prompt_cache_breakpoint"];

/** From GPT-5.6 on, OpenAI caches only at breakpoints, and charges for writing. */
export const hasBreakpoints = (model: string): boolean => /^gpt-(5\.[6-9]|[6-9])/.test(model);

/** The cost in tokens of plain input, at both vendors' rates: 0.1 for a read, and 1.25 for a write. */
export function billOf({ total, read, written }: InputTokens): number {
  return total - read - written + read * 0.1 + written * 1.25;
}

/** The vendors' documented rules for prompt caching. A token is four characters, and no entry expires. */
export class PromptCache {
  readonly #entries = new Set<string>();

  use(body: Wire, vendor: "openai" | "anthropic"): InputTokens {
    const prefixes = prefixesOf(body);
    const { readable, writable, free } = (vendor === "openai" ? openaiRules : anthropicRules)(body, prefixes);
    const read = readable.findLast(({ hash }) => this.#entries.has(hash))?.tokens ?? 0;
    const kept = writable.filter(({ tokens }) => tokens >= MIN_TOKENS);
    for (const { hash } of kept) this.#entries.add(hash);
    const written = free ? 0 : Math.max(0, (kept.at(-1)?.tokens ?? 0) - read);
    return { total: prefixes.at(-1)!.tokens, read, written };
  }
}

function openaiRules(body: Wire, prefixes: Prefix[]) {
  if (!hasBreakpoints(body.model)) return { readable: prefixes, writable: prefixes, free: true };
  // Implicit mode adds a breakpoint after the newest input, and can read those of earlier turns.
  const implicit = body.prompt_cache_options?.mode !== "explicit";
  const newest = prefixes.findLast(({ input }) => input);
  return {
    readable: prefixes.filter(({ marked, input }) => marked || (implicit && input)),
    writable: prefixes
      .filter((prefix) => prefix.marked || (implicit && prefix === newest))
      .slice(-MAX_WRITES),
    free: false,
  };
}

function anthropicRules(body: Wire, prefixes: Prefix[]) {
  if (body.cache_control) prefixes.at(-1)!.marked = true;
  const nearMark = (_: Prefix, index: number) =>
    prefixes.slice(index, index + ANTHROPIC_LOOKBACK).some(({ marked }) => marked);
  return {
    readable: prefixes.filter(nearMark),
    writable: prefixes.filter(({ marked }) => marked),
    free: false,
  };
}

function prefixesOf(body: Wire): Prefix[] {
  const prefixes: Prefix[] = [];
  function add(role: string, block: Wire): void {
    if (!block) return;
    const text =
      typeof block === "string"
        ? block
        : (block.text ?? JSON.stringify(block, (key, value) => (MARKS.includes(key) ? undefined : value)));
    const last = prefixes.at(-1);
    prefixes.push({
      hash: createHash("sha256")
        .update(`${last?.hash ?? body.model} ${role} ${text}`)
        .digest("base64"),
      tokens: (last?.tokens ?? 0) + Math.ceil(text.length / 4),
      marked: MARKS.some((mark) => block[mark]),
      input: role === "user" || role === "tool",
    });
  }
  const addAll = (role: string, content: Wire) => [content].flat().forEach((block) => add(role, block));

  addAll("tools", body.tools);
  add("format", body.text?.format ?? body.response_format ?? body.output_config?.format);
  addAll("system", body.instructions ?? body.system);
  for (const item of body.input ?? body.messages) {
    if (item.role) addAll(item.role === "developer" ? "system" : item.role, item.content);
    else addAll(item.output ? "tool" : "assistant", item.output ?? item);
    add("assistant", item.tool_calls);
  }
  return prefixes;
}
