import type { Usage } from "../../models/model";

/** What one request takes from a provider's limits. */
export interface Load {
  requests: number;
  /** Input and output together. */
  tokens: number;
  /** Without those read from the provider's cache, which Anthropic's limit leaves out. */
  inputTokens: number;
  outputTokens: number;
}

export const noLoad = (): Load => ({ requests: 0, tokens: 0, inputTokens: 0, outputTokens: 0 });

/** The weight of the newest reply in the running averages. */
const WEIGHT = 0.1;

/** Predicts the tokens of a request from its length, and corrects itself by the usage of earlier replies. */
export class LoadEstimator {
  #tokensPerChar = 0.25;
  #uncachedShare = 1;
  #outputTokens = 256;
  #replies = 0;

  estimate(chars: number, maxTokens = Infinity): Load {
    const input = chars * this.#tokensPerChar;
    const outputTokens = Math.min(this.#outputTokens, maxTokens);
    return {
      requests: 1,
      tokens: input + outputTokens,
      inputTokens: input * this.#uncachedShare,
      outputTokens,
    };
  }

  learn(chars: number, { inputTokens, cachedTokens, outputTokens }: Usage): void {
    if (!(inputTokens > 0 && chars > 0)) return;
    const weight = Math.max(WEIGHT, 1 / ++this.#replies);
    this.#tokensPerChar += weight * (inputTokens / chars - this.#tokensPerChar);
    this.#uncachedShare += weight * (1 - cachedTokens / inputTokens - this.#uncachedShare);
    this.#outputTokens += weight * (outputTokens - this.#outputTokens);
  }
}
