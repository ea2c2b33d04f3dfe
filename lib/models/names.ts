import { LlmethodError } from "../errors";
import { fromAiSdk, isAiSdkModel } from "../providers/ai-sdk";
import type { AiSdkModel } from "../providers/ai-sdk/types";
import { ANTHROPIC } from "../providers/anthropic";
import { envKey, readEnv, type ModelConfig, type Settings, type Vendor } from "../providers/http/access";
import { local } from "../providers/local";
import { OPENAI } from "../providers/openai";
import { memo } from "../memo";
import type { Model } from "./model";

/** A `Model`, an AI SDK model, or `openai:ID`, `anthropic:ID`, `local` or `local:PATH-OR-HUB-URI`. */
export type ModelOrName = Model | AiSdkModel | string;

export interface Server {
  apiKey?: string;
  baseURL?: string;
}

const FORMS = '"openai:ID", "anthropic:ID", "local" or "local:PATH"';
/** Enough for every model and tenant in active use. One that drops out is cheap to make again. */
const MAX_MODELS = 500;
const NO_OPTIONS: Settings = {};

/** The embedded model that a name stands for, or what to make a hosted one from. */
export function parseName(text: string): Model | ModelConfig {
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

export function asModel(model: Model | AiSdkModel): Model {
  if (isAiSdkModel(model)) return fromAiSdk(model);
  if (typeof model?.reply === "function") return model;
  throw new LlmethodError(
    "setup",
    `model must be an object with a reply() method, an AI SDK language model, or one of ${FORMS}.`,
  );
}

/** The model to use when no option names one. A key or base URL that came without a model points to a vendor. */
export function defaultName(server?: Server): string {
  const name = readEnv("LLMETHOD_MODEL") ?? (server ? vendorFor(server) : vendorOfEnvironment())?.name;
  if (name) return name;
  throw new LlmethodError(
    "setup",
    "No model is chosen. Set OPENAI_API_KEY, ANTHROPIC_API_KEY, or OPENAI_BASE_URL for a compatible server; " +
      `or name one in LLMETHOD_MODEL or the model option, as ${FORMS}. "local" needs no key.`,
  );
}

/** The key's own prefix outranks the environment. */
function vendorFor({ apiKey, baseURL }: Server): Vendor {
  if (String(apiKey).startsWith("sk-ant-") || ANTHROPIC.hosts.test(baseURL ?? "")) return ANTHROPIC;
  if (baseURL !== undefined || String(apiKey).startsWith("sk-")) return OPENAI;
  return vendorOfEnvironment() ?? OPENAI;
}

function vendorOfEnvironment(): Vendor | undefined {
  if (envKey(OPENAI) ?? readEnv(OPENAI.variables.baseURL)) return OPENAI;
  return envKey(ANTHROPIC) ? ANTHROPIC : undefined;
}

const madeFrom = memo((_source: object) => new Map<string, Model>());

/** A model keeps its client and what it has learned of its server, so the same choice gives the same one. */
export function reuse(source: object, key: string, make: () => Model): Model {
  const models = madeFrom(source);
  let model = models.get(key);
  if (!model) {
    models.set(key, (model = make()));
    if (models.size > MAX_MODELS) models.delete(models.keys().next().value!);
  }
  return model;
}
