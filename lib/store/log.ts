import { checkVersion } from "../errors";
import type { Store } from "./store";

interface LogFormat<Entry> {
  /** Names the log in an error, such as "the chat". */
  what: string;
  version: number;
  /** Applies an entry to the reader's copy of the data. */
  apply(entry: Entry): void;
  /** Empties that copy. */
  clear(): void;
}

/** Keeps a copy of some data in step with a log of its changes. Write only under a claim, and after `catchUp`. */
export class Log<Entry extends object> {
  #count = 0;
  #last: string | undefined;

  constructor(
    private readonly store: Store,
    private readonly key: string,
    private readonly format: LogFormat<Entry>,
  ) {}

  /** Carries on from where another reader has got to. The data must be a copy of that reader's. */
  continueFrom(other: Log<Entry>): void {
    this.#count = other.#count;
    this.#last = other.#last;
  }

  /** Applies the entries that others have written since. A log that was deleted or has expired is read afresh. */
  async catchUp(): Promise<void> {
    let lines = await this.store.read(this.key, Math.max(this.#count - 1, 0));
    if (this.#count > 0 && lines.shift() !== this.#last) {
      lines = await this.store.read(this.key);
      this.#count = 0;
      this.format.clear();
    }
    for (const line of lines) {
      const entry = JSON.parse(line) as Entry;
      checkVersion(entry, this.format.version, this.format.what);
      this.#take(entry, line);
    }
  }

  async write(entry: Entry): Promise<void> {
    const line = JSON.stringify({ version: this.format.version, ...entry });
    await this.store.append(this.key, line);
    this.#take(entry, line);
  }

  #take(entry: Entry, line: string): void {
    this.format.apply(entry);
    this.#count++;
    this.#last = line;
  }
}
