import { enter, type Ambient } from "./ambient";

type Step = (...args: unknown[]) => unknown;

/** For each `Run`: how to hear of its end without handling its rejection. */
export const runEndings = new WeakMap<object, (listener: () => void) => void>();

/** How a call through a view ends. `returned` and `failed` may replace its value and its error. */
export interface Ending {
  close(): void;
  returned(value: unknown): unknown;
  failed(error: unknown): never;
}

/** Ends a call when its result has settled: a promise, a `Run` or a generator. It gives what the caller is to get. */
export function endWhenSettled(
  result: unknown,
  inside: Ambient,
  { close, returned, failed }: Ending,
): unknown {
  const onEnd = runEndings.get(result as object);
  if (onEnd) onEnd(close);
  else if ((result as Promise<unknown> | undefined)?.[Symbol.toStringTag] === "Promise") {
    const promise = result as Promise<unknown>;
    // A plain promise is replaced, so that a rejection which nobody handles is still reported.
    const isPlain = promise.constructor.name === "Promise" && Object.keys(promise).length === 0;
    if (isPlain) return promise.then(returned, failed);
    // Not its own `then`, which starts a lazy promise such as a database query.
    (result instanceof Promise ? Promise.prototype : promise).then.call(promise, close, close);
  } else if (isGenerator(result)) {
    // A generator's body runs in the async context of whoever calls next().
    for (const name of ["next", "return", "throw"]) {
      const advance = result[name]!;
      const value: Step = (...given) => {
        const step = enter(inside, () => advance.apply(result, given));
        Promise.resolve(step as IteratorResult<unknown>).then(({ done }) => done && close(), close);
        return step;
      };
      Object.defineProperty(result, name, { value, configurable: true, writable: true });
    }
  } else return returned(result);
  return result;
}

/** By its methods, since one that a compiler has lowered has no tag. */
function isGenerator(value: unknown): value is Record<string, Step> {
  if (
    typeof value !== "object" ||
    value === null ||
    !(Symbol.iterator in value || Symbol.asyncIterator in value)
  )
    return false;
  return ["next", "return", "throw"].every(
    (name) => typeof (value as Record<string, unknown>)[name] === "function",
  );
}
