import { AsyncLocalStorage } from "node:async_hooks";
import type { Listener, RunEvent } from "../index";
import { addLayer } from "../internal";

const observers = new AsyncLocalStorage<{ listener: Listener; cache: false | undefined }>();
const claimed = new WeakSet<RunEvent>();

/** Read as each run starts, so the run gets the listener of the code that started it. */
const layer = {
  get onEvent(): Listener | undefined {
    return observers.getStore()?.listener;
  },
  get cache(): false | undefined {
    return observers.getStore()?.cache;
  },
};

/**
 * Collects the events of every run that `work` starts, on whatever object. Only a listener and `cache: false`
 * travel in the async context here, so the worst that a shared queue can do is to count a run under another case.
 */
export async function observing<T>(events: RunEvent[], work: () => T, cache?: false): Promise<Awaited<T>> {
  const listener = (event: RunEvent): void => {
    if (claimed.has(event)) return;
    claimed.add(event);
    events.push(event);
  };
  const remove = addLayer(layer);
  try {
    return await observers.run({ listener: Object.assign(listener, { live: false }), cache }, work);
  } finally {
    remove();
  }
}
