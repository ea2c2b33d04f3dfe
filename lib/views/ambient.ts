// The async context. It carries no option: a queue starts its next job in the last job's context, so what is
// found here only *seems* to surround a call. It serves to refuse a call that may have lost its options.

/** A tool, `check` or option function of a run. */
export interface OpenFrame {
  readonly open: boolean;
  readonly run: { readonly setup: { readonly throughView: boolean } };
}

/** A call of an ordinary method through a view. */
export interface ViewCall {
  readonly open: boolean;
  /** It is open, and is not a generator that waits for its consumer. */
  readonly running: boolean;
  readonly instance: object;
  readonly layers: readonly object[];
  readonly frame: OpenFrame | undefined;
}

export type Caller = Pick<ViewCall, "instance" | "layers" | "frame">;

/** Code that cannot be given a call's view has the plain instance, and may use it after the call has settled. */
export interface Exposure extends Caller {
  /** The call has handed the instance over. Otherwise it has run or registered a function that may hold it. */
  readonly certain: boolean;
}

export interface Ambient {
  /** The tool, `check` or option function that is running. */
  readonly frame?: OpenFrame;
  /** The innermost comes last. */
  readonly viewCalls?: readonly ViewCall[];
  exposures?: readonly Exposure[];
  /** The run that is waiting for this `confirm` or `prompt` handler. */
  readonly waiter?: object;
}

interface Storage {
  getStore(): Ambient | undefined;
  run<T>(store: Ambient | undefined, work: () => T): T;
}

/** Things that are under way. Nothing reports their end, so each use of the set drops those that have ended. */
class ActiveSet<T> {
  readonly #members = new Set<T>();

  constructor(private readonly isActive: (member: T) => boolean) {}

  add(member: T): void {
    this.find(() => false);
    this.#members.add(member);
  }

  find(test: (member: T) => boolean): T | undefined {
    if (this.#members.size === 0) return undefined;
    for (const member of this.#members) {
      if (!this.isActive(member)) this.#members.delete(member);
      else if (test(member)) return member;
    }
    return undefined;
  }
}

/** What the async context cannot be trusted to show. Any call in the process may have come from one of these. */
export const untracked = {
  frames: new ActiveSet<OpenFrame>(({ open }) => open),
  viewCalls: new ActiveSet<ViewCall>(({ running }) => running),
};

/** For a runtime without `AsyncLocalStorage`. It keeps the context only until the first `await`. */
class SynchronousStorage implements Storage {
  #store: Ambient | undefined;

  getStore(): Ambient | undefined {
    return this.#store;
  }

  run<T>(store: Ambient | undefined, work: () => T): T {
    const viewCall = store?.viewCalls?.at(-1);
    if (viewCall) untracked.viewCalls.add(viewCall);
    if (store?.frame?.run.setup.throughView) untracked.frames.add(store.frame);
    const before = this.#store;
    this.#store = store;
    try {
      return work();
    } finally {
      this.#store = before;
    }
  }
}

/** Made on first use, since `AsyncLocalStorage` slows every promise in the process. */
let storage: Storage | undefined;

function createStorage(): Storage {
  try {
    const { AsyncLocalStorage } = require("node:async_hooks") as typeof import("node:async_hooks");
    return new AsyncLocalStorage<Ambient | undefined>();
  } catch {
    // Next.js's edge runtime has it as a global.
    const { AsyncLocalStorage } = globalThis as { AsyncLocalStorage?: new () => Storage };
    return new (AsyncLocalStorage ?? SynchronousStorage)();
  }
}

export function ambient(): Ambient | undefined {
  return storage?.getStore();
}

export function enter<T>(next: Ambient, work: () => T): T {
  return (storage ??= createStorage()).run(next, work);
}

/** Jobs that schedule one another share a context for ever, so it keeps only the newest. */
const MAX_EXPOSURES = 32;

/** Records an exposure in the current context, in place of an earlier one of the same kind and instance. */
export function noteExposure({ instance, layers, frame }: Caller, certain: boolean): void {
  const around = ambient();
  if (!around) return;
  const others = around.exposures?.filter((each) => each.instance !== instance || each.certain !== certain);
  around.exposures = [...(others ?? []).slice(1 - MAX_EXPOSURES), { instance, layers, frame, certain }];
}

/** Runs code that may have the instance of `call`. The exposure shows only in what that code starts. */
export function whileExposed<T>(call: ViewCall, work: () => T): T {
  return enter({ ...ambient() }, () => {
    noteExposure(call, false);
    return work();
  });
}

/** Runs code that belongs to no run, such as a listener, which would otherwise hear and wait for itself. */
export function outside<T>(work: () => T): T {
  return storage?.getStore() ? storage.run(undefined, work) : work();
}
