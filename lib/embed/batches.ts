import { LlmethodError, noUsage } from "../errors";
import type { ModelRequest, Usage } from "../models/model";
import { priceOf } from "../models/prices";

/** The most texts in one request. It is within the limit of the common embedding APIs. */
export const BATCH_SIZE = 96;

/** Sends the texts to a server a batch at a time, and checks that each text gets one vector. */
export async function embedInBatches(
  modelId: string,
  texts: string[],
  size: number,
  send: (batch: string[]) => Promise<unknown>,
): Promise<number[][]> {
  const vectors: number[][] = [];
  for (let start = 0; start < texts.length; start += size) {
    // One empty text would make a server refuse the whole batch.
    const batch = texts.slice(start, start + size).map((text) => text || " ");
    const received = await send(batch);
    if (!Array.isArray(received) || received.length !== batch.length || !received.every(isVector)) {
      throw new LlmethodError(
        "model",
        `${modelId} did not give one vector for each of ${batch.length} texts. Check that it is an embedding model.`,
        { transient: false },
      );
    }
    vectors.push(...received);
  }
  return vectors;
}

/** What one request to an embedding model has used. `tokens` is the server's own count, if it gave one. */
export function embeddingUsage(
  modelId: string,
  endpoint: string | undefined,
  tokens: number | undefined,
): Usage {
  if (typeof tokens !== "number") return { ...noUsage(), incomplete: true };
  const price = priceOf(modelId, endpoint);
  return { ...noUsage(), embeddingTokens: tokens, cost: price && (tokens * price.input) / 1e6 };
}

function isVector(value: unknown): value is number[] {
  return Array.isArray(value) && value.length > 0 && value.every(Number.isFinite);
}

/** The texts as a conversation, so that a server's echo of them is taken out of its error message. */
export function requestOf(texts: string[]): ModelRequest {
  return { system: "", messages: texts.map((content) => ({ role: "user", content })), tools: [] };
}
