import { addUsage, LlmethodError, noUsage } from "../../errors";
import type { Attempt, Delta, ModelRequest, Usage } from "../../models/model";
import { charsOf } from "../../models/size";
import { failureOf, type Failure, type ResponseHeaders } from "./failure";
import { withCorrection } from "./mistakes";

export const DEFAULT_MAX_RETRIES = 2;
/** How often one request goes back to the model for a mistake. */
const MAX_MISTAKES = 2;
const FIRST_WAIT_MS = 500;
const LONGEST_BACKOFF_MS = 8000;
/** A server that asks for a longer wait is not tried again. The second limit applies if there is a fallback. */
const LONGEST_WAIT_MS = 60_000;
const LONGEST_WAIT_WITH_FALLBACK_MS = 5000;

/** What one attempt is given, and where it notes the response's status and headers when they arrive. */
export interface Exchange {
  /** The original request, with a correction if the model's last reply was a mistake. */
  request: ModelRequest;
  onDelta: ModelRequest["onDelta"];
  status?: number;
  headers?: ResponseHeaders;
}

/** Names the server, key and model for `request.admit`. */
export type Sender = Pick<Attempt, "endpoint" | "account" | "model">;

interface Attempts<T> {
  maxRetries: number;
  sender(): Sender;
  /** Sends the request once. */
  send(exchange: Exchange): Promise<T>;
  /** Returns true if it has changed what `send` will send, which is then tried at once and is not a retry. */
  recover?(failure: Failure): boolean;
}

/**
 * Sends a request until it succeeds or is not worth another try, whole and streamed alike. Rejects with a
 * `Failure`, whose `usage` is what the attempts cost, or with the very error of `signal`, `onDelta` or `admit`.
 */
export async function withRetries<T extends { usage: Usage }>(
  request: ModelRequest,
  attempts: Attempts<T>,
): Promise<T> {
  const { signal, admit, hasFallback } = request;
  const patient = attempts.maxRetries > 0 && !hasFallback;
  const stream = request.onDelta && new DeltaTracker(request.onDelta, signal);
  let wasted: Usage | undefined;
  let [corrected, mistakes] = [request, 0];
  const recover = (failure: Failure): boolean | undefined => {
    if (failure.kind !== "mistake") return attempts.recover?.(failure);
    corrected = withCorrection(request, failure);
    return mistakes++ < MAX_MISTAKES;
  };

  for (let retries = 0; ;) {
    signal?.throwIfAborted();
    const turn =
      admit &&
      (await admit({
        ...attempts.sender(),
        chars: charsOf(request),
        maxTokens: request.maxTokens,
        patient,
        signal,
      }));
    const exchange: Exchange = { request: corrected, onDelta: stream?.onDelta };
    let result: T | undefined;
    let thrown: unknown;
    try {
      result = await attempts.send(exchange);
    } catch (error) {
      thrown = error;
    }
    if (result) {
      turn?.end({
        status: exchange.status,
        headers: exchange.headers,
        rateLimited: false,
        usage: result.usage,
      });
      if (wasted) result.usage = addUsage(wasted, result.usage);
      return result;
    }

    const failure = failureOf(thrown);
    const rateLimited = failure.kind === "rate";
    const { retryAfterMs } = failure;
    const { status = exchange.status, headers = exchange.headers, usage } = failure.details;
    const paced = turn?.end({ status, headers, rateLimited, retryAfterMs, usage });
    signal?.throwIfAborted();
    stream?.rethrow();
    if (thrown instanceof LlmethodError) throw thrown;
    if (usage) wasted = addUsage(wasted ?? noUsage(), usage);
    else if (stream?.begun) (wasted ??= noUsage()).incomplete = true;

    let wait = 0;
    if (!(paced && patient && rateLimited) && !recover(failure)) {
      wait = retryAfterMs ?? backoff(retries);
      const tooLong = retryAfterMs && wait > (hasFallback ? LONGEST_WAIT_WITH_FALLBACK_MS : LONGEST_WAIT_MS);
      const forbidden = failure.details.headers?.get("x-should-retry") === "false";
      if (!failure.transient || tooLong || forbidden || retries++ === attempts.maxRetries) {
        failure.details.usage = wasted;
        throw failure;
      }
    }
    if (stream?.begun) stream.onDelta({ type: "restart" });
    if (wait > 0) await sleep(wait, signal);
  }
}

/** Passes deltas on. It knows whether any are to be withdrawn, and tells the listener's errors from the server's. */
class DeltaTracker {
  begun = false;
  #stopped: { error: unknown } | undefined;

  constructor(
    private readonly listener: (delta: Delta) => void,
    private readonly signal: AbortSignal | undefined,
  ) {}

  readonly onDelta = (delta: Delta): void => {
    this.begun = delta.type !== "restart";
    try {
      this.signal?.throwIfAborted();
      this.listener(delta);
    } catch (error) {
      this.#stopped = { error };
      throw error;
    }
  };

  rethrow(): void {
    if (this.#stopped) throw this.#stopped.error;
  }
}

/** Doubles with each retry. The random part keeps calls that failed together from returning together. */
function backoff(retries: number): number {
  return Math.min(FIRST_WAIT_MS * 2 ** retries, LONGEST_BACKOFF_MS) * (1 - Math.random() / 4);
}

/** Ends early, and leaves no timer behind, when the signal fires. */
function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
    if (signal?.aborted) wake();
  });
}
