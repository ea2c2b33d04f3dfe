// An embedder is shared by every call, but a tenant's text must not go out under another's key.
import type { Model } from "../models/model";
import { hasOwnKey } from "../models/resolve";
import type { ModelChoice } from "../models/layers";
import type { ActiveRun } from "../run/context";

/** Gives a vector for each text, in the same order. */
export type Embed = (texts: string[]) => readonly ArrayLike<number>[] | Promise<readonly ArrayLike<number>[]>;

export type EmbedForTenant = (texts: string[], tenantModel: Model | undefined) => ReturnType<Embed>;

/** The functions that `embedder` has made. A user's own function is never handed a model, which holds a key. */
export const embedders = new WeakMap<Embed, EmbedForTenant>();

/** Embeds texts on behalf of a call. `tenantModel` comes from `tenantModelOf`. */
export function embedForTenant(embed: Embed, texts: string[], tenantModel?: Model): ReturnType<Embed> {
  return embedders.get(embed)?.(texts, tenantModel) ?? embed(texts);
}

function bringsKey({ apiKey, model }: ModelChoice): boolean {
  return apiKey !== undefined || (typeof model === "object" && "reply" in model && hasOwnKey(model));
}

/** The model of a run, if its key came from the caller and not from `configure`, a decorator or the environment. */
export function tenantModelOf(run: ActiveRun): Model | undefined {
  const isKeyed = run.lineage.some(({ job }) => (job.layers as ModelChoice[]).some(bringsKey));
  return isKeyed && hasOwnKey(run.model) ? run.model : undefined;
}
