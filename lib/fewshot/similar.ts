import { BATCH_SIZE } from "../embed/batches";
import { embedForTenant, type Embed, type Tenant } from "../embed/tenant";
import { LlmethodError } from "../errors";
import { Lock } from "../lock";

export type { Embed };

/** As the word index, but a call's query is embedded on behalf of its tenant. */
export interface SimilarityIndex {
  add(text: string): void;
  scores(query: string, tenant?: Tenant): Float64Array | Promise<Float64Array>;
}

/** Checks what a user's `embed` gives, and scales each vector to length 1. `place` names the caller in an error. */
export function unitEmbedder(
  embed: Embed,
  place: string,
): (texts: string[], tenant?: Tenant) => Promise<Float32Array[]> {
  let dimensions: number | undefined;
  return async (batch, tenant) => {
    const given = await embedForTenant(embed, batch, tenant);
    const made = Array.isArray(given) ? given.map((vector) => Float32Array.from(vector ?? [])) : [];
    const size = dimensions ?? made[0]?.length;
    const sound = (vector: Float32Array): boolean => vector.length === size && vector.every(Number.isFinite);
    if (made.length !== batch.length || !size || !made.every(sound)) {
      throw new LlmethodError(
        "setup",
        `${place}: "embed" must give a list of numbers for each of its ${batch.length} texts, all of one length.`,
      );
    }
    dimensions = size;
    return made.map((vector) => {
      const length = Math.sqrt(dot(vector, vector)) || 1;
      return vector.map((value) => value / length);
    });
  };
}

/** Cosine similarity. Each text is embedded once, when a query first needs it. */
export function embeddingIndex(embed: Embed): SimilarityIndex {
  const texts: string[] = [];
  const vectors: Float32Array[] = [];
  const filling = new Lock();
  const unitVectors = unitEmbedder(embed, "FewShot.nearest");
  return {
    add: (text) => void texts.push(text),
    async scores(query, tenant) {
      const fill = async (): Promise<void> => {
        while (vectors.length < texts.length)
          vectors.push(
            ...(await unitVectors(texts.slice(vectors.length, vectors.length + BATCH_SIZE), tenant)),
          );
      };
      // One filling at a time, so that concurrent calls share it. After a failure, the next one carries on.
      await filling.hold(fill);
      const [wanted] = await unitVectors([query], tenant);
      return Float64Array.from(vectors, (vector) => dot(vector, wanted!));
    },
  };
}

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += a[at]! * b[at]!;
  return sum;
}
