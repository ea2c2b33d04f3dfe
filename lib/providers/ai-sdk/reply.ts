import { LlmethodError } from "../../errors";
import { sha256 } from "../../hash";
import { withResult } from "../../models/describe";
import { identityOf } from "../../models/identity";
import { memo } from "../../memo";
import type { Model, ModelRequest, Reply } from "../../models/model";
import type { Schema } from "../../schema/types";
import { Failure } from "../http/failure";
import { looseParameters } from "../http/loose";
import { checkMissingCall, checkToolChoice } from "../http/mistakes";
import { DEFAULT_MAX_RETRIES, withRetries, type Exchange, type Sender } from "../http/retry";
import { withController } from "../http/send";
import { rooted } from "../http/strict";
import { explain, headersOf, translate } from "./errors";
import { PromptWriter } from "./prompt";
import { lacksCall, replyOf } from "./read";
import { collect } from "./stream";
import type { AiSdkModel, Generated, Streamed } from "./types";

const REJECTS_SCHEMA = /response_?format|output_config|schema|grammar|structured output/i;
const REJECTS_REASONING = /signature|encrypted.content|thinking.{0,80}(bound|block)/i;
/** These packages show the model the result's schema. Others may only enforce it, or drop it. */
const SHOWS_SCHEMA = /^(google|amazon-bedrock|anthropic)\b/;

const rejectedSchemas = memo((_model: AiSdkModel) => new WeakSet<Schema>());

/** Answers one request with an AI SDK model. `model` is the `Model` that wraps `source`. */
export async function reply(source: AiSdkModel, model: Model, original: ModelRequest): Promise<Reply> {
  checkSupported(source, model, original);
  original.checkKey?.(undefined);
  const { id, endpoint = "" } = model;
  const { result } = original;
  const owner = `ai-sdk ${endpoint} ${id}`;
  let mayConstrain = result !== undefined && !rejectedSchemas(source).has(result);
  let constrained = false;
  let replayReasoning = true;

  const send = async (exchange: Exchange): Promise<Reply> => {
    const { request } = exchange;
    const options = callOptions(source, request, replayReasoning ? owner : undefined, mayConstrain);
    constrained = options.responseFormat !== undefined;
    const generated = await generate(source, options, exchange);
    const answer = replyOf(generated, request, owner);
    if (answer.finish === "stop") checkToolChoice(answer.message.calls ?? [], request, answer.usage);
    if (lacksCall(generated))
      checkMissingCall(answer.message.content, request, answer.usage, request === original);
    if (result && !mayConstrain) rejectedSchemas(source).add(result);
    else if (result && !constrained) answer.unconstrained = true;
    return answer;
  };
  const recover = ({ kind, status, text }: Failure): boolean => {
    if (kind !== "rejected" || (status !== 400 && status !== 422)) return false;
    if (constrained && REJECTS_SCHEMA.test(text)) mayConstrain = false;
    else if (replayReasoning && REJECTS_REASONING.test(text)) replayReasoning = false;
    else return false;
    return true;
  };

  try {
    const sender = (): Sender => ({
      endpoint,
      account: sha256(JSON.stringify(identityOf(model))),
      model: id,
    });
    return await withRetries(original, { maxRetries: DEFAULT_MAX_RETRIES, sender, send, recover });
  } catch (error) {
    throw error instanceof Failure ? explain(error, source, model, original) : error;
  }
}

/** Sends the request once, as a stream if someone listens. */
function generate(source: AiSdkModel, options: object, exchange: Exchange): Promise<Generated> {
  const { request, onDelta } = exchange;
  return withController(request.signal, async (controller) => {
    const given = { ...options, abortSignal: controller.signal } as never;
    try {
      const begun = (await (onDelta ? source.doStream(given) : source.doGenerate(given))) as
        Streamed | Generated;
      exchange.status = 200;
      exchange.headers = headersOf(begun.response?.headers);
      return onDelta ? await collect(begun as Streamed, onDelta) : (begun as Generated);
    } catch (error) {
      // This closes the connection.
      controller.abort();
      throw translate(error, `${source.provider}:${source.modelId}`);
    }
  });
}

function checkSupported(source: AiSdkModel, { id }: Model, { tools, reasoning }: ModelRequest): void {
  if (tools.some(({ hosted }) => hosted)) {
    const fix = "Use openai() or anthropic(), or give it a search tool of your own.";
    throw new LlmethodError("setup", `${id} is an AI SDK model, and cannot use webSearch(). ${fix}`);
  }
  if (reasoning !== undefined && source.specificationVersion !== "v4") {
    const fix = "Upgrade its provider package, or use that package's own setting in providerOptions.";
    throw new LlmethodError("setup", `${id} takes "reasoning" only from AI SDK 7 on. ${fix}`);
  }
}

function callOptions(
  source: AiSdkModel,
  request: ModelRequest,
  owner: string | undefined,
  mayConstrain: boolean,
): { responseFormat?: object; [setting: string]: unknown } {
  const { result, toolChoice = "auto", reasoning } = request;
  // For "none", Bedrock's package takes the tools away and the earlier calls with them.
  const tools = toolChoice === "none" ? [] : request.tools;
  const hasTools = tools.length > 0;
  // With a schema, some providers refuse tools, and others never call one.
  const constrain = result && mayConstrain && !hasTools;
  const shown = constrain && SHOWS_SCHEMA.test(source.provider);
  const system = result && !shown ? withResult(request.system, result) : request.system;
  return {
    prompt: new PromptWriter(source, owner).write(system, { ...request, tools }),
    responseFormat: constrain ? { type: "json", name: "result", schema: rooted(result) } : undefined,
    ...(hasTools && {
      tools: tools.map(({ name, description, parameters }) => {
        return { type: "function", name, description, inputSchema: looseParameters(parameters) };
      }),
      toolChoice:
        typeof toolChoice === "string" ? { type: toolChoice } : { type: "tool", toolName: toolChoice.name },
    }),
    temperature: request.temperature,
    maxOutputTokens: request.maxTokens,
    reasoning,
    providerOptions: providerOptionsOf(request),
  };
}

/** Gemini shows a summary of its reasoning only when asked to. */
function providerOptionsOf({ providerOptions, reasoning }: ModelRequest): object | undefined {
  if (reasoning === undefined || reasoning === "none") return providerOptions;
  const thinkingConfig = { includeThoughts: true, ...(providerOptions?.google?.thinkingConfig as object) };
  return { ...providerOptions, google: { ...providerOptions?.google, thinkingConfig } };
}
