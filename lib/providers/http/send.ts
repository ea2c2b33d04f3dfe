import { parseObject } from "../../models/calls";
import { quoteLongArguments } from "../../models/long-numbers";
import { DEFAULT_TIMEOUT_MS, JSON_BODY, type OwnClient, type SdkClient, type Vendor } from "./access";
import type { Api, Collector } from "./api";
import { consume, readerOf, textOf } from "./body";
import { Failure, isErrorBody, notAReply } from "./failure";
import type { Exchange } from "./retry";
import { asText, type Serialised } from "./serialise";

/** One HTTP request. */
export interface Post {
  api: Api;
  body: Serialised;
  /** The body asks for a stream. A server may ignore that, or stream without being asked. */
  stream: boolean;
  collect(): Collector<unknown, unknown>;
  exchange: Exchange;
}

/** Posts once, and gives the whole response as parsed JSON. */
export type Send = (post: Post, signal: AbortSignal | undefined) => Promise<unknown>;

const MAX_EVENT_CHARS = 64 * 2 ** 20;

/** Hands the SDK finished JSON and reads the raw response, which costs far less than its own conversions. */
export function sendWithOwnClient(client: OwnClient, timeoutMs = DEFAULT_TIMEOUT_MS): Send {
  const send: Send = async ({ api, body, stream, collect, exchange }, signal) => {
    const response = await client.post(api.path, { body, headers: JSON_BODY, signal }).asResponse();
    exchange.status = response.status;
    exchange.headers = response.headers;
    const type = response.headers.get("content-type") ?? "";
    const streamed = stream ? !/json|html/.test(type) : type.includes("event-stream");
    if (streamed && response.body) return readEvents(response.body, collect(), timeoutMs);
    return parse(await textOf(response, timeoutMs));
  };
  return (post, signal) =>
    signal ? withController(signal, (own) => send(post, own.signal)) : send(post, signal);
}

/** A user's client may rewrite the body, as Azure's does, or decode another kind of stream, as Bedrock's does. */
export function sendWithUsersClient(client: SdkClient, vendor: Vendor): Send {
  // Without an explicit timeout, Anthropic's SDK refuses a large `max_tokens`.
  const timeout = client.timeout ?? DEFAULT_TIMEOUT_MS;
  return ({ api, body, stream, collect, exchange }, signal) =>
    withController(signal, async (controller) => {
      const options = { signal: controller.signal, timeout, maxRetries: 0 };
      const pending = vendor.resource(client, api.name).create(JSON.parse(asText(body)), options);
      const data = await pending;
      const response = await pending.asResponse?.();
      exchange.status = response?.status;
      exchange.headers = response?.headers;
      if (!stream) return typeof data === "object" && data ? checked(data) : parse(String(data));
      const events = (data as AsyncIterable<object>)[Symbol.asyncIterator]();
      const collector = collect();
      const reader = { next: () => events.next(), cancel: () => controller.abort() };
      await consume<object>(reader, timeout, (event) => collector.push(checked(event)));
      return finish(collector);
    });
}

/** The SDKs leave their listeners on a signal, so each request gets one of its own that follows the run's. */
export async function withController<T>(
  signal: AbortSignal | undefined,
  act: (controller: AbortController) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  signal?.addEventListener("abort", abort);
  try {
    return await act(controller);
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

async function readEvents(
  body: object,
  collector: Collector<unknown, unknown>,
  timeoutMs: number,
): Promise<unknown> {
  const { createParser } = require("eventsource-parser") as typeof import("eventsource-parser");
  const decoder = new TextDecoder();
  let verdict: "idle" | "last" | undefined;
  const parser = createParser({
    maxBufferSize: MAX_EVENT_CHARS,
    onError({ type, field, value, line = "" }) {
      if (verdict === "last") return;
      if (type === "max-buffer-size-exceeded") {
        throw new Failure(`an event is over ${MAX_EVENT_CHARS} characters long`, { kind: "rejected" });
      }
      // llama.cpp has sent a field named `error`, and gateways append a bare JSON error to the stream.
      if (field === "error") throw Failure.from(value);
      if (isErrorBody(parseObject(line) ?? {})) throw Failure.from(line);
    },
    onEvent({ event, data }) {
      if (verdict === "last") return;
      if (event === "error") throw Failure.from(data);
      if (!data || event === "ping") return;
      const next = data === "[DONE]" ? "last" : collector.push(parse(data));
      if (next !== "idle") verdict = next || undefined;
    },
  });
  await consume(readerOf(body), timeoutMs, (bytes) => {
    verdict = "idle";
    parser.feed(decoder.decode(bytes, { stream: true }));
    return verdict;
  });
  // The last event may lack its blank line.
  parser.feed("\n\n");
  return finish(collector);
}

function finish(collector: Collector<unknown, unknown>): unknown {
  const response = collector.end();
  if (!response) throw new Failure("the stream ended before the reply did", { kind: "outage" });
  return response;
}

function parse(text: string): object {
  const value = parseObject(quoteLongArguments(text));
  if (value) return checked(value);
  if (/^\s*\[\s*\{\s*"error"/.test(text)) throw Failure.from(text);
  throw /^\s*</.test(text) ? notAReply(text) : notAReply("the response is not valid JSON", "outage");
}

function checked(body: object): object {
  if (isErrorBody(body as Record<string, unknown>)) throw Failure.from(body);
  return body;
}
