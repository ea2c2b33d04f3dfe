import type { LlmethodError } from "../../errors";
import { sha256 } from "../../hash";
import type { ModelRequest, Reply } from "../../models/model";
import { guardFor } from "../servers";
import { CountCheck } from "../servers/counts";
import type { Guard } from "../servers/guard";
import {
  createClient,
  credentialsOf,
  type Access,
  type ModelConfig,
  type OwnClient,
  type SdkClient,
} from "./access";
import { withdrawOpaque, type ApiName, type Target, type Written } from "./api";
import { dispatcherOfFetch } from "./dispatch";
import { explain } from "./explain";
import { Failure, failureOf } from "./failure";
import { adaptRequest } from "./history";
import { loadApi } from "./load";
import { checkMissingCall, checkToolChoice } from "./mistakes";
import { assistantMessageOf, joined, pausedFailure, replyOf, type Outcome } from "./outcome";
import { DEFAULT_MAX_RETRIES, withRetries, type Exchange, type Sender } from "./retry";
import { sendWithOwnClient, sendWithUsersClient, type Post, type Send } from "./send";
import { asText, serialise, withFields, type Body } from "./serialise";
import { Targets } from "./targets";

/** Signed reasoning is bound to an account and to all that came before it, which a chat may have changed. */
const STALE_REASONING =
  /encrypted.content|thinking.{0,80}(signature|bound|block)|signature.{0,80}thinking|(corrupted|invalid) thought.signature/i;
const MAX_PAUSES = 10;
/** Anthropic wants a reply that may be longer than this to be streamed, since it may take over ten minutes. */
const MAX_WHOLE_TOKENS = 21_000;

/** One model on one server, under one key. */
export class Connection {
  /** The API in force before any rejection. */
  readonly api: ApiName;
  readonly client: SdkClient;
  readonly #send: Send;
  readonly #targets: Targets;
  readonly #maxRetries: number;
  readonly #config: ModelConfig & { id: string };
  readonly #access: Access;
  readonly #counts = new CountCheck();
  #sender: Sender | undefined;
  #guard: Guard | undefined;

  constructor(config: ModelConfig & { id: string }, access: Access) {
    const { vendor, id, options } = config;
    const { baseURL, official } = access;
    this.#config = config;
    this.#access = access;
    this.api = vendor.api(options, official);
    this.#targets = new Targets({ api: this.api, apiIsFixed: !!options.api, baseURL, model: id, official });
    this.#maxRetries = (options.client ?? options).maxRetries ?? DEFAULT_MAX_RETRIES;
    if (options.client) {
      this.client = options.client;
      this.#send = sendWithUsersClient(options.client, vendor);
    } else {
      const client = createClient(vendor, { ...options, maxRetries: 0 }, access);
      this.client = client;
      this.#send = sendWithOwnClient(client, options.timeoutMs);
    }
    this.#guard = guardFor(this.client as OwnClient);
  }

  /** The model's context window, if the server has told it. */
  get window(): number | undefined {
    return this.#guard?.window;
  }

  get path(): string {
    return loadApi(this.api).path;
  }

  async reply(request: ModelRequest): Promise<Reply> {
    request.checkKey?.(this.#access.apiKey);
    try {
      let outcome = await this.#ask(request);
      for (let pauses = 0; outcome.finish === "pause"; pauses++) {
        if (pauses === MAX_PAUSES) throw pausedFailure(outcome, "rejected");
        const messages = [...request.messages, assistantMessageOf(outcome, request)];
        const rest = await this.#ask({ ...request, messages, toolChoice: undefined }, outcome.resumeWith);
        outcome = joined(outcome, rest);
      }
      return replyOf(outcome, request);
    } catch (error) {
      throw error instanceof Failure ? this.#explain(error, request) : error;
    }
  }

  /** For a batch: the body of a request for a whole reply, as JSON text. */
  body(request: ModelRequest): string {
    return serialise(this.#write(request, this.#batchTarget(request), false).body, "text") as string;
  }

  /** For a batch: the reply in a response to that body. */
  read(response: unknown, request: ModelRequest): Reply {
    const target = this.#batchTarget(request);
    try {
      const outcome = this.#read(response, request, target, this.#write(request, target, false));
      if (outcome.finish === "pause") throw pausedFailure(outcome, "outage");
      return replyOf(outcome, request);
    } catch (error) {
      throw this.#explain(failureOf(error), request);
    }
  }

  /** For a batch: the error for an entry's error body, or for what the SDK threw. */
  error(body: unknown, status: number | undefined, request?: ModelRequest): LlmethodError {
    const thrown = Object.prototype.toString.call(body) === "[object Error]";
    return this.#explain(thrown ? failureOf(body) : Failure.from(body, status), request);
  }

  #batchTarget(request: ModelRequest): Target {
    const target = this.#targets.for(request);
    return target.api === this.api ? target : { ...target, api: this.api };
  }

  #ask(original: ModelRequest, resumeWith?: Body): Promise<Outcome> {
    let target = this.#targets.for(original);
    /** Kept only from a failure until `recover`, so that a request which waits for its turn holds no text. */
    let failedBody = "";

    const send = async (exchange: Exchange): Promise<Outcome> => {
      const { request } = exchange;
      const api = loadApi(target.api);
      const written = this.#write(request, target, exchange.onDelta !== undefined);
      const { body: fields } = written;
      if (api.name === "anthropic" && Number(fields.max_tokens) > MAX_WHOLE_TOKENS) fields.stream = true;
      const { client, fetch } = this.#config.options;
      const form = !client && !fetch && dispatcherOfFetch() ? "bytes" : "text";
      const body = serialise(withFields(fields, resumeWith), form);
      const collect: Post["collect"] = () => api.collect(exchange.onDelta ?? (() => {}), request);
      try {
        const known = this.#guard;
        if (known) await known.checkRequest(adaptRequest(request, target), target, body);
        const response = await this.#send(
          { api, body, stream: !!fields.stream, collect, exchange },
          request.signal,
        );
        const outcome = this.#read(response, request, target, written, request === original);
        const guard = (this.#guard ??= guardFor(this.client as OwnClient, response, exchange.headers));
        try {
          // The first response has shown only now that the server needs a guard.
          if (guard && !known) await guard.checkRequest(adaptRequest(request, target), target, body);
          if (guard) await guard.checkAnswer(outcome, request, target);
          if (!target.official) this.#counts.check(outcome.usage, request);
        } catch (error) {
          if (error instanceof Failure) error.details.usage = outcome.usage;
          throw error;
        }
        this.#targets.remember(request, target);
        return outcome;
      } catch (error) {
        const failure = failureOf(error);
        if (failure.kind !== "rate") failedBody = asText(body);
        if (failure.status === 400 && !failure.message && target.quirks.has("empty-400-is-overflow")) {
          throw new Failure("", { ...failure.details, kind: "context" });
        }
        throw failure;
      }
    };

    const recover = (failure: Failure): boolean => {
      const body = failedBody;
      failedBody = "";
      const stale = failure.kind === "rejected" && STALE_REASONING.test(failure.text);
      if (stale && withdrawOpaque(original.messages, target)) return true;
      const next = this.#targets.after(failure, body, target);
      if (next) target = next;
      return next !== undefined;
    };

    return withRetries(original, { maxRetries: this.#maxRetries, sender: this.#identify, send, recover });
  }

  #write(request: ModelRequest, target: Target, stream: boolean): Written {
    const written = loadApi(target.api).write(adaptRequest(request, target), target, stream);
    withFields(written.body, request.providerOptions?.[this.#config.vendor.name]);
    return written;
  }

  #read(
    response: unknown,
    request: ModelRequest,
    target: Target,
    written: Written,
    isFirstTry = false,
  ): Outcome {
    const answer = loadApi(target.api).read(response, request);
    // llama-server's Responses API calls a reply complete even when the token limit has cut it off.
    const spent = answer.usage.outputTokens >= (request.maxTokens ?? Infinity);
    if (spent && target.api === "openai-responses" && !target.official) answer.finish = "length";
    if (answer.finish === "stop") checkToolChoice(answer.calls, request, answer.usage);
    if (answer.finish === "stop" && answer.expectsCall && answer.calls.length === 0)
      checkMissingCall(answer.content, request, answer.usage, isFirstTry);
    const { unconstrained, defaultMaxTokens } = written;
    const { id, model } = response as Record<string, unknown>;
    const text = (value: unknown): string | undefined => (typeof value === "string" && value) || undefined;
    const named = { id: text(id), model: text(model) };
    return Object.assign(answer, { unconstrained, defaultMaxTokens, response: named, owner: target.owner });
  }

  readonly #identify = (): Sender =>
    (this.#sender ??= {
      endpoint: this.#access.baseURL,
      account: sha256(JSON.stringify(credentialsOf(this.#config, this.#access))),
      model: `${this.#config.vendor.name}:${this.#config.id}`,
    });

  #explain(failure: Failure, request: ModelRequest | undefined): LlmethodError {
    return explain(failure, { ...this.#config, access: this.#access, request });
  }
}
