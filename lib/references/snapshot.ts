// A call's arguments become JSON at once, and get their handles a little later. The caller may have reordered or
// emptied a list by then, so what each list and object held is noted with its JSON.
import { builtinName } from "../schema/json";

type Parts = Record<string, unknown>;

const snapshots = new WeakMap<object, Parts>();

/** A value's parts by the keys of its JSON. */
export function currentParts(value: unknown): Parts | undefined {
  const name = builtinName(value);
  if (name === "Map") return Object.fromEntries(value as Map<string, unknown>);
  return (name === "Set" ? [...(value as Set<unknown>)] : value) as Parts | undefined;
}

/** Notes which object each object in `json` was made from. */
export function takeSnapshot(json: object, value: unknown): void {
  const parts = currentParts(value);
  let held: Parts | undefined;
  for (const key in json) {
    const part = (json as Parts)[key];
    if (typeof part !== "object" || part === null) continue;
    (held ??= Object.create(null) as Parts)[key] = parts?.[key];
    takeSnapshot(part, held[key]);
  }
  if (held) snapshots.set(json, held);
}

/** The objects that were in the value of this JSON, by their keys. */
export function snapshotOf(json: object): Parts | undefined {
  return snapshots.get(json);
}
