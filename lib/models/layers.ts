import { LlmethodError } from "../errors";
import { baseURLOf, type ModelConfig, type Settings, type Vendor } from "../providers/http/access";
import { configOf, hostedModel } from "../providers/http/hosted";
import type { Model } from "./model";
import { asModel, defaultName, parseName, reuse, type ModelOrName, type Server } from "./names";
import { makeWrapper, partsOf } from "./wrapper";

export interface ModelChoice {
  /** A `Model`, an AI SDK model, or `openai:ID`, `anthropic:ID`, `local` or `local:PATH-OR-HUB-URI`. */
  model?: ModelOrName;
  apiKey?: string;
  baseURL?: string;
}

/** What the layers so far have decided. */
interface Resolution {
  /** The model object that was named last, unless that was a hosted model's name. */
  readonly model?: Model;
  /** What that model is made from, if it is a hosted one. */
  readonly config?: ModelConfig;
  /** Where its requests go. */
  readonly server: Server;
  /** A key was given beside the model or above it. */
  readonly rekeyed: boolean;
  /** The key and base URL that pass to the next model of each vendor. */
  readonly inherited: Partial<Record<Vendor["name"], Server>>;
}

const UNDECIDED: Resolution = { server: {}, rekeyed: false, inherited: {} };

export const namesServer = ({ apiKey, baseURL }: Server): boolean =>
  apiKey !== undefined || baseURL !== undefined;

export function cannotApply({ id }: Model): LlmethodError {
  const fix =
    "Give them to the openai() or anthropic() inside it, or name a model beside them. " +
    "A wrapper of one model takes them if it is made with wrapModels().";
  return new LlmethodError("setup", `apiKey and baseURL cannot be applied to the model ${id}. ${fix}`);
}

/** As `resolveModel`, but it does not look inside the wrapper that the strongest layer may name. */
export function resolvePlain(layers: readonly ModelChoice[]): Model {
  const strongest = layers.findLastIndex((layer) => layer.model !== undefined);
  const last = layers.reduce((state, layer, index) => applyLayer(state, layer, index < strongest), UNDECIDED);
  return modelOf((last.model ?? last.config) ? last : withModel(last, defaultName()));
}

/** @param replaced A stronger layer names another model. */
function applyLayer(state: Resolution, layer: ModelChoice, replaced: boolean): Resolution {
  if (layer.model !== undefined) {
    // A key or base URL that is meant for a wrapper's only model outlives the wrapper, as it would that model.
    const parts = replaced && (layer.model as Model)?.wraps ? partsOf(layer.model as Model) : [];
    state = withModel(state, parts.length === 1 ? parts[0]! : layer.model);
  }
  if (!namesServer(layer)) return state;
  if (!state.model && !state.config) state = withModel(state, defaultName(layer));
  if (state.config) return withServer(state, state.config, layer);
  if (replaced) return state;
  if (layer.baseURL !== undefined || state.model!.endpoint !== undefined) throw cannotApply(state.model!);
  return { ...state, server: { apiKey: layer.apiKey } };
}

function withModel({ inherited }: Resolution, choice: ModelOrName): Resolution {
  const named = typeof choice === "string" ? parseName(choice) : asModel(choice);
  const [model, config] = "reply" in named ? [named, configOf(named)] : [undefined, named];
  if (!config) return { model, server: {}, rekeyed: false, inherited };
  const { vendor, options } = config;
  // `openai(id, { apiKey })` ignores a `baseURL` from a weaker layer, so that its key cannot reach another server.
  const hasKey = options.client || options.apiKey !== undefined;
  const server = moved(vendor, (!hasKey && inherited[vendor.name]) || {}, options);
  return { model, config, server, rekeyed: false, inherited };
}

function withServer(state: Resolution, { vendor, options }: ModelConfig, layer: Server): Resolution {
  const server = moved(vendor, state.server, layer);
  const shared = moved(vendor, state.inherited[vendor.name] ?? {}, layer);
  // What was meant for a model's own server does not outlive that model.
  const ownServer = options.baseURL !== undefined || options.client || server.baseURL !== shared.baseURL;
  return {
    ...state,
    server,
    rekeyed: state.rekeyed || layer.apiKey !== undefined,
    inherited: ownServer ? state.inherited : { ...state.inherited, [vendor.name]: shared },
  };
}

function modelOf({ model, config, server, rekeyed }: Resolution): Model {
  if (!config) return server.apiKey === undefined ? model! : expectingKey(model!, server.apiKey);
  const { vendor, id, options } = config;
  if (model && server.apiKey === options.apiKey && server.baseURL === options.baseURL) return model;
  return reuse(model ?? vendor, JSON.stringify([id, server.baseURL, server.apiKey, rekeyed]), () => {
    const headers = headersAt(config, server, rekeyed);
    return hostedModel({ vendor, id, options: { ...options, ...server, headers } });
  });
}

/**
 * A model with no endpoint, such as the embedded one or a test double, has no use for a key. But it may be a
 * hand-written wrapper, and the model inside that must not send a tenant's request under another key.
 */
function expectingKey(model: Model, expected: string): Model {
  const checkKey = (apiKey = ""): void => {
    if (apiKey !== expected.trim()) throw cannotApply(model);
  };
  const wrap = ([inner]: Model[]): Model => ({
    id: model.id,
    identity: () => "expectingKey",
    reply: (request) => inner!.reply({ ...request, checkKey }),
  });
  return reuse(model, expected, () => makeWrapper([model], wrap));
}

/** Any header may be a credential, so a model's headers stay with its host, and give way to a newer key. */
function headersAt({ vendor, options }: ModelConfig, server: Server, rekeyed: boolean): Settings["headers"] {
  const { headers } = options;
  if (!headers || !sameOrigin(vendor, options, server)) return undefined;
  if (!rekeyed) return headers;
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !/^authorization$/i.test(name)));
}

function sameOrigin(vendor: Vendor, a: Server, b: Server): boolean {
  return new URL(baseURLOf(vendor, a.baseURL)).origin === new URL(baseURLOf(vendor, b.baseURL)).origin;
}

/** Lays `to` over `from`. A key does not follow a base URL to another origin. */
function moved(vendor: Vendor, from: Server, to: Server): Server {
  if (to.baseURL === undefined) return { baseURL: from.baseURL, apiKey: to.apiKey ?? from.apiKey };
  if (to.apiKey !== undefined || from.apiKey === undefined) return { baseURL: to.baseURL, apiKey: to.apiKey };
  return { baseURL: to.baseURL, apiKey: sameOrigin(vendor, from, to) ? from.apiKey : undefined };
}
