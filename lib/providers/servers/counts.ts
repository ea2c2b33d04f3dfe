// A gateway may hide which server is behind it. That server's own count of the input can still show that it has
// dropped a part, since a word takes at least one token.
import type { ModelRequest, Usage } from "../../models/model";
import { Failure } from "../http/failure";

/** No server is set to a smaller context than this. */
const SMALLEST_WINDOW = 512;
/** More than any tokeniser averages on real text. */
const CHARS_PER_TOKEN = 6;

/** Watches the token counts of one model on one server. */
export class CountCheck {
  /** The newest count that suited its request. Some servers make their counts up, and those prove nothing. */
  #credible: number | undefined;

  /** Throws a `Failure` if the server has read less than it was sent. */
  check({ inputTokens, cachedTokens, incomplete }: Usage, request: ModelRequest): void {
    // A gateway that answers from its own cache counts nothing.
    if (incomplete || cachedTokens > 0 || inputTokens === 0) return;
    const chars = textsOf(request).reduce((sum, text) => sum + text.length, 0);
    if (inputTokens * CHARS_PER_TOKEN >= chars) return void (this.#credible = inputTokens);
    const fillsWindow = inputTokens >= SMALLEST_WINDOW && Number.isInteger(Math.log2(inputTokens));
    const isCredible = this.#credible !== undefined && this.#credible !== inputTokens;
    if (!fillsWindow && !isCredible) return;
    const words = wordsIn(request);
    if (words <= Math.max(inputTokens, SMALLEST_WINDOW)) return;
    const problem = `the server counted ${inputTokens} tokens for ${words} words, so it dropped a part of them; give it a larger context`;
    throw new Failure(problem, { kind: "context", window: fillsWindow ? inputTokens : undefined });
  }
}

/** The assistant's messages are not counted, since templates leave out old reasoning. */
function textsOf({ system, messages }: ModelRequest): string[] {
  return [system, ...messages.map(({ role, content }) => (role === "assistant" ? "" : content))];
}

export function wordsIn(request: ModelRequest): number {
  return textsOf(request).reduce((words, text) => words + (text.match(/\S+/g)?.length ?? 0), 0);
}
