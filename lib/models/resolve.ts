import { LlmethodError } from "../errors";
import {
  baseURLOf,
  envKey,
  readEnv,
  type ModelConfig as Recipe,
  type Settings,
  type Vendor,
} from "../providers/http/access";
import { fromAiSdk, isAiSdkModel } from "../providers/ai-sdk";
import type { AiSdkModel } from "../providers/ai-sdk/types";
import { ANTHROPIC } from "../providers/anthropic";
import { configOf, hostedModel } from "../providers/http/hosted";
import { OPENAI } from "../providers/openai";
import { local } from "../providers/local";
import { memo } from "./memo";
import type { Model } from "./model";

export interface ModelChoice {
  /** A `Model`, an AI SDK model, or `openai:ID`, `anthropic:ID`, `local` or `local:PATH-OR-HUB-URI`. */
  model?: Model | AiSdkModel | string;
  apiKey?: string;
  baseURL?: string;
}

type Server = Pick<ModelChoice, "apiKey" | "baseURL">;

const FORMS = '"openai:ID", "anthropic:ID", "local" or "local:PATH"';
/** Enough for every model and tenant in active use. One that drops out is cheap to make again. */
const MAX_MODELS = 500;
const NO_OPTIONS: Settings = {};
const wrappers = new WeakMap<Model, { parts: Model[]; wrap(parts: Model[]): Model }>();

const namesServer = ({ apiKey, baseURL }: Server): boolean => apiKey !== undefined || baseURL !== undefined;

/**
 * The model that these layers of options name, weakest first, with the environment beneath them. A key or base
 * URL belongs to the vendor in force at its layer, and a key also to the host.
 */
export function resolveModel(layers: readonly ModelChoice[]): Model {
  const at = layers.findLastIndex((layer) => layer.model !== undefined);
  const outer = layers[at]?.model as Model;
  const wrapper = wrappers.get(outer);
  if (!wrapper || !layers.some(namesServer)) return resolvePlain(layers);
  // One key must not go to several servers. From a weaker layer, it already belongs to one.
  if (wrapper.parts.length > 1 && layers.slice(at).some(namesServer)) throw cannotApply(outer);
  const parts = wrapper.parts.map((model) => resolveModel(layers.with(at, { ...layers[at], model })));
  return wrapModels(parts, wrapper.wrap);
}

/** The models that do a wrapper's work, or the model itself. */
export function partsOf(model: Model): Model[] {
  return wrappers.get(model)?.parts.flatMap(partsOf) ?? [model];
}

/** Makes a wrapper round some models, in such a way that `apiKey` and `baseURL` can still reach them. */
export function wrapModels(
  choices: readonly (Model | AiSdkModel | string)[],
  wrap: (parts: Model[]) => Model,
): Model {
  const parts = choices.map((model) => resolveModel([{ model: model ?? "" }]));
  const wrapper = wrap(parts);
  wrappers.set(wrapper, { parts, wrap });
  return wrapper;
}

function cannotApply({ id }: Model): LlmethodError {
  const fix = "Give them to the openai() or anthropic() inside it, or name a model beside them.";
  return new LlmethodError("setup", `apiKey and baseURL cannot be applied to the model ${id}. ${fix}`);
}

function resolvePlain(layers: readonly ModelChoice[]): Model {
  const servers = new Map<Vendor, Server>();
  let named: Model | Recipe | undefined;
  let given: Model | undefined;
  let server: Server = {};
  /** A key was given beside the model or above it. */
  let rekeyed = false;

  const choose = (model: Model | AiSdkModel | string): void => {
    given = typeof model === "string" ? undefined : checked(model);
    named = given ? (configOf(given) ?? given) : parse(model as string);
    if ("reply" in named) return;
    const { vendor, options } = named;
    // A model that brings its own key is whole: a weaker layer's base URL must not draw that key away.
    const whole = options.client || options.apiKey !== undefined;
    rekeyed = false;
    server = moved(vendor, (!whole && servers.get(vendor)) || {}, options);
  };

  for (const [index, layer] of layers.entries()) {
    const replaced = (): boolean => layers.slice(index + 1).some((later) => later.model !== undefined);
    if (layer.model !== undefined) {
      // A key or base URL that is meant for a wrapper's only model outlives the wrapper, as it would that model.
      const parts = wrappers.has(layer.model as Model) && replaced() ? partsOf(layer.model as Model) : [];
      choose(parts.length === 1 ? parts[0]! : layer.model);
    }
    if (!namesServer(layer)) continue;
    if (!named) choose(readEnv("LLMETHOD_MODEL") ?? vendorFor(layer).name);
    const recipe = named!;
    if ("reply" in recipe) {
      // A model with no server, such as the embedded one, has no use for a key.
      if (layer.baseURL === undefined && recipe.endpoint === undefined) continue;
      // A stronger layer may yet name a model that can use them.
      if (replaced()) continue;
      throw cannotApply(recipe);
    }
    const { vendor, options } = recipe;
    const shared = moved(vendor, servers.get(vendor) ?? {}, layer);
    server = moved(vendor, server, layer);
    rekeyed ||= layer.apiKey !== undefined;
    // What was meant for a model's own server does not outlive that model.
    const ownServer = options.baseURL !== undefined || options.client || server.baseURL !== shared.baseURL;
    if (!ownServer) servers.set(vendor, shared);
  }
  if (!named) choose(readEnv("LLMETHOD_MODEL") ?? vendorOfEnvironment()?.name ?? noModel());

  const recipe = named!;
  if ("reply" in recipe) return recipe;
  const { vendor, id, options } = recipe;
  if (given && server.apiKey === options.apiKey && server.baseURL === options.baseURL) return given;
  return reuse(given ?? vendor, JSON.stringify([id, server.baseURL, server.apiKey, rekeyed]), () =>
    hostedModel({
      vendor,
      id,
      options: { ...options, ...server, headers: headersAt(recipe, server, rekeyed) },
    }),
  );
}

/** Any header may be a credential, so a model's headers stay with its host, and give way to a newer key. */
function headersAt({ vendor, options }: Recipe, server: Server, rekeyed: boolean): Settings["headers"] {
  const { headers } = options;
  if (!headers || !sameOrigin(vendor, options, server)) return undefined;
  if (!rekeyed) return headers;
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !/^authorization$/i.test(name)));
}

function sameOrigin(vendor: Vendor, a: Server, b: Server): boolean {
  return new URL(baseURLOf(vendor, a.baseURL)).origin === new URL(baseURLOf(vendor, b.baseURL)).origin;
}

function moved(vendor: Vendor, from: Server, to: Server): Server {
  if (to.baseURL === undefined) return { baseURL: from.baseURL, apiKey: to.apiKey ?? from.apiKey };
  if (to.apiKey !== undefined || from.apiKey === undefined) return { baseURL: to.baseURL, apiKey: to.apiKey };
  return { baseURL: to.baseURL, apiKey: sameOrigin(vendor, from, to) ? from.apiKey : undefined };
}

function parse(text: string): Model | Recipe {
  const colon = text.indexOf(":");
  const prefix = (colon < 0 ? text : text.slice(0, colon)).trim().toLowerCase();
  const id = colon < 0 ? undefined : text.slice(colon + 1).trim();
  if (prefix === "local" && id !== "") return reuse(local, id ?? "", () => local(id));
  const vendor = prefix === "openai" ? OPENAI : prefix === "anthropic" ? ANTHROPIC : undefined;
  if (vendor && id !== "") return { vendor, id, options: NO_OPTIONS };
  const shown = text.startsWith("sk-") ? "An API key" : JSON.stringify(text);
  const hint = "A model on a compatible server is openai:ID, with baseURL.";
  throw new LlmethodError("setup", `${shown} does not name a model. Write ${FORMS}. ${hint}`);
}

function checked(model: Model | AiSdkModel): Model {
  if (isAiSdkModel(model)) return fromAiSdk(model);
  if (typeof model?.reply === "function") return model;
  throw new LlmethodError(
    "setup",
    `model must be an object with a reply() method, an AI SDK language model, or one of ${FORMS}.`,
  );
}

/** For a key or base URL that came with no model. The key's own prefix outranks the environment. */
function vendorFor({ apiKey, baseURL }: Server): Vendor {
  if (String(apiKey).startsWith("sk-ant-") || ANTHROPIC.hosts.test(baseURL ?? "")) return ANTHROPIC;
  if (baseURL !== undefined || String(apiKey).startsWith("sk-")) return OPENAI;
  return vendorOfEnvironment() ?? OPENAI;
}

function vendorOfEnvironment(): Vendor | undefined {
  if (envKey(OPENAI) ?? readEnv(OPENAI.variables.baseURL)) return OPENAI;
  return envKey(ANTHROPIC) ? ANTHROPIC : undefined;
}

function noModel(): never {
  throw new LlmethodError(
    "setup",
    "No model is chosen. Set OPENAI_API_KEY, ANTHROPIC_API_KEY, or OPENAI_BASE_URL for a compatible server; " +
      `or name one in LLMETHOD_MODEL or the model option, as ${FORMS}. "local" needs no key.`,
  );
}

const madeFrom = memo((_source: object) => new Map<string, Model>());

/** A model keeps its client and what it has learned of its server, so the same choice gives the same one. */
function reuse(source: object, key: string, make: () => Model): Model {
  const models = madeFrom(source);
  let model = models.get(key);
  if (!model) {
    models.set(key, (model = make()));
    if (models.size > MAX_MODELS) models.delete(models.keys().next().value!);
  }
  return model;
}

/** Whether the model, or one that it wraps, was made with its own `apiKey`, `headers` or `client`. */
export function hasOwnKey(model: Model): boolean {
  return partsOf(model).some((part) => {
    const { apiKey, headers, client } = configOf(part)?.options ?? {};
    return (apiKey ?? headers ?? client) !== undefined;
  });
}
