import type { ClientOptions, OpenAI } from "openai/client";
import { JSON_BODY } from "../http/access";
import { loadClient } from "./load-client";

type BuiltRequest = Awaited<ReturnType<OpenAI["buildRequest"]>>;

/**
 * A client of the `openai` package. Working out a request's URL and headers is half of what the package spends on
 * it, and our requests for replies differ only in their body and signal. So it does that once for each path.
 */
export function newClient(settings: ClientOptions): OpenAI {
  const client = new (loadClient())(settings);
  const build = client.buildRequest.bind(client);
  const templates = new Map<string, BuiltRequest>();
  client.buildRequest = async (options, attempt) => {
    const { path, headers, body, signal } = options;
    if (headers !== JSON_BODY) return build(options, attempt);
    if (!templates.has(path)) templates.set(path, await build({ ...options, body: "{}", signal: undefined }));
    const { req, url, timeout } = templates.get(path)!;
    return { req: { ...req, body, signal } as BuiltRequest["req"], url, timeout };
  };
  return client;
}
