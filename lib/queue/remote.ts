import { LlmethodError, type Middleware } from "../index";
import {
  checkSettings,
  optionsOf,
  refuse,
  saveRemoteState,
  unwrap,
  withLayers,
  type ActiveRun,
  type MethodJob,
} from "../internal";
import { Dispatch } from "./dispatch";
import { sharedLink } from "./link";
import { dispatchers, isRemoteLayer, jobNameIn } from "./marks";
import { checkInstance, type QueueOptions } from "./options";
import { addressOf } from "./redis";
import { optionsToSend } from "./job-options";

export interface RemoteOptions extends QueueOptions {
  /**
   * Names a call. One that has the name and the options of an earlier call of the same method collects its result, or carries it
   * on, and does not start again. Undefined leaves a call unnamed.
   */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- one function serves methods of any signature
  jobId?: (method: string, args: any[]) => string | number | undefined;
}

/** With a `store`, a call that pauses or fails can be resumed by its id. The queue decides what has happened since. */
async function savingState(run: ActiveRun, outcome: Promise<unknown>): Promise<unknown> {
  const { store } = optionsOf(run);
  if (!store || run.parent) return outcome;
  const { liveState: state } = run;
  // The caller has the outcome itself, with its state, which a failure of the store must not replace.
  const save = (isFinished: boolean): Promise<void> =>
    saveRemoteState(store, state, isFinished).catch(() => undefined);
  try {
    const value = await outcome;
    if (run.resumed) await save(true);
    return value;
  } catch (error) {
    if (state.data) await save(false);
    throw error;
  }
}

/** A view of `instance` with the same type, whose `@llm` calls run on workers. It has nothing to close. */
export function remote<T extends object>(target: T, options: RemoteOptions): T {
  checkSettings("remote", options, ["connection", "queue", "jobId"]);
  const { instance, layers } = unwrap(target);
  const { jobId } = options;
  checkInstance(instance, "remote");
  if (jobId !== undefined && typeof jobId !== "function")
    refuse("remote", '"jobId" must be a function of the method\'s name and its arguments.');
  const withLink = sharedLink(addressOf(options, "remote"));

  const dispatcher: Middleware = {
    outermost: true,
    async run(args, next, context) {
      const run = context as ActiveRun;
      const { call, layers: all } = run.job as MethodJob;
      if (!call?.declaration.llm) return next(args);
      const name = run.resumed
        ? undefined
        : ((await run.callback(() => jobId?.(call.declaration.name, args))) ?? jobNameIn(all));
      if (name !== undefined && typeof name !== "string" && typeof name !== "number") {
        throw new LlmethodError("setup", `"jobId" must give a string or a number, and not ${typeof name}.`);
      }
      const callers = all.filter((layer) => !isRemoteLayer(layer));
      const sent = await optionsToSend(run, call, callers);
      // Other calls may wait for this job, so this caller's deadline is kept here and not on the worker.
      const shared = name !== undefined || run.resumed;
      if (shared && callers.some(({ timeoutMs }) => timeoutMs !== undefined))
        sent.timeoutMs = Number.MAX_SAFE_INTEGER;
      await run.race(run.announce());
      return savingState(
        run,
        withLink(async (link) =>
          new Dispatch(run, call.declaration, await run.race(link), sent).perform(name?.toString()),
        ),
      );
    },
  };
  dispatchers.add(dispatcher);
  // A method's own timeoutMs is for the worker to keep: it must not run out while the job waits in line.
  return withLayers(
    instance,
    { timeoutMs: Infinity, use: [dispatcher] },
    ...layers.filter((layer) => !isRemoteLayer(layer)),
  ) as T;
}
