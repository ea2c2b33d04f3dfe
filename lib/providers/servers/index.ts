import type { OwnClient } from "../http/access";
import { failureOf, type ResponseHeaders } from "../http/failure";
import { withController } from "../http/send";
import type { AskServer, Guard } from "./guard";

const OLLAMA_PORT = /^\w+:\/\/[^/]+:11434(\/|$)/;

/** The guard that a server needs, as far as its address, or a response from it, shows which server it is. */
export function guardFor(
  client: OwnClient,
  response?: unknown,
  headers?: ResponseHeaders,
): Guard | undefined {
  const fingerprint = (response as { system_fingerprint?: unknown } | undefined)?.system_fingerprint;
  if (response ? fingerprint === "fp_ollama" : OLLAMA_PORT.test(client.baseURL)) {
    const { OllamaGuard } = require("./ollama") as typeof import("./ollama");
    return new OllamaGuard(askWith(client));
  }
  if (headers?.get("server") !== "llama.cpp") return undefined;
  const { LlamaServerGuard } = require("./llama-server") as typeof import("./llama-server");
  return new LlamaServerGuard(askWith(client));
}

/** Both servers have their own API beside `/v1`. The model's client brings the key, the headers and the timeout. */
function askWith(client: OwnClient): AskServer {
  const root = client.baseURL.replace(/(\/v1)?\/?$/, "");
  return <T>(path: string, { signal }: { signal?: AbortSignal }, body?: object) =>
    withController(signal, async (controller) => {
      const options = { signal: controller.signal, maxRetries: 0 };
      if (!body) return (await client.get(root + path, options)) as T;
      const response = await client.post(root + path, { ...options, body }).asResponse();
      return JSON.parse(await response.text()) as T;
    }).catch((error: unknown) => Promise.reject(failureOf(error)));
}
