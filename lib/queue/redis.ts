import type * as Bull from "bullmq";
import type { RateLimit } from "../index";
import { checkConnection, isClient, missingPeer, refuse, unreachable } from "../internal";
import type { EndedJob } from "./format";
import type { QueueOptions } from "./options";

/** Fields that we add to BullMQ's hash of a job. They expire with it, and so does the journal, in its logs. */
const OWNER = "llmethodOwner";
const ABORTED = "llmethodAborted";
/** Followed by the id of a call that waits for the job. */
const WAITER = "llmethodWaiter:";
const ANSWERED = "llmethod:answered";
/** Followed by the id of a named call's first job. It holds the id of the call's latest job, which outlasts the first. */
const LATEST = "llmethod:latest:";
/** Followed by the same id. It holds the call's latest job for as long as beginning again could repeat an effect. */
const UNFINISHED = "llmethod:unfinished:";
/** Redis's own clock, in milliseconds, which all workers share. */
const NOW = `local time = redis.call("TIME") local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

const scripts = {
  /** Keys: job, lock, journal. Shuts out every earlier worker, and gives what they saved. */
  claim: `
    if redis.call("GET", KEYS[2]) ~= ARGV[1] then return false end
    redis.call("HSET", KEYS[1], "${OWNER}", ARGV[1])
    return {redis.call("HEXISTS", KEYS[1], "${ABORTED}"), redis.call("LRANGE", KEYS[3], 0, -1)}`,
  /** Keys: job, lock, journal. A restart of Redis may have lost a line, and a reconnection may repeat one. */
  save: `
    if redis.call("HGET", KEYS[1], "${OWNER}") ~= ARGV[1] then return "lost" end
    if ARGV[2] == "0" then redis.call("DEL", KEYS[3])
    elseif redis.call("LLEN", KEYS[3]) ~= tonumber(ARGV[2]) then return "gap" end
    redis.call("RPUSH", KEYS[3], ARGV[3])
    return redis.call("HEXISTS", KEYS[1], "${ABORTED}") == 1 and "aborted" or "held"`,
  /** Adds a waiter, and says whether the job has yet to end. */
  join: `
    if redis.call("EXISTS", KEYS[1]) == 0 or redis.call("HEXISTS", KEYS[1], "finishedOn") == 1 then return 0 end
    redis.call("HSET", KEYS[1], "${WAITER}" .. ARGV[1], 1)
    redis.call("HDEL", KEYS[1], "${ABORTED}")
    return 1`,
  /** Removes a waiter, and aborts the job if that was the last. */
  leave: `
    if redis.call("HDEL", KEYS[1], "${WAITER}" .. ARGV[1]) == 0 then return end
    for _, field in ipairs(redis.call("HKEYS", KEYS[1])) do
      if string.find(field, "${WAITER}", 1, true) == 1 then return end
    end
    redis.call("HSET", KEYS[1], "${ABORTED}", 1)`,
  /** Keys: the set of the jobs that have acted on a person's answers. It outlasts them, and holds only their ids. */
  markAnswered: `redis.call("SADD", KEYS[1], ARGV[1])`,
  /** Keys: that set, and a job. */
  hasExpired: `return redis.call("SISMEMBER", KEYS[1], ARGV[1]) - redis.call("EXISTS", KEYS[2])`,
  /** Keys: a call's latest job, and that job. It leaves alone what `expireLatest` may have set. */
  setLatest: `
    if redis.call("HEXISTS", KEYS[2], "finishedOn") == 1 or redis.call("GET", KEYS[1]) == ARGV[1] then return end
    redis.call("SET", KEYS[1], ARGV[1])`,
  expireLatest: `redis.call("SET", KEYS[1], ARGV[1], "PX", ARGV[2])`,
  get: `return redis.call("GET", KEYS[1])`,
  set: `redis.call("SET", KEYS[1], ARGV[1])`,
  remove: `redis.call("DEL", KEYS[1])`,
  lastEvent: `
    local last = redis.call("XREVRANGE", KEYS[1], "+", "-", "COUNT", 1)[1]
    return last and last[1] or "0-0"`,
  /**
   * Keys: the ids of the requests in the window, scored by when they leave it; and a hash of their tokens, with the
   * sum. Arguments: id, tokens, most requests, most tokens, span. Gives 0 if it has booked, or else the wait.
   */
  book: `
    ${NOW}
    local tokens, span = tonumber(ARGV[2]), tonumber(ARGV[5])
    for _, id in ipairs(redis.call("ZRANGEBYSCORE", KEYS[1], "-inf", now)) do
      redis.call("HINCRBY", KEYS[2], "sum", 0 - (redis.call("HGET", KEYS[2], id) or 0))
      redis.call("HDEL", KEYS[2], id)
      redis.call("ZREM", KEYS[1], id)
    end
    local count, sum = redis.call("ZCARD", KEYS[1]), tonumber(redis.call("HGET", KEYS[2], "sum") or 0)
    if count > 0 and (count >= tonumber(ARGV[3]) or sum + tokens > tonumber(ARGV[4])) then
      return redis.call("ZRANGE", KEYS[1], 0, 0, "WITHSCORES")[2] - now
    end
    redis.call("ZADD", KEYS[1], now + span, ARGV[1])
    if redis.call("HSETNX", KEYS[2], ARGV[1], tokens) == 1 then redis.call("HINCRBY", KEYS[2], "sum", tokens) end
    local keep = math.max(span, redis.call("PTTL", KEYS[1]))
    redis.call("PEXPIRE", KEYS[1], keep)
    redis.call("PEXPIRE", KEYS[2], keep)
    return 0`,
  /** Keys: those of `book`. Arguments: id, the tokens used or 0 if they are unknown, the most time left in the window. */
  settle: `
    ${NOW}
    local leaves = redis.call("ZSCORE", KEYS[1], ARGV[1])
    if not leaves then return end
    redis.call("ZADD", KEYS[1], math.min(tonumber(leaves), now + ARGV[3]), ARGV[1])
    if ARGV[2] == "0" then return end
    redis.call("HINCRBY", KEYS[2], "sum", ARGV[2] - redis.call("HGET", KEYS[2], ARGV[1]))
    redis.call("HSET", KEYS[2], ARGV[1], ARGV[2])`,
};

/** Whether a worker may go on with a job. */
export type LeaseStatus = "held" | "aborted" | "lost";

/** What BullMQ's classes take. */
export interface QueueAddress {
  bull: typeof Bull;
  name: string;
  connection: Bull.ConnectionOptions;
}

export function addressOf(options: QueueOptions, place: string): QueueAddress {
  const { connection: given, queue: name = "llmethod" } = options;
  checkConnection(given, place);
  if (typeof name !== "string" || !/^[^:]+$/.test(name))
    refuse(place, '"queue" must be a name without a colon.');
  if ((given as { isCluster?: boolean }).isCluster && !/\{.+\}/.test(name)) {
    refuse(
      place,
      `on Redis Cluster, a queue's keys must share a slot. Put its name in braces: queue: "{${name}}".`,
    );
  }
  const client = isClient(given);
  let bull: typeof Bull;
  let peer = "bullmq";
  try {
    bull = require("bullmq") as typeof Bull;
    peer = "ioredis";
    if (!client) require("ioredis");
  } catch (error) {
    throw missingPeer(peer, `${place}()`, error);
  }
  // Commands wait out a restart of Redis.
  const settings = { maxRetriesPerRequest: null, ...(typeof given === "string" ? { url: given } : given) };
  return { bull, name, connection: client ? (given as Bull.ConnectionOptions) : settings };
}

/** A queue, and what we keep in Redis beside BullMQ's own. */
export class QueueRedis {
  private constructor(
    readonly queue: Bull.Queue,
    private readonly client: Bull.IRedisClient,
  ) {}

  /** Fails if the first try to connect does, where BullMQ would wait for ever. Later outages are waited out. */
  static async open({ bull, name, connection }: QueueAddress): Promise<QueueRedis> {
    const queue = new bull.Queue(name, { connection });
    try {
      const client = await new Promise<Bull.IRedisClient>((resolve, reject) => {
        queue.on("error", reject);
        queue.getBackend().client.then(resolve, reject);
      });
      for (const [script, lua] of Object.entries(scripts)) {
        client.defineCommand(`llmethod_${script}`, {
          lua,
          numberOfKeys: [3, 2].find((count) => lua.includes(`KEYS[${count}]`)) ?? 1,
        });
      }
      return new QueueRedis(queue, client);
    } catch (error) {
      await queue.close();
      throw unreachable(error);
    }
  }

  /** Undefined if the lock has passed to another worker. */
  async claim(id: string, token: string): Promise<{ aborted: boolean; lines: string[] } | undefined> {
    const claimed = await this.#run<[number, string[]] | null>("claim", ...this.#keys(id), token);
    return claimed ? { aborted: claimed[0] === 1, lines: claimed[1] } : undefined;
  }

  /** The line with index 0 replaces the journal. `gap`: the journal does not end just before `index`. */
  save(
    id: string,
    token: string,
    { line, index }: { line: string; index: number },
  ): Promise<LeaseStatus | "gap"> {
    return this.#run("save", ...this.#keys(id), token, String(index), line);
  }

  async leaseStatus(id: string, token: string): Promise<LeaseStatus> {
    const [owner, aborted] = await this.client.hmget(this.queue.toKey(id), OWNER, ABORTED);
    if (owner !== token) return "lost";
    return aborted ? "aborted" : "held";
  }

  async status(id: string): Promise<"missing" | "open" | "finished"> {
    const [name, finishedOn] = await this.client.hmget(this.queue.toKey(id), "name", "finishedOn");
    if (!name) return "missing";
    return finishedOn ? "finished" : "open";
  }

  lines(id: string): Promise<string[]> {
    return this.client.lrange(this.#keys(id)[2], 0, -1);
  }

  /** Says whether the job has yet to end. */
  async join(id: string, waiter: string): Promise<boolean> {
    return (await this.#run("join", this.queue.toKey(id), waiter)) === 1;
  }

  leave(id: string, waiter: string): Promise<void> {
    return this.#run("leave", this.queue.toKey(id), waiter);
  }

  markAnswered(id: string): Promise<void> {
    return this.#run("markAnswered", this.queue.toKey(ANSWERED), id);
  }

  /** Whether the job has acted on a person's answers, and has since been removed. */
  async hasExpired(id: string): Promise<boolean> {
    return (await this.#run("hasExpired", this.queue.toKey(ANSWERED), this.queue.toKey(id), id)) === 1;
  }

  setLatest(first: string, id: string): Promise<void> {
    return this.#run("setLatest", this.queue.toKey(LATEST + first), this.queue.toKey(id), id);
  }

  /** For a job that ends, and is kept for `keepMs`. */
  expireLatest(first: string, id: string, keepMs: number): Promise<void> {
    return this.#run("expireLatest", this.queue.toKey(LATEST + first), id, String(keepMs));
  }

  /** Keeps a job past `keepMs`, in place of the call's earlier one. Without `job`, the call has finished. */
  setUnfinished(first: string, job: EndedJob | undefined): Promise<void> {
    const key = this.queue.toKey(UNFINISHED + first);
    return job ? this.#run("set", key, JSON.stringify(job)) : this.#run("remove", key);
  }

  /** The latest job of the call that began with the job `first`: its id, or the job itself if it is no longer queued. */
  async latest(first: string): Promise<string | EndedJob> {
    const get = (prefix: string): Promise<string | null> =>
      this.#run("get", this.queue.toKey(prefix + first));
    const [id, unfinished] = await Promise.all([get(LATEST), get(UNFINISHED)]);
    if (id && (await this.status(id)) !== "missing") return id;
    return unfinished ? (JSON.parse(unfinished) as EndedJob) : first;
  }

  lastEvent(): Promise<string> {
    return this.#run("lastEvent", this.queue.toKey("events"));
  }

  /** Books a request in the window of the limit `name`. Gives 0, or else the milliseconds until there may be room. */
  book(name: string, id: string, tokens: number, limit: RateLimit, spanMs: number): Promise<number> {
    const { requests: mostRequests = Number.MAX_SAFE_INTEGER, tokens: mostTokens = Number.MAX_SAFE_INTEGER } =
      limit;
    const figures = [tokens, mostRequests, mostTokens, spanMs].map(String);
    return this.#run("book", ...this.#keysOfLimit(name), id, ...figures);
  }

  /** Notes that a booked request has ended, and replaces its estimated tokens unless `tokens` is 0. */
  settle(name: string, id: string, tokens: number, { perMs }: RateLimit): Promise<void> {
    // One millisecond more, since the clock is rounded down.
    return this.#run("settle", ...this.#keysOfLimit(name), id, String(Math.ceil(tokens)), String(perMs + 1));
  }

  #keysOfLimit(name: string): string[] {
    return ["requests", "tokens"].map((unit) => this.queue.toKey(`llmethod:limit:${name}:${unit}`));
  }

  #keys(id: string): [string, string, string] {
    const job = this.queue.toKey(id);
    return [job, `${job}:lock`, `${job}:logs`];
  }

  #run<T>(script: keyof typeof scripts, ...args: string[]): Promise<T> {
    return this.client.runCommand(`llmethod_${script}`, args) as Promise<T>;
  }
}
