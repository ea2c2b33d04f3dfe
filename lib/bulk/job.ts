import { isDeepStrictEqual } from "node:util";
import {
  LlmethodError,
  resume,
  withOptions,
  type Listener,
  type Middleware,
  type Options,
  type Store,
  type Usage,
} from "../index";
import { addUsage, noUsage, readRun, refuse, restoredError, savedError } from "../internal";
import { withJobName } from "../queue/marks";
import type { Batches } from "./batch";
import { FaultDetector, isUnfinished } from "./faults";
import { hashOf } from "./hash";
import type { BulkMethod } from "./method";
import { OrderedPool } from "./order";
import { carryingOn } from "./override";
import { dollars, type MapProgress } from "./progress";
import type { Row } from "./rows/source";
import { RESTART, type SavedJob, type SavedRow } from "./saved";

export type MapResult<Args = unknown[], Value = unknown> =
  | { index: number; args: Args; value: Value; error?: undefined }
  | { index: number; args: Args; value?: undefined; error: Error };

/** A slow row holds back the results after it. So many rows for each place may finish in the meantime. */
const ROWS_AHEAD = 10;

interface JobPlan {
  method: BulkMethod;
  /** The instance, with the options of every call. */
  view: object;
  concurrency: number;
  /** For the whole job, over all its starts. */
  maxCost: number;
  retryFailed: boolean;
  isRemote: boolean;
  saved: SavedJob | undefined;
  /** Where a row's run is saved step by step, if it is. */
  runStore: Store | undefined;
  batches: Batches | undefined;
  progress: MapProgress;
  onProgress: ((progress: MapProgress) => void) | undefined;
}

/** One start of a bulk job. It decides for each row whether to call the method, and keeps the accounts. */
export class BulkJob {
  /** A row has failed in a way that the next start will try again. */
  hasUnfinished = false;
  readonly pool: OrderedPool<unknown, MapResult>;
  readonly #faults = new FaultDetector();
  /** In US dollars, over all starts, and the number of rows that cost anything. */
  #spent = 0;
  #paidRows = 0;

  constructor(private readonly plan: JobPlan) {
    this.pool = new OrderedPool(plan.concurrency * (plan.batches ? 2 : ROWS_AHEAD));
  }

  run(inputs: Iterable<unknown> | AsyncIterable<unknown>): AsyncGenerator<MapResult> {
    const isFinished = ({ error }: MapResult): boolean => !isUnfinished(error);
    return this.pool.run(inputs, (input, index) => this.#start(input, index), isFinished);
  }

  async #start(
    input: unknown,
    index: number,
  ): Promise<{ result: MapResult | Promise<MapResult> } | undefined> {
    const { method, saved, retryFailed, progress, concurrency, maxCost } = this.plan;
    if (typeof input !== "object" || input === null) {
      refuse(
        "map",
        `input ${index} is a ${typeof input}. Each must be a list of arguments, as from texts.map((text) => [text]), or a row.`,
      );
    }
    let args = Array.isArray(input) ? input : [];
    let hash = "";
    try {
      if (args !== input) args = await method.reader.argumentsOf(input as Row);
      const encoded = method.encodeArguments(args);
      if (saved) hash = hashOf(encoded);
    } catch (error) {
      if (saved && !(await saved.row(index))) await saved.saveRow({ index, args: "" });
      return { result: this.#count({ index, args, error: error as Error }) };
    }

    let earlier = await saved?.row(index);
    if (earlier && earlier.args !== hash) {
      // A row that failed may have been mended since.
      if (earlier.value)
        refuse(
          "map",
          `the inputs have changed since this job began: row ${index + 1} has other arguments. ${RESTART}`,
        );
      const from = await saved!.placeAfter(index, hash, method.hasTools);
      if (from !== undefined)
        refuse(
          "map",
          `the inputs have changed since this job began: row ${from + 1} has moved to row ${index + 1}. Put back the rows that were removed, mended if you like. ${RESTART}`,
        );
      earlier = undefined;
    }
    const error = earlier?.error && restoredError(earlier.error);
    if (earlier && (earlier.value || (error && !retryFailed && !isUnfinished(error)))) {
      this.#charge(earlier.cost);
      progress.restored++;
      if (error) return { result: this.#count({ index, args, error }) };
      this.#faults.succeeded();
      const value = await method.restoreValue(this.plan.view, args, earlier.value!, earlier.reply);
      return { result: this.#count({ index, args, value }) };
    }

    const { pool } = this;
    await pool.until(
      () => pool.stopped || pool.active === 0 || (pool.active < concurrency && this.#canAffordAnother()),
    );
    if (this.#spent >= maxCost) {
      const message = `map: the job has cost ${dollars(this.#spent)}, which is all that maxCost allows, and stops before row ${index + 1}. Raise maxCost to carry on.`;
      pool.stop(new LlmethodError("limit", message, { usage: progress.usage }));
    }
    return pool.stopped
      ? undefined
      : { result: this.#call(args, { index, args: hash, run: earlier?.run, runs: earlier?.runs }) };
  }

  /** Rows in flight are paid for later, so each is expected to cost the average. Until there is one, rows go singly. */
  #canAffordAnother(): boolean {
    const { maxCost } = this.plan;
    return maxCost === Infinity || this.#spent + (this.pool.active * this.#spent) / this.#paidRows < maxCost;
  }

  #charge(cost: number | undefined): void {
    this.#spent += cost ?? 0;
    if (cost !== undefined) this.#paidRows++;
  }

  async #call(args: unknown[], row: SavedRow): Promise<MapResult> {
    const { method, saved, runStore, batches, progress, isRemote } = this.plan;
    const { index } = row;
    const usage = noUsage();
    // `resume` would pass by an override.
    const { overridden } = method.member;
    // A run that was stopped at its very start has an id and nothing saved.
    const state =
      !overridden && runStore && row.run ? (await readRun(runStore, row.run)).progress.state : undefined;
    const saveRunId =
      runStore && !state && !overridden
        ? (run: string) => saved!.saveRow(Object.assign(row, { run }))
        : undefined;
    const use = batches ? [batches.forRow(index)] : [];
    if (runStore && overridden) use.push(carryingOn(row, saved!, runStore));
    let lastReply: string | undefined;
    if (saved && method.options.returns) use.push(replyWatcher((reply) => (lastReply = reply)));
    const options: Options = { onEvent: runListener(usage, saveRunId), use, store: runStore };
    let view = withOptions(this.plan.view, options);
    if (saved && isRemote) view = withJobName(view, `${saved.instance}:${index}:${row.args}`);

    let result: MapResult;
    try {
      // The row is paid for long before it ends, so a later start must be able to tell if it has moved.
      if (batches && !saveRunId && !state) await saved?.saveRow(row);
      result = { index, args, value: await (state ? resume(view, state) : method.call(view, args)) };
      this.#faults.succeeded();
    } catch (error) {
      result = { index, args, error: error as Error };
      if (this.#faults.stopsJob(error)) this.pool.stop(error);
    }
    addUsage(progress.usage, usage);
    this.#charge(usage.cost);
    if (saved && !("error" in result)) {
      const value = method.encodeValue(args, result.value);
      const reply = lastReply && !isDeepStrictEqual(value.json, result.value) ? lastReply : undefined;
      await saved.saveRow({ ...row, cost: usage.cost, value, reply });
    } else if (saved && !isUnfinished(result.error))
      await saved.saveRow({ ...row, cost: usage.cost, error: savedError(result.error) });
    // Its arguments will show whether the row has been removed.
    else if (saved && !this.pool.stopped) await saved.saveRow(row);
    this.hasUnfinished ||= isUnfinished(result.error);
    return this.pool.stopped && isUnfinished(result.error) ? result : this.#count(result);
  }

  #count(result: MapResult): MapResult {
    const { progress, onProgress } = this.plan;
    progress.done++;
    if ("error" in result) progress.failed++;
    onProgress?.({ ...progress, usage: { ...progress.usage } });
    return result;
  }
}

/** Adds to `usage` what a row's runs spend, and tells `onStart` the id of each, leaving out those nested in them. */
function runListener(usage: Usage, onStart: ((id: string) => Promise<void>) | undefined): Listener {
  const runs = new Set<string | undefined>();
  const listener: Listener = (event) => {
    if (event.type === "runStart") runs.add(event.runId);
    if (runs.has(event.parentId)) return;
    if (event.type === "runEnd") addUsage(usage, event.usage);
    if (event.type === "runStart") return onStart?.(event.runId);
  };
  // Replies need not be streamed for its sake.
  return Object.assign(listener, { live: false });
}

/** Tells `onReply` the last message of each of a row's runs, leaving out those nested in them. */
function replyWatcher(onReply: (reply: string | undefined) => void): Middleware {
  return {
    outermost: true,
    event(event, run) {
      if (event.type === "runEnd" && !run.parent) onReply(run.liveState.messages.at(-1)?.content);
      return event;
    },
  };
}
