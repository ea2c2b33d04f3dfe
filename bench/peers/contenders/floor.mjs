// The least that a request through the `openai` package can cost: finished JSON goes in, the URL and headers are worked
// out once, undici's dispatcher carries it, and nothing is checked. It has no aborts, errors, compression or result schema.
import { createRequire } from "node:module";
import { jsonTools, lookup, words } from "../works.mjs";

const { OpenAI } = createRequire(import.meta.url)("openai/client");
const noHeaders = new Headers();
const dispatcher = globalThis[Symbol.for("undici.globalDispatcher.1")];

const fetchFrom =
  ({ origin, pathname }) =>
  (_, { headers, body }) =>
    new Promise((resolve, reject) => {
      const chunks = [];
      dispatcher.dispatch(
        {
          origin,
          path: pathname,
          method: "POST",
          headers,
          body,
          headersTimeout: 0,
        },
        {
          onConnect() {},
          onHeaders: () => true,
          onData: (chunk) => chunks.push(chunk) > 0,
          onComplete: () =>
            resolve({ ok: true, status: 200, headers: noHeaders, bytes: Buffer.concat(chunks) }),
          onError: reject,
        },
      );
    });

export async function report(work, baseURL) {
  const path = "/chat/completions";
  const client = new OpenAI({ baseURL, apiKey: "key", fetch: fetchFrom(new URL(baseURL + path)) });
  const headers = { "content-type": "application/json" };
  const { req, url, timeout } = await client.buildRequest({ method: "post", path, headers, body: "{}" });
  const sent = Object.fromEntries(req.headers);
  client.buildRequest = async ({ body }) => ({ req: { method: "post", headers: sent, body }, url, timeout });
  const definitions = jsonTools(work).map((tool) => ({ type: "function", function: tool }));
  const tools = work.tools > 0 ? `,"tools":${JSON.stringify(definitions)}` : "";
  const system = JSON.stringify({ role: "system", content: words.instructions });
  const end = Buffer.from(`]${tools}}`);
  return async (question) => {
    const user = JSON.stringify({ role: "user", content: question });
    const history = [Buffer.from(`{"model":"bench","messages":[${system},${user}`)];
    for (;;) {
      const body = Buffer.concat([...history, end]);
      const { bytes } = await client.post(path, { body }).asResponse();
      const { message } = JSON.parse(bytes.toString()).choices[0];
      if (!message.tool_calls) return JSON.parse(message.content);
      let round = `,${JSON.stringify(message)}`;
      for (const call of message.tool_calls) {
        const content = lookup(work, JSON.parse(call.function.arguments).count);
        round += `,${JSON.stringify({ role: "tool", tool_call_id: call.id, content })}`;
      }
      history.push(Buffer.from(round));
    }
  };
}
