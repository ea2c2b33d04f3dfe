import { refuse } from "../errors";
import { fromAiSdk, isAiSdkModel } from "../providers/ai-sdk";
import { accessOf } from "../providers/http/access";
import { configOf, hostedModel } from "../providers/http/hosted";
import { isObject } from "../schema/json";
import { identityOf, objectId } from "./identity";
import { cannotApply, namesServer, resolvePlain, type ModelChoice } from "./layers";
import type { Model } from "./model";
import { parseName, reuse, type ModelOrName } from "./names";
import { makeWrapper, partsOf } from "./wrapper";

export type { ModelChoice };

/**
 * The model that these layers of options name, weakest first, with the environment beneath them. A key or base
 * URL belongs to the vendor in force at its layer, and a key also to the host.
 */
export function resolveModel(layers: readonly ModelChoice[]): Model {
  const at = layers.findLastIndex((layer) => layer.model !== undefined);
  const outer = layers[at]?.model as Model | undefined;
  if (!outer?.wraps || !layers.some(namesServer)) return resolvePlain(layers);
  const { models, wrap } = outer.wraps;
  // One key must not go to several servers. From a weaker layer, it already belongs to one.
  if (models.length > 1 && layers.slice(at).some(namesServer)) throw cannotApply(outer);
  const parts = models.map((model) => resolveModel(layers.with(at, { ...layers[at], model })));
  if (parts.every((part, index) => part === models[index])) return outer;
  return reuse(outer, parts.map(objectId).join(), () => makeWrapper(parts, wrap));
}

/**
 * Makes a wrapper round some models, as `fallback` and `promptedTools` do. When an `apiKey` or `baseURL` option
 * changes those models, `wrap` is called again with the changed ones. It needs to give only `id` and `reply`.
 * If it gives an `identity`, the identities of the models inside are added to it.
 */
export function wrapModels(choices: readonly ModelOrName[], wrap: (models: Model[]) => Model): Model {
  if (!Array.isArray(choices) || typeof wrap !== "function") {
    refuse("wrapModels", "pass a list of models, and a function that makes the wrapper from them.");
  }
  return makeWrapper(
    choices.map((model) => resolveModel([{ model: model ?? "" }])),
    wrap,
  );
}

/**
 * The model of this name, with the key, server and settings of `like` or of a model that it wraps. Undefined if none of
 * them is the same vendor's. The embedded model needs neither key nor server.
 */
export function onSameServer(like: Model, name: string): Model | undefined {
  const named = parseName(name);
  if ("reply" in named) return named;
  const part = partsOf(like).find((each) => configOf(each)?.vendor === named.vendor);
  return part && reuse(part, name, () => hostedModel({ ...configOf(part)!, id: named.id }));
}

/** Whether the model, or one that it wraps, was made with its own `apiKey`, `headers` or `client`. */
export function hasOwnKey(model: Model): boolean {
  return partsOf(model).some((part) => {
    const { apiKey, headers, client } = configOf(part)?.options ?? {};
    return (apiKey ?? headers ?? client) !== undefined;
  });
}

/** The keys and headers that a model, or one that it wraps, was made with, each under its name. */
export function ownCredentials(choice: ModelChoice["model"]): [name: string, value: unknown][] {
  if (typeof choice !== "object") return [];
  return partsOf(isAiSdkModel(choice) ? fromAiSdk(choice) : choice).flatMap((part) => {
    const options = configOf(part)?.options;
    if (!options) {
      // An AI SDK model is identified by its headers.
      const identity = identityOf(part);
      return isObject(identity) ? Object.entries(identity) : [];
    }
    const client = options.client as
      { apiKey?: unknown; authToken?: unknown; _options?: { defaultHeaders?: object } } | undefined;
    const headers = options.headers ?? client?._options?.defaultHeaders;
    const named = headers instanceof Headers ? Object.fromEntries(headers) : headers;
    return Object.entries({
      ...named,
      apiKey: options.apiKey ?? client?.apiKey,
      authToken: client?.authToken,
    });
  });
}

/** Whether the model's requests carry a key, be it its own or the environment's. */
export function sendsKey(model: Model): boolean {
  return partsOf(model).some((part) => {
    const config = configOf(part);
    return config !== undefined && accessOf(config.vendor, config.options).apiKey !== undefined;
  });
}
