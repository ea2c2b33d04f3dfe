// What the code that transformer/analyser/receivers.ts writes calls. Compiled libraries depend on these names.
import { mayBeSame, traitsOf } from "./classes";
import { handoverFor, type Method } from "./handover";
import { emitter } from "./listeners";
import { exposed, handlers, shared, storable, unlent, ViewHandler } from "./view";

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
};

/** The `method` of `method.call(this)`. If it uses `this` as a key, it gets the instance. */
function borrowed(method: unknown): unknown {
  if (typeof method !== "function" || traitsOf(method).isClass || !traitsOf(method).isKeyed) return method;
  const unwrap = traitsOf(method).keysAndCalls ? shared : storable;
  return new Proxy(method, { apply: (_, self, args) => Reflect.apply(method, unwrap(self), args) });
}

/** Each leaves a value as it is unless this copy of llmethod has to do with it. */
const byValue = { borrowed, emitter, exposed, shared, storable, unlent };

const helpers = { ...byReceiver, ...byValue, capture };
type Helpers = typeof helpers;

/** Another copy of llmethod may be loaded too, and each knows only its own views. */
function joinedWith(other: Helpers): Helpers {
  const dispatchers = (Object.keys(byReceiver) as (keyof typeof byReceiver)[]).map((name) => [
    name,
    (...args: unknown[]) => ((handlers.get(args[0]) ? helpers : other)[name] as Method)(...args),
  ]);
  const chained = (Object.keys(byValue) as (keyof typeof byValue)[]).map((name) => [
    name,
    (value: unknown) => helpers[name](other[name](value)),
  ]);
  return {
    ...(Object.fromEntries([...dispatchers, ...chained]) as Helpers),
    capture: (self, name, peeks) => capture(other.capture(self, name, peeks), name, peeks),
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
