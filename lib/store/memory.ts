import { refuse } from "../errors";
import { checkSettings } from "../settings";
import { endOf, expiryOf } from "./arguments";
import type { Store } from "./store";

export interface MemoryStoreOptions {
  /** A value or log is forgotten this long after it was last written. Default: never. */
  ttlMs?: number;
  /** Past this many values and logs, those written longest ago are forgotten. Default: no limit. */
  maxKeys?: number;
}

/** A map whose entries expire. It uses no timer: expired entries are dropped as new ones are added. */
class ExpiringMap<T> {
  /** In the order of their last write. */
  readonly #entries = new Map<string, { value: T; expires: number }>();
  #writesUntilSweep = 0;
  /** Kept between writes, since a new iterator would step over every deleted entry. */
  #oldestKeys = this.#entries.keys();

  constructor(private readonly maxKeys = Infinity) {}

  get(key: string): T | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.expires > Date.now() ? entry.value : undefined;
  }

  set(key: string, value: T, expires: number): void {
    this.#entries.delete(key);
    const now = Date.now();
    if (expires > now) this.#entries.set(key, { value, expires });
    while (this.#entries.size > this.maxKeys) this.#entries.delete(this.#oldestKeys.next().value!);
    // One sweep for as many writes as there are entries keeps the cost of a write constant on average.
    if (--this.#writesUntilSweep >= 0) return;
    for (const [each, entry] of this.#entries) if (entry.expires <= now) this.#entries.delete(each);
    this.#writesUntilSweep = this.#entries.size;
    this.#oldestKeys = this.#entries.keys();
  }

  delete(key: string): void {
    this.#entries.delete(key);
  }
}

/** A store in this process's memory. The limits never apply to a claim, which lasts as long as its owner asked. */
export function memoryStore(options: MemoryStoreOptions = {}): Store {
  checkSettings("memoryStore", options, ["ttlMs", "maxKeys"]);
  const { ttlMs: maxTtlMs = Infinity, maxKeys = Infinity } = options;
  if (!(maxTtlMs > 0 && maxKeys >= 1))
    refuse("memoryStore", '"ttlMs" and "maxKeys" must be positive numbers.');
  const data = new ExpiringMap<string | string[]>(maxKeys);
  const owners = new ExpiringMap<string>();

  const write = (key: string, value: string | string[], expires: number): void =>
    data.set(key, value, Math.min(expires, expiryOf(maxTtlMs)));
  const logOf = (key: string): string[] => {
    const log = data.get(key);
    return Array.isArray(log) ? log : [];
  };

  return {
    async get(key) {
      const value = data.get(key);
      return typeof value === "string" ? value : undefined;
    },
    set: async (key, value, ttlMs) => write(key, value, expiryOf(ttlMs)),
    async append(key, entry, ttlMs) {
      const expires = expiryOf(ttlMs);
      const log = logOf(key);
      log.push(entry);
      write(key, log, expires);
    },
    read: async (key, from = 0, count) => logOf(key).slice(from, endOf(from, count)),
    delete: async (key) => data.delete(key),
    async claim(key, owner, ttlMs) {
      if ((owners.get(key) ?? owner) !== owner) return false;
      owners.set(key, owner, expiryOf(ttlMs));
      return true;
    },
  };
}
