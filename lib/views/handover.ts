// An arrow function or a bound method cannot be given a view as `this`. So the view is left here while the function is
// called, and the code that the transformer has added to the function picks it up on entry.
import { LlmethodError, messageOf } from "../errors";
import { COMPUTED_NAME, descriptorOf, traitsOf } from "./classes";

export type Method = (this: unknown, ...args: unknown[]) => unknown;

/** A view's call of the function `method`, which it has found under `key`. */
interface Handover {
  readonly view: object;
  readonly instance: object;
  readonly key: string | symbol;
  readonly method: Method;
  taken: boolean;
}

let current: Handover | undefined;

export function handOver(handover: Handover, self: unknown, args: unknown[]): unknown {
  const before = current;
  current = handover;
  try {
    return handover.method.apply(self, args);
  } catch (error) {
    throw explained(error, handover.key);
  } finally {
    current = before;
  }
}

/** The hand-over that is meant for the function `name`, which has just been entered. */
export function handoverFor(name: string): Handover | undefined {
  if (!current || current.taken) return undefined;
  const { instance, key, method } = current;
  if (name === key || name === method.name.replace(/^(bound )+/, "")) return current;
  if (name !== COMPUTED_NAME) return undefined;
  // A user's proxy may have wrapped the function, which hides its source.
  const defined: unknown = descriptorOf(instance, key)?.value;
  return traitsOf(typeof defined === "function" ? defined : method).hasComputedName ? current : undefined;
}

const NEEDS_INSTANCE = /private (member|method|field)|Receiver must be an instance|incompatible receiver/;

/** Replaces the engine's error for a proxy that was used in place of the instance. */
export function explained(error: unknown, key: string | symbol): unknown {
  const isOfProxy =
    (error as Error | undefined)?.name === "TypeError" && NEEDS_INSTANCE.test(messageOf(error));
  return isOfProxy ? notAdapted(key, error) : error;
}

export function notAdapted(key: string | symbol, cause?: unknown): LlmethodError {
  return new LlmethodError(
    "setup",
    `${String(key)} was called through a view, but it is an arrow function, uses a #private member or uses \`this\` as a key, in a class that llmethod's transformer has not adapted. Give that class a @tool() or @llm() method and compile it again, or use an ordinary method and the "private" modifier.`,
    { cause },
  );
}
