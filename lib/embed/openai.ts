import { refuse } from "../errors";
import type { Model } from "../models/model";
import { hasOwnKey } from "../models/resolve";
import { partsOf } from "../models/wrapper";
import { accessOf, createClient, type ModelConfig, type OwnClient } from "../providers/http/access";
import { explain } from "../providers/http/explain";
import { failureOf } from "../providers/http/failure";
import { configOf } from "../providers/http/hosted";
import { BATCH_SIZE, embeddingUsage, embedInBatches, requestOf } from "./batches";
import type { Tenant } from "./tenant";

interface Embeddings {
  data?: { index?: number; embedding: unknown }[];
  usage?: { prompt_tokens?: number };
}

/**
 * The embedder's settings for a call whose caller brought a key. That key is used if it is for the embedder's
 * server. The embedder never moves to the tenant's server, whose vectors other tenants would then share.
 */
export function withTenantKey(config: ModelConfig, tenantModel: Model, namesKey: boolean): ModelConfig {
  const { baseURL, apiKey } = accessOf(config.vendor, config.options);
  for (const part of partsOf(tenantModel).filter(hasOwnKey)) {
    const { vendor, options } = configOf(part)!;
    const isSameServer = new URL(accessOf(vendor, options).baseURL).origin === new URL(baseURL).origin;
    if (vendor === config.vendor && isSameServer) return { ...config, options: { ...options, baseURL } };
  }
  if (namesKey || apiKey === undefined) return config;
  return refuse(
    "embedder",
    `this call has its own key, which is not for ${baseURL}, so its text would go there under the process's key. ` +
      'To allow that, give the embedder an apiKey. To keep the text in this process, use embedder("local").',
  );
}

/** Uses `POST /embeddings`, at OpenAI or on a compatible server. */
export function embedWithOpenAI(config: ModelConfig, texts: string[], tenant?: Tenant): Promise<number[][]> {
  const { vendor, id, options } = config;
  const access = accessOf(vendor, options);
  const client = (options.client as OwnClient | undefined) ?? createClient(vendor, options, access);
  return embedInBatches(`openai:${id}`, texts, BATCH_SIZE, async (input) => {
    try {
      const response = await client.post("/embeddings", { body: { model: id, input } }).asResponse();
      const { data, usage } = (await response.json()) as Embeddings;
      tenant?.spend(embeddingUsage(`openai:${id}`, access.baseURL, usage?.prompt_tokens));
      return data?.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => embedding);
    } catch (error) {
      throw explain(failureOf(error), { ...config, access, request: requestOf(input) });
    }
  });
}
