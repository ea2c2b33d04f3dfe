import { createHash } from "node:crypto";

/** Stores hold conversations, so only their owner may read them. */
export const PRIVATE_FILE = 0o600;
export const PRIVATE_FOLDER = 0o700;

/** Runs `action`, and gives undefined if it fails with one of these error codes. */
export function unless<T>(codes: readonly string[], action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (codes.includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

export const ifPresent = <T>(action: () => T): T | undefined => unless(["ENOENT"], action);

/** A file name for any text. JSON keeps apart texts that UTF-8 cannot, such as lone surrogates. */
export function fileNameOf(text: string): string {
  return createHash("sha256").update(JSON.stringify(text)).digest("hex").slice(0, 32);
}
