import { LlmethodError, type Store } from "../index";
import {
  checkVersion,
  deleteRun,
  holdClaim,
  messageOf,
  newId,
  refuse,
  type Claim,
  type Encoded,
  type Holder,
  type SavedError,
} from "../internal";
import type { BulkMethod } from "./method";

const JOB_VERSION = 2;
/** Rows are saved in logs of this many, so that a second start needs only one of them in memory. */
const PAGE_ROWS = 1000;

/** What is known of one row. Later entries of a row replace earlier ones. */
export interface SavedRow {
  index: number;
  /** A hash of the arguments. Empty if they did not fit their types. */
  args: string;
  /** The id of its run, if that is saved step by step. */
  run?: string;
  /** In place of `run` for an overridden method: the ids of the runs that its code began. */
  runs?: Record<string, string>;
  value?: Encoded;
  /** The model's reply, if a transform made of it what `value` cannot hold. */
  reply?: string;
  error?: SavedError;
  cost?: number;
}

/** By index. */
type Rows = Map<number, SavedRow>;

interface Header {
  version: number;
  /** The method's `fingerprint`, or in version 1 its `version1Hash`. */
  method: Record<string, string> | string;
  /** The method's `owner`, with the fields that any start has shown. */
  owner?: Record<string, string>;
  /** Tells this job from an earlier one of the same id that was restarted. */
  instance: string;
}

export const RESTART =
  'To start again and pay for every row, give the job a new "id", or pass "restart: true" once (--restart on the command line).';

/** A row's run must last as long as its job, which deletes the run once it has saved the row's value. */
export function withoutExpiry(store: Store): Store {
  return {
    get: (key) => store.get(key),
    set: (key, value) => store.set(key, value),
    append: (key, entry) => store.append(key, entry),
    read: (key, from, count) => store.read(key, from, count),
    delete: (key) => store.delete(key),
    claim: (key, owner, ttlMs) => store.claim(key, owner, ttlMs),
  };
}

/** Names what has changed since a job began. */
function changesSince({ method: saved, owner = {} }: Header, method: BulkMethod): string[] {
  if (typeof saved === "string")
    return saved === method.version1Hash() ? [] : ["the method, a doc comment or an option"];
  const now = method.fingerprint();
  // A client may lack some of its fields until it has connected.
  const fields = Object.entries(method.owner()).filter(([path, hash]) => (owner[path] ?? hash) !== hash);
  return [
    ...Object.keys({ ...saved, ...now }).filter((name) => saved[name] !== now[name]),
    ...fields.map(([path]) => path),
  ];
}

/** The progress of one bulk job in a store, which one process at a time may hold. */
export class SavedJob {
  #instance = "";
  #claim: Claim | undefined;
  #page: { number: number; rows: Rows; next?: Rows } | undefined;

  constructor(
    private readonly store: Store,
    private readonly id: string,
  ) {}

  /** Unique to this job, and the same each time that it is started. */
  get instance(): string {
    return this.#instance;
  }

  /** Waits while another process has the job. */
  async open(method: BulkMethod, restart: boolean, holder: Holder): Promise<void> {
    const { store, id } = this;
    this.#claim = await holdClaim(store, `map/${id}/claim`, holder);

    const text = await store.get(`map/${id}/header`);
    const earlier = text === undefined ? undefined : (JSON.parse(text) as Header);
    if (earlier?.version !== 1) checkVersion(earlier, JOB_VERSION, `the saved job "${id}"`);
    const changes = earlier ? changesSince(earlier, method) : [];
    if (changes.length > 0 && !restart && (await this.#hasProgress(earlier!.instance))) {
      const changed = `${changes.join(" and ")} ${changes.length > 1 ? "have" : "has"} changed`;
      refuse("map", `${changed} since the job "${id}" began, so its saved results may not hold. ${RESTART}`);
    }
    this.#instance = earlier && !restart && changes.length === 0 ? earlier.instance : newId();
    const owner = { ...(earlier?.instance === this.#instance && earlier.owner), ...method.owner() };
    const header: Header = {
      version: JOB_VERSION,
      method: method.fingerprint(),
      owner,
      instance: this.#instance,
    };
    await store.set(`map/${id}/header`, JSON.stringify(header));
    if (earlier && earlier.instance !== this.#instance) await this.#remove(earlier.instance);
  }

  /** Call it with rising indexes. */
  async row(index: number): Promise<SavedRow | undefined> {
    const number = Math.floor(index / PAGE_ROWS);
    if (this.#page?.number !== number) {
      const rows = await this.#readPage(number);
      if (rows.size === 0) await this.store.append(this.#key("pages"), String(number));
      this.#page = { number, rows };
    }
    return this.#page.rows.get(index);
  }

  /**
   * The index of a later row that had these arguments, as when rows have been removed. Equal rows may be meant, so
   * the search ends at the first row that has a value, unless `goesOn`. Call it after `row(index)`.
   */
  async placeAfter(index: number, args: string, goesOn: boolean): Promise<number | undefined> {
    const page = this.#page!;
    page.next ??= await this.#readPage(page.number + 1);
    for (let later = index + 1; later <= index + PAGE_ROWS; later++) {
      const row = page.rows.get(later) ?? page.next.get(later);
      if (row?.args === args) return later;
      if (row?.value && !goesOn) break;
    }
    return undefined;
  }

  async #readPage(number: number): Promise<Rows> {
    const rows = (await this.store.read(this.#key(number))).map((entry) => JSON.parse(entry) as SavedRow);
    return new Map(rows.map((row) => [row.index, row]));
  }

  async saveRow(row: SavedRow): Promise<void> {
    try {
      await this.#claim!.renew();
      await this.store.append(this.#key(Math.floor(row.index / PAGE_ROWS)), JSON.stringify(row));
    } catch (cause) {
      // Any other error would be saved as the row's own, for good.
      if (cause instanceof LlmethodError) throw cause;
      throw new LlmethodError(
        "setup",
        `map: the store failed (${messageOf(cause)}). Mend that, and start again.`,
        { cause },
      );
    }
    if (row.value) await this.#deleteRuns(row);
  }

  /** What has been sent to a provider's batch API. */
  readonly batches = {
    read: (): Promise<string[]> => this.store.read(this.#key("batches")),
    append: (entry: string): Promise<void> => this.store.append(this.#key("batches"), entry),
    clear: (): Promise<void> => this.store.delete(this.#key("batches")),
  };

  async close(): Promise<void> {
    await this.#claim?.release();
  }

  #key(part: string | number, instance = this.#instance): string {
    return `map/${instance}/${part}`;
  }

  async #deleteRuns({ run, runs = {} }: Partial<SavedRow>): Promise<void> {
    for (const id of run ? [run] : Object.values(runs)) await deleteRun(this.store, id);
  }

  async #hasProgress(instance: string): Promise<boolean> {
    const hasOnlyArguments = (entry: string): boolean =>
      Object.keys(JSON.parse(entry) as object).join() === "index,args";
    for (const part of await this.#parts(instance)) {
      if (!(await this.store.read(this.#key(part, instance))).every(hasOnlyArguments)) return true;
    }
    return false;
  }

  async #parts(instance: string): Promise<string[]> {
    return [...new Set(await this.store.read(this.#key("pages", instance))), "batches"];
  }

  async #remove(instance: string): Promise<void> {
    for (const part of await this.#parts(instance)) {
      const key = this.#key(part, instance);
      for (const entry of await this.store.read(key))
        await this.#deleteRuns(JSON.parse(entry) as Partial<SavedRow>);
      await this.store.delete(key);
    }
    await this.store.delete(this.#key("pages", instance));
  }
}
