import type { ModelRequest } from "../../models/model";
import type { Answer, Target } from "../http/api";
import { Failure } from "../http/failure";
import type { AskServer, Guard } from "./guard";

const TRIAL_TOOL = "llmethod_trial_tool";

/** llama.cpp's server drops the tools if the model's chat template has no place for them. */
export class LlamaServerGuard implements Guard {
  #showsTools = false;

  constructor(private readonly ask: AskServer) {}

  async checkRequest(request: ModelRequest, { model }: Target): Promise<void> {
    if (this.#showsTools || request.tools.length === 0) return;
    const parameters = { type: "object", properties: {} };
    const rendered = await this.ask<{ prompt?: string }>("/apply-template", request, {
      model,
      messages: [{ role: "user", content: "Hello." }],
      tools: [{ type: "function", function: { name: TRIAL_TOOL, description: "A tool.", parameters } }],
    }).catch(() => undefined);
    // A server that will not say is given the benefit of the doubt.
    this.#showsTools = rendered?.prompt?.includes(TRIAL_TOOL) ?? true;
    if (this.#showsTools) return;
    throw new Failure("the model's chat template does not support tools", { kind: "rejected" });
  }

  /** Its Responses API calls a reply complete even when the end of the context, or `--n-predict`, has cut it off. */
  async checkAnswer(answer: Answer, request: ModelRequest, { api, model }: Target): Promise<void> {
    if (api !== "openai-responses") return;
    const read = <T>(path: string): Promise<T | undefined> =>
      this.ask<T>(`${path}?model=${encodeURIComponent(model)}`, request).catch(() => undefined);
    const [properties, slots] = await Promise.all([
      read<{ default_generation_settings?: { n_ctx?: number } }>("/props"),
      // The server's limit applies to a request that gives none, and only the slots that have used it show it.
      request.maxTokens ? undefined : read<{ params?: { n_predict?: number } }[]>("/slots"),
    ]);
    const { totalTokens, outputTokens } = answer.usage;
    const window = properties?.default_generation_settings?.n_ctx;
    const isAtLimit = Array.isArray(slots) && slots.some(({ params }) => params?.n_predict === outputTokens);
    if (isAtLimit || (window && totalTokens >= window)) answer.finish = "length";
  }
}
