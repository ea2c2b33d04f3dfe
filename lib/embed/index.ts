import { refuse } from "../errors";
import type { Model } from "../models/model";
import { hasOwnKey, resolveModel } from "../models/resolve";
import type { AiSdkEmbeddingModel } from "../providers/ai-sdk/types";
import { configOf } from "../providers/http/hosted";
import { configured } from "../options/configure";
import { checkSettings } from "../settings";
import { embedders, type Embed, type EmbedForTenant } from "./tenant";

export interface EmbedderOptions {
  /** For `openai:ID`. By default these come from `configure` or the environment, as for any OpenAI model. */
  apiKey?: string;
  baseURL?: string;
}

const FORMS = '"openai:ID", openai(id, options), an AI SDK embedding model, "local" or "local:FOLDER"';

/**
 * Makes a function that turns texts into vectors, for `FewShot.nearest` and `learn`. Nothing is loaded or
 * downloaded until it is first called.
 */
export function embedder(model: string | Model | AiSdkEmbeddingModel, options: EmbedderOptions = {}): Embed {
  checkSettings("embedder", options, ["apiKey", "baseURL"]);
  const embedAll = choose(model, options);
  const checked: EmbedForTenant = async (texts, tenant) => {
    if (!Array.isArray(texts) || !texts.every((text) => typeof text === "string")) {
      refuse("embedder", "the function takes a list of strings.");
    }
    return texts.length === 0 ? [] : embedAll(texts, tenant);
  };
  const embed: Embed = (texts) => checked(texts, undefined);
  embedders.set(embed, checked);
  return embed;
}

function choose(model: string | Model | AiSdkEmbeddingModel, options: EmbedderOptions): EmbedForTenant {
  const name = typeof model === "string" ? model.trim() : "";
  if (/^openai:./i.test(name) || configOf(Object(model) as Model)?.vendor.name === "openai") {
    const namesKey = options.apiKey !== undefined || (name === "" && hasOwnKey(model as Model));
    return (texts, tenant) => {
      const { embedWithOpenAI, withTenantKey } = require("./openai") as typeof import("./openai");
      const config = configOf(resolveModel([...configured(), { model: model as Model, ...options }]))!;
      return embedWithOpenAI(
        tenant?.model ? withTenantKey(config, tenant.model, namesKey) : config,
        texts,
        tenant,
      );
    };
  }
  if (options.apiKey !== undefined || options.baseURL !== undefined) {
    refuse("embedder", 'apiKey and baseURL are only for "openai:ID".');
  }
  const local = /^local(?::(.+))?$/i.exec(name);
  if (local) return (texts) => (require("./local") as typeof import("./local")).embedLocally(local[1], texts);
  if (typeof (model as AiSdkEmbeddingModel | undefined)?.doEmbed === "function") {
    return (texts, tenant) =>
      (require("./ai-sdk") as typeof import("./ai-sdk")).embedWithAiSdk(
        model as AiSdkEmbeddingModel,
        texts,
        tenant,
      );
  }
  return refuse("embedder", `the model must be ${FORMS}.`);
}
