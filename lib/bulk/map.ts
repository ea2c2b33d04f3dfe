import { setMaxListeners } from "node:events";
import { withOptions, type Options, type Usage } from "../index";
import {
  aborted,
  checkCounts,
  checkOptions,
  isComputed,
  refuse,
  type ArgsOf,
  type MethodName,
  type ValueOf,
} from "../internal";
import { isRemote } from "../queue/marks";
import { Batches } from "./batch";
import { openInputs } from "./inputs";
import { BulkJob, type MapResult } from "./job";
import { BulkMethod } from "./method";
import { noProgress, showProgress, type MapProgress } from "./progress";
import type { Rows } from "./rows";
import { SavedJob, withoutExpiry } from "./saved";

/** The options of a run apply to each row, except that `signal` and `maxCost` apply to the whole job. */
export interface MapOptions extends Options {
  /** How many rows are worked on at once. Default 100; 1,000 on a `remote` view, and 20,000 with `batch`. */
  concurrency?: number;
  /** Shows a bar on stderr, by default if that is a terminal. A function is called after each row instead. */
  progress?: boolean | ((progress: MapProgress) => void);
  /** Names the job in the `store`, so that a second start pays only for what is unfinished. */
  id?: string;
  /** Forgets what was saved under `id`. */
  restart?: boolean;
  /** Calls again for the rows that an earlier start paid for, and that failed. */
  retryFailed?: boolean;
  /** Sends the requests through the provider's batch API, at half price. A batch may take up to a day. */
  batch?: boolean;
}

/** The results of a bulk job, in input order. The work begins with the iteration, and leaving that early stops it. */
export interface MapResults<Args, Value> extends AsyncIterableIterator<MapResult<Args, Value>> {
  /** What this start has spent so far. */
  readonly usage: Usage;
}

type Inputs<Input> = Iterable<Input> | AsyncIterable<Input>;

const CONCURRENCY = { live: 100, remote: 1000, batch: 20_000 };
const NO_ID =
  'llmethod: map has a "store" but no "id", so a second start will pay for every row again. Add an id, such as "reviews". ' +
  "To save only each row's run, pass withOptions(instance, { store }) as the instance.";

/**
 * Calls an `@llm` method once for each input: a list of arguments, or a row whose columns are named like the
 * parameters. One row's failure is that row's result. A fault that would fail every row is thrown.
 */
export function map<T extends object, K extends MethodName<T>>(
  instance: T,
  method: K,
  // The second kind is for `texts.map((text) => [text])`, whose type is a list and not a tuple.
  inputs:
    | Inputs<Readonly<ArgsOf<T, K>> | readonly ArgsOf<T, K>[number][] | Record<string, unknown>>
    | Rows<unknown>,
  options?: MapOptions,
): MapResults<ArgsOf<T, K>, ValueOf<T, K>>;
export function map(
  instance: object,
  method: string,
  inputs: Inputs<unknown>,
  options: MapOptions = {},
): MapResults<unknown[], unknown> {
  const progress = noProgress();
  return Object.assign(results(instance, method, inputs, options, progress), { usage: progress.usage });
}

async function* results(
  target: object,
  name: string,
  inputs: Inputs<unknown>,
  options: MapOptions,
  progress: MapProgress,
): AsyncGenerator<MapResult> {
  const {
    concurrency: given,
    progress: shown = process.stderr.isTTY,
    id,
    restart = false,
    retryFailed = false,
    batch,
    ...rest
  } = options;
  const method = new BulkMethod(target, name, checkOptions(rest, "map"));
  const { store, signal } = method.options;
  const remote = isRemote(target);
  const concurrency = given ?? CONCURRENCY[batch ? "batch" : remote ? "remote" : "live"];
  if (concurrency !== Infinity) checkCounts("map", { concurrency });
  if (id !== undefined && (typeof id !== "string" || id === "")) refuse("map", '"id" must be a text.');
  if (id !== undefined && !store)
    refuse("map", 'an "id" needs a "store" to save the progress in, such as fileStore(dir).');
  // Such a store may be meant only for the rows' runs, so it is not refused.
  if (id === undefined && rest.store) console.warn(NO_ID);
  if (batch && remote)
    refuse(
      "map",
      '"batch" leaves the work to the provider, so it needs no workers. Pass the instance itself.',
    );

  const calls = new AbortController();
  setMaxListeners(0, calls.signal);
  const saved = id === undefined ? undefined : new SavedJob(store!, id);
  const batches = batch ? new Batches(saved?.batches, calls.signal) : undefined;
  const { total, rows } = await openInputs(inputs, method, Boolean(shown));
  progress.total = total;
  // A paid request is found again by its text, so a prompt that is computed, as from the date, must be saved.
  const { system = [], context, tools, returns } = method.options;
  const mayVary = batch && [...system, context, tools, returns].some(isComputed);
  const job = new BulkJob({
    method,
    view: withOptions(target, {
      ...rest,
      signal: calls.signal,
      // Saving every step of every row would cost more than the rows themselves, unless they have tools.
      store: saved ? undefined : rest.store,
      ...(batch && {
        timeoutMs: rest.timeoutMs ?? Infinity,
        rateLimit: { requests: Number.MAX_SAFE_INTEGER, perMs: 1 },
      }),
    }),
    // Workers save their runs themselves.
    runStore: saved && (method.hasTools || mayVary) && !remote ? withoutExpiry(store!) : undefined,
    isRemote: remote,
    maxCost: rest.maxCost ?? Infinity,
    onProgress: typeof shown === "function" ? shown : undefined,
    ...{ concurrency, retryFailed, saved, batches, progress },
  });
  const stop = (error: unknown): void => {
    job.pool.stop(error);
    calls.abort(error);
  };
  const abort = (): void => stop(aborted(signal?.reason));
  const race = async <R>(work: Promise<R>): Promise<R> => {
    await work;
    calls.signal.throwIfAborted();
    return work;
  };

  let hideProgress: (() => void) | undefined;
  try {
    if (signal?.aborted) throw aborted(signal.reason);
    signal?.addEventListener("abort", abort);
    await saved?.open(method, restart, { race, stop });
    if (shown === true) hideProgress = showProgress(method.name, progress);
    yield* job.run(rows);
    // An unfinished row, or one past the end of these inputs, may be in a batch that has been paid for.
    if (!job.hasUnfinished && !(await saved?.row(progress.done))) await saved?.batches.clear();
  } finally {
    signal?.removeEventListener("abort", abort);
    abort();
    await job.pool.drain();
    await batches?.close();
    await saved?.close();
    hideProgress?.();
  }
}
