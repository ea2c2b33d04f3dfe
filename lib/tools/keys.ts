import {
  inJson,
  configured,
  currentFrame,
  HIDDEN,
  optionsOf,
  ownCredentials,
  type Secrets,
} from "../internal";
import { replaceEncoded } from "./encodings";
import type { Environment } from "./shell/process";

const MIN_KEY_CHARS = 8;

/** The names of variables that hold a secret, such as `OPENAI_API_KEY`, `GITHUB_TOKEN` and `PGPASSWORD`. */
const SECRET_NAME =
  /((API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)|(^|_)(PASS|PIN))(_?\d+)?$|BEARER_TOKEN/i;

/** The keys of well-known providers, by their prefixes, and private keys in PEM form. */
const KEY_SHAPE = new RegExp(
  [
    // The digit tells a key from a placeholder such as sk-your-own-key-goes-here.
    String.raw`(?<![\w-])(sk-|xai-|pplx-|gsk_|hf_|AIza|gh[pousr]_|github_pat_|[rs]k_live_)(?=[\w-]{0,200}\d)[\w-]{30,9999}`,
    String.raw`-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(\s|\\[rn]){1,999}[A-Za-z0-9+/=]{40}[A-Za-z0-9+/=\s\\]{0,99999}`,
  ].join("|"),
  "g",
);

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** The secrets in one variable: all of its value, the last word of each header, or the password in a URL. */
function secretsInVariable(name: string, value: string): string[] {
  if (!value) return [];
  // SORT_KEY=created_at is no secret, and AZURE_OPENAI_KEY is a long one.
  if (isSecretName(name) || (/_KEY$/i.test(name) && value.length >= 20)) return [value];
  if (/_CUSTOM_HEADERS$/i.test(name)) return value.match(/[^\s:]{20,}$/gm) ?? [];
  return /^[a-z][\w+.-]*:\/\/[^\s:/@]*:([^\s/@]+)@/i.exec(value)?.slice(1) ?? [];
}

/** The secret in a model's key or header, without a scheme such as "Bearer". A header such as `X-Title` has none. */
function secretsInCredential([name, value]: [string, unknown]): string[] {
  if (typeof value !== "string") return [];
  const isSecret = /auth|key|token|secret|password|cookie/i.test(name) || /[a-z\d]{24}/i.test(value);
  return isSecret ? [value.trim().replace(/^\w+ +/, "")] : [];
}

/** Hiding a placeholder such as "postgres" or "ollama" wherever it occurs would garble ordinary output. */
export function isDistinctive(secret: string): boolean {
  return (
    secret.length >= MIN_KEY_CHARS &&
    !/^([a-z]{1,12}|lm-studio|not-needed|(sk-)?no-key-required)$/.test(secret)
  );
}

/** Hides a run's own secrets, such as a script's credentials, in plain and in encoded form. */
export function withoutSecrets(text: string, secrets: Secrets): string {
  const sought = secrets.texts.filter(isDistinctive);
  const plain = secrets.redact(text);
  if (sought.length === 0) return plain;
  return replaceEncoded(plain, (decoded) => sought.some((secret) => decoded.includes(secret)), HIDDEN);
}

/** Finds and hides API keys and other secrets in text that is on its way to a model. */
export class Keys {
  readonly #secrets: string[];
  /** Secrets that are not distinctive, each as it appears in a list of variables, with what is shown instead. */
  readonly #assignments = new Map<string, string>();

  /** Knows the secrets among the process's variables and `env`, and the keys, models and `env` of the current run. */
  constructor(env: Environment = {}) {
    const layers = [...configured(), ...(currentFrame()?.run.lineage ?? []).map(optionsOf)];
    const secrets = layers.flatMap(({ apiKey }) => apiKey ?? []);
    secrets.push(...layers.flatMap(({ model }) => ownCredentials(model)).flatMap(secretsInCredential));
    const variables = [process.env, ...layers.map((layer) => layer.env ?? {}), env].flatMap(Object.entries);
    for (const [name, given] of variables) {
      const value = String(given ?? "").trim();
      for (const secret of secretsInVariable(name, value)) {
        // In JSON, a quotation mark or a backslash appears escaped.
        if (isDistinctive(secret)) secrets.push(secret, inJson(secret));
        else if (secret === value) this.#assignments.set(`${name}=${secret}`, `${name}=${HIDDEN}`);
        else this.#assignments.set(`:${secret}@`, `:${HIDDEN}@`);
      }
    }
    // The longest goes first, as one may contain another.
    this.#secrets = [...new Set(secrets.filter(isDistinctive))].sort((a, b) => b.length - a.length);
  }

  hide(text: string): string {
    let result = this.#hideDistinctive(text);
    for (const [assignment, shown] of this.#assignments) result = result.replaceAll(assignment, () => shown);
    return result;
  }

  areIn(text: string): boolean {
    return this.#hideDistinctive(text) !== text;
  }

  #hideDistinctive(text: string): string {
    const hidePlain = (plain: string): string =>
      this.#secrets
        .reduce((result, secret) => result.replaceAll(secret, HIDDEN), plain)
        .replace(KEY_SHAPE, HIDDEN);
    return replaceEncoded(hidePlain(text), (decoded) => hidePlain(decoded) !== decoded, HIDDEN);
  }
}
