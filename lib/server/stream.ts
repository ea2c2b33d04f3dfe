import type { Opening, Protocol } from "./protocols/protocol";
import { applyChange, copyOf, enqueue, type Change, type LiveReply } from "./reply";

/** Proxies close a connection that is silent for long, as it is while a slow tool runs. */
const HEARTBEAT_MS = 15_000;

export const PRIVATE = { "cache-control": "no-store, no-transform", "x-content-type-options": "nosniff" };

const utf8 = new TextEncoder();

/** A reply as server-sent events. A client that reads slowly gets its text in larger pieces, and one that leaves stops nothing. */
export function streamReply(protocol: Protocol, live: LiveReply, opening: Omit<Opening, "reply">): Response {
  const reply = copyOf(live.reply);
  const { status, code } = reply;
  const queue: Change[] = status === "running" ? [] : [{ status, code }];
  let text = "";
  let wake: (() => void) | undefined;
  const encode = protocol.encoder({ ...opening, reply }, (event) => {
    text += `data: ${JSON.stringify(event)}\n\n`;
  });
  const follower = (change: Change): void => {
    enqueue(queue, change);
    wake?.();
  };
  const heartbeat = setInterval(() => {
    text ||= ":\n\n";
    wake?.();
  }, HEARTBEAT_MS);
  heartbeat.unref?.();
  const leave = (): void => {
    clearInterval(heartbeat);
    live.followers.delete(follower);
  };
  live.followers.add(follower);

  const source = {
    async pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
      let ended = false;
      do {
        if (text === "" && queue.length === 0) await new Promise<void>((resolve) => (wake = resolve));
        for (const change of queue.splice(0)) {
          applyChange(reply, change);
          encode(change);
          if ((ended = "status" in change)) break;
        }
      } while (text === "");
      controller.enqueue(utf8.encode(ended ? text + protocol.trailer : text));
      text = "";
      if (!ended) return;
      leave();
      controller.close();
    },
    cancel: leave,
  };
  const headers = { "content-type": "text/event-stream", "x-accel-buffering": "no" };
  return new Response(new ReadableStream(source, { highWaterMark: 0 }), {
    headers: { ...headers, ...PRIVATE, ...protocol.headers },
  });
}
