import { brokenConnection, Failure } from "./failure";

export const MAX_BODY_BYTES = 256 * 2 ** 20;
/** How long a server has to close a response after its last event. Closing it ourselves costs the connection. */
const CLOSING_MS = 1000;

/** A web stream, a Node stream or an SDK's stream of events, as one kind of thing. */
interface StreamReader<T> {
  next(): Promise<{ done?: boolean; value?: T }>;
  /** Closes the connection, which also settles a pending `next`. */
  cancel(): void;
}

export function readerOf(body: object): StreamReader<Uint8Array> {
  if ("getReader" in body) {
    const web = (body as ReadableStream<Uint8Array>).getReader();
    return { next: () => web.read(), cancel: () => void web.cancel().catch(() => {}) };
  }
  const stream = body as AsyncIterable<Uint8Array> & { destroy(): void };
  const iterator = stream[Symbol.asyncIterator]();
  return { next: () => iterator.next(), cancel: () => stream.destroy() };
}

/**
 * Passes each piece to `take`, until the stream ends or `take` answers `last`. It fails if `timeoutMs` goes by
 * with nothing but pieces for which `take` answers `idle`.
 */
export async function consume<T>(
  reader: StreamReader<T>,
  timeoutMs: number,
  take: (piece: T) => "idle" | "last" | void,
): Promise<void> {
  let progressed = performance.now();
  let stalled = false;
  // One timer that checks the time costs less than a new timer for each piece.
  const check = (): void => {
    const left = progressed + timeoutMs - performance.now();
    stalled = left <= 0;
    if (stalled) reader.cancel();
    else timer = setTimeout(check, left);
  };
  let timer = setTimeout(check, timeoutMs);
  try {
    for (let piece = await reader.next(); !piece.done; piece = await reader.next()) {
      const verdict = take(piece.value!);
      if (verdict === "last") return void drain(reader);
      if (verdict !== "idle") progressed = performance.now();
    }
  } catch (error) {
    reader.cancel();
    if (!stalled) throw error;
  } finally {
    clearTimeout(timer);
  }
  if (stalled) throw brokenConnection(`timed out after ${timeoutMs} ms in the middle of the reply`);
}

async function drain(reader: StreamReader<unknown>): Promise<void> {
  const timer = setTimeout(() => reader.cancel(), CLOSING_MS);
  try {
    while (!(await reader.next()).done);
  } catch {
    // The reply is already whole.
  }
  clearTimeout(timer);
}

/** A whole body, within `timeoutMs`. Servers send blank lines to keep it alive, so no piece counts as progress. */
export async function textOf(response: Response, timeoutMs: number): Promise<string> {
  if (!response.body) return response.text();
  const decoder = new TextDecoder();
  let [text, size] = ["", 0];
  await consume(readerOf(response.body), timeoutMs, (bytes) => {
    if ((size += bytes.length) > MAX_BODY_BYTES) throw tooLarge();
    text += decoder.decode(bytes, { stream: true });
    return "idle";
  });
  return text + decoder.decode();
}

export function tooLarge(): Failure {
  return new Failure(`the response is over ${MAX_BODY_BYTES / 2 ** 20} MB long`, { kind: "rejected" });
}
