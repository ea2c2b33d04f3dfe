// A recording holds a placeholder wherever a sensitive answer stood. Playing puts the run's own answers back.
import type { Message } from "../../index";
import { hideIn, inJson, splitAtSecret, withPlainEscapes } from "../../internal";

const LONG_SECRET = 16;
/** These are everywhere in JSON, so they are hidden only as a tool's whole result. */
const KEYWORDS = ["true", "false", "null"];
const PLACEHOLDER = /\[hidden \d+(?: in JSON)?\]/g;

/** Each way in which a secret may be written, with its placeholder. The longest is first, as it may contain another. */
function spellings(secrets: readonly string[]): [text: string, placeholder: string][] {
  return secrets
    .flatMap((secret, index): [string, string][] => [
      [secret, `[hidden ${index + 1}]`],
      [inJson(secret), `[hidden ${index + 1} in JSON]`],
    ])
    .filter(([text]) => text !== "" && !KEYWORDS.includes(text))
    .sort(([a], [b]) => b.length - a.length);
}

/** A copy of JSON data with `change` applied to every string, except those that give the data its structure. */
function mapTexts<T>(data: T, change: (text: string) => string): T {
  const structure = ["role", "finish", "id", "name", "type"];
  const replacer = (key: string, value: unknown): unknown =>
    typeof value === "string" && !structure.includes(key) ? change(value) : value;
  return JSON.parse(JSON.stringify(data, replacer)) as T;
}

export function hideSecrets<T>(data: T, secrets: readonly string[]): T {
  const all = spellings(secrets);
  // Piece by piece, so that no placeholder is searched for the next secret.
  const hide = (text: string, from: number): string => {
    const index = all.findIndex(([secret], place) => place >= from && text.includes(secret));
    if (index < 0) return text;
    const [secret, placeholder] = all[index]!;
    const pieces = splitAtSecret(text, secret).map((piece) => hide(piece, index + 1));
    return pieces.join(placeholder);
  };
  return mapTexts(data, (text) => {
    const hidden = hide(text, 0);
    const plain = withPlainEscapes(text);
    if (plain === text) return hidden;
    const hiddenInPlain = hide(plain, 0);
    return hiddenInPlain === withPlainEscapes(hidden) ? hidden : hiddenInPlain;
  });
}

/** What a model is told is never played back, so more can be hidden in it than can be restored. */
export function hideInMessage(message: Message, secrets: readonly string[]): Message {
  const hidden = hideSecrets(message, secrets);
  if (message.role === "assistant") return hidden;
  if (message.role === "tool" && secrets.includes(message.content)) return { ...hidden, content: "[hidden]" };
  // An error may quote only the start of a long secret.
  const long = secrets.filter((secret) => secret.length > LONG_SECRET);
  return { ...hidden, content: long.reduce(hideIn, hidden.content) };
}

/** The same text whichever secrets stood in it, since another run may number them differently. */
export const withoutNumbers = (text: string): string => text.replace(PLACEHOLDER, "[hidden]");

export function restoreSecrets<T>(data: T, secrets: readonly string[]): T {
  // Of two spellings with one placeholder, the shorter comes last and wins.
  const texts = new Map(spellings(secrets).map(([text, placeholder]) => [placeholder, text]));
  return mapTexts(data, (text) => text.replace(PLACEHOLDER, (found) => texts.get(found) ?? found));
}
