import { LlmethodError } from "../errors";

type OnStop = (reason: unknown) => void;

/** A timer that is set for longer fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Runs that share a caller's signal share one listener on it, or Node would warn of a leak. */
const bySignal = new WeakMap<AbortSignal, { watchers: Set<OnStop>; listener: () => void }>();

function watchSignal(signal: AbortSignal, watcher: OnStop): () => void {
  const watchers = bySignal.get(signal)?.watchers ?? new Set();
  if (watchers.size === 0) {
    const listener = (): void => watchers.forEach((each) => each(signal.reason));
    bySignal.set(signal, { watchers, listener });
    signal.addEventListener("abort", listener);
  }
  watchers.add(watcher);
  return () => {
    watchers.delete(watcher);
    if (watchers.size === 0) signal.removeEventListener("abort", bySignal.get(signal)!.listener);
  };
}

export function aborted(cause?: unknown): LlmethodError {
  return new LlmethodError("aborted", "the run was aborted.", { cause });
}

/** Asks a call to stop because its sibling failed. It is waited for all the same, so that its result is kept. */
export class SiblingFailed extends LlmethodError {
  constructor() {
    super("aborted", "another call of the same reply failed.");
  }
}

/** Stops a run or a tool call. The first reason to stop wins, and reaches every scope that follows this one. */
export class CancelScope {
  stopped = false;
  reason: unknown;
  ended = false;
  readonly #watchers = new Set<OnStop>();
  readonly #releases: (() => void)[] = [];
  #controller: AbortController | undefined;

  /** Made on demand: most tools never look at it. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.stopped) this.#controller.abort(this.reason);
    return this.#controller.signal;
  }

  follow(parent: CancelScope): this {
    const watcher: OnStop = (reason) => this.stop(reason);
    if (parent.stopped) watcher(parent.reason);
    parent.#watchers.add(watcher);
    this.#releases.push(() => parent.#watchers.delete(watcher));
    return this;
  }

  followSignal(signal: AbortSignal): void {
    if (signal.aborted) this.stop(aborted(signal.reason));
    else this.#releases.push(watchSignal(signal, (reason) => this.stop(aborted(reason))));
  }

  expire(ms: number, what: string): this {
    const message = `${what} took longer than its timeoutMs of ${ms}. Raise it if more time is needed.`;
    const stop = (): void => this.stop(new LlmethodError("timeout", message));
    const timer = setTimeout(stop, Math.min(ms, LONGEST_TIMER_MS));
    this.#releases.push(() => clearTimeout(timer));
    return this;
  }

  stop(reason: unknown): void {
    if (this.stopped) return;
    this.stopped = true;
    this.reason = reason;
    for (const watcher of this.#watchers) watcher(reason);
    this.#controller?.abort(reason);
  }

  check(): void {
    if (this.stopped) throw this.reason;
  }

  /** Settles as `work` does, or as soon as this stops, whether or not the work heeds the signal. */
  race<T>(work: T | PromiseLike<T>): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      if (this.stopped) reject(this.reason);
      this.#watchers.add(reject);
      const settled =
        <V>(settle: (outcome: V) => void) =>
        (outcome: V) => {
          this.#watchers.delete(reject);
          settle(outcome);
        };
      Promise.resolve(work).then(settled<T>(resolve), settled(reject));
    });
  }

  onEnd(listener: () => void): void {
    if (this.ended) listener();
    else this.#releases.push(listener);
  }

  /** Leaves no timer or listener behind. */
  end(): void {
    this.ended = true;
    for (const release of this.#releases.splice(0)) release();
  }
}
