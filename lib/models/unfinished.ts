import { LlmethodError } from "../errors";
import type { Reply } from "./model";

/** The error for a reply that was refused or cut off. */
export function unfinished(
  { finish, message, defaultMaxTokens }: Reply,
  model: string,
  maxTokens: number | undefined,
): LlmethodError {
  const details = { value: message.content };
  if (finish === "refusal") {
    const why = message.content ? `: ${message.content.slice(0, 300)}` : ".";
    const fix = "Reword the request, or use another model.";
    return new LlmethodError("refused", `${model} refused to answer${why} ${fix}`, details);
  }
  const fallback = defaultMaxTokens
    ? `the default maxTokens (${defaultMaxTokens})`
    : "the model's token limit";
  const limit = maxTokens === undefined ? fallback : `maxTokens (${maxTokens})`;
  const fix = "Raise maxTokens, or ask for less.";
  return new LlmethodError("truncated", `the reply was cut off at ${limit}. ${fix}`, details);
}
