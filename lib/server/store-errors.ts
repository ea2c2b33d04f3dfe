// A run that fails because its store did can be carried on, so its reply must not be closed as failed.
import type { Store } from "../index";
import { memo } from "../internal";

const storeErrors = new WeakSet<object>();

async function noted<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    storeErrors.add(Object(error) as object);
    throw error;
  }
}

/** The same store, whose errors `isStoreError` knows. */
export const watched = memo((store: Store): Store => ({
  get: (key) => noted(() => store.get(key)),
  set: (...args) => noted(() => store.set(...args)),
  append: (...args) => noted(() => store.append(...args)),
  read: (...args) => noted(() => store.read(...args)),
  delete: (key) => noted(() => store.delete(key)),
  claim: (...args) => noted(() => store.claim(...args)),
}));

export function isStoreError(error: unknown): boolean {
  // A set visits what is added while it is iterated, and each member once.
  const causes = new Set([Object(error) as Error]);
  for (const { cause } of causes) if (cause) causes.add(Object(cause) as Error);
  return [...causes].some((each) => storeErrors.has(each));
}
