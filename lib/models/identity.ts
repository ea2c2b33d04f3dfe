import type { Model } from "./model";

/**
 * What decides a model's replies besides its id and endpoint, as JSON: a key, say, or the file that it runs.
 * A cache keeps the replies of each identity apart.
 */
export const identities = new WeakMap<Model, () => unknown>();

/** For a model that a test made. Two may have one id, and the replies of one must never reach the other. */
export function unique<M extends Model>(model: M): M {
  let id: string | undefined;
  identities.set(model, () => (id ??= crypto.randomUUID()));
  return model;
}
