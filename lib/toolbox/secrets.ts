import { borrowSecrets, inJson, withPlainEscapes } from "../middleware/secrets";
import type { Call } from "../models/model";
import type { ActiveRun } from "../run/context";

const MAX_SECRETS = 1_000;
const MAX_SECRET_CHARS = 1_000_000;

/** The sensitive answers that the calls of one `Toolbox` have given to a model. */
export class RecentSecrets {
  /** The most recently used is first. */
  #texts: string[] = [];

  /** Puts these secrets first, and forgets those that no longer fit. */
  keep(texts: string[] = []): void {
    if (texts.length === 0) return;
    let room = MAX_SECRET_CHARS;
    this.#texts = [...new Set([...texts, ...this.#texts])]
      .slice(0, MAX_SECRETS)
      .filter((text) => (room -= text.length) >= 0);
  }

  /** The Toolbox may serve many tenants, so a run learns only the secrets that its own arguments already have. */
  lendTo(run: ActiveRun, calls: readonly Call[]): void {
    if (this.#texts.length === 0) return;
    const passed = withPlainEscapes(calls.map((call) => call.arguments).join());
    const quoted = this.#texts.filter((text) => passed.includes(inJson(text)));
    if (quoted.length > 0) borrowSecrets(run, quoted);
    this.keep(quoted);
  }
}
