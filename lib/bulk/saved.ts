import type { ErrorCode, Issue, Json, Store } from "../index";
import { checkVersion, holdClaim, newId, refuse, type Claim, type Encoded, type Holder } from "../internal";

const JOB_VERSION = 1;
/** Rows are saved in logs of this many, so that a second start needs only one of them in memory. */
const PAGE_ROWS = 1000;

export interface SavedError {
  /** Absent for an error from the user's own code. */
  code?: ErrorCode;
  message: string;
  value?: Json;
  issues?: Issue[];
}

/** What is known of one row. Later entries of a row replace earlier ones. */
export interface SavedRow {
  index: number;
  /** A hash of the arguments. */
  args: string;
  /** The id of its run, if that is saved step by step. */
  run?: string;
  value?: Encoded;
  error?: SavedError;
  cost?: number;
}

interface Header {
  version: typeof JOB_VERSION;
  /** A hash of the method and its options. */
  method: string;
  /** Tells this job from an earlier one of the same id that was restarted. */
  instance: string;
}

export const RESTART =
  'To start again and pay for every row, pass "restart: true" (--restart on the command line).';

/** The progress of one bulk job in a store, which one process at a time may hold. */
export class SavedJob {
  #instance = "";
  #claim: Claim | undefined;
  #page: { number: number; rows: Map<number, SavedRow> } | undefined;

  constructor(
    private readonly store: Store,
    private readonly id: string,
  ) {}

  /** Unique to this job, and the same each time that it is started. */
  get instance(): string {
    return this.#instance;
  }

  /** Waits while another process has the job. */
  async open(method: string, restart: boolean, holder: Holder): Promise<void> {
    const { store, id } = this;
    this.#claim = await holdClaim(store, `map/${id}/claim`, holder);

    const text = await store.get(`map/${id}/header`);
    let header = text === undefined ? undefined : (JSON.parse(text) as Header);
    checkVersion(header, JOB_VERSION, `the saved job "${id}"`);
    const earlier = header?.instance;
    const changed = header !== undefined && header.method !== method;
    if (changed && !restart && (await this.#hasProgress(earlier!))) {
      refuse(
        "map",
        `the method, its doc comments or its options have changed since the job "${id}" began, so its saved results may not hold. ${RESTART}`,
      );
    }
    if (!header || restart || changed) {
      header = { version: JOB_VERSION, method, instance: newId() };
      await store.set(`map/${id}/header`, JSON.stringify(header));
      if (earlier) await this.#remove(earlier);
    }
    this.#instance = header.instance;
  }

  /** Call it with rising indexes. */
  async row(index: number): Promise<SavedRow | undefined> {
    const number = Math.floor(index / PAGE_ROWS);
    if (this.#page?.number !== number) {
      const entries = await this.store.read(this.#key(number));
      if (entries.length === 0) await this.store.append(this.#key("pages"), String(number));
      const rows = entries.map((entry) => JSON.parse(entry) as SavedRow);
      this.#page = { number, rows: new Map(rows.map((row) => [row.index, row])) };
    }
    return this.#page.rows.get(index);
  }

  async saveRow(row: SavedRow): Promise<void> {
    await this.#claim!.renew();
    await this.store.append(this.#key(Math.floor(row.index / PAGE_ROWS)), JSON.stringify(row));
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

  async #hasProgress(instance: string): Promise<boolean> {
    for (const part of await this.#parts(instance)) {
      if ((await this.store.read(this.#key(part, instance), 0, 1)).length > 0) return true;
    }
    return false;
  }

  async #parts(instance: string): Promise<string[]> {
    return [...new Set(await this.store.read(this.#key("pages", instance))), "batches"];
  }

  async #remove(instance: string): Promise<void> {
    for (const part of [...(await this.#parts(instance)), "pages"])
      await this.store.delete(this.#key(part, instance));
  }
}
