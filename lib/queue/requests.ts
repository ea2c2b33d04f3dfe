import { setTimeout as sleep } from "node:timers/promises";
import {
  LlmethodError,
  type Middleware,
  type MiddlewareRequest as Request,
  type RateLimit,
  type Reply,
  type RunContext,
} from "../index";
import { addSteps, rateLimitOf, type ActiveRun, type AdmissionOptions } from "../internal";
import type { QueueRedis } from "./redis";
import { SharedLimit } from "./shared-limit";

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 60_000;
const TOOL_POLL_MS = 50;

interface RequestPolicy {
  rateLimit: RateLimit | undefined;
  outageMs: number;
  /** Aborted when the worker begins to close. */
  closing: AbortSignal;
}

type WorkerRun = RunContext<AdmissionOptions>;

/** How a worker sends model requests: within the shared limits, and again after an outage. */
export class WorkerRequests {
  readonly #limits = new Map<string, SharedLimit>();

  constructor(
    private readonly redis: QueueRedis,
    private readonly policy: RequestPolicy,
  ) {}

  /** `handOver` leaves the job to another worker. It is called only when no tool is running and all is saved. */
  middleware(handOver: () => void): Middleware<AdmissionOptions> {
    const { closing, outageMs } = this.policy;
    const runs = new Map<string, ActiveRun>();
    /** The tool calls that wait for a nested run which has met an outage. */
    const heldUp = new Set<unknown>();
    async function handOverNested(run: ActiveRun): Promise<void> {
      for (const each of run.lineage) {
        runs.set(each.id, each);
        heldUp.add(each.frame?.call);
      }
      const isRunningTool = ({ calls }: ActiveRun): boolean =>
        [...calls.values()].some((call) => !call.record.child && !heldUp.has(call));
      while (!run.signal.aborted && [...runs.values()].some(isRunningTool))
        await pause(TOOL_POLL_MS, run.signal);
      handOver();
    }
    return {
      innermost: true,
      request: async (request, next, context) => {
        const run = context as ActiveRun;
        runs.set(run.id, run);
        let deadline: number | undefined;
        for (let waitMs = FIRST_RETRY_MS; ; waitMs = Math.min(2 * waitMs, LAST_RETRY_MS)) {
          if (closing.aborted && !run.parent) handOver();
          try {
            return await this.#withinLimits(request, run, () => next(request));
          } catch (error) {
            const passing = error instanceof LlmethodError && error.code === "model" && error.transient;
            const leftMs = (deadline ??= Date.now() + outageMs) - Date.now();
            if (!passing || leftMs <= 0) throw error;
            // A request that met an outage does not count towards `maxSteps`.
            addSteps(run, -1);
            await pause(Math.min(waitMs * (1 - Math.random() / 4), leftMs), run.signal, closing);
            // A nested run cannot be handed over by itself, and must not keep the worker from closing.
            if (closing.aborted && run.parent) await handOverNested(run);
          }
        }
      },
    };
  }

  #withinLimits(request: Request, run: WorkerRun, send: () => Promise<Reply>): Promise<Reply> {
    const within = (
      scope: string,
      limit: RateLimit | undefined,
      inner: () => Promise<Reply>,
    ): Promise<Reply> => {
      if (!limit) return inner();
      const name = `${scope}:${limit.requests}:${limit.tokens}:${limit.perMs}`;
      if (!this.#limits.has(name)) this.#limits.set(name, new SharedLimit(this.redis, name, limit));
      return this.#limits.get(name)!.send(request, run.signal, inner);
    };
    return within(request.model.id, rateLimitOf(run), () => within("all", this.policy.rateLimit, send));
  }
}

/** Ends early if either signal fires. */
async function pause(ms: number, ...signals: AbortSignal[]): Promise<void> {
  await sleep(ms, undefined, { signal: AbortSignal.any(signals) }).catch(() => undefined);
}
