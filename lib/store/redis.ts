import { randomBytes } from "node:crypto";
import type * as IORedis from "ioredis";
import { LlmethodError, messageOf, missingPeer, refuse } from "../errors";
import { endOf, isForever, lifetimeOf } from "./arguments";
import { checkConnection, isClient, unreachable, type RedisConnection } from "./connection";
import type { Store } from "./store";

/** The number is the version of the layout. */
const PREFIX = "llmethod:store:1:";
const RETRY_MS = 250;
/** How long commands wait for a Redis that was reachable before. */
const OUTAGE_MS = 30_000;
/** Each entry of a log begins with a random id, of this many characters. */
const ID_CHARS = 12;

/** ARGV[1] is a lifetime, or empty for none. A lifetime of 0 removes the key. */
const EXPIRE = `if ARGV[1] == "" then redis.call("PERSIST", KEYS[1]) else redis.call("PEXPIRE", KEYS[1], ARGV[1]) end`;

const scripts = {
  get: `return redis.call("GET", KEYS[1])`,
  set: `redis.call("SET", KEYS[1], ARGV[2]) ${EXPIRE}`,
  // After a broken connection, a client sends again the commands that had no reply. The id shows if one had arrived.
  append: `
    if redis.call("LPOS", KEYS[1], ARGV[2], "RANK", -1, "MAXLEN", 1000) then return end
    redis.call("RPUSH", KEYS[1], ARGV[2]) ${EXPIRE}`,
  read: `return redis.call("LRANGE", KEYS[1], ARGV[1], ARGV[2])`,
  delete: `redis.call("DEL", KEYS[1])`,
  claim: `
    if (redis.call("GET", KEYS[1]) or ARGV[2]) ~= ARGV[2] then return 0 end
    redis.call("SET", KEYS[1], ARGV[2]) ${EXPIRE}
    return 1`,
};

type Send = (script: keyof typeof scripts, args: string[]) => Promise<unknown>;

/** What ioredis's clients and BullMQ's adapters for other clients have. */
interface Client {
  defineCommand(name: string, definition: { lua: string; numberOfKeys: number }): void;
  runCommand?(name: string, args: string[]): Promise<unknown>;
}

function sendThrough(client: Client): Send {
  if (typeof client.defineCommand !== "function") {
    refuse("redisStore", "this client cannot run our scripts. Pass an ioredis client, or a redis:// URL.");
  }
  for (const [script, lua] of Object.entries(scripts)) {
    client.defineCommand(`llmethod_store_${script}`, { lua, numberOfKeys: 1 });
  }
  const commands = client as object as Record<string, (...args: string[]) => Promise<unknown>>;
  return (script, args) =>
    client.runCommand?.(`llmethod_store_${script}`, args) ?? commands[`llmethod_store_${script}`]!(...args);
}

/** A connection of our own. It opens on first use, and keeps the process alive only while a command waits. */
function sendThroughOwn(connection: RedisConnection): Send {
  let Redis: typeof IORedis.Redis;
  try {
    ({ Redis } = require("ioredis") as typeof IORedis);
  } catch (error) {
    throw missingPeer("ioredis", "redisStore()", error);
  }
  const { url, ...given } = (typeof connection === "string" ? { url: connection } : connection) as {
    url?: string;
  };
  let waiting = 0;
  let reachedBefore = false;
  let lastError: unknown;
  const settings = {
    ...given,
    lazyConnect: true,
    maxRetriesPerRequest: null,
    retryStrategy: (tries: number) =>
      reachedBefore && waiting > 0 && tries * RETRY_MS <= OUTAGE_MS ? RETRY_MS : null,
  };
  const client = url === undefined ? new Redis(settings) : new Redis(url, settings);
  client.on("error", (error) => (lastError = error)).on("ready", () => (reachedBefore = true));
  const send = sendThrough(client);

  return async (script, args) => {
    if (waiting++ === 0) client.stream?.ref();
    // A failure to connect also rejects the command.
    if (client.status === "end") client.connect().catch(() => undefined);
    try {
      return await send(script, args);
    } catch (error) {
      throw client.status === "ready" ? error : unreachable(lastError ?? error);
    } finally {
      if (--waiting === 0) client.stream?.unref();
    }
  };
}

/** A store in Redis 6.2 or later, for processes on many machines. It has nothing to close. */
export function redisStore(connection: RedisConnection): Store {
  checkConnection(connection, "redisStore");
  const send = isClient(connection) ? sendThrough(connection as Client) : sendThroughOwn(connection);

  // Texts are written as JSON, which keeps what UTF-8 cannot, such as a lone surrogate.
  async function run<T>(script: keyof typeof scripts, key: string, ...args: string[]): Promise<T> {
    try {
      return (await send(script, [PREFIX + JSON.stringify(key).slice(1, -1), ...args])) as T;
    } catch (error) {
      if (error instanceof LlmethodError) throw error;
      throw new LlmethodError("setup", `the store in Redis failed: ${messageOf(error)}`);
    }
  }
  const lifetime = (ttlMs: number | undefined): string => (isForever(ttlMs) ? "" : String(lifetimeOf(ttlMs)));

  return {
    async get(key) {
      const text = await run<string | null>("get", key);
      return text === null ? undefined : (JSON.parse(text) as string);
    },
    async set(key, value, ttlMs) {
      await run("set", key, lifetime(ttlMs), JSON.stringify(value));
    },
    async append(key, entry, ttlMs) {
      const id = randomBytes(ID_CHARS).toString("base64").slice(0, ID_CHARS);
      await run("append", key, lifetime(ttlMs), id + JSON.stringify(entry));
    },
    async read(key, from = 0, count) {
      const end = endOf(from, count);
      const entries = end === from ? [] : await run<string[]>("read", key, String(from), String(end - 1));
      return entries.map((entry) => JSON.parse(entry.slice(ID_CHARS)) as string);
    },
    async delete(key) {
      await run("delete", key);
    },
    claim: async (key, owner, ttlMs) =>
      (await run("claim", key, lifetime(ttlMs), JSON.stringify(owner))) === 1,
  };
}
