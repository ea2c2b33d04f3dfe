import type { MiddlewareRequest, RunContext } from "../index";
import {
  BATCH_SIZE,
  dot,
  hasOwnKey,
  tenantOf,
  valuesAsText,
  type unitEmbedder,
  type ActiveRun,
} from "../internal";
import { argumentsIn } from "./features";
import type { Entry } from "./journal";

/** A hosted model does not give exactly the same vector twice. */
const SAME_COSINE = 0.99;

/** A key that middleware has put on the request counts as a tenant's, as one from a view does. */
export function embedderFor(
  unitVectors: ReturnType<typeof unitEmbedder>,
  { model }: MiddlewareRequest,
  run: RunContext,
): Embedder {
  const tenant = tenantOf(run as ActiveRun);
  if (model !== run.model && hasOwnKey(model)) tenant.model = model;
  return new Embedder((texts) => unitVectors(texts, tenant));
}

/** Embeds the arguments in calls' messages. */
export class Embedder {
  constructor(private readonly unitVectors: (texts: string[]) => Promise<Float32Array[]>) {}

  async embed(messages: string[]): Promise<Float32Array[]> {
    const texts = messages.map((message) => valuesAsText(argumentsIn(message)));
    const vectors: Float32Array[] = [];
    while (vectors.length < texts.length)
      vectors.push(...(await this.unitVectors(texts.slice(vectors.length, vectors.length + BATCH_SIZE))));
    return vectors;
  }

  /** The stored vectors, unless another embedding model made them. Embedding a few entries again shows that. */
  async restore(entries: Entry[]): Promise<Float32Array[]> {
    const probes = entries.filter((_, at) => at % BATCH_SIZE === 0 || at === entries.length - 1);
    const fresh = await this.embed(probes.map(({ text }) => text));
    const areOwn =
      entries.every(({ vector }) => vector?.length === fresh[0]!.length) &&
      probes.every(({ vector }, at) => dot(vector!, fresh[at]!) > SAME_COSINE);
    return areOwn ? entries.map(({ vector }) => vector!) : this.embed(entries.map(({ text }) => text));
  }
}
