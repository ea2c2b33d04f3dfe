import { LlmethodError, messageOf, noUsage } from "../../errors";
import { sha256 } from "../../hash";
import { parseObject } from "../../models/calls";
import { identityOf } from "../../models/identity";
import { memo, memoMessage } from "../../memo";
import type { Message, Reply } from "../../models/model";
import type { Middleware, Request } from "../../run/middleware";
import type { CacheStore } from "./cache-store";

export interface CacheOptions {
  /** How long a reply is kept. Default seven days. */
  ttlMs?: number;
  /** Defaults to `llmethod/replies` in `XDG_CACHE_HOME`, or else in `~/.cache`. */
  dir?: string;
  /** The most that `dir` may hold; the oldest replies go first. Default 100 MB. */
  maxBytes?: number;
  /** Keeps replies here, and not on disk. */
  store?: CacheStore;
}

type CacheOption = boolean | CacheOptions | CacheStore;

const VERSION = 1;
const SETTINGS = ["ttlMs", "dir", "maxBytes", "store"];
const DEFAULT_TTL_MS = 7 * 24 * 60 * 60 * 1000;
const DEFAULT_MAX_BYTES = 100_000_000;

interface Entry {
  version: typeof VERSION;
  savedAt: number;
  reply: Omit<Reply, "usage" | "discard">;
}

export interface CacheOptionsOfRun {
  /** Keep replies, and reuse them for identical requests. */
  cache?: CacheOption;
}

/** Answers a request that it has seen before from the cache, at no cost in tokens. */
export const cache: Middleware<CacheOptionsOfRun> = {
  async request(request, next, run) {
    const { store, ttlMs } = settingsOf(run.options.cache as Exclude<CacheOption, false>);
    if (request.secrets) return next(request);
    const key = keyOf(request);
    const discard = async (): Promise<void> => void (await tolerate(() => store.delete(key)));
    const entry = parseObject(String(await run.race(tolerate(() => store.get(key))))) as Entry | undefined;
    if (entry?.version === VERSION && Date.now() - entry.savedAt < ttlMs)
      return { ...entry.reply, usage: noUsage(), discard };
    const reply = await next(request);
    if (reply.finish !== "stop") return reply;
    const { usage, response, discard: discardInner, ...kept } = reply;
    const text = JSON.stringify({ version: VERSION, savedAt: Date.now(), reply: kept } satisfies Entry);
    await run.race(tolerate(() => store.set(key, text, Number.isFinite(ttlMs) ? ttlMs : undefined)));
    return { ...reply, discard: () => discard().then(discardInner) };
  },
};

function settingsOf(cache: true | CacheOptions | CacheStore): { store: CacheStore; ttlMs: number } {
  const options: CacheOptions = cache === true ? {} : isStore(cache) ? { store: cache } : cache;
  const { ttlMs = DEFAULT_TTL_MS, maxBytes = DEFAULT_MAX_BYTES, dir } = options;
  if (typeof options !== "object" || (options.store && !isStore(options.store)) || "get" in options) {
    throw new LlmethodError(
      "setup",
      "cache must be a boolean, options, or a store with get, set and delete.",
    );
  }
  const unknown = Object.keys(options).find((key) => !SETTINGS.includes(key));
  if (unknown) {
    throw new LlmethodError("setup", `cache has no setting "${unknown}". It has ${SETTINGS.join(", ")}.`);
  }
  if (!(ttlMs > 0 && maxBytes > 0)) {
    throw new LlmethodError("setup", "cache.ttlMs and cache.maxBytes must be positive numbers.");
  }
  const store = options.store ?? (require("./disk") as typeof import("./disk")).diskStore({ dir, maxBytes });
  return { store, ttlMs };
}

function isStore(value: unknown): value is CacheStore {
  return (["get", "set", "delete"] as const).every(
    (name) => typeof (value as CacheStore | null)?.[name] === "function",
  );
}

const digestOf = (part: object): string => sha256(JSON.stringify(part));
const digest = memo(digestOf);
/** A message's own digest, and that of the conversation before it and through it, where it was last seen. */
const linkOf = memoMessage<{ own: string; before?: string; through?: string }>((message) => ({
  own: digestOf(message),
}));

/** The digests form a chain, so a request that adds to an earlier one hashes only what it adds. */
function digestMessages(messages: readonly Message[]): string {
  return messages.reduce((before, message) => {
    const link = linkOf(message);
    if (link.before !== before) Object.assign(link, { before, through: sha256(before + link.own) });
    return link.through!;
  }, "");
}

function keyOf(request: Request): string {
  const { model, system, messages, tools, result, temperature, maxTokens, providerOptions } = request;
  const parts = [digestMessages(messages), digest(tools), result && digest(result)];
  const asked = [model.id, model.endpoint, identityOf(model)];
  return sha256(
    JSON.stringify([
      asked,
      system,
      parts,
      temperature,
      maxTokens,
      providerOptions,
      request.toolChoice,
      request.reasoning,
    ]),
  );
}

let warned = false;

/** A full disk or an absent Redis must not cost the caller a reply. */
async function tolerate(action: () => unknown): Promise<unknown> {
  try {
    return await action();
  } catch (error) {
    if (!warned) console.warn(`llmethod: the cache failed, so calls go on without it: ${messageOf(error)}`);
    warned = true;
    return undefined;
  }
}
