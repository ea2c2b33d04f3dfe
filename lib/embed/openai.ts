import { accessOf, createClient, type ModelConfig, type OwnClient } from "../providers/http/access";
import { explain } from "../providers/http/explain";
import { failureOf } from "../providers/http/failure";
import { BATCH_SIZE, embedInBatches, requestOf } from "./batches";

interface Embeddings {
  data?: { index?: number; embedding: unknown }[];
}

/** Uses `POST /embeddings`, at OpenAI or on a compatible server. */
export function embedWithOpenAI(config: ModelConfig, texts: string[]): Promise<number[][]> {
  const { vendor, id, options } = config;
  const access = accessOf(vendor, options);
  const client = (options.client as OwnClient | undefined) ?? createClient(vendor, options, access);
  return embedInBatches(`openai:${id}`, texts, BATCH_SIZE, async (input) => {
    try {
      const response = await client.post("/embeddings", { body: { model: id, input } }).asResponse();
      const { data } = (await response.json()) as Embeddings;
      return data?.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => embedding);
    } catch (error) {
      throw explain(failureOf(error), { ...config, access, request: requestOf(input) });
    }
  });
}
