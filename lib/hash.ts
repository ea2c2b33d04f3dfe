// These work in every runtime, since they need no Node built-in.

function hash(text: string): Uint8Array {
  const { sha256 } = require("@noble/hashes/sha2") as typeof import("@noble/hashes/sha2");
  return sha256(new TextEncoder().encode(text));
}

/** The SHA-256 of a text, in hexadecimal. */
export function sha256(text: string): string {
  return Array.from(hash(text), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The first 96 bits of the SHA-256, as 16 characters that are safe in a URL. Stored ids are made with it. */
export function digest(text: string): string {
  const base64 = btoa(String.fromCharCode(...hash(text).subarray(0, 12)));
  return base64.replaceAll("+", "-").replaceAll("/", "_");
}

export function newId(): string {
  return crypto.randomUUID();
}
