import type { Readable, Transform } from "node:stream";
import { memo } from "../../memo";
import { readLimited } from "./read-limited";
import { MAX_BODY_BYTES, tooLarge } from "./body";

/** What undici promises of the object under `GLOBAL_DISPATCHER`, whichever version put it there. */
interface Dispatcher {
  dispatch(
    request: object,
    handler: {
      onConnect(abort: () => void): void;
      onHeaders(status: number, headers: Buffer[], resume: () => void): boolean;
      onData(chunk: Buffer): boolean;
      onComplete(): void;
      onError(error: Error): void;
    },
  ): unknown;
}

interface Codec {
  whole(bytes: Buffer, options: { maxOutputLength: number }): Buffer;
  stream(): Transform;
}

const GLOBAL_DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const utf8 = new TextDecoder();
let checked: { fetch: unknown; builtIn: boolean } | undefined;
let zlib: typeof import("node:zlib") | undefined;
let last: { url: string; origin: string; path: string } | undefined;

/**
 * The dispatcher beneath the global `fetch`, if that is Node's own and unpatched. Going to it directly skips the
 * web streams, a third of the cost of a request, and keeps its connections, proxy and TLS settings.
 */
export function dispatcherOfFetch(): Dispatcher | undefined {
  if (checked?.fetch !== fetch) {
    checked = {
      fetch,
      builtIn: Function.prototype.toString.call(fetch).includes("internal/deps/undici/undici"),
    };
  }
  return checked.builtIn
    ? (globalThis as { [GLOBAL_DISPATCHER]?: Dispatcher })[GLOBAL_DISPATCHER]
    : undefined;
}

/**
 * Posts, and gives as much of a `Response` as the SDKs and we use. JSON is read to its end first, which puts it
 * under the SDK's timeout, and spares it a stream. Anything else is a Node stream in `body`.
 */
export function dispatch(dispatcher: Dispatcher, url: string, init: RequestInit): Promise<Response> {
  if (last?.url !== url) {
    const { origin, pathname, search } = new URL(url);
    last = { url, origin, path: pathname + search };
  }
  const { origin, path } = last;
  const { signal } = init;
  const sent = headersToSend(init.headers as Headers);

  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const chunks: Buffer[] = [];
    let size = 0;
    let encoding: string | undefined;
    let respond: (body: Readable | null, text: () => Promise<string>) => void;
    let stream: Readable | undefined;
    let abort: (() => void) | undefined;

    const fail = (error: Error): void => {
      reject(error);
      stream?.destroy(error);
    };
    const onAbort = (): void => {
      fail(Object.assign(new Error("The request was aborted."), { name: "AbortError" }));
      abort?.();
    };
    signal?.addEventListener("abort", onAbort);

    // `timeoutMs` decides how long to wait, and may be longer than undici's own five minutes.
    const timeouts = { headersTimeout: 0, bodyTimeout: 0 };
    const request = { origin, path, method: "POST", headers: sent, body: init.body, ...timeouts };
    dispatcher.dispatch(request, {
      onConnect(abortRequest) {
        abort = abortRequest;
        if (signal?.aborted) abort();
      },
      onHeaders(status, raw, resume) {
        if (status < 200) return true;
        const headers = headersOf(raw);
        respond = (body, text) =>
          resolve({
            ok: status < 300,
            status,
            url,
            headers,
            body,
            text,
            json: async () => JSON.parse(await text()),
          } as unknown as Response);
        encoding = headers.get("content-encoding");
        if (headers.get("content-type")?.includes("json")) return true;

        const { Readable, pipeline } = require("node:stream") as typeof import("node:stream");
        stream = new Readable({ read: resume }).on("error", reject).on("close", () => abort?.());
        const codec = codecOf(encoding);
        const body = codec ? pipeline(stream, codec.stream(), () => {}) : stream;
        respond(body, async () => utf8.decode(await readLimited(body, MAX_BODY_BYTES, tooLarge)));
        return true;
      },
      onData(chunk) {
        if (stream) return stream.push(chunk);
        chunks.push(chunk);
        if ((size += chunk.length) <= MAX_BODY_BYTES) return true;
        respond(null, () => Promise.reject(tooLarge()));
        abort?.();
        return false;
      },
      onComplete() {
        abort = undefined;
        signal?.removeEventListener("abort", onAbort);
        if (stream) stream.push(null);
        else respond(null, async () => utf8.decode(unpacked(Buffer.concat(chunks, size), encoding)));
      },
      onError: fail,
    });
  });
}

const headersToSend = memo((headers: Headers) => {
  const sent: Record<string, string> = { "accept-encoding": "gzip, br" };
  headers.forEach((value, name) => (sent[name] = value));
  return sent;
});

/** A map reads like `Headers`, which would check again what undici has parsed. */
function headersOf(raw: Buffer[]): Map<string, string> {
  const headers = new Map<string, string>();
  for (let i = 0; i < raw.length; i += 2)
    headers.set(raw[i]!.toString("latin1").toLowerCase(), raw[i + 1]!.toString("latin1"));
  return headers;
}

function codecOf(encoding: string | undefined): Codec | undefined {
  if (!encoding || encoding === "identity") return undefined;
  zlib ??= require("node:zlib") as typeof import("node:zlib");
  return encoding === "br"
    ? { whole: zlib.brotliDecompressSync, stream: zlib.createBrotliDecompress }
    : { whole: zlib.unzipSync, stream: zlib.createUnzip };
}

/** A reply is a few kilobytes, which take less time to unpack than to hand to a thread. */
function unpacked(bytes: Buffer, encoding: string | undefined): Buffer {
  try {
    return (
      (bytes.length > 0 && codecOf(encoding)?.whole(bytes, { maxOutputLength: MAX_BODY_BYTES })) || bytes
    );
  } catch (error) {
    throw (error as { code?: string }).code === "ERR_BUFFER_TOO_LARGE" ? tooLarge() : error;
  }
}
