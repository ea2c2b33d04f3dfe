import { addUsage, LlmethodError } from "../../errors";
import type { Json } from "../../schema/types";
import { bodyOf, Failure, withdrawOpaque, type Answer, type Api, type Concession, type Target } from "./api";
import { loadApi } from "./load";
import { uniqueCalls } from "../../models/calls";
import type { AssistantMessage, Delta, ModelRequest, Reply } from "../../models/model";
import { createClient, type Access } from "./access";
import { explain, failureOf } from "./failures";
import type { Recipe } from "./hosted";
import { sendWithOwnClient, sendWithUsersClient, type Send } from "./send";

/** Rejections that a changed request gets past: what the server says, and what the request then held. */
const CONCESSIONS: [Concession, said: RegExp, sent: RegExp][] = [
  ["max-completion-tokens", /use.{0,3}max_completion_tokens/i, /"max_tokens":/],
  ["no-stream-options", /stream_options/, /"stream_options":/],
  [
    "reasoning-content",
    /reasoning_content.*(passed back|missing)|missing.*reasoning_content/i,
    /"tool_calls":/,
  ],
  ["no-strict", /strict|schema|grammar|\.parameters/i, /"strict":true|"output_config":\{"format"/],
  ["no-strict-field", /\bstrict\b/, /"strict":false\}/],
  [
    "no-format",
    /response_format|text\.format|output_config|schema|grammar|structured output/i,
    /"json_schema"/,
  ],
];
/** Signed reasoning is bound to an account and to all that came before it, which a chat may have changed. */
const STALE_REASONING = /encrypted.content|thinking.{0,80}(signature|bound|block)|signature.{0,80}thinking/i;
const MAX_PAUSES = 10;

/** One model on one server, under one key. */
export class Connection {
  readonly #recipe: Recipe;
  readonly #access: Access;
  readonly #api: Api;
  readonly #send: Send;
  readonly #target: Target;
  /** By result schema or else tool list, since it is often one schema that a server cannot take. */
  readonly #learned = new WeakMap<object, Target>();

  constructor(recipe: Recipe & { id: string }, access: Access) {
    const { vendor, id, options } = recipe;
    const api = loadApi(vendor.api(options, access.official));
    this.#recipe = recipe;
    this.#access = access;
    this.#api = api;
    this.#send = options.client
      ? sendWithUsersClient(vendor.resource(options.client, api.name), options.client.timeout)
      : sendWithOwnClient(createClient(vendor, options, access), api.path, options.timeoutMs);
    const owner = `${api.name} ${access.baseURL} ${id}`;
    this.#target = { model: id, owner, official: access.official, concessions: [] };
  }

  /** Settles as soon as the signal fires, even while an SDK sleeps between retries. */
  reply(request: ModelRequest): Promise<Reply> {
    const { signal } = request;
    if (!signal) return this.#reply(request, undefined);
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      // The SDKs leave their listeners on the signal, so each request gets one of its own.
      const controller = new AbortController();
      const abort = (): void => {
        reject(signal.reason);
        controller.abort();
      };
      signal.addEventListener("abort", abort);
      this.#reply(request, controller.signal)
        .finally(() => signal.removeEventListener("abort", abort))
        .then(resolve, reject);
    });
  }

  async #reply(request: ModelRequest, signal: AbortSignal | undefined): Promise<Reply> {
    this.#checkSettings(request);
    let answer = await this.#ask(request, signal);
    for (let pauses = 0; answer.finish === "pause"; pauses++) {
      if (pauses === MAX_PAUSES) {
        throw this.#explain(
          new Failure(`the server paused its reply ${pauses} times`, { transient: false }),
          request,
        );
      }
      const messages = [...request.messages, this.#messageOf(answer, request)];
      const rest = await this.#ask({ ...request, messages }, signal);
      answer = { ...rest, ...joined(answer, rest) };
    }
    const reply: Reply = {
      message: this.#messageOf(answer, request),
      finish: answer.finish,
      usage: answer.usage,
    };
    if (answer.thought) reply.thought = answer.thought;
    if (answer.unconstrained) reply.unconstrained = true;
    return reply;
  }

  async #ask(
    request: ModelRequest,
    signal: AbortSignal | undefined,
  ): Promise<Answer & { unconstrained: boolean }> {
    const api = this.#api;
    const subject = request.result ?? request.tools;
    let target = this.#learned.get(subject) ?? this.#target;
    let stopped: { error: unknown } | undefined;
    const onDelta = (delta: Delta): void => {
      try {
        signal?.throwIfAborted();
        request.onDelta!(delta);
      } catch (error) {
        stopped = { error };
        throw error;
      }
    };
    for (;;) {
      const written = api.write(request, target);
      if (target.concessions.includes("no-strict-field")) {
        written.fields.tools = written.fields.tools?.replaceAll(',"strict":false}', "}");
      }
      const body = bodyOf(written, request.providerOptions?.[this.#recipe.vendor.name]);
      try {
        const response = await this.#send(body, signal, request.onDelta && api.collect(onDelta));
        const answer = api.read(response, request);
        // llama-server's Responses API calls a reply complete even when the token limit has cut it off.
        const spent = answer.usage.outputTokens >= (request.maxTokens ?? Infinity);
        if (spent && api.name === "openai-responses" && !target.official) answer.finish = "length";
        if (target !== this.#target) this.#learned.set(subject, target);
        return Object.assign(answer, { unconstrained: written.unconstrained });
      } catch (error) {
        if (stopped) throw stopped.error;
        const failure = failureOf(error);
        const next = concede(failure, body, request, target);
        if (!next) throw this.#explain(failure, request);
        target = next;
      }
    }
  }

  #checkSettings({ temperature, messages }: ModelRequest): void {
    if (!this.#access.official) return;
    const fail = (problem: string): never => {
      throw new LlmethodError("setup", `${this.#recipe.vendor.name}:${this.#target.model} ${problem}`);
    };
    if (this.#api.name === "anthropic" && temperature !== undefined) {
      fail("does not take temperature: Anthropic has removed it. Leave that option out.");
    }
    if (this.#api.name !== "openai-chat") return;
    const media = messages.flatMap((message) => (message.role === "assistant" ? [] : (message.media ?? [])));
    if (media.some((item) => "url" in item && !item.mediaType.startsWith("image/"))) {
      fail('cannot take a PDF by URL on Chat Completions. Pass its bytes, or use api: "responses".');
    }
  }

  #messageOf({ content, calls, opaque }: Answer, request: ModelRequest): AssistantMessage {
    const message: AssistantMessage = { role: "assistant", content };
    if (calls.length > 0) message.calls = uniqueCalls(calls, request.messages);
    if (opaque !== undefined) message.opaque = { owner: this.#target.owner, data: opaque };
    return message;
  }

  #explain(failure: Failure, request: ModelRequest): LlmethodError {
    return explain(failure, { ...this.#recipe, id: this.#target.model, access: this.#access, request });
  }
}

/** The target for another try, if the server turned down something that we can do without. */
function concede(failure: Failure, body: string, request: ModelRequest, target: Target): Target | undefined {
  const { status, beforeReply } = failure.details;
  if (!beforeReply || (status !== 400 && status !== 422)) return undefined;
  const said = failure.message.slice(0, 2000);
  if (STALE_REASONING.test(said) && withdrawOpaque(request.messages, target)) return target;
  const found = CONCESSIONS.find(
    ([name, pattern, sent]) => !target.concessions.includes(name) && pattern.test(said) && sent.test(body),
  );
  return found && { ...target, concessions: [...target.concessions, found[0]] };
}

/** A paused reply and its continuation, as one. */
function joined(first: Answer, rest: Answer): Omit<Answer, "finish"> {
  const plain = [{ type: "text", text: rest.content }, ...rest.calls.map(() => ({ type: "tool_use" }))];
  return {
    content: first.content + rest.content,
    thought: first.thought + rest.thought,
    calls: [...first.calls, ...rest.calls],
    opaque: [...(first.opaque as Json[]), ...((rest.opaque ?? plain) as Json[])],
    usage: addUsage(first.usage, rest.usage),
  };
}
