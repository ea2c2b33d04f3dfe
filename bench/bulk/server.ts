import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { limiter, type Limits } from "../../test/support/limited";

export const LATENCY_MS = 100;

/** Row `n`, of 100 to 400 tokens. The right answer is `n`. */
export const documentOf = (n: number): string => `#${n}# ${"word ".repeat(80 + ((n * 7919) % 241))}`;
export const tokensOf = (n: number): number => Math.ceil(documentOf(n).length / 4) + 30;

/** A Chat Completions server with rate limits. It counts the same tokens for a row, whichever library asks. */
export async function startServer(limits: Limits | undefined) {
  const judge = limits && limiter(limits);
  const seen = { requests: 0, accepted: [] as { at: number; row: number }[] };
  const http = createServer(async (request, response) => {
    const body = await request.toArray().then(
      (chunks) => chunks.join(""),
      () => undefined,
    );
    if (!body) return;
    const row = Number(/#(\d+)#/.exec(body)![1]);
    const tokens = tokensOf(row);
    const { accepted = true, headers = {} } = judge?.(tokens) ?? {};
    seen.requests++;
    if (accepted) seen.accepted.push({ at: performance.now(), row });
    if (accepted) await sleep(LATENCY_MS);
    const message = { role: "assistant", content: `{"id":${row}}` };
    const usage = { prompt_tokens: tokens - 5, completion_tokens: 5, total_tokens: tokens };
    const reply = {
      id: "1",
      object: "chat.completion",
      created: 0,
      model: "bench",
      choices: [{ index: 0, message, finish_reason: "stop" }],
      usage,
    };
    const error = { message: "Rate limit reached", type: "requests", code: "rate_limit_exceeded" };
    response.writeHead(accepted ? 200 : 429, { "content-type": "application/json", ...headers });
    response.end(JSON.stringify(accepted ? reply : { error }));
  });
  http.keepAliveTimeout = 60_000;
  await once(http.listen({ port: 0, host: "127.0.0.1", backlog: 8192 }), "listening");
  return {
    seen,
    baseURL: `http://127.0.0.1:${(http.address() as AddressInfo).port}/v1`,
    close(): void {
      http.closeAllConnections();
      http.close();
    },
  };
}
