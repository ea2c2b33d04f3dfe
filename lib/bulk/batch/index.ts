import { LlmethodError, type Middleware, type Model, type ModelRequest, type Reply } from "../../index";
import {
  costOf,
  scaled,
  hostedParts,
  identityOf,
  priceFor,
  refuse,
  withIdentity,
  type CostOptions,
} from "../../internal";
import { hashOf } from "../hash";
import { anthropicBatches } from "./anthropic";
import type { Hosted } from "./api";
import { openAIBatches } from "./openai";
import { BatchSender, type BatchLog } from "./sender";

/** Both vendors charge this share of the usual price. */
export const BATCH_PRICE = 0.5;
/** An entry that expires, or fails for a passing reason, goes into this many batches at most. */
const MAX_BATCHES = 3;

/** Sends the requests of a bulk job through the providers' batch APIs. */
export class Batches {
  readonly #senders = new Map<string, BatchSender>();

  constructor(
    private readonly log: BatchLog | undefined,
    private readonly signal: AbortSignal,
  ) {}

  /** Middleware that puts each request of one row, and of the runs nested in it, into the next batch. */
  forRow(index: number): Middleware<CostOptions> {
    const repeats = new Map<string, number>();
    // The same request of the same row has the same id at every start, which is how a paid batch is found again.
    const idOf = (body: string): string => {
      const hash = hashOf(body);
      repeats.set(hash, (repeats.get(hash) ?? 0) + 1);
      return `${index}-${hash}-${repeats.get(hash)}`;
    };
    return {
      innermost: true,
      request: (request, next, run) => {
        const { model } = request;
        const hosted = hostedParts(model);
        if (!hosted)
          refuse("map", `"batch" needs a plain openai() or anthropic() model, and ${model.id} is not one.`);
        const batched: Model = {
          id: model.id,
          endpoint: model.endpoint,
          reply: async (sent) => {
            const reply = await this.#reply(this.#senderFor(model, hosted), hosted, sent, idOf);
            const price = priceFor(model, request, run, reply.usage.inputTokens);
            if (price) reply.usage.cost = costOf(reply.usage, scaled(price, BATCH_PRICE));
            return reply;
          },
        };
        return next({ ...request, model: withIdentity(batched, () => identityOf(model)) });
      },
    };
  }

  async close(): Promise<void> {
    await Promise.all([...this.#senders.values()].map((sender) => sender.close()));
  }

  #senderFor(model: Model, hosted: Hosted): BatchSender {
    const key = hashOf([model.id, model.endpoint, hosted.api, identityOf(model)]);
    let sender = this.#senders.get(key);
    if (!sender) {
      const api = hosted.api === "anthropic" ? anthropicBatches(hosted) : openAIBatches(hosted);
      // Without the key, which may be replaced between two starts.
      const account = hashOf([model.id, model.endpoint, hosted.api]);
      this.#senders.set(key, (sender = new BatchSender(api, hosted, account, this.log, this.signal)));
    }
    return sender;
  }

  async #reply(
    sender: BatchSender,
    hosted: Hosted,
    request: ModelRequest,
    idOf: (body: string) => string,
  ): Promise<Reply> {
    const body = hosted.body(request);
    const id = idOf(body);
    let result = await sender.collectEarlier(id);
    // A response that an earlier start could not use is asked for again, so it does not count.
    for (let batches = result ? 0 : 1; ; batches++, result = undefined) {
      request.signal?.throwIfAborted();
      result ??= await sender.send({ id, body });
      try {
        if (!result)
          throw new LlmethodError("model", "the request expired in each of its batches. Try again later.", {
            transient: true,
          });
        if ("cancelled" in result)
          throw new LlmethodError("model", "the request's batch was cancelled at the provider.");
        if ("error" in result) throw hosted.error(result.error, result.status, request);
        return hosted.read(result.response, request);
      } catch (error) {
        if (batches > 0 && (!(error as LlmethodError).transient || batches === MAX_BATCHES)) throw error;
      }
    }
  }
}
