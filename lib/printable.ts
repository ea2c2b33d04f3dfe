/** Makes text safe for a terminal: no escape sequence, control character or change of direction survives. */
export function printable(text: string): string {
  const { stripVTControlCharacters } = require("node:util") as typeof import("node:util");
  return stripVTControlCharacters(text).replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, "");
}

/** Invisible characters become `\u{…}` and are not dropped: a person must see all that they approve. */
export function escapeInvisible(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (char) => `\\u{${char.codePointAt(0)!.toString(16)}}`);
}
