// The specification does not say where a model sends its requests, or with which key. The official provider
// packages keep both in a `config` property, so we read that where it exists and assume nothing where it does not.

import type { AiSdkIdentity } from "./types";

interface Config {
  baseURL?: unknown;
  baseUrl?: unknown;
  url?(parts: { path: string; modelId: string }): unknown;
  headers?: unknown;
}

/** Undefined if the setting is missing, throws (as when no key is set) or is asynchronous. */
function read(model: AiSdkIdentity, pick: (config: Config) => unknown): unknown {
  try {
    const setting = pick((model as { config?: Config }).config ?? {});
    const value: unknown = typeof setting === "function" ? setting() : setting;
    if (typeof (value as PromiseLike<unknown> | undefined)?.then !== "function") return value;
    Promise.resolve(value).catch(() => undefined);
  } catch {
    // The request itself will report this.
  }
  return undefined;
}

/** Never undefined: for a model with no endpoint, a tenant's `apiKey` would be ignored and not refused. */
export function endpointOf(model: AiSdkIdentity): string {
  const { modelId, provider } = model;
  const text = String(
    read(model, (config) => config.baseURL ?? config.baseUrl ?? config.url?.({ path: "", modelId })),
  );
  if (!URL.canParse(text)) return `ai-sdk:${provider}`;
  const { origin, pathname } = new URL(text);
  return origin + pathname.replace(/\/$/, "");
}

/** The model's own headers, if a key is among them. Bedrock, for one, signs its requests later. */
export function credentialsOf(model: AiSdkIdentity): Record<string, string> | undefined {
  const headers = Object.entries(Object(read(model, (config) => config.headers)) as object).filter(
    ([name, value]) => typeof value === "string" && name.toLowerCase() !== "user-agent",
  );
  return headers.some(([name]) => /authorization|api-key/i.test(name))
    ? Object.fromEntries(headers)
    : undefined;
}
