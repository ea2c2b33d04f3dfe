import type { Environment } from "./shell/process";

const HIDDEN = "[hidden]";
const MIN_KEY_CHARS = 8;

/** The names of variables that hold a secret, such as `OPENAI_API_KEY`, `GITHUB_TOKEN` and `PGPASSWORD`. */
const SECRET_NAME =
  /((API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)|(^|_)(PASS|PIN))(_?\d+)?$|BEARER_TOKEN/i;

/** The keys of well-known providers, by their prefixes, and private keys in PEM form. */
const KEY_SHAPE = new RegExp(
  [
    // The digit tells a key from a placeholder such as sk-your-own-key-goes-here.
    String.raw`(?<![\w-])(sk-|xai-|pplx-|gsk_|hf_|AIza|gh[pousr]_|github_pat_|[rs]k_live_)(?=[\w-]{0,200}\d)[\w-]{30,}`,
    String.raw`-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(\s|\\[rn])+[A-Za-z0-9+/=]{40}[A-Za-z0-9+/=\s\\]*`,
  ].join("|"),
  "g",
);

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

/** The secrets in one variable: all of its value, the last word of each header, or the password in a URL. */
function secretsIn(name: string, value: string): string[] {
  // SORT_KEY=created_at is no secret, and AZURE_OPENAI_KEY is a long one.
  if (isSecretName(name) || (/_KEY$/i.test(name) && value.length >= 20)) return [value];
  if (/_CUSTOM_HEADERS$/i.test(name)) return value.match(/[^\s:]{20,}$/gm) ?? [];
  return /^[a-z][\w+.-]*:\/\/[^\s:/@]*:([^\s/@]+)@/i.exec(value)?.slice(1) ?? [];
}

/** Finds and hides API keys and other secrets in text that is on its way to a model. */
export class Keys {
  readonly #values: string[];

  /** Knows the secrets among the process's variables and `env`, and `apiKeys`. */
  constructor(env: Environment = {}, apiKeys: readonly (string | undefined)[] = []) {
    const variables = [...Object.entries(process.env), ...Object.entries(env)];
    const values = [
      ...variables.flatMap(([name, value]) => secretsIn(name, String(value ?? "").trim())),
      ...apiKeys,
    ];
    // Hiding a placeholder such as "postgres" or "ollama" would garble ordinary output.
    const real = values.filter((value): value is string =>
      Boolean(value && value.length >= MIN_KEY_CHARS && !/^[a-z]{1,12}$/.test(value)),
    );
    // The longest goes first, as one may contain another.
    this.#values = [...new Set(real)].sort((a, b) => b.length - a.length);
  }

  hide(text: string): string {
    const known = this.#values.reduce((result, value) => result.replaceAll(value, HIDDEN), text);
    return known.replace(KEY_SHAPE, HIDDEN);
  }

  areIn(text: string): boolean {
    return this.hide(text) !== text;
  }
}
