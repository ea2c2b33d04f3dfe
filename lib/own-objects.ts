import type { State } from "./run/state";

/** The program's own objects that go with a state object while it stays in this process. Its JSON has none of them. */
export const ownObjects: WeakMap<State, Map<string, unknown>> = new WeakMap();

/** Gives `copy` the objects that go with `state`. What either gains later is not shared. */
export function withOwnObjects(copy: State, state: State): State {
  const objects = ownObjects.get(state);
  if (objects) ownObjects.set(copy, new Map(objects));
  return copy;
}
