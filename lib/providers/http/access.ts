import { LlmethodError } from "../../errors";
import type { ApiName } from "./api";
import type { Fetch } from "./fetch";

export const DEFAULT_TIMEOUT_MS = 600_000;
/** The `headers` option of every request for a reply, whose body is already JSON. */
export const JSON_BODY = { "content-type": "application/json" };

/** What `openai()` and `anthropic()` have in common. */
export interface HostedOptions {
  /** Defaults to the vendor's environment variable, but only for its own host or the environment's base URL. */
  apiKey?: string;
  baseURL?: string;
  /** Sent with every request, but not to another host that a `baseURL` option moves the model to. */
  headers?: Record<string, string>;
  /** Defaults to the global `fetch`. */
  fetch?: Fetch;
  /** How often a request is sent again after an outage, a rate limit or a timeout. Default 2. */
  maxRetries?: number;
  /** The longest that an attempt waits for its reply to begin, or to go on. Default ten minutes. */
  timeoutMs?: number;
}

/** The part of a client that both vendors' SDKs share. */
export interface SdkClient {
  readonly baseURL: string;
  readonly timeout?: number;
  readonly maxRetries?: number;
  get(path: string, options: object): PromiseLike<unknown>;
}

export interface OwnClient extends SdkClient {
  post(path: string, options: object): { asResponse(): Promise<Response> };
}

export interface Vendor<Options extends Settings = Settings> {
  name: "openai" | "anthropic";
  defaultModel: string;
  baseURL: string;
  /** Matches the base URLs on the vendor's own hosts. */
  hosts: RegExp;
  /** Matches the keys that are plainly another vendor's. */
  foreignKeys: RegExp;
  /** The names of the environment variables that its SDK reads. */
  variables: { keys: string[]; baseURL: string; headers: string; others: string[] };
  listing: { path: string; cursor: string };
  api(options: Options, official: boolean): ApiName;
  /** `trusted`: the SDK may take further settings from the environment. */
  createClient(settings: object, trusted: boolean): OwnClient;
  /** The resource whose `create` serves this API, on a client that the user made. */
  resource(client: SdkClient, api: ApiName): { create(body: unknown, options: object): SdkPromise };
}

type SdkPromise = Promise<unknown> & { asResponse?(): Promise<Response> };

export type Settings = HostedOptions & { client?: SdkClient; api?: "responses" | "chat" };

/** What a hosted model is made from. */
export interface ModelConfig {
  vendor: Vendor;
  id: string | undefined;
  options: Settings;
}

/** Where requests go, and with which key. */
export interface Access {
  baseURL: string;
  apiKey: string | undefined;
  official: boolean;
  /** The environment's keys and headers are meant for this server. */
  trusted: boolean;
}

export function readEnv(name: string): string | undefined {
  return globalThis.process?.env?.[name]?.trim() || undefined;
}

export function envKey(vendor: Vendor): string | undefined {
  return vendor.variables.keys.map(readEnv).find(Boolean);
}

/** Changes whenever the environment does, in a way that matters to this vendor. */
export function envStamp({ variables }: Vendor): string {
  let stamp = `${readEnv(variables.baseURL)}\0${readEnv(variables.headers)}`;
  for (const name of variables.keys) stamp += `\0${readEnv(name)}`;
  for (const name of variables.others) stamp += `\0${readEnv(name)}`;
  return stamp;
}

export function baseURLOf(vendor: Vendor, given: string | undefined): string {
  const text = given ?? readEnv(vendor.variables.baseURL) ?? vendor.baseURL;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // The text is not quoted, since it may hold a password or be a key in the wrong place.
  const source = given === undefined ? vendor.variables.baseURL : "baseURL";
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new LlmethodError("setup", `${source} must be an http or https URL, such as ${vendor.baseURL}.`);
  }
  if (url.username || url.password || url.search) {
    const fix = "Pass credentials as apiKey or headers, and query parameters through your own SDK client.";
    throw new LlmethodError("setup", `${source} cannot hold a user name, a password or a query. ${fix}`);
  }
  return plainURL(url);
}

const plainURL = (url: URL): string => url.origin + url.pathname.replace(/\/$/, "");

export function accessOf(vendor: Vendor, options: Settings): Access {
  if (options.client) {
    const baseURL = plainURL(new URL(options.client.baseURL));
    const { apiKey } = options.client as { apiKey?: unknown };
    const official = vendor.hosts.test(baseURL);
    return { baseURL, official, trusted: false, apiKey: typeof apiKey === "string" ? apiKey : undefined };
  }
  const baseURL = baseURLOf(vendor, options.baseURL);
  const official = vendor.hosts.test(baseURL);
  const fromEnv = readEnv(vendor.variables.baseURL) ?? "";
  const trusted = official || (URL.canParse(fromEnv) && plainURL(new URL(fromEnv)) === baseURL);
  const apiKey = (options.apiKey ?? (trusted ? envKey(vendor) : undefined))?.trim() || undefined;
  return { baseURL, official, trusted, apiKey };
}

/** All that tells one account from another on this server, as JSON. */
export function credentialsOf({ vendor, options }: ModelConfig, { apiKey, trusted }: Access): unknown {
  const { headers, others } = vendor.variables;
  return [apiKey, options.headers, trusted && [headers, ...others].map(readEnv)];
}

export function createClient(vendor: Vendor, options: Settings, access: Access): OwnClient {
  const { baseURL, apiKey, official, trusted } = access;
  if (official && !apiKey) {
    const fix = `Set ${vendor.variables.keys[0]}, or pass apiKey together with the model.`;
    throw new LlmethodError("setup", `There is no API key for ${baseURL}. ${fix}`);
  }
  if (official && vendor.foreignKeys.test(apiKey!)) {
    const fix = `Give apiKey together with the model that it is for, and check ${vendor.variables.keys[0]}.`;
    throw new LlmethodError(
      "setup",
      `The API key is another vendor's, so it was not sent to ${baseURL}. ${fix}`,
    );
  }
  if (apiKey && /[^ -~]/.test(apiKey)) {
    const problem = "holds a line break or another character that no key has";
    throw new LlmethodError("setup", `The API key for ${baseURL} ${problem}. Copy it again.`);
  }
  // The SDKs add the environment's headers on their own, for any host. Null takes a header away.
  const headers: Record<string, string | null> = {};
  const envHeaders = readEnv(vendor.variables.headers)?.match(/^[^:\n]+(?=:)/gm) ?? [];
  if (!trusted) for (const name of envHeaders) headers[name.trim()] = null;
  const envAuthorizes = trusted && envHeaders.some((name) => /^authorization$/i.test(name.trim()));
  if (!envAuthorizes || options.apiKey !== undefined)
    headers.authorization = apiKey ? `Bearer ${apiKey}` : null;
  const { transport } = require("./fetch") as typeof import("./fetch");
  const settings = {
    baseURL,
    // Given no key, an SDK would look for one.
    apiKey: apiKey ?? "none",
    defaultHeaders: { ...headers, ...options.headers },
    fetch: transport(options.fetch),
    maxRetries: options.maxRetries,
    timeout: options.timeoutMs,
  };
  return vendor.createClient(settings, trusted);
}
