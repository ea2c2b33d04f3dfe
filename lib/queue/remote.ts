import type { MethodJob } from "../decorators/method";
import { LlmethodError } from "../errors";
import { digest } from "../hash";
import type { Layer } from "../options/options";
import { unwrap } from "../options/with-options";
import type { ActiveRun } from "../run/context";
import type { Middleware } from "../run/middleware";
import { withLayers } from "../views/view";
import { checkSettings } from "../settings";
import { Dispatch } from "./dispatch";
import { sharedLink } from "./link";
import { checkInstance, type QueueOptions } from "./options";
import { siteOf } from "./store";
import { optionsToSend } from "./travel";

export interface RemoteOptions extends QueueOptions {
  /**
   * Names a call. One that has the name of an earlier call of the same method collects its result, or carries it
   * on, and does not start again. Undefined leaves a call unnamed.
   */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- one function serves methods of any signature
  jobId?: (method: string, args: any[]) => string | number | undefined;
}

/** A view of `instance` with the same type, whose `@llm` calls run on workers. It has nothing to close. */
export function remote<T extends object>(target: T, options: RemoteOptions): T {
  checkSettings("remote", options, ["connection", "queue", "jobId"]);
  const { instance, layers } = unwrap(target);
  const { jobId } = options;
  checkInstance(instance, "remote");
  if (jobId !== undefined && typeof jobId !== "function") {
    throw new LlmethodError(
      "setup",
      'remote: "jobId" must be a function of the method\'s name and its arguments.',
    );
  }
  const withLink = sharedLink(siteOf(options, "remote"));

  const dispatcher: Middleware = {
    outermost: true,
    async run(args, next, context) {
      const run = context as ActiveRun;
      const { call, layers: all } = run.job as MethodJob;
      if (!call?.declaration.llm) return next(args);
      const sent = await optionsToSend(
        run,
        call,
        all.filter((layer) => !isRemote(layer)),
      );
      const name = run.resumed ? undefined : await run.callback(() => jobId?.(call.declaration.name, args));
      if (name !== undefined && typeof name !== "string" && typeof name !== "number") {
        throw new LlmethodError("setup", `"jobId" must give a string or a number, and not ${typeof name}.`);
      }
      const id = digest(name === undefined ? run.id : JSON.stringify([run.method, String(name)]));
      await run.race(run.announce());
      return withLink(async (link) =>
        new Dispatch(run, call.declaration, await run.race(link), sent).run(id),
      );
    },
  };
  dispatchers.add(dispatcher);
  // A method's own timeoutMs is for the worker to keep: it must not run out while the job waits in line.
  return withLayers(
    instance,
    { timeoutMs: Infinity, use: [dispatcher] },
    ...layers.filter((layer) => !isRemote(layer)),
  ) as T;
}

const dispatchers = new WeakSet<Middleware>();

/** Whether a layer of options is the one that `remote` added. */
export function isRemote({ use }: Layer): boolean {
  return use?.some((middleware) => dispatchers.has(middleware)) === true;
}
