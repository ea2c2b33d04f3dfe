import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { anthropic, openai } from "llmethod";
import type { ApiName, Turn, Wire } from "../support/servers";
import { chat } from "../support/servers/chat";
import { messages } from "../support/servers/messages";
import { responses } from "../support/servers/responses";
import { insist, type Seen } from "../support/servers/wire";

export type Verdict = Turn | "expired" | "invalid" | "overloaded";

interface Batch {
  id: string;
  entries: { id: string; body: Wire }[];
  file?: string;
  cancelled?: boolean;
  lines?: Wire[];
}

/** Both vendors' batch APIs on a loopback port. Results come in reverse order, since the real ones promise none. */
export async function batchServer(
  api: ApiName,
  judge: (seen: Seen & { text: string }, batch: number) => Verdict,
) {
  const face = { chat, responses, anthropic: messages }[api];
  const files = new Map<string, Wire[]>();
  const state = {
    batches: [] as Batch[],
    /** Batches stay at work. */
    hold: false,
    /** The next batch is created, but its answer is an error. */
    loseAnswer: false,
    /** OpenAI fails a batch of more entries than this, for its limit on queued tokens. */
    maxQueued: Infinity,
  };
  let serial = 0;

  function lineOf({ id, body }: Batch["entries"][0], batch: Batch) {
    const verdict = judge(
      { ...face.inspect(body), text: JSON.stringify(body) },
      state.batches.indexOf(batch),
    );
    const reply = typeof verdict === "object" && face.respond(verdict, body, ++serial);
    const error = {
      type: verdict === "invalid" ? "invalid_request_error" : "overloaded_error",
      message: "It cannot be done",
    };
    if (api === "anthropic") {
      const failed =
        verdict === "expired" ? { type: "expired" } : { type: "errored", error: { type: "error", error } };
      return { custom_id: id, result: reply ? { type: "succeeded", message: reply } : failed };
    }
    if (verdict === "expired") return { custom_id: id, response: null, error: { code: "batch_expired" } };
    const response = reply
      ? { status_code: 200, body: reply }
      : { status_code: verdict === "invalid" ? 400 : 503, body: { error } };
    return { custom_id: id, response, error: null };
  }

  function describe(batch: Batch, ends: boolean) {
    const { id, entries, file } = batch;
    if (entries.length > state.maxQueued)
      return { id, status: "failed", errors: { data: [{ code: "token_limit_exceeded" }] } };
    if (ends) batch.lines ??= entries.map((entry) => lineOf(entry, batch)).reverse();
    const { lines } = batch;
    if (api === "anthropic") {
      const results_url = lines && `${origin}/v1/messages/batches/${id}/results`;
      const request_counts = { processing: entries.length, succeeded: 0 };
      return {
        id,
        processing_status: lines ? "ended" : "in_progress",
        results_url,
        request_counts,
        created_at: new Date().toISOString(),
      };
    }
    files.set(`${id}-out`, lines?.filter((line) => line.response?.status_code === 200) ?? []);
    files.set(`${id}-errors`, lines?.filter((line) => line.response?.status_code !== 200) ?? []);
    const results = lines && { output_file_id: `${id}-out`, error_file_id: `${id}-errors` };
    return {
      id,
      status: lines ? "completed" : "in_progress",
      input_file_id: file,
      created_at: Date.now() / 1000,
      ...results,
    };
  }

  async function answer(method: string, path: string, request: Response): Promise<Wire> {
    const [, kind, id, action] = /^\/v1\/(?:messages\/)?(files|batches)(?:\/([^/]+))?(?:\/(\w+))?$/.exec(
      path,
    )!;
    if (kind === "files" && id) return files.get(id);
    if (kind === "files") {
      const form = await request.formData();
      insist(form.get("purpose") === "batch", "The purpose must be batch.");
      const lines = (await (form.get("file") as File).text()).trim().split("\n");
      files.set(
        `file-${++serial}`,
        lines.map((line) => JSON.parse(line)),
      );
      return { id: `file-${serial}` };
    }
    const known = state.batches.find((each) => each.id === id);
    if (known) {
      known.cancelled ||= action === "cancel";
      return action === "results" ? known.lines : describe(known, !state.hold);
    }
    if (method === "GET")
      return { data: state.batches.map((each) => describe(each, false)).reverse(), has_more: false };
    const { requests, input_file_id: file, endpoint }: Wire = await request.json();
    const entries = (requests ?? files.get(file)).map(({ custom_id, params, body, url }: Wire) => {
      insist(
        /^[\w-]{1,64}$/.test(custom_id) && url === endpoint && !(params ?? body).stream,
        "An entry is malformed.",
      );
      return { id: custom_id, body: params ?? body };
    });
    insist(new Set(entries.map((entry: Wire) => entry.id)).size === entries.length, "Ids must be unique.");
    state.batches.push({ id: `batch-${++serial}`, entries, file });
    if (!state.loseAnswer) return describe(state.batches.at(-1)!, false);
    state.loseAnswer = false;
  }

  const http = createServer(async (request, response) => {
    const body = new Response(Buffer.concat(await request.toArray()), {
      headers: { "content-type": request.headers["content-type"] ?? "" },
    });
    const given = await answer(request.method!, request.url!.split("?")[0], body).catch((error) => ({
      error: { message: String(error) },
    }));
    const lines = Array.isArray(given);
    response.writeHead(given ? (given.error ? 400 : 200) : 502, {
      "content-type": lines ? "application/jsonl" : "application/json",
    });
    response.end(lines ? given.map((line) => `${JSON.stringify(line)}\n`).join("") : JSON.stringify(given));
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
  return Object.assign(state, {
    model:
      api === "anthropic"
        ? anthropic("m", { baseURL: origin, apiKey: "key" })
        : openai("m", { api, baseURL: `${origin}/v1`, apiKey: "key" }),
    sizes: () => state.batches.map(({ entries }) => entries.length),
    close() {
      http.closeAllConnections();
      http.close();
    },
  });
}
