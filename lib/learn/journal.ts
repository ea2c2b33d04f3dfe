import type { Store } from "../index";
import { checkVersion } from "../internal";
import type { Example, Learner } from "./learner";

const JOURNAL_VERSION = 1;

const SEGMENT_ENTRIES = 1000;
const SEGMENTS_KEPT = 12;
const TTL_MS = 90 * 24 * 60 * 60 * 1000;

/** One answer of the model, and where the learner stood after it. */
export interface Entry extends Omit<Example, "features"> {
  progress: Learner["progress"];
  /** This answer showed a drift, so the audits before it no longer count. */
  drifted?: boolean;
}

function encode({ vector, ...entry }: Entry): string {
  const bytes = vector && Array.from(new Uint8Array(vector.buffer), (byte) => String.fromCharCode(byte));
  return JSON.stringify({ version: JOURNAL_VERSION, ...entry, vector: bytes && btoa(bytes.join("")) });
}

function decode(json: string): Entry {
  const stored = JSON.parse(json) as Omit<Entry, "vector"> & { vector?: string };
  checkVersion(stored, JOURNAL_VERSION, "a learned example");
  if (stored.vector === undefined) return stored as Entry;
  const text = atob(stored.vector);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return { ...stored, vector: new Float32Array(bytes.buffer) };
}

/**
 * A learner's examples in a store. A log cannot be shortened, so they go in numbered logs, of which the oldest
 * is deleted when another begins. `key` holds the number of the newest.
 */
export class ExampleJournal {
  #segment = 0;
  #entries = 0;

  constructor(
    readonly store: Store,
    readonly key: string,
  ) {}

  /** Oldest first, a segment at a time. */
  async *read(): AsyncGenerator<Entry[]> {
    this.#segment = await this.#newest();
    for (let segment = Math.max(0, this.#segment - SEGMENTS_KEPT); segment <= this.#segment; segment++) {
      const entries = await this.store.read(`${this.key}:${segment}`);
      this.#entries = entries.length;
      yield entries.map(decode);
    }
  }

  async write(entry: Entry): Promise<void> {
    const { store, key } = this;
    await store.append(`${key}:${this.#segment}`, encode(entry), TTL_MS);
    if (++this.#entries < SEGMENT_ENTRIES) return;
    this.#entries = 0;
    // Another process may have moved on already.
    const next = Math.max(this.#segment + 1, await this.#newest());
    await store.set(key, String((this.#segment = next)));
    if (next > SEGMENTS_KEPT) await store.delete(`${key}:${next - SEGMENTS_KEPT - 1}`);
  }

  async #newest(): Promise<number> {
    return Number((await this.store.get(this.key)) ?? 0);
  }
}
