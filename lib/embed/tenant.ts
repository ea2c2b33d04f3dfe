// An embedder is shared by every call, but a tenant's text must not go out under another's key, nor on another's bill.
import type { Tenant } from "../options/options";

export type { Tenant };

/** Gives a vector for each text, in the same order. */
export type Embed = (texts: string[]) => readonly ArrayLike<number>[] | Promise<readonly ArrayLike<number>[]>;

export type EmbedForTenant = (texts: string[], tenant: Tenant | undefined) => ReturnType<Embed>;

/** The functions that `embedder` has made. A user's own function is never handed a model, which holds a key. */
export const embedders = new WeakMap<Embed, EmbedForTenant>();

export function embedForTenant(embed: Embed, texts: string[], tenant?: Tenant): ReturnType<Embed> {
  return embedders.get(embed)?.(texts, tenant) ?? embed(texts);
}
