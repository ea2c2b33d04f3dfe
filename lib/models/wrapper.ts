import { identityOf, withIdentity } from "./identity";
import type { Model } from "./model";

/** Makes the wrapper, and gives it what it leaves out from the models inside it. */
export function makeWrapper(models: Model[], wrap: (models: Model[]) => Model): Model {
  const own = wrap(models);
  const wrapper: Model = {
    id: own.id,
    get endpoint() {
      return own.endpoint ?? (models.flatMap((model) => model.endpoint ?? []).join(", ") || undefined);
    },
    get contextWindow() {
      const windows = models.flatMap((model) => model.contextWindow ?? []);
      return own.contextWindow ?? (windows.length > 0 ? Math.min(...windows) : undefined);
    },
    reply: (request) => own.reply(request),
  };
  // Not enumerable, so that `{ ...wrapper, reply }` is not rebuilt without its own `reply`.
  Object.defineProperty(wrapper, "wraps", { value: { models, wrap } });
  return own.identity ? withIdentity(wrapper, () => [own.identity!(), models.map(identityOf)]) : wrapper;
}

/** The models that do a wrapper's work, however deep, or the model itself. */
export function partsOf(model: Model): Model[] {
  return model.wraps?.models.flatMap(partsOf) ?? [model];
}
