import type { ErrorCode } from "./errors";
import { Channel } from "./stream/channel";
import type { Line } from "./stream/response";
import type { PartialReader } from "./schema/codec/codec";
import { partialReader, revive } from "./schema/reply/partial";
import type { DeepPartial } from "./schema/types";

export type { DeepPartial };

/** A run on a server, as a browser sees it. */
export interface RemoteRun<T> extends Promise<T> {
  /** Growing snapshots, which end with the result. A slow reader skips to the latest. Leaving early aborts. */
  partials(): AsyncIterable<DeepPartial<T>>;
  /** Closes the connection, which aborts the run on the server. */
  abort(): void;
}

/** The server's `LlmethodError` code, `handler` for its own code's error, or `connection`. Details stay there. */
export class RemoteRunError extends Error {
  override name = "RemoteRunError";

  constructor(
    readonly code: ErrorCode | "handler" | "connection",
    message = `The run failed on the server, with the code "${code}".`,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

async function* linesOf(pending: Response | Promise<Response>, signal: AbortSignal): AsyncGenerator<Line[]> {
  const response = await pending;
  const type = response.headers.get("content-type");
  if (!response.ok || !response.body || !type?.startsWith("application/x-ndjson")) {
    void response.body?.cancel();
    throw new RemoteRunError(
      "connection",
      `The server answered ${response.status} (${type}), and not with run.toResponse().`,
    );
  }
  const reader = response.body.pipeThrough(new TextDecoderStream(), { signal }).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    yield lines.map((line) => JSON.parse(line) as Line);
  }
}

/** Reads what `run.toResponse()` sent. `T` is the method's result type; classes arrive as plain objects. */
export function readRun<T = unknown>(response: Response | Promise<Response>): RemoteRun<T> {
  const connection = new AbortController();
  const wakers = new Set<() => void>();
  let reader: PartialReader | undefined;
  let latest: { value: unknown } | undefined;

  async function read(): Promise<T> {
    try {
      for await (const lines of linesOf(response, connection.signal)) {
        for (const line of lines) {
          if (typeof line === "string") reader?.push(line);
          else if ("begin" in line) reader = partialReader(line.begin);
          else if ("error" in line) throw new RemoteRunError(line.error as ErrorCode);
          else return revive(line.value, line.schema, line.order) as T;
        }
        for (const wake of wakers) wake();
      }
    } catch (cause) {
      if (cause instanceof RemoteRunError) throw cause;
      if (connection.signal.aborted) throw new RemoteRunError("aborted", "The run was aborted.");
      throw new RemoteRunError("connection", "The connection failed before the run ended.", { cause });
    }
    throw new RemoteRunError("connection", "The connection closed before the run ended.");
  }

  const outcome = read();
  const abort = (): void => {
    outcome.catch(() => undefined);
    connection.abort();
  };
  return Object.assign(outcome, {
    abort,
    partials() {
      let seen: typeof latest;
      const channel: Channel<unknown> = new Channel(() => {
        latest = reader?.snapshot() ?? latest;
        if (latest && latest !== seen) channel.push((seen = latest).value);
      });
      wakers.add(() => channel.wake());
      channel.endWith(outcome, (value) => {
        reader = latest = undefined;
        channel.push(value);
      });
      return channel.read(abort) as AsyncIterable<DeepPartial<T>>;
    },
  });
}
