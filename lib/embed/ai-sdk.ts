import { noUsage } from "../errors";
import { endpointOf } from "../providers/ai-sdk/config";
import { explain, translate } from "../providers/ai-sdk/errors";
import type { AiSdkEmbeddingModel } from "../providers/ai-sdk/types";
import { Failure } from "../providers/http/failure";
import { DEFAULT_MAX_RETRIES, withRetries } from "../providers/http/retry";
import { BATCH_SIZE, embeddingUsage, embedInBatches, requestOf } from "./batches";
import type { Tenant } from "./tenant";

export async function embedWithAiSdk(
  source: AiSdkEmbeddingModel,
  texts: string[],
  tenant?: Tenant,
): Promise<number[][]> {
  const [id, endpoint] = [`${source.provider}:${source.modelId}`, endpointOf(source)];
  const size = Math.min((await source.maxEmbeddingsPerCall) || BATCH_SIZE, BATCH_SIZE);
  return embedInBatches(id, texts, size, async (values) => {
    const request = requestOf(values);
    const { embeddings } = await withRetries(request, {
      maxRetries: DEFAULT_MAX_RETRIES,
      sender: () => ({ endpoint, account: "", model: id }),
      async send() {
        try {
          const { embeddings, usage } = await source.doEmbed({ values } as never);
          tenant?.spend(embeddingUsage(id, endpoint, usage?.tokens));
          return { embeddings, usage: noUsage() };
        } catch (error) {
          throw translate(error, id);
        }
      },
    }).catch((error: unknown) => {
      throw error instanceof Failure ? explain(error, source, { id, endpoint }, request) : error;
    });
    return embeddings;
  });
}
