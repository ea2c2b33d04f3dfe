// In `socket.on("line", this.onLine)`, the listener should keep the view, but `off` looks for the function itself.
// Node's EventEmitter allows both, since it also finds a wrapper by its `listener` property.
import type { Method } from "./handover";
import { isObjectOrFunction } from "./hidden-field";
import { originals, shared, unlent } from "./view";

type Wrapper = Method & { listener?: unknown; origin?: object };
type Emitter = Record<string, Method> & { rawListeners?: (event: unknown) => Wrapper[] };

function callWithListener(target: Emitter, name: string, [event, listener, ...rest]: unknown[]): unknown {
  const { method, handler } = originals.get(listener) ?? {};
  const loan = handler?.bare ? undefined : handler?.loan;
  const removes = /^(off|remove)/.test(name);
  const plain = removes ? unlent(listener) : shared(listener);
  if (!loan || typeof target.rawListeners !== "function") return target[name]!(event, plain, ...rest);

  const find = (test: (raw: Wrapper) => boolean): Wrapper | undefined =>
    target.rawListeners!(event).findLast(test);
  // Several callers may have added the same function, and each must remove its own.
  if (removes)
    return target[name]!(
      event,
      find((raw) => raw.listener === method && raw.origin === loan.origin) ?? plain,
      ...rest,
    );

  const wrapper: Wrapper = function (...args) {
    return ((loan.expired ? plain : listener) as Method).apply(this, args);
  };
  const result = target[name]!(event, wrapper, ...rest);
  // `once` has put a wrapper of its own round ours.
  Object.assign(find((raw) => raw.listener === wrapper) ?? wrapper, {
    listener: method,
    origin: loan.origin,
  });
  return result;
}

/** Stands for `target` in one call of a method such as `on` or `off`, whose second argument was read from `this`. */
export function emitter(target: unknown): unknown {
  if (!isObjectOrFunction(target)) return target;
  const get = (_: object, name: string): unknown =>
    (target as Emitter)[name] && ((...args: unknown[]) => callWithListener(target as Emitter, name, args));
  return new Proxy({}, { get });
}
