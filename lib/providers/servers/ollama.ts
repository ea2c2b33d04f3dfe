// When a request is longer than the context, Ollama drops the oldest messages and then the start of the prompt.
// Only its own chat API can be told to refuse instead, so a request that may be too long is tried there first.
import type { ModelRequest } from "../../models/model";
import type { Answer, Target } from "../http/api";
import { Failure } from "../http/failure";
import type { Serialised } from "../http/serialise";
import { chat } from "../openai/chat";
import { wordsIn } from "./counts";
import type { AskServer, Guard } from "./guard";

/** The smallest context that Ollama has had by default. */
const SMALLEST_WINDOW = 2048;
/** For what a chat template adds to the request, such as instructions on how to call tools. */
const TEMPLATE_TOKENS = 256;

interface ChatMessage {
  content: string | { text?: string; image_url?: { url: string } }[] | null;
  reasoning?: string;
  tool_calls?: { function: { name: string; arguments: string } }[];
}

export class OllamaGuard implements Guard {
  window: number | undefined;

  constructor(private readonly ask: AskServer) {}

  async checkRequest(request: ModelRequest, target: Target, body: Serialised): Promise<void> {
    // No token is shorter than a byte.
    const mostTokens = new Blob([body as string]).size + TEMPLATE_TOKENS;
    if (mostTokens <= Math.min(this.window ?? Infinity, SMALLEST_WINDOW)) return;
    // The server may have been restarted with another context.
    this.window = await this.#readWindow(request, target.model);
    if (this.window === undefined || mostTokens <= this.window) return;
    // Ollama keeps the prompt that it has read, so the real request does not pay for it again.
    const trial = {
      ...nativeForm(request, target),
      truncate: false,
      stream: false,
      options: { num_predict: 1 },
    };
    await this.ask("/api/chat", request, trial).catch((failure: Failure) => {
      if (failure.kind === "context") throw this.#overflow();
    });
  }

  async checkAnswer({ usage }: Answer, request: ModelRequest, target: Target): Promise<void> {
    if (usage.incomplete) return;
    // A reply that fills the context pushes the start of the prompt out of it.
    if (usage.totalTokens > (this.window ?? SMALLEST_WINDOW)) {
      this.window = await this.#readWindow(request, target.model);
      if (usage.totalTokens > (this.window ?? Infinity)) throw this.#overflow();
    }
    // This still works behind a proxy that hides Ollama's own API, and with a version that ignores `truncate`.
    const words = wordsIn(request);
    if (words > SMALLEST_WINDOW && usage.inputTokens < words) throw this.#overflow();
  }

  /** Undefined for a model that this server does not run itself, or if it will not say. */
  async #readWindow(request: ModelRequest, model: string): Promise<number | undefined> {
    type Loaded = { models: { name: string; context_length?: number }[] };
    const names = [model, `${model}:latest`].map((name) => name.toLowerCase());
    const find = async (): Promise<Loaded["models"][number] | undefined> => {
      const { models } = await this.ask<Loaded>("/api/ps", request);
      return models.find(({ name }) => names.includes(name.toLowerCase()));
    };
    try {
      const loaded = await find();
      if (loaded) return loaded.context_length;
      // A request with no messages loads the model.
      await this.ask("/api/chat", request, { model, messages: [], stream: false });
      return (await find())?.context_length;
    } catch {
      return undefined;
    }
  }

  #overflow(): Failure {
    const { window } = this;
    const size = window ? ` of ${window} tokens` : "";
    const problem = `Ollama drops what is past its context${size}; OLLAMA_CONTEXT_LENGTH raises that`;
    return new Failure(problem, { kind: "context", window });
  }
}

/** The request in the form of Ollama's own chat API, which differs a little from Chat Completions. */
function nativeForm(request: ModelRequest, target: Target): object {
  // Reasoning that another API returned has another form, so it is left out.
  const chatTarget = target.api === "openai-chat" ? target : { ...target, owner: "" };
  const { model, messages, tools } = chat.write(request, chatTarget, false).body;
  return { model, tools, messages: (messages as ChatMessage[]).map(nativeMessage) };
}

function nativeMessage({ content, reasoning, tool_calls, ...rest }: ChatMessage): object {
  const parts = Array.isArray(content) ? content : [{ text: content ?? "" }];
  return {
    ...rest,
    content: parts.map(({ text = "" }) => text).join(""),
    images: parts.flatMap(({ image_url }) => image_url?.url.split("base64,")[1] ?? []),
    thinking: reasoning,
    tool_calls: tool_calls?.map(({ function: called, ...call }) => ({
      ...call,
      function: { name: called.name, arguments: JSON.parse(called.arguments) },
    })),
  };
}
