import { setTimeout as sleep } from "node:timers/promises";
import type { ModelRequest, RateLimit, Reply } from "../index";
import { charsOf, LoadEstimator, Lock, newId, spanOf } from "../internal";
import type { QueueRedis } from "./redis";

/** A request that ends may give tokens back, so a long wait is looked at again this often. */
const RECHECK_MS = 1000;
/** A worker's first requests reach the server late, since they load code and open connections. */
const COLD_START_MS = 2000;

/** One rate limit that all the workers of a queue share, over a sliding window in Redis. */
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
        const spanMs = spanOf(limit) + (this.#warm ? 0 : Math.min(limit.perMs, COLD_START_MS));
        const waitMs = await redis.book(name, id, tokens, limit, Math.ceil(spanMs));
        if (waitMs === 0) return;
        await sleep(Math.min(waitMs, RECHECK_MS), undefined, { signal });
      }
    });
    const reply = await send().finally(() => (this.#warm = true));
    if (limit.tokens && reply.usage.totalTokens > 0) {
      this.#estimator.learn(chars, reply.usage);
      // If this is lost, the estimate stands.
      redis.correct(name, id, reply.usage.totalTokens).catch(() => undefined);
    }
    return reply;
  }
}
