// An embedder is shared by every call, but a tenant's text must not go out under another's key.
import type { Model } from "../models/model";

/** Gives a vector for each text, in the same order. */
export type Embed = (texts: string[]) => readonly ArrayLike<number>[] | Promise<readonly ArrayLike<number>[]>;

export type EmbedForTenant = (texts: string[], tenantModel: Model | undefined) => ReturnType<Embed>;

/** The functions that `embedder` has made. A user's own function is never handed a model, which holds a key. */
export const embedders = new WeakMap<Embed, EmbedForTenant>();

/** Embeds texts on behalf of a call. `tenantModel` comes from `tenantModelOf`. */
export function embedForTenant(embed: Embed, texts: string[], tenantModel?: Model): ReturnType<Embed> {
  return embedders.get(embed)?.(texts, tenantModel) ?? embed(texts);
}
