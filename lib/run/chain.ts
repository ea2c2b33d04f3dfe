import { LlmethodError } from "../errors";
import type { Reply } from "../models/model";
import type { ActiveRun } from "./context";
import type { Middleware, Request, RunContext, ToolCall } from "./middleware";

interface Hooks {
  run: [input: unknown[], output: unknown];
  request: [input: Request, output: Reply];
  tool: [input: ToolCall, output: unknown];
}

type Next = (input: unknown) => Promise<unknown>;
type Hook = (this: Middleware, input: unknown, next: Next, run: RunContext) => Promise<unknown>;

/** The fields that a hook's copy of its input cannot do without. A `run` hook's arguments are checked by type. */
const REQUIRED = { run: [], request: ["model", "messages", "tools"], tool: ["name", "args"] };

/** Passes `input` through each middleware's hook of one kind, outermost first, and then to `last`. */
export function callChain<K extends keyof Hooks>(
  run: ActiveRun,
  kind: K,
  input: Hooks[K][0],
  last: (input: Hooks[K][0]) => Promise<Hooks[K][1]>,
): Promise<Hooks[K][1]> {
  const { chain } = run.setup;
  function dispatch(from: number, given: unknown): Promise<unknown> {
    for (let index = from; index < chain.length; index++) {
      const { middleware, user, inherited } = chain[index]!;
      const hook = middleware[kind] as Hook | undefined;
      if (!hook || (kind === "run" && user && (inherited || !run.job.input))) continue;
      const next: Next = (passed) => dispatch(index + 1, passed);
      if (user) return callUserHook(run, kind, middleware, given, next);
      return hook.call(middleware, given, next, middleware.name ? run.contextFor(middleware) : run);
    }
    return last(given as Hooks[K][0]);
  }
  return dispatch(0, input) as Promise<Hooks[K][1]>;
}

function checkPassed(kind: keyof Hooks, passed: unknown): void {
  const rule = `A middleware's ${kind} hook must pass its first argument, or a copy, to next().`;
  if (typeof passed !== "object" || passed === null) throw new TypeError(rule);
  const missing = REQUIRED[kind].find((key) => Reflect.get(passed, key) === undefined);
  if (missing) throw new TypeError(`${rule} What it passed has no "${missing}".`);
}

/** A user's hook cannot keep a stopped run waiting, and its own error reaches the caller as it is. */
async function callUserHook(
  run: ActiveRun,
  kind: keyof Hooks,
  middleware: Middleware,
  input: unknown,
  next: Next,
): Promise<unknown> {
  const inner: Promise<unknown>[] = [];
  const passedOn = new Set<unknown>();
  const watchedNext: Next = (passed) => {
    const outcome = (async () => {
      checkPassed(kind, passed);
      run.cancel.check();
      return next(passed);
    })();
    inner.push(outcome.catch((error: unknown) => passedOn.add(error)));
    return outcome;
  };
  let value: unknown;
  try {
    const work = (middleware[kind] as Hook).call(middleware, input, watchedNext, run.contextFor(middleware));
    value = await (kind === "tool" ? run.finish(work) : run.race(work));
  } catch (error) {
    if (!run.cancel.stopped && !passedOn.has(error)) run.shared.ownErrors.add(error);
    // What lies beneath the hook stops promptly, and first has to record where it stopped.
    if (run.cancel.stopped) await Promise.all(inner);
    throw error;
  }
  if (kind === "request" && typeof (value as Reply | undefined)?.message?.content !== "string")
    throw new LlmethodError(
      "setup",
      "a middleware's request hook must return a reply, such as that of next().",
    );
  return value;
}
