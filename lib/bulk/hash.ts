import { createHash } from "node:crypto";

/** 96 bits of the SHA-256 of a value's JSON, in letters, digits, `-` and `_`. Node's own, since it runs for every row. */
export function hashOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 16);
}
