import { anthropic, openai, type Message, type Model, type ModelRequest } from "llmethod";
import type { ApiName, Wire } from "../support/servers";

export const NOW = {
  name: "now",
  parameters: { type: "object", properties: {}, additionalProperties: false },
} as const;

export const SEARCH = { ...NOW, name: "web_search", hosted: { type: "web_search" } } as const;

export const QUESTION: Message = { role: "user", content: "?" };

/** A question, a call and its result. */
export const loop = (id = "call_1"): Message[] => [
  QUESTION,
  { role: "assistant", content: "", calls: [{ id, name: "now", arguments: "{}" }] },
  { role: "tool", callId: id, name: "now", content: "noon" },
];

export const ask = (model: Model, request: Partial<ModelRequest> = {}) =>
  model.reply({ system: "Be brief.", messages: [QUESTION], tools: [], ...request });

export const json = (body: unknown, status = 200, headers = {}) =>
  Response.json(body, { status, headers: { "retry-after-ms": "0", ...headers } });

export const rejection = (message: string, status = 400) => json({ error: { message } }, status);

const HELLO = {
  chat: { choices: [{ message: { content: "Hi." }, finish_reason: "stop" }] },
  responses: { output: [{ type: "message", content: [{ type: "output_text", text: "Hi." }] }] },
  anthropic: { content: [{ type: "text", text: "Hi." }], stop_reason: "end_turn" },
};

export interface Host {
  api?: ApiName;
  baseURL?: string;
  id?: string;
  maxRetries?: number;
}

/** A model whose `fetch` never leaves the process. It answers "Hi." unless `answer` gives a response. */
export function fakeHost(
  { api, baseURL = "https://host.test", id = "m", maxRetries }: Host,
  answer: (body: Wire, count: number) => Response | false | undefined = () => undefined,
): { model: Model; bodies: Wire[] } {
  const bodies: Wire[] = [];
  const fetch = async (url: string, init: RequestInit) => {
    const body = JSON.parse(init.body as string);
    const asked = url.endsWith("/messages") ? "anthropic" : url.endsWith("/responses") ? "responses" : "chat";
    return answer(body, bodies.push(body)) || json(HELLO[asked]);
  };
  const options = { baseURL, apiKey: "key", fetch, maxRetries };
  return { model: api === "anthropic" ? anthropic(id, options) : openai(id, { api, ...options }), bodies };
}
