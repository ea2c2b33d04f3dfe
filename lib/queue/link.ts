import type * as Bull from "bullmq";
import { QueueRedis, type QueueAddress } from "./redis";

const SWEEP_MS = 1000;
const SWEEP_BATCH = 100;
/** Calls made one after another share a connection, and a finished program still ends promptly. */
const LINGER_MS = 200;

/** A producer's connections to Redis. */
export class Link {
  /** By job id, oldest first. */
  readonly #waiting = new Map<string, Set<() => void>>();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  private constructor(
    readonly redis: QueueRedis,
    private readonly events: Bull.QueueEvents,
  ) {
    const heard = ({ jobId }: { jobId: string }): void => void this.#look(jobId);
    // It reconnects by itself, and the sweep makes up for what it missed.
    events
      .on("completed", heard)
      .on("failed", heard)
      .on("error", () => undefined);
    this.#sweepSoon();
  }

  static async open(address: QueueAddress): Promise<Link> {
    const { bull, name, connection } = address;
    const redis = await QueueRedis.open(address);
    try {
      return new Link(
        redis,
        new bull.QueueEvents(name, { connection, lastEventId: await redis.lastEvent() }),
      );
    } catch (error) {
      await redis.queue.close();
      throw error;
    }
  }

  /** Calls `wake` once the job has finished or vanished. Gives the way to stop watching. */
  watch(id: string, wake: () => void): () => void {
    const watchers = this.#waiting.get(id) ?? new Set();
    this.#waiting.set(id, watchers.add(wake));
    void this.#look(id);
    return () => {
      if (watchers.delete(wake) && watchers.size === 0) this.#waiting.delete(id);
    };
  }

  async #look(id: string): Promise<boolean> {
    const watchers = [...(this.#waiting.get(id) ?? [])];
    if (watchers.length === 0 || (await this.redis.status(id).catch(() => "open")) === "open") return false;
    for (const wake of watchers) wake();
    return true;
  }

  /** Redis keeps only so many events. Jobs start in order, so those that ended unheard are among the oldest. */
  async #sweep(): Promise<void> {
    let batch: Promise<boolean>[] = [];
    for (const id of this.#waiting.keys()) {
      if (batch.push(this.#look(id)) < SWEEP_BATCH) continue;
      if (!(await Promise.all(batch)).includes(true)) return;
      batch = [];
    }
    await Promise.all(batch);
  }

  #sweepSoon(): void {
    if (!this.#closed)
      this.#timer = setTimeout(() => void this.#sweep().then(() => this.#sweepSoon()), SWEEP_MS);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    // A polite close would wait for a Redis that is down.
    const forced = [this.events, this.redis.queue].map((each) => each.getBackend().close(true));
    await Promise.allSettled([...forced, this.events.close()]);
  }
}

/** Keeps a link open while any call uses it, so that a view has nothing to close. */
export function sharedLink(
  address: QueueAddress,
): <T>(use: (link: Promise<Link>) => Promise<T>) => Promise<T> {
  let link: Promise<Link> | undefined;
  let users = 0;
  let idle: NodeJS.Timeout | undefined;
  const close = (): void => {
    link?.then(
      (open) => open.close(),
      () => undefined,
    );
    link = undefined;
  };
  return async (use) => {
    clearTimeout(idle);
    users++;
    if (!link) {
      const opening = (link = Link.open(address));
      opening.catch(() => link === opening && close());
    }
    try {
      return await use(link);
    } finally {
      if (--users === 0) idle = setTimeout(close, LINGER_MS);
    }
  };
}
