import type { Token } from "node-llama-cpp" with { "resolution-mode": "import" };
import { LlmethodError, messageOf } from "../../errors";
import type { ModelRequest, Reply } from "../../models/model";
import { DEFAULT_SOURCE } from "./download";
import type { Form } from "./form";
import { Generation } from "./generate";
import { type Engine, loadEngine } from "./load";
import { TaggedForm } from "./tagged";
import { TranscriptForm } from "./transcript";

const DEFAULT_CONTEXT_SIZE = 8192;

interface LocalSettings {
  source: string | undefined;
  contextSize?: number;
  directory?: string;
  /** Told the size of the context, which is known once the model is loaded. */
  onWindow(tokens: number): void;
}

export async function reply(settings: LocalSettings, request: ModelRequest): Promise<Reply> {
  const { signal, onDelta, temperature, maxTokens } = request;
  signal?.throwIfAborted();
  if (request.messages.some((message) => message.role !== "assistant" && message.media?.length)) {
    throw new LlmethodError(
      "setup",
      "The embedded model reads only text, and this request has an image or a PDF. Use a hosted model for it.",
    );
  }
  const seed = seedOf(request);
  const engine = await loadEngine(settings.source ?? DEFAULT_SOURCE, settings.directory, signal);
  const contextSize = Math.min(settings.contextSize ?? DEFAULT_CONTEXT_SIZE, engine.model.trainContextSize);
  settings.onWindow(contextSize);

  let shown = 0;
  let listening = false;
  const show = (content: string): void => {
    if (!onDelta || content.length <= shown) return;
    listening = true;
    onDelta({ type: "text", text: content.slice(shown) });
    listening = false;
    shown = content.length;
  };

  try {
    const form = formOf(engine, request);
    const prompt = promptOf(engine, form);
    const generation = new Generation(engine, {
      prompt,
      grammar: form.grammar,
      contextSize,
      maxTokens,
      temperature,
      seed,
      signal,
      onText: onDelta && ((text) => show(form.contentSoFar(text))),
    });
    const finish = await generation.run();
    const message = form.read(generation.text);
    show(message.content);
    const { outputTokens, cachedTokens, tokens } = generation;
    const usage = { inputTokens: prompt.length, outputTokens, totalTokens: tokens.length, cachedTokens };
    return { message, finish, usage: { ...usage, reasoningTokens: 0 } };
  } catch (error) {
    if (listening || signal?.aborted || error instanceof LlmethodError) throw error;
    throw new LlmethodError("model", `The embedded model failed: ${messageOf(error)}`, { cause: error });
  }
}

function formOf({ knowsTools }: Engine, request: ModelRequest): Form {
  const usesTools = request.tools.length > 0 || request.messages.some(({ role }) => role === "tool");
  return usesTools && !knowsTools ? new TranscriptForm(request) : new TaggedForm(request);
}

function seedOf({ providerOptions }: ModelRequest): number | undefined {
  const { seed, ...others } = providerOptions?.local ?? {};
  if (Object.keys(others).length > 0 || !(seed === undefined || Number.isInteger(seed))) {
    throw new LlmethodError("setup", "providerOptions.local takes only seed, which is a whole number.");
  }
  return seed as number | undefined;
}

/** Only the template's own markup can become a control token; the same characters in a message stay text. */
function promptOf({ model, template }: Engine, { history }: Form): Token[] {
  const { contextText } = template.generateContextState({ chatHistory: history });
  const tokens = contextText.tokenize(model.tokenizer);
  const { bos, shouldPrependBosToken } = model.tokens;
  return shouldPrependBosToken && bos !== null && tokens[0] !== bos ? [bos, ...tokens] : tokens;
}
