import { Failure, type Collector } from "./api";
import { isObject, parseObject } from "../../models/calls";
import type { OwnClient, Vendor } from "./access";

/** Posts a body and gives the whole response. A server may ignore the request to stream. */
export type Send = (
  body: string,
  signal: AbortSignal | undefined,
  collector: Collector<unknown, unknown> | undefined,
) => Promise<unknown>;

const MAX_EVENT_CHARS = 64 * 2 ** 20;
const JSON_BODY = { "content-type": "application/json" };

/** Hands the SDK finished text and reads the raw response, which costs far less than its own conversions. */
export function sendWithOwnClient(client: OwnClient, path: string, timeoutMs: number | undefined): Send {
  const post = (body: string, signal: AbortSignal | undefined): Promise<Response> =>
    client.post(path, { body, headers: JSON_BODY, signal }).asResponse();
  if (timeoutMs === undefined)
    return async (body, signal, collector) => read(await post(body, signal), collector);

  // The SDK's timeout ends once the headers have come, and a server may stall after them.
  return async (body, signal, collector) => {
    const stall = new AbortController();
    const response = await post(body, signal ? AbortSignal.any([signal, stall.signal]) : stall.signal);
    let timer: ReturnType<typeof setTimeout> | undefined;
    const wait = (): void => {
      clearTimeout(timer);
      timer = setTimeout(() => stall.abort(), timeoutMs);
    };
    wait();
    try {
      return await read(response, collector, wait);
    } catch (error) {
      if (!stall.signal.aborted) throw error;
      throw new Failure(`timed out after ${timeoutMs} ms in the middle of the reply`, {
        code: "connection",
        transient: true,
      });
    } finally {
      clearTimeout(timer);
    }
  };
}

async function read(
  response: Response,
  collector: Collector<unknown, unknown> | undefined,
  onProgress?: () => void,
): Promise<unknown> {
  const type = response.headers.get("content-type") ?? "";
  if (!collector || !response.body || /json|html/.test(type)) return parse(await response.text());
  const { createParser } = require("eventsource-parser") as typeof import("eventsource-parser");
  const decoder = new TextDecoder();
  let done = false;
  const parser = createParser({
    maxBufferSize: MAX_EVENT_CHARS,
    onError({ type }) {
      if (type !== "max-buffer-size-exceeded") return;
      throw new Failure(`an event is over ${MAX_EVENT_CHARS} characters long`, { transient: false });
    },
    onEvent({ data }) {
      if (data === "[DONE]") done = true;
      else if (data) collector.push(parse(data));
    },
  });
  // Leaving this loop by an error closes the connection.
  for await (const bytes of response.body) {
    onProgress?.();
    parser.feed(decoder.decode(bytes, { stream: true }));
  }
  parser.feed("\n\n");
  return finish(collector, done);
}

/** A user's client may rewrite the body, as Azure's does, or decode another kind of stream, as Bedrock's. */
export function sendWithUsersClient(
  resource: ReturnType<Vendor["resource"]>,
  timeout: number | undefined,
): Send {
  return async (body, signal, collector) => {
    // Without an explicit timeout, Anthropic's SDK refuses a large `max_tokens`.
    const response = await resource.create(JSON.parse(body), { signal, ...(timeout && { timeout }) });
    if (!collector) return isObject(response) ? response : parse(String(response));
    for await (const event of response as AsyncIterable<unknown>) collector.push(event);
    return finish(collector, false);
  };
}

function finish(collector: Collector<unknown, unknown>, done: boolean): unknown {
  const response = collector.end(done);
  if (!response) throw new Failure("the stream ended before the reply did", { transient: true });
  return response;
}

function parse(text: string): object {
  const value = parseObject(text);
  if (value) return value;
  if (/^\s*</.test(text)) throw new Failure(text, { code: "not_a_reply", transient: false });
  throw new Failure("the response is not valid JSON", { code: "not_a_reply", transient: true });
}
