// The async context. It carries no option: a queue starts its next job in the last job's context, so what is
// found here only *seems* to surround a call. It serves to refuse a call that may have lost its options.
import type { AsyncLocalStorage } from "node:async_hooks";

/** Something that is under way: a tool, or a method that was called through a view. */
export interface Open {
  readonly open: boolean;
}

/** A tool, `check` or option function of a run. */
export interface OpenFrame extends Open {
  readonly run: { readonly setup: { readonly throughView: boolean } };
}

export interface Ambient {
  /** The tool, `check` or option function that is running. */
  readonly frame?: OpenFrame;
  readonly viewCalls?: readonly (Open & { readonly instance: object })[];
  /** The run that is waiting for this `confirm` or `prompt` handler. */
  readonly waiter?: object;
}

/** Made on first use, since it slows every promise in the process. Null where the runtime has none. */
let storage: AsyncLocalStorage<Ambient | undefined> | null | undefined;

function createStorage(): typeof storage {
  try {
    return new (require("node:async_hooks") as typeof import("node:async_hooks")).AsyncLocalStorage();
  } catch {
    return null;
  }
}

export function ambient(): Ambient | undefined {
  return storage?.getStore();
}

export function enter<T>(next: Ambient, work: () => T): T {
  if (storage === undefined) storage = createStorage();
  return storage ? storage.run(next, work) : work();
}

/** Runs code that belongs to no run, such as a listener, which would otherwise hear and wait for itself. */
export function outside<T>(work: () => T): T {
  return storage?.getStore() ? storage.run(undefined, work) : work();
}
