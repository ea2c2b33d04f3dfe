import { setTimeout as sleep } from "node:timers/promises";
import { LlmethodError } from "../../index";
import { newId } from "../../internal";
import type { BatchApi, BatchEntry, Draft, EntryResult, Hosted } from "./api";

/** A batch is sent once no request has joined it for this long. */
const QUIET_MS = 200;
/** For the envelope round an entry's body. */
const ENTRY_BYTES = 200;
const FIRST_POLL_MS = 100;
const LAST_POLL_MS = 60_000;
/** How often in a row the vendor may be out of reach. With the growing waits, that is about half an hour. */
const MAX_OUTAGES = 45;
const MAX_CREATES = 3;

/** Where batches are recorded, so that a later start can collect them. */
export interface BatchLog {
  read(): Promise<string[]>;
  append(entry: string): Promise<void>;
}

/** A batch is recorded before it is created, and its id afterwards. */
type LogEntry =
  { account: string; draft: Draft; ids: string[] } | { account: string; draft: Draft; batch: string };

/** By entry id. An entry that is missing did not run, and may be sent again. */
type Results = Map<string, EntryResult>;

interface Waiting extends BatchEntry {
  resolve(result: EntryResult | undefined): void;
  reject(error: unknown): void;
}

/** Gathers the requests for one model and key into batches, and hands each its result. */
export class BatchSender {
  #waiting: Waiting[] = [];
  #timer: NodeJS.Timeout | undefined;
  #maxEntries: number;
  /** The vendor limits the tokens that may be queued, so batches go one after another. */
  #oneAtATime = false;
  readonly #running = new Set<Promise<unknown>>();
  /** The ids of our batches that have not ended. */
  readonly #open = new Set<string>();
  readonly #seen = new Set<string>();
  /** For each entry that an earlier start sent, how to get the results of its batch. */
  #earlier: Promise<Map<string, () => Promise<Results>>> | undefined;

  constructor(
    private readonly api: BatchApi,
    private readonly hosted: Hosted,
    /** A hash of the model and its server. */
    private readonly account: string,
    private readonly log: BatchLog | undefined,
    private readonly signal: AbortSignal,
  ) {
    this.#maxEntries = api.maxEntries;
  }

  /** The response that an earlier start has paid for, if there is one. */
  async collectEarlier(id: string): Promise<EntryResult | undefined> {
    const earlier = await (this.#earlier ??= this.#readLog());
    const collect = earlier.get(id);
    earlier.delete(id);
    const result = (await collect?.())?.get(id);
    return result && "response" in result ? result : undefined;
  }

  /** Undefined if the entry expired before it could run. */
  send(entry: BatchEntry): Promise<EntryResult | undefined> {
    return new Promise((resolve, reject) => this.#enqueue([{ ...entry, resolve, reject }]));
  }

  /** Without a log, nobody could collect the batches that are still at work, so they are cancelled. */
  async close(): Promise<void> {
    clearTimeout(this.#timer);
    await Promise.allSettled(this.#running);
    if (!this.log) await Promise.allSettled([...this.#open].map((id) => this.api.cancel(id)));
  }

  #enqueue(entries: Waiting[]): void {
    for (const entry of entries) this.#waiting.push(entry);
    if (this.#timer || this.signal.aborted) return;
    const flushIfStill = (count: number): void => {
      this.#timer = setTimeout(
        () => (this.#waiting.length > count ? flushIfStill(this.#waiting.length) : this.#flush()),
        QUIET_MS,
      );
    };
    flushIfStill(this.#waiting.length);
  }

  #flush(): void {
    this.#timer = undefined;
    while (
      this.#waiting.length > 0 &&
      !this.signal.aborted &&
      !(this.#oneAtATime && this.#running.size > 0)
    ) {
      let bytes = 0;
      const over = this.#waiting.findIndex(
        ({ body }, count) =>
          (bytes += Buffer.byteLength(body) + ENTRY_BYTES) > this.api.maxBytes || count === this.#maxEntries,
      );
      const entries = this.#waiting.splice(0, over < 0 ? Infinity : Math.max(over, 1));
      const running: Promise<void> = this.#submit(entries)
        .catch((error: unknown) => entries.forEach(({ reject }) => reject(this.#explain(error))))
        .then(() => {
          this.#running.delete(running);
          if (this.#waiting.length > 0) this.#enqueue([]);
        });
      this.#running.add(running);
    }
  }

  async #submit(entries: Waiting[]): Promise<void> {
    const { api, account } = this;
    const record = (entry: LogEntry): Promise<void> | undefined => this.log?.append(JSON.stringify(entry));
    const draft: Draft = {
      id: newId(),
      count: entries.length,
      file: await api.upload?.(entries),
      time: Date.now(),
    };
    await record({ account, draft, ids: entries.map(({ id }) => id) });
    let results: Results | undefined;
    for (let tries = 1; !results; tries++) {
      this.signal.throwIfAborted();
      let batch: string;
      try {
        batch = await api.create(entries, draft);
      } catch (error) {
        if (!this.#explain(error).transient || tries === MAX_CREATES) throw error;
        // The batch may exist, though the answer was lost.
        await sleep(1000 * tries, undefined, { signal: this.signal });
        const found = await this.#collectAll(await api.find(draft));
        if (entries.some(({ id }) => found.has(id))) results = found;
        continue;
      }
      this.#open.add(batch);
      this.#seen.add(batch);
      await record({ account, draft, batch });
      const { refusal, cancelled, entries: collected } = await this.#collect(batch);
      this.#open.delete(batch);
      if (refusal?.code === "token_limit_exceeded" && (entries.length > 1 || !this.#oneAtATime)) {
        this.#maxEntries = Math.min(this.#maxEntries, Math.ceil(entries.length / 2));
        this.#oneAtATime = true;
        return this.#enqueue(entries);
      }
      if (refusal) throw this.hosted.error({ error: refusal }, 400);
      if (cancelled)
        for (const { id } of entries) if (!collected.has(id)) collected.set(id, { cancelled: true });
      results = collected;
    }
    for (const { id, resolve } of entries) resolve(results.get(id));
  }

  /** Waits for a batch to end, through outages, and downloads its results. */
  async #collect(
    batch: string,
  ): Promise<{ refusal?: { code?: string }; cancelled: boolean; entries: Results }> {
    let outages = 0;
    for (let wait = FIRST_POLL_MS; ; wait = Math.min(wait * 1.5, LAST_POLL_MS)) {
      try {
        const ended = await this.api.poll(batch);
        if (ended) {
          const entries: Results = new Map();
          for await (const [id, result] of ended.results()) entries.set(id, result);
          return { ...ended, entries };
        }
        outages = 0;
      } catch (error) {
        if (!this.#explain(error).transient || ++outages === MAX_OUTAGES) throw error;
      }
      await sleep(wait, undefined, { signal: this.signal });
    }
  }

  /** The results of batches that another attempt created. One that the vendor no longer has gives none. */
  async #collectAll(batches: string[]): Promise<Results> {
    const results: Results = new Map();
    for (const batch of batches.filter((id) => !this.#seen.has(id))) {
      try {
        for (const [id, result] of (await this.#collect(batch)).entries) results.set(id, result);
      } catch (error) {
        if (this.#explain(error).status !== 404) throw error;
      }
    }
    return results;
  }

  async #readLog(): Promise<Map<string, () => Promise<Results>>> {
    const entries = ((await this.log?.read()) ?? [])
      .map((line) => JSON.parse(line) as LogEntry)
      .filter(({ account }) => account === this.account);
    const earlier = new Map<string, () => Promise<Results>>();
    const created = new Map(
      entries.flatMap((entry) => ("batch" in entry ? [[entry.draft.id, entry.batch]] : [])),
    );
    for (const entry of entries) {
      if (!("ids" in entry)) continue;
      const { draft } = entry;
      const batch = created.get(draft.id);
      const download = async (): Promise<Results> =>
        this.#collectAll(batch ? [batch] : await this.api.find(draft));
      let results: Promise<Results> | undefined;
      const collect = (): Promise<Results> =>
        (results ??= download().catch((error: unknown) => Promise.reject(this.#explain(error))));
      for (const id of entry.ids) earlier.set(id, collect);
    }
    return earlier;
  }

  #explain(error: unknown): LlmethodError {
    return error instanceof LlmethodError ? error : this.hosted.error(error, undefined);
  }
}
