import { AsyncLocalStorage } from "node:async_hooks";
import type { Listener, RunEvent } from "../index";
import { addLayer } from "../internal";

const listeners = new AsyncLocalStorage<Listener>();
const claimed = new WeakSet<RunEvent>();

/** Read as each run starts, so the run gets the listener of the code that started it. */
const layer = {
  get onEvent(): Listener | undefined {
    return listeners.getStore();
  },
};

/**
 * Collects the events of every run that `work` starts, on whatever object. Only a listener travels in the async
 * context here, so the worst that a shared queue can do is to count a run under another case.
 */
export async function observing<T>(events: RunEvent[], work: () => T): Promise<Awaited<T>> {
  const listener = (event: RunEvent): void => {
    if (claimed.has(event)) return;
    claimed.add(event);
    events.push(event);
  };
  const remove = addLayer(layer);
  try {
    return await listeners.run(Object.assign(listener, { live: false }), work);
  } finally {
    remove();
  }
}
