import type OpenAI from "openai";
import { linesOf } from "../rows/source";
import { CLOCK_SKEW_MS, RETRIED, type BatchApi, type EntryResult, type Hosted } from "./api";

const ENDED = ["completed", "failed", "expired", "cancelled"];

interface ResultLine {
  custom_id: string;
  response?: { status_code: number; body: unknown } | null;
  error?: { code?: string } | null;
}

export function openAIBatches(hosted: Hosted): BatchApi {
  const client = hosted.client as unknown as OpenAI;
  const url = `/v1${hosted.path}` as "/v1/responses";

  async function* resultsIn(files: (string | undefined)[]): AsyncGenerator<[string, EntryResult]> {
    for (const file of files) {
      if (!file) continue;
      const { body } = await client.files.content(file, RETRIED);
      for await (const line of linesOf(body!.pipeThrough(new TextDecoderStream()))) {
        if (line.trim() === "") continue;
        const { custom_id: id, response, error } = JSON.parse(line) as ResultLine;
        if (response?.status_code === 200) yield [id, { response: response.body }];
        else if (response) yield [id, { error: response.body, status: response.status_code }];
        else if (error?.code === "batch_cancelled") yield [id, { cancelled: true }];
        else if (error?.code !== "batch_expired") yield [id, { error }];
      }
    }
  }

  return {
    maxEntries: 50_000,
    maxBytes: 200_000_000,
    async upload(entries) {
      const lines = entries.map(
        ({ id, body }) => `{"custom_id":"${id}","method":"POST","url":"${url}","body":${body}}\n`,
      );
      const file = new File(lines, "batch.jsonl", { type: "application/jsonl" });
      return (await client.files.create({ file, purpose: "batch" }, RETRIED)).id;
    },
    async create(_, { file }) {
      const settings = { input_file_id: file!, endpoint: url, completion_window: "24h" } as const;
      return (await client.batches.create(settings, { maxRetries: 0 })).id;
    },
    async find({ time, file }) {
      for await (const batch of client.batches.list({ limit: 100 }, RETRIED)) {
        if (batch.input_file_id === file) return [batch.id];
        if (batch.created_at * 1000 < time - CLOCK_SKEW_MS) break;
      }
      return [];
    },
    async poll(id) {
      const { status, errors, output_file_id, error_file_id } = await client.batches.retrieve(id, RETRIED);
      if (!ENDED.includes(status)) return undefined;
      return {
        refusal: status === "failed" ? (errors?.data?.[0] ?? {}) : undefined,
        cancelled: status === "cancelled",
        results: () => resultsIn([output_file_id, error_file_id]),
      };
    },
    cancel: (id) => client.batches.cancel(id, RETRIED),
  };
}
