// Encrypts stored data that holds a sensitive answer. It is synchronous, since `run.state` and `Chat.toJSON` are.
import { LlmethodError } from "../errors";
import { newId, sha256 } from "../hash";
import { readEnv } from "../providers/http/access";

/** The number is the version of the format. */
const PREFIX = "encrypted:1:";
const API_KEYS = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"];
/** A shorter API key is a placeholder for a local server, and easy to guess. */
const MIN_API_KEY_CHARS = 20;
const KEY_BYTES = 32;
const NONCE_BYTES = 24;

/** The secret that the user has given to all their processes, if they have. */
export const sharedSecret = (): string | undefined => readEnv("LLMETHOD_SECRET");

let ofThisMachine: string | undefined;

/** Made on first use. Where no file can be written, it lasts as long as the process. */
function machineSecret(): string {
  const fresh = newId();
  try {
    const fs = require("node:fs") as typeof import("node:fs");
    const { homedir } = require("node:os") as typeof import("node:os");
    const folder = `${readEnv("XDG_STATE_HOME") ?? `${homedir()}/.local/state`}/llmethod`;
    const [file, draft] = [`${folder}/secret`, `${folder}/${newId()}.draft`];
    if (!fs.existsSync(file)) {
      fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
      fs.writeFileSync(draft, fresh, { mode: 0o600 });
      try {
        // Unlike a rename, a link fails if another process has just made the file.
        fs.linkSync(draft, file);
      } catch (error) {
        if (!fs.existsSync(file)) throw error;
      } finally {
        fs.rmSync(draft);
      }
    }
    return fs.readFileSync(file, "utf8");
  } catch {
    return fresh;
  }
}

/** What the processes that carry on a run are likely to share, and its store does not hold. */
function defaultSecrets(): string[] {
  const apiKeys = API_KEYS.flatMap((name) => readEnv(name) ?? []);
  return [...apiKeys.filter((key) => key.length >= MIN_API_KEY_CHARS), (ofThisMachine ??= machineSecret())];
}

const randomBytes = (count: number): Uint8Array => crypto.getRandomValues(new Uint8Array(count));
const toBase64 = (bytes: Uint8Array): string =>
  btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
const fromBase64 = (text: string): Uint8Array => Uint8Array.from(atob(text), (char) => char.charCodeAt(0));

function keyFrom(secret: string): Uint8Array {
  return Uint8Array.from(sha256(PREFIX + secret).match(/../g)!, (digits) => parseInt(digits, 16));
}

function cipher(key: Uint8Array, nonce: Uint8Array): import("@noble/ciphers/utils").Cipher {
  const { xchacha20poly1305 } = require("@noble/ciphers/chacha") as typeof import("@noble/ciphers/chacha");
  return xchacha20poly1305(key, nonce);
}

/**
 * Encrypts the text with a random key, and that key with each secret, so that any one of them opens it. The secrets
 * are `LLMETHOD_SECRET` or else the default ones, and `extraSecret`.
 */
export function encrypt(text: string, extraSecret?: string): string {
  const [key, nonce] = [randomBytes(KEY_BYTES), randomBytes(NONCE_BYTES)];
  const secrets = [sharedSecret() ?? defaultSecrets(), extraSecret ?? []].flat();
  const keys = secrets.map((secret) => cipher(keyFrom(secret), nonce).encrypt(key));
  const data = cipher(key, nonce).encrypt(new TextEncoder().encode(text));
  return PREFIX + [nonce, data, ...keys].map(toBase64).join(":");
}

/** Undefined if this process has none of the secrets that open the text, or if the text is damaged. */
export function tryDecrypt(text: string, extraSecret?: string): string | undefined {
  const openWith = (secret: string): string | undefined => {
    const [nonce, data, ...keys] = text.slice(PREFIX.length).split(":");
    for (const encryptedKey of keys) {
      try {
        const key = cipher(keyFrom(secret), fromBase64(nonce!)).decrypt(fromBase64(encryptedKey));
        return new TextDecoder().decode(cipher(key, fromBase64(nonce!)).decrypt(fromBase64(data!)));
      } catch {
        // This copy of the key is for another secret.
      }
    }
    return undefined;
  };
  const openWithAny = (secrets: (string | undefined)[]): string | undefined =>
    secrets.reduce((opened, secret) => opened ?? (secret && openWith(secret)), undefined);
  return openWithAny([extraSecret, sharedSecret()]) ?? openWithAny(defaultSecrets());
}

/** Parses stored JSON, which may be encrypted. */
export function parseStored<T>(text: string, extraSecret?: string): T {
  const json = text.startsWith(PREFIX) ? tryDecrypt(text, extraSecret) : text;
  if (json !== undefined) return JSON.parse(json) as T;
  throw new LlmethodError(
    "setup",
    "this run holds a sensitive answer, and was encrypted with a secret that this process does not have. Resume it where it was saved, or with the same LLMETHOD_SECRET or API key. To resume such runs anywhere, give every process the same LLMETHOD_SECRET.",
  );
}
