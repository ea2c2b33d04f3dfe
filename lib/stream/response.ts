import { LlmethodError } from "../errors";
import type { Outline, PartialReader } from "../schema/codec/codec";
import { forBrowser } from "../schema/codec/revive";
import { ordersIn } from "../schema/key-order";
import { partialReader } from "../schema/reply/partial";
import type { Json, KeyOrder, Schema } from "../schema/types";
import { outputJson } from "../run/job";
import type { Controls } from "../run/context";

/** One line of a run's response, as JSON. A string is the next piece of the value's text. */
export type Line =
  | string
  | { begin: Outline }
  | { value: Json; schema: Schema; order?: KeyOrder[] }
  /** Only the code: a message may name tools, hosts and data that belong on the server. */
  | { error: string };

export function respond(
  controls: Controls,
  outcome: Promise<unknown>,
  abort: (reason?: unknown) => void,
): Response {
  const encoder = new TextEncoder();
  let open = true;
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      let reader: PartialReader | undefined;
      let unsent = "";
      const write = (line: Line): void => {
        if (open) controller.enqueue(encoder.encode(`${JSON.stringify(line)}\n`));
      };
      const flush = (): void => {
        if (unsent) write(unsent);
        unsent = "";
      };
      const send = (line: Line): void => {
        flush();
        write(line);
      };
      controls.sinks.push({
        committed: false,
        holdsGuarded: true,
        begin({ outline }, options) {
          reader = partialReader(outline, options);
          send({ begin: { form: outline.form, schema: outline.schema } });
        },
        text(text) {
          // Deltas that arrived together leave together.
          if (!unsent) queueMicrotask(flush);
          unsent += reader?.push(text) ?? "";
        },
      });
      void outcome
        .then((value) => {
          const run = controls.run!;
          const sent = forBrowser(outputJson(run, value), run.conversation.output?.outline);
          send({ ...sent, order: ordersIn(sent.value) });
        })
        .catch((error: unknown) => send({ error: error instanceof LlmethodError ? error.code : "handler" }))
        .then(() => open && controller.close());
    },
    cancel(reason) {
      open = false;
      abort(reason);
    },
  });
  const headers = {
    "content-type": "application/x-ndjson; charset=utf-8",
    "cache-control": "no-store, no-transform",
    "x-content-type-options": "nosniff",
    "x-accel-buffering": "no",
  };
  return new Response(body, { headers });
}
