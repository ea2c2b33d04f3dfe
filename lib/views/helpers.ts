// What the code that transformer/analyser/receivers.ts writes calls. Compiled libraries depend on these names.
import { mayBeSame } from "./classes";
import { handoverFor, type Method } from "./handover";
import { handlers, storable, ViewHandler } from "./view";

/** Reads or writes one `#private` member of the object that it is given. */
type Access = (own: unknown, value?: unknown) => unknown;

/**
 * What `this` is to be in the function `name`, which has just been entered. Each hand-over is taken once, by the body.
 * A parameter's default value runs before that, and so only `peeks`.
 */
export function capture(self: unknown, name: string, peeks = false): unknown {
  const handover = handoverFor(name);
  if (!handover) return self;
  handover.taken = !peeks;
  const { view } = handover;
  const { instance, own, loan, target } = handlers.get(view)!;
  if (self === target || self === instance) return view;
  const isBehindProxy = !handlers.get(self) && mayBeSame(instance, self);
  return isBehindProxy ? new ViewHandler(instance, own, loan, self as object).view : self;
}

function instanceOf(self: unknown): unknown {
  return handlers.get(self)?.target ?? self;
}

/** A `super` or `#private` method that is about to be called. */
function bound(self: unknown, name: string, method: unknown): unknown {
  if (typeof method !== "function") return method;
  const handler = handlers.get(self);
  return handler ? (...args: unknown[]) => handler.call(method as Method, args, name) : method.bind(self);
}

const applyAccess = (access: unknown, own: unknown, value: unknown): unknown =>
  (access as Access)(own, value);

function privateAccessor(self: unknown, name: string, access: Access, value?: unknown): unknown {
  const handler = handlers.get(self);
  if (!handler) return access(self, value);
  const args = [access, handler.target, storable(value)];
  return handler.member(handler.call(applyAccess, args, name, undefined, true), name);
}

/** Each takes, as its first argument, a value that may be a view. */
const byReceiver = {
  instanceOf,
  bound,
  privateAccessor,

  privateMethod: (self: unknown, name: string, read: Access): unknown =>
    bound(self, name, read(instanceOf(self))),

  privateField(self: unknown, name: string, read: Access): unknown {
    const handler = handlers.get(self);
    return handler ? handler.member(read(handler.target), name) : read(self);
  },

  /** A function that a `#private` getter gives, and that is about to be called. */
  privateCallee: (self: unknown, name: string, read: Access): unknown =>
    bound(self, name, privateAccessor(self, name, read)),

  /** `this` as it is passed to other code, which gets the instance itself unless that would lose a caller's options. */
  passed(self: unknown): unknown {
    const handler = handlers.get(self);
    return handler?.bare ? handler.target : self;
  },

  /** `this` for a function that needs the instance as a key, and may also call its methods. */
  exposed(self: unknown): unknown {
    handlers.get(self)?.expose();
    return storable(self);
  },
};

const helpers = { ...byReceiver, capture, storable };
type Helpers = typeof helpers;

/** Another copy of llmethod may be loaded too, and each knows only its own views. */
function joinedWith(other: Helpers): Helpers {
  const dispatchers = (Object.keys(byReceiver) as (keyof typeof byReceiver)[]).map((name) => [
    name,
    (...args: unknown[]) => ((handlers.get(args[0]) ? helpers : other)[name] as Method)(...args),
  ]);
  return {
    ...(Object.fromEntries(dispatchers) as typeof byReceiver),
    capture: (self, name, peeks) => capture(other.capture(self, name, peeks), name, peeks),
    storable: (value) => storable(other.storable(value)),
  };
}

/** Makes the helpers global, because the transformer's code can import nothing of its own. */
export function installHelpers(): void {
  const other = (globalThis as { __llmethod?: Helpers }).__llmethod;
  Object.defineProperty(globalThis, "__llmethod", {
    configurable: true,
    value: other ? joinedWith(other) : helpers,
  });
}
