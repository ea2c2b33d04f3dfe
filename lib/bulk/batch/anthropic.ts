import type Anthropic from "@anthropic-ai/sdk";
import { CLOCK_SKEW_MS, RETRIED, type BatchApi, type EntryResult, type Hosted } from "./api";

/** An entry's error has a type and no status. */
const STATUS: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  rate_limit_error: 429,
};

export function anthropicBatches(hosted: Hosted): BatchApi {
  const { batches } = (hosted.client as unknown as Anthropic).messages;

  async function* resultsOf(id: string): AsyncGenerator<[string, EntryResult]> {
    for await (const { custom_id: entry, result } of await batches.results(id, undefined, RETRIED)) {
      if (result.type === "succeeded") yield [entry, { response: result.message }];
      else if (result.type === "canceled") yield [entry, { cancelled: true }];
      else if (result.type === "errored") {
        yield [entry, { error: result.error, status: STATUS[result.error.error?.type] ?? 500 }];
      }
    }
  }

  return {
    maxEntries: 100_000,
    maxBytes: 256_000_000,
    async create(entries) {
      const requests = entries.map(({ id, body }) => ({
        custom_id: id,
        params: JSON.parse(body) as Anthropic.MessageCreateParamsNonStreaming,
      }));
      return (await batches.create({ requests }, { maxRetries: 0 })).id;
    },
    // A batch has no label, so any of that size and age may be ours. Another's has none of our entries' ids.
    async find({ time, count }) {
      const found: string[] = [];
      for await (const batch of batches.list({ limit: 100 }, RETRIED)) {
        const age = Date.parse(batch.created_at) - time;
        if (age < -CLOCK_SKEW_MS) break;
        const size = (Object.values(batch.request_counts) as number[]).reduce((sum, each) => sum + each);
        if (size === count && age < CLOCK_SKEW_MS) found.push(batch.id);
      }
      return found;
    },
    async poll(id) {
      const { processing_status: status } = await batches.retrieve(id, undefined, RETRIED);
      return status === "ended" ? { cancelled: false, results: () => resultsOf(id) } : undefined;
    },
    cancel: (id) => batches.cancel(id, undefined, RETRIED),
  };
}
