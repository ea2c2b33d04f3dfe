import { sha256 } from "../../hash";
import type { Target } from "../http/api";
import type { Body } from "../http/serialise";

const BREAKPOINT = { prompt_cache_breakpoint: { mode: "explicit" } };
const CACHE_CONTROL = { cache_control: { type: "ephemeral" } };
const EXPLICIT = { mode: "explicit" };
/** Prompts that begin alike get one key, which sends them to the machine that holds their cache entry. */
const KEYED_CHARS = 200;

let last: { start: string; key: string } | undefined;

/** The field that asks this server to cache the prompt up to a content part, if it needs asking. */
export function cacheMark({ quirks }: Target): object | undefined {
  if (quirks.has("no-cache-marks")) return undefined;
  if (quirks.has("cache-breakpoints")) return BREAKPOINT;
  return quirks.has("cache-control") ? CACHE_CONTROL : undefined;
}

/** Turns off OpenAI's own breakpoint at the end of the request, which charges for an entry that nothing reads. */
export function cacheFields(mark: object | undefined, system: string): Body | undefined {
  if (mark !== BREAKPOINT) return undefined;
  const start = system.slice(0, KEYED_CHARS);
  if (last?.start !== start) last = { start, key: sha256(start).slice(0, 32) };
  return { prompt_cache_options: EXPLICIT, prompt_cache_key: system ? last.key : undefined };
}

/** A message's content, which is text or a list of parts, with the mark on its last part. */
export function marked(content: unknown, textType: string, mark: object): object[] {
  const parts = Array.isArray(content) ? (content as object[]) : [{ type: textType, text: content }];
  return parts.with(-1, { ...parts.at(-1), ...mark });
}
