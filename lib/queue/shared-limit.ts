import { setTimeout as sleep } from "node:timers/promises";
import type { ModelRequest, RateLimit, Reply, Usage } from "../index";
import { charsOf, LoadEstimator, Lock, newId } from "../internal";
import type { QueueRedis } from "./redis";

/** A request that ends makes room sooner than was booked, so a wait is looked at again at least this often. */
const RECHECK_MS = 250;
/** The longest that a request may take to reach the server, and no more than a fifth of the limit's window. */
const TRANSIT_MS = 2000;
/** A worker's first requests take longer, since they load code and open connections. */
const COLD_START_MS = 3000;

/**
 * One rate limit that all the workers of a queue share, over a sliding window in Redis. The server counts a request
 * when it arrives, which a worker cannot see. So a request keeps its place for `perMs` after the latest time at which
 * it can have arrived: when its reply came, or the end of the time allowed for its transit if that was earlier.
 */
export class SharedLimit {
  readonly #estimator = new LoadEstimator();
  /** Only this worker's longest-waiting request asks Redis. */
  readonly #turns = new Lock();
  #warm = false;

  constructor(
    private readonly redis: QueueRedis,
    private readonly name: string,
    private readonly limit: RateLimit,
  ) {}

  /** Sends the request once there is room for it. Its estimated tokens are then corrected by its usage. */
  async send(request: ModelRequest, signal: AbortSignal, send: () => Promise<Reply>): Promise<Reply> {
    const { redis, name, limit } = this;
    const chars = charsOf(request);
    const id = newId();
    await this.#turns.hold(async () => {
      for (;;) {
        signal.throwIfAborted();
        const tokens = Math.ceil(this.#estimator.estimate(chars, request.maxTokens).tokens);
        const transitMs = Math.min(limit.perMs / 5, TRANSIT_MS) + (this.#warm ? 0 : COLD_START_MS);
        const waitMs = await redis.book(name, id, tokens, limit, Math.ceil(transitMs + limit.perMs));
        if (waitMs === 0) return;
        await sleep(Math.min(waitMs, RECHECK_MS, limit.perMs / 50), undefined, { signal });
      }
    });
    let usage: Usage | undefined;
    try {
      const reply = await send();
      usage = reply.usage;
      this.#estimator.learn(chars, usage);
      return reply;
    } finally {
      this.#warm = true;
      // If this is lost, the booking stands.
      redis.settle(name, id, usage?.totalTokens ?? 0, limit).catch(() => undefined);
    }
  }
}
