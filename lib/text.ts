import { LlmethodError } from "./errors";

/**
 * The text of UTF-8 bytes, without a byte order mark. Any other encoding is refused, since a lenient decoder
 * would replace characters in silence. `what` names the source in the error: a path, or "standard input".
 */
export function decodeText(bytes: Uint8Array, what: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    // Text that is too long for a string fails here too, and is not a matter of encoding.
    if ((cause as Error).name !== "TypeError") throw cause;
    throw new LlmethodError("setup", `Cannot read ${what}: it is not UTF-8 text. Save it as UTF-8.`, {
      cause,
    });
  }
}
