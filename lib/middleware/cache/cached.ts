import { LlmethodError, messageOf, noUsage } from "../../errors";
import { parseObject } from "../../models/calls";
import { identityOf } from "../../models/identity";
import { memo, memoMessage } from "../../models/memo";
import type { Model, ModelRequest, Reply } from "../../models/model";

/** A key-value store in the style of Keyv. A `Map` will do. */
export interface Store {
  get(key: string): unknown;
  set(key: string, value: string, ttlMs?: number): unknown;
  delete(key: string): unknown;
}

export interface CacheOptions {
  /** How long a reply is kept. Default seven days. */
  ttlMs?: number;
  /** Defaults to `llmethod/replies` in `XDG_CACHE_HOME`, or else in `~/.cache`. */
  dir?: string;
  /** The most that `dir` may hold; the oldest replies go first. Default 100 MB. */
  maxBytes?: number;
  /** Keeps replies here, and not on disk. */
  store?: Store;
}

export type CacheOption = boolean | CacheOptions | Store;

const VERSION = 1;
const SETTINGS = ["ttlMs", "dir", "maxBytes", "store"];
const DEFAULT_TTL_MS = 7 * 24 * 60 * 60 * 1000;
const DEFAULT_MAX_BYTES = 100_000_000;

interface Entry {
  version: typeof VERSION;
  savedAt: number;
  reply: Omit<Reply, "usage" | "discard">;
}

/** Answers a request that it has seen before from the cache, at no cost in tokens. */
export function cached(model: Model, cache: true | CacheOptions | Store): Model {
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

  return {
    id: model.id,
    get endpoint() {
      return model.endpoint;
    },
    async reply(request) {
      const key = keyOf(model, request);
      const discard = async (): Promise<void> => void (await tolerate(() => store.delete(key)));
      const entry = parseObject(String(await tolerate(() => store.get(key)))) as Entry | undefined;
      request.signal?.throwIfAborted();
      if (entry?.version === VERSION && Date.now() - entry.savedAt < ttlMs) {
        return { ...entry.reply, usage: noUsage(), discard };
      }
      const reply = await model.reply(request);
      if (reply.finish !== "stop") return reply;
      const { usage, discard: discardInner, ...kept } = reply;
      const text = JSON.stringify({ version: VERSION, savedAt: Date.now(), reply: kept } satisfies Entry);
      await tolerate(() => store.set(key, text, Number.isFinite(ttlMs) ? ttlMs : undefined));
      return { ...reply, discard: () => discard().then(discardInner) };
    },
  };
}

function isStore(value: unknown): value is Store {
  return (["get", "set", "delete"] as const).every(
    (name) => typeof (value as Store | null)?.[name] === "function",
  );
}

function sha256(text: string): string {
  return (require("node:crypto") as typeof import("node:crypto"))
    .createHash("sha256")
    .update(text)
    .digest("hex");
}

const digestOf = (part: object): string => sha256(JSON.stringify(part));
const [digest, digestMessage] = [memo(digestOf), memoMessage(digestOf)];

function keyOf(model: Model, request: ModelRequest): string {
  const { system, messages, tools, result, temperature, maxTokens, providerOptions } = request;
  const parts = [messages.map(digestMessage), digest(tools), result && digest(result)];
  const asked = [model.id, model.endpoint, identityOf(model)];
  return sha256(JSON.stringify([asked, system, parts, temperature, maxTokens, providerOptions]));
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
