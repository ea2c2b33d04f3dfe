import { newId } from "../hash";
import { memo } from "../memo";
import type { Model } from "./model";

/** A random id for each object. */
export const objectId = memo((_object: object) => newId());

/**
 * What decides a model's replies besides its id and endpoint, as JSON. A model that states no identity gets
 * a random one, so that its replies never reach another model with the same id. Hash it before you store it.
 */
export function identityOf(model: Model): unknown {
  return model.identity ? model.identity() : objectId(model);
}

/** Adds `identity` as a hidden property, so that a wrapper made with `{ ...model, reply }` does not inherit it. */
export function withIdentity(model: Model, identity: () => unknown): Model {
  return Object.defineProperty(model, "identity", { value: identity });
}
