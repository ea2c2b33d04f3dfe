import type * as Bull from "bullmq";
import type { RateLimit } from "../index";
import {
  checkCounts,
  checkOptions,
  checkSettings,
  jobName,
  membersOf,
  messageOf,
  outside,
  refuse,
  unwrap,
} from "../internal";
import type { JobData } from "./format";
import { checkInstance, type QueueOptions } from "./options";
import { isRemoteLayer } from "./marks";
import { WorkerRequests } from "./requests";
import { JobRunner, type ServedMethod, type WorkerContext } from "./job-runner";
import { addressOf, QueueRedis } from "./redis";

export interface WorkOptions extends QueueOptions {
  /** How many runs this worker drives at once. Default 10. */
  concurrency?: number;
  /** At most this many model requests and tokens in any `perMs`, among all the queue's workers. Give each the same. */
  rateLimit?: RateLimit;
  /** How long a run waits for a provider that is down before it fails. Default 15 minutes. */
  outageMs?: number;
  /** How long a finished job can be collected. Default one day. */
  keepMs?: number;
  /** A worker that is silent for this long is taken for dead, and its runs go to others. Default 30,000. */
  stalledMs?: number;
  /** Hears of trouble with Redis, which the worker waits out. By default, it is printed to stderr. */
  onError?: (error: Error) => void;
}

export interface Worker {
  /** Rejects if Redis cannot be reached at the start. The worker has then stopped. */
  readonly ready: Promise<void>;
  /** Takes no more jobs, finishes the steps in flight, and hands unfinished runs to other workers. */
  close(): Promise<void>;
}

const DAY_MS = 24 * 60 * 60_000;
/** A run that has outlived this many workers is probably what kills them. */
const MAX_DEATHS = 10;
const OUTAGE_MS = 15 * 60_000;
const MAX_TIDY_MS = 60_000;

function methodsOf(targets: object | readonly object[]): Map<string, ServedMethod> {
  const methods = new Map<string, ServedMethod>();
  const list = [targets].flat() as object[];
  for (const target of list.length > 0 ? list : [targets]) {
    const { instance, layers } = unwrap(target);
    checkInstance(instance, "work");
    if (layers.some(isRemoteLayer))
      refuse("work", "a remote view would queue each job again. Pass the instance itself.");
    for (const member of membersOf(instance).values()) {
      for (const declaration of [member, ...member.inherited].filter(({ llm }) => llm)) {
        const name = jobName(declaration);
        if ((methods.get(name)?.instance ?? instance) !== instance)
          refuse("work", `two instances have ${name}. Give each a worker and a "queue" of its own.`);
        if (!methods.has(name)) methods.set(name, { instance, layers });
      }
    }
  }
  return methods;
}

/** Runs the `@llm` calls that `remote` views of these instances' classes queue, until it is closed. */
export function work(instances: object | readonly object[], options: WorkOptions): Worker {
  checkSettings("work", options, [
    "connection",
    "queue",
    "concurrency",
    "rateLimit",
    "outageMs",
    "keepMs",
    "stalledMs",
    "onError",
  ]);
  const { concurrency = 10, keepMs = DAY_MS, stalledMs = 30_000, outageMs = OUTAGE_MS, rateLimit } = options;
  const { onError = (error) => console.error(`llmethod worker: ${messageOf(error) || String(error)}`) } =
    options;
  checkCounts("work", { concurrency, keepMs, stalledMs });
  checkOptions({ rateLimit }, "work");
  if (typeof outageMs !== "number" || !(outageMs >= 0))
    refuse("work", '"outageMs" must be a number of at least 0.');
  const methods = methodsOf(instances);
  const address = addressOf(options, "work");
  const { bull, name, connection } = address;

  async function start(): Promise<() => Promise<void>> {
    const redis = await QueueRedis.open(address);
    const closing = new AbortController();
    const requests = new WorkerRequests(redis, { rateLimit, outageMs, closing: closing.signal });
    const context: WorkerContext = { redis, methods, requests };
    async function process(job: Bull.Job<JobData>, token = ""): Promise<void> {
      // A worker that has begun to close may still be given a job.
      const runner = closing.signal.aborted ? undefined : new JobRunner(context, job.id!, token);
      const ending = await runner?.perform(job.data);
      if (!ending) {
        // Fails if the lock is lost, and the job is then back in line already, or soon will be.
        await job.moveToWait(token).catch(() => undefined);
        throw new bull.WaitingError();
      }
      if (job.data?.first) await redis.expireLatest(job.data.first, job.id!, keepMs);
      if (job.data?.named) await runner!.keepIfUnfinished(job.data, ending);
      if ("failure" in ending) throw new bull.UnrecoverableError(ending.failure.message);
    }
    const keep = { age: Math.ceil(keepMs / 1000) };
    const worker = new bull.Worker(name, process, {
      connection,
      concurrency,
      lockDuration: stalledMs,
      stalledInterval: Math.ceil(stalledMs / 2),
      maxStalledCount: MAX_DEATHS,
      removeOnComplete: keep,
      removeOnFail: keep,
    }).on("error", onError);
    // BullMQ removes old jobs only as new ones finish.
    const tidy = setInterval(
      () => {
        for (const set of ["completed", "failed"] as const)
          redis.queue.clean(keepMs, 10_000, set).catch(onError);
      },
      Math.min(keepMs, MAX_TIDY_MS),
    );
    return async () => {
      closing.abort();
      clearInterval(tidy);
      await worker.close();
      await redis.queue.close();
    };
  }

  // Jobs belong to no run or view that happens to surround this call.
  const started = outside(start);
  let closed: Promise<void> | undefined;
  return {
    ready: started.then(() => undefined),
    close: () =>
      (closed ??= started.then(
        (stop) => stop(),
        () => undefined,
      )),
  };
}
