// What `map` needs to know of remote views, without loading BullMQ.
import type { Middleware } from "../index";
import { unwrap, withLayers, type Layer } from "../internal";

/** The middleware by which `remote` takes a call to the workers. */
export const dispatchers = new WeakSet<Middleware>();
const jobNames = new WeakMap<Layer, string>();

/** Whether a layer of options is the one that `remote` added. */
export function isRemoteLayer({ use }: Layer): boolean {
  return use?.some((middleware) => dispatchers.has(middleware)) === true;
}

export const isRemote = (view: object): boolean => unwrap(view).layers.some(isRemoteLayer);

/** A view whose calls have this name, unless `jobId` gives them one. */
export function withJobName(view: object, name: string): object {
  const layer = {};
  jobNames.set(layer, name);
  return withLayers(view, layer);
}

export function jobNameIn(layers: readonly Layer[]): string | undefined {
  return layers.map((layer) => jobNames.get(layer)).findLast((name) => name !== undefined);
}
