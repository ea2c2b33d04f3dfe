import { ambient, enter, type Ambient, type OpenFrame, type ViewCall } from "./ambient";

type Step = (...args: unknown[]) => unknown;

/** For each `Run`: how to hear of its end without handling its rejection. */
export const runEndings = new WeakMap<object, (listener: () => void) => void>();

/** What a method or a tool lends to `this` while it runs: its caller's options, and the run that it is part of. */
export class Loan implements ViewCall {
  open = true;
  #suspended = false;
  #context: Ambient | undefined;

  constructor(
    readonly instance: object,
    readonly layers: readonly object[],
    readonly frame: OpenFrame | undefined,
    /** The same object for all the loans that stem from one call by a caller. */
    readonly origin: object,
  ) {}

  /** The method has settled, or the tool that called it has. */
  get expired(): boolean {
    return !this.open || this.frame?.open === false;
  }

  get running(): boolean {
    return !this.expired && !this.#suspended;
  }

  /** Runs the method's code in an async context that lists this call. */
  enter<T>(work: () => T): T {
    if (!this.#context) {
      const { frame, waiter, exposures, viewCalls = [] } = ambient() ?? {};
      this.#context = {
        frame,
        waiter,
        exposures,
        viewCalls: [...viewCalls.filter(({ open }) => open), this],
      };
    }
    return enter(this.#context, work);
  }

  /**
   * Closes the loan once the method's result has settled, if that is a promise, a `Run` or a generator, and otherwise
   * at once. It gives what the caller is to get. `returned` and `failed` close the loan, and may replace the outcome.
   */
  closeAfter(result: unknown, returned: Step, failed: (error: unknown) => never): unknown {
    const close = (): void => void (this.open = false);
    const onEnd = runEndings.get(result as object);
    if (onEnd) onEnd(close);
    else if ((result as Promise<unknown> | undefined)?.[Symbol.toStringTag] === "Promise") {
      const promise = result as Promise<unknown>;
      // A plain promise is replaced, so that a rejection which nobody handles is still reported.
      const isPlain = promise.constructor.name === "Promise" && Object.keys(promise).length === 0;
      if (isPlain) return promise.then(returned, failed);
      // Not its own `then`, which starts a lazy promise such as a database query.
      (result instanceof Promise ? Promise.prototype : promise).then.call(promise, close, close);
    } else if (isGenerator(result)) this.#follow(result, close);
    else return returned(result);
    return result;
  }

  /** A generator's body runs in the async context of whoever calls `next`, so each step enters this call's again. */
  #follow(generator: Record<string, Step>, close: () => void): void {
    this.#suspended = true;
    const stepped = ({ done }: IteratorResult<unknown>): void =>
      done ? close() : void (this.#suspended = true);
    for (const name of GENERATOR_METHODS) {
      const advance = generator[name]!;
      const value: Step = (...given) => {
        this.#suspended = false;
        const step = this.enter(() => advance.apply(generator, given));
        Promise.resolve(step as IteratorResult<unknown>).then(stepped, close);
        return step;
      };
      Object.defineProperty(generator, name, { value, configurable: true, writable: true });
    }
  }
}

const GENERATOR_METHODS = ["next", "return", "throw"];

/** By its methods, since one that a compiler has lowered has no tag. */
function isGenerator(value: unknown): value is Record<string, Step> {
  return (
    typeof value === "object" &&
    value !== null &&
    (Symbol.iterator in value || Symbol.asyncIterator in value) &&
    GENERATOR_METHODS.every((name) => typeof (value as Record<string, unknown>)[name] === "function")
  );
}
