import { LlmethodError } from "../errors";
import { newId } from "../hash";
import type { Store } from "./store";

/** A process that is silent for this long is taken for dead, and loses its claims. */
const CLAIM_MS = 15_000;
const LONGEST_WAIT_MS = 500;

export interface Claim {
  /** Rejects if someone else has taken the claim meanwhile. */
  renew(): Promise<void>;
  /** Never rejects: a claim that cannot be released expires. */
  release(): Promise<void>;
}

/** What holds a claim. It can end the wait, and is stopped if the claim is lost. A `RunContext` is one. */
export interface Holder {
  race<T>(work: Promise<T>): Promise<T>;
  stop(error: unknown): void;
}

/**
 * Waits until `key` is free, takes it, and keeps it until it is released. If this process stalls, the claim lapses,
 * and another may take it and release it again. `untouched` is then asked whether the work is still as it was left.
 */
export async function holdClaim(
  store: Store,
  key: string,
  holder: Holder,
  untouched = async (): Promise<boolean> => true,
): Promise<Claim> {
  const owner = newId();
  for (let wait = 5; !(await store.claim(key, owner, CLAIM_MS)); wait = Math.min(wait * 2, LONGEST_WAIT_MS))
    await holder.race(new Promise((resolve) => setTimeout(resolve, wait)));

  let renewedAt = Date.now();
  let renewing: Promise<unknown> | undefined;
  async function renew(): Promise<void> {
    const now = Date.now();
    if (now - renewedAt < CLAIM_MS / 5) return;
    const lapsed = now - renewedAt >= CLAIM_MS;
    if ((await store.claim(key, owner, CLAIM_MS)) && (!lapsed || (await untouched())))
      return void (renewedAt = now);
    const error = new LlmethodError(
      "aborted",
      "this process was silent for too long, and another has taken its work over.",
    );
    holder.stop(error);
    throw error;
  }
  const timer = setInterval(() => (renewing = renew().catch(() => undefined)), CLAIM_MS / 4);
  timer.unref?.();
  return {
    renew,
    async release() {
      clearInterval(timer);
      await renewing;
      await store.claim(key, owner, 0).catch(() => undefined);
    },
  };
}
