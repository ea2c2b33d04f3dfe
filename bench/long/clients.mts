// Each library's model for a host, and the AI SDK's documented ways to compact.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { ChatOpenAI } from "@langchain/openai";
import { createSummaryMessage, generateText, splitMessages, type LanguageModel, type ModelMessage } from "ai";
import { openai, type Model } from "llmethod";
import { CONNECTION, type Host } from "./host.mjs";

const { model, baseURL, apiKey } = CONNECTION;

export const ours = ({ fetch }: Host): Model => openai(model, { baseURL, apiKey, fetch });

export const aiSdk = ({ fetch }: Host): LanguageModel =>
  createOpenAICompatible({ name: "bench", baseURL, apiKey, fetch }).chatModel(model);

export const langChain = ({ fetch }: Host): ChatOpenAI =>
  new ChatOpenAI({ model, apiKey, maxRetries: 0, configuration: { baseURL, fetch } });

/** Replaces all but the newest two exchanges by a summary. */
export async function aiSdkSummary(host: Host, messages: ModelMessage[]): Promise<ModelMessage[]> {
  const { older, recent } = splitMessages({ messages, keepRecentExchanges: 2, keepCurrentTurn: false });
  const { text } = await generateText({
    model: aiSdk(host),
    instructions: "Summarize the conversation concisely.",
    messages: [...older, { role: "user", content: "Update the conversation summary." }],
  });
  return [createSummaryMessage(text), ...recent];
}
