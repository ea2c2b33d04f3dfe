import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { anthropic, openai, type Model } from "llmethod";
import { chat } from "./chat";
import { messages } from "./messages";
import { hasBreakpoints, PromptCache } from "./prompt-cache";
import { responses } from "./responses";
import { insist, Rejection, type Face, type Seen, type Turn, type Wire } from "./wire";

export type { Turn, Wire };

export const APIS = ["chat", "responses", "anthropic"] as const;
export type ApiName = (typeof APIS)[number];

const PATHS: Record<string, ApiName> = {
  "/v1/chat/completions": "chat",
  "/v1/responses": "responses",
  "/v1/messages": "anthropic",
};
const FACES: Record<ApiName, Face> = { chat, responses, anthropic: messages };

export interface Received extends Seen {
  api: ApiName | undefined;
  url: string;
  headers: IncomingHttpHeaders;
  body: Wire;
  /** What the server would send for a turn: whole, and as events. */
  render(turn: Turn): { response: Wire; events: Wire[] };
}

/** Text, a turn, or a function that gives one or answers by hand. */
export type Step = string | Turn | ((request: Received, response: ServerResponse) => Turn | string | void);

export interface Server {
  /** Such as `http://127.0.0.1:1234`. OpenAI's base URL is this with `/v1`. */
  origin: string;
  /** The requests that passed the API's rules. */
  requests: Received[];
  /** Why each of the others got a 400. */
  rejections: string[];
  /** Sets the answers to the next requests, and forgets the earlier ones. The last answer repeats. */
  play(...steps: Step[]): void;
  /** Until the next `play`, counts input tokens by the vendors' rules for prompt caching, from an empty cache. */
  cachePrompts(): void;
  /** A model on this server. With `vendor`, it takes the server for the vendor's own host. */
  model(
    api: ApiName,
    options?: { vendor?: boolean; id?: string; apiKey?: string; maxRetries?: number; timeoutMs?: number },
  ): Model;
  /** A `fetch` that brings every request here, whatever its host. */
  fetch(url: string | URL | Request, init?: RequestInit): Promise<Response>;
  close(): Promise<void>;
}

export function sendJson(response: ServerResponse, status: number, body: unknown, headers = {}): void {
  response.writeHead(status, { "content-type": "application/json", "retry-after-ms": "1", ...headers });
  response.end(JSON.stringify(body));
}

/** Leaves the response open. */
export function sendEvents(response: ServerResponse, events: Wire[]): ServerResponse {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) {
    const name = event.type ? `event: ${event.type}\n` : "";
    response.write(`${name}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
  }
  return response;
}

function checkAnyApi(body: Wire, text: string): void {
  insist(!/(?<!\\)\\ud[89a-f]/.test(text), "The request body is not valid JSON: no low surrogate in string");
  insist(!body.tool_choice || body.tools, "tool_choice is only allowed when tools are specified.");
  const marks = /"prompt_cache_(options|breakpoint)":/.test(text);
  insist(!marks || hasBreakpoints(body.model), "Unknown parameter: 'prompt_cache_options'.");
}

/** A step that fails with this status. */
export const httpError =
  (status: number, message: string, headers = {}): Step =>
  (_, response) =>
    sendJson(response, status, { type: "error", error: { message } }, headers);

/**
 * A loopback server for Chat Completions, Responses and Messages. It rejects what the vendors document that they
 * reject, and every reply reports 100 input tokens (60 cached) and 20 output tokens (5 of reasoning).
 */
export async function startServer(...initial: Step[]): Promise<Server> {
  const realFetch = fetch;
  let steps = initial;
  let serial = 0;
  let cache: PromptCache | undefined;

  function handle(url: string, headers: IncomingHttpHeaders, text: string, response: ServerResponse): void {
    const api = PATHS[url];
    const face = FACES[api];
    const body = text ? JSON.parse(text) : undefined;
    const render = (turn: Turn) => {
      const whole = face.respond(turn, body, ++serial);
      if (cache)
        Object.assign(whole.usage, face.inputUsage(cache.use(body, api === "anthropic" ? api : "openai")));
      return { response: whole, events: face.events(whole, body) };
    };
    if (face) checkAnyApi(body, text);
    const seen = face?.inspect(body) ?? { system: "", results: [], tools: [] };
    const request = { ...seen, api, url, headers, body, render };
    const step = steps[Math.min(server.requests.push(request), steps.length) - 1];
    const turn = typeof step === "function" ? step(request, response) : step;
    if (turn === undefined) return;
    const rendered = render(typeof turn === "string" ? { text: turn } : turn);
    if (body.stream) sendEvents(response, rendered.events).end();
    else sendJson(response, 200, rendered.response);
  }

  const http = createServer(async (request, response) => {
    try {
      handle(request.url!, request.headers, Buffer.concat(await request.toArray()).toString(), response);
    } catch (error) {
      const message = error instanceof Rejection ? error.message : `Malformed request: ${error}`;
      server.rejections.push(message);
      sendJson(response, 400, { type: "error", error: { type: "invalid_request_error", message } });
    }
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;

  const server: Server = {
    origin,
    requests: [],
    rejections: [],
    play(...next) {
      steps = next;
      server.requests = [];
      server.rejections = [];
      cache = undefined;
    },
    cachePrompts() {
      cache = new PromptCache();
    },
    model(api, { vendor, id = "test-model", ...options } = {}) {
      const [here, there] =
        api === "anthropic"
          ? [origin, "https://api.anthropic.com"]
          : [`${origin}/v1`, "https://api.openai.com/v1"];
      const where = vendor ? { baseURL: there, apiKey: "test-key", fetch: server.fetch } : { baseURL: here };
      return api === "anthropic"
        ? anthropic(id, { ...where, ...options })
        : openai(id, { api, ...where, ...options });
    },
    fetch(url, init) {
      const { pathname, search } = new URL(String(url));
      return realFetch(origin + pathname + search, init);
    },
    async close() {
      http.closeAllConnections();
      await once(http.close(), "close");
    },
  };
  return server;
}
