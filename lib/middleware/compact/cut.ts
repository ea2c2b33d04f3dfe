import type { Message } from "../../models/model";

/**
 * The place at or before `at` where a text can be cut. It is not inside a surrogate pair, nor inside a secret,
 * whose pieces would no longer be recognised and hidden.
 */
export function safeCut(text: string, at: number, secrets: readonly string[] = []): number {
  if (at <= 0 || at >= text.length) return Math.max(0, Math.min(at, text.length));
  for (const secret of secrets) {
    const from = Math.max(0, at - secret.length + 1);
    const found = text.slice(from, at + secret.length - 1).indexOf(secret);
    if (found >= 0) at = from + found;
  }
  return /[\ud800-\udbff]/.test(text[at - 1] ?? "") ? at - 1 : at;
}

/** A message with only its first characters, and a note that says so. `advice` tells how to get the rest. */
export function cutMessage<T extends Message>(
  message: T,
  chars: number,
  advice = "",
  secrets?: readonly string[],
): T {
  const { content } = message;
  const kept = content.slice(0, safeCut(content, chars, secrets));
  return { ...message, content: `${kept}\n[Cut off: ${content.length} characters in all.${advice}]` };
}
