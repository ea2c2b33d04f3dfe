// A view is a proxy of an instance that carries options. Inside a method that was called through one, `this` is
// a view too, so options follow the receiver. They never travel in the async context.
import { LlmethodError, messageOf } from "../errors";
import { ambient, enter, type OpenFrame } from "./ambient";
import {
  descriptorOf,
  ignoresThis,
  isClass,
  isDecorated,
  modelBodies,
  needsInstance,
  wouldLoseOptions,
} from "./classes";
import { endWhenSettled } from "./settling";

type Method = (this: unknown, ...args: unknown[]) => unknown;

/** What a method or a tool lends to `this` while it runs: its caller's options, and the run that it is part of. */
interface Loan {
  open: boolean;
  readonly instance: object;
  readonly layers: readonly object[];
  readonly frame: OpenFrame | undefined;
  /** The same object for all the loans that stem from one call by a caller. */
  readonly origin: object;
}

/** Whom a call is made on, and with what. */
export interface Receiver<Layer = object, Frame = OpenFrame> {
  instance: object;
  /** Options, weakest first. */
  layers: readonly Layer[];
  frame?: Frame;
  /** The call that lent this view its options has settled. */
  expired?: boolean;
  /** For `this` in a method: the caller's call that it stems from, and the layers that were added since. */
  lent?: { origin: object; own: readonly Layer[] };
}

const handlers = new WeakMap<object, ViewHandler>();
/** The functions that views hand out, and the functions that they stand for. */
const originals = new WeakMap<object, Method>();

const isOpen = ({ open, frame }: Loan): boolean => open && (frame?.open ?? true);

/** Marks a layer of options that can tell whether it makes the layer before it pointless. */
export const SUPERSEDES = Symbol("supersedes");
type Superseding = { [SUPERSEDES]?: (earlier: object) => boolean };

/** Joins two lists of layers. A loop that derives each view from the last must not pile them up. */
function stacked(earlier: readonly object[], later: readonly Superseding[]): object[] {
  const last = earlier.at(-1);
  return [...(last && later[0]?.[SUPERSEDES]?.(last) ? earlier.slice(0, -1) : earlier), ...later];
}

/** A proxy must agree with its target about frozen properties, so its target is empty and not the instance. */
const showInstance = {
  [Symbol.for("nodejs.util.inspect.custom")](this: object): object {
    return instanceOf(this);
  },
};
const EMPTY_CLASS = Object.assign(function () {}.bind(null), showInstance);

class ViewHandler implements ProxyHandler<object> {
  readonly view: object;

  constructor(
    readonly instance: object,
    readonly own: readonly object[],
    readonly loan?: Loan,
  ) {
    this.view = new Proxy(typeof instance === "function" ? EMPTY_CLASS : showInstance, this);
    handlers.set(this.view, this);
  }

  get layers(): readonly object[] {
    return this.loan?.layers.length ? stacked(this.loan.layers, this.own) : this.own;
  }

  get(_: object, key: string | symbol): unknown {
    const { instance } = this;
    const read: Method = function () {
      return Reflect.get(instance, key, this);
    };
    const getter = descriptorOf(instance, key)?.get;
    const self = getter && needsInstance(getter) ? instance : undefined;
    const value: unknown = getter ? this.run(read, [], key, self, false) : Reflect.get(instance, key);
    return key === "constructor" ? value : this.member(value, key);
  }

  /** No caller's options are at stake: it is `this` in a tool of a run that came through no view. */
  get bare(): boolean {
    return this.layers.length === 0 && this.loan?.frame?.run.setup.throughView === false;
  }

  /** A property's value as this view hands it out. `own` is for a private method: the object that has it. */
  member(value: unknown, key: string | symbol, own?: unknown): unknown {
    if (Object(value) !== value) return value;
    const { instance, loan } = this;
    const kept = handlers.get(value as object);
    // A view of the same instance that is kept in a field adds to the caller's options.
    if (kept?.instance === instance) return withLayers(this.view, ...kept.own);
    // Within a tool, a decorated object that is a property of `this` joins the run.
    if (loan?.frame && isDecorated(value)) return nest(value, loan.frame);
    if (typeof value !== "function" || originals.has(value) || isDecorated(value)) return value;
    if (isClass(value) || (loan && ignoresThis(value))) return value;
    const method = new Proxy(value as Method, {
      // Inside a method, `this.other.call(object)` means what it says. A caller's view binds its methods.
      apply: (target, given, args) =>
        this.run(
          target,
          args,
          key,
          this.loan && Object(given) === given && instanceOf(given) !== instance ? given : own,
        ),
    });
    originals.set(method, value as Method);
    return method;
  }

  /**
   * Calls a method, with a view as `this` unless `self` is given. The loan lasts until the method returns, its promise
   * settles or its generator is done.
   */
  run(method: Method, args: unknown[], key: string | symbol, self?: unknown, lasting = true): unknown {
    const { instance, layers, loan: outer } = this;
    if (modelBodies.has(method)) return method.apply(self ?? this.view, args);
    if (layers.length > 0 && wouldLoseOptions(instance, method)) return Promise.reject(unseen(key));
    if (!isDecorated(instance) || needsInstance(method) || this.bare) self ??= instance;
    // A call on `this` shares the caller's loan, unless it is async and so may outlive that.
    const shares =
      outer && (!isOpen(outer) || (this.own.length === 0 && method.constructor.name !== "AsyncFunction"));
    if (shares || layers.length === 0) return handOver(this.view, key, method, self, args);

    const loan: Loan = { open: true, instance, layers, frame: outer?.frame, origin: outer?.origin ?? {} };
    const { view } = new ViewHandler(instance, [], loan);
    const around = ambient();
    const inside = { ...around, viewCalls: [...(around?.viewCalls?.filter(({ open }) => open) ?? []), loan] };
    const close = (): void => void (loan.open = false);
    const returned = (value: unknown): unknown => {
      close();
      const handler = value === instance ? handlers.get(view) : handlers.get(value as object);
      if (handler?.loan !== loan) return value;
      return handler.own.length === 0 ? this.view : withLayers(this.view, ...handler.own);
    };
    const failed = (error: unknown): never => {
      close();
      throw explained(error, key);
    };
    let result: unknown;
    try {
      result = enter(inside, () => handOver(view, key, method, self, args));
    } catch (error) {
      return failed(error);
    }
    const lasts = lasting && !handlers.has(result as object);
    return lasts ? endWhenSettled(result, inside, { close, returned, failed }) : returned(result);
  }

  set(_: object, key: string | symbol, value: unknown): boolean {
    return Reflect.set(this.instance, key, storable(value));
  }
  has(_: object, key: string | symbol): boolean {
    return Reflect.has(this.instance, key);
  }
  ownKeys(): (string | symbol)[] {
    return Reflect.ownKeys(this.instance);
  }
  getOwnPropertyDescriptor(_: object, key: string | symbol): PropertyDescriptor | undefined {
    const found = Reflect.getOwnPropertyDescriptor(this.instance, key);
    return found && { ...found, configurable: true };
  }
  defineProperty(_: object, key: string | symbol, descriptor: PropertyDescriptor): boolean {
    return Reflect.defineProperty(this.instance, key, descriptor);
  }
  deleteProperty(_: object, key: string | symbol): boolean {
    return Reflect.deleteProperty(this.instance, key);
  }
  getPrototypeOf(): object | null {
    return Reflect.getPrototypeOf(this.instance);
  }
  preventExtensions(): boolean {
    return false;
  }
  construct(_: object, args: unknown[]): object {
    return Reflect.construct(this.instance as new () => object, args) as object;
  }
}

/** The view that is calling a method at this instant. An arrow function or a bound method cannot get it as `this`. */
let calling: { view: object; key: string | symbol; method: Method; taken?: true } | undefined;

function handOver(
  view: object,
  key: string | symbol,
  method: Method,
  self: unknown,
  args: unknown[],
): unknown {
  const before = calling;
  calling = { view, key, method };
  try {
    return method.apply(self ?? view, args);
  } catch (error) {
    throw explained(error, key);
  } finally {
    calling = before;
  }
}

/** What `this` is to be in the method `name`, which has just been entered. Each hand-over is taken once. */
export function capture(self: unknown, name: string): unknown {
  if (!calling || calling.taken) return self;
  const { view, key, method } = calling;
  if (name !== key && name !== method.name.replace(/^(bound )+/, "")) return self;
  calling.taken = true;
  const instance = instanceOf(view);
  if (self === instance) return view;
  // A user's proxy that binds or wraps methods has made `method` up, and `self` is the object behind that proxy.
  const madeUp = !handlers.has(self as object) && descriptorOf(instance, key)?.value !== method;
  return madeUp && Object(self) === self && Object.getPrototypeOf(self) === Object.getPrototypeOf(instance)
    ? view
    : self;
}

function explained(error: unknown, key: string | symbol): unknown {
  const needsOriginal = /private (member|method|field)|Receiver must be an instance|incompatible receiver/;
  if ((error as Error | undefined)?.name !== "TypeError" || !needsOriginal.test(messageOf(error)))
    return error;
  return unseen(key, error);
}

function unseen(key: string | symbol, cause?: unknown): LlmethodError {
  return new LlmethodError(
    "setup",
    `${String(key)} was called through a view, but it is an arrow function or uses a #private member, in a class that llmethod's transformer has not adapted. Give that class a @tool() or @llm() method and compile it again, or use an ordinary method and the "private" modifier.`,
    { cause },
  );
}

export function instanceOf<T>(target: T): T {
  return (handlers.get(target as object)?.instance as T | undefined) ?? target;
}

/** The instance behind a view, and the view's options. Anything else stands for itself. */
export function receiverOf(target: object): Receiver {
  const handler = handlers.get(target);
  if (!handler) return { instance: target, layers: [] };
  const { instance, layers, loan, own } = handler;
  if (!loan) return { instance, layers };
  return { instance, layers, frame: loan.frame, expired: !isOpen(loan), lent: { origin: loan.origin, own } };
}

/** A view with further options. */
export function withLayers<T extends object>(target: T, ...layers: object[]): T {
  const handler = handlers.get(target);
  return new ViewHandler(instanceOf(target), stacked(handler?.own ?? [], layers), handler?.loan).view as T;
}

/** Lends a view to `work` until that has settled. */
export function lend<T extends object, R>(view: T, work: (lent: T) => R): R {
  const method: Method = function () {
    return work(this as T);
  };
  return handlers.get(view)!.run(method, [], "the function") as R;
}

/** The frame that a function from `nest` is passing on at this instant. */
let nesting: OpenFrame | undefined;

/** A view whose calls are nested in `frame`. For a function that starts a run, such as `task`, that run is. */
export function nest<T extends object>(target: T, frame: OpenFrame): T {
  if (typeof target === "function" && !isDecorated(target)) {
    return ((...args: unknown[]): unknown => {
      nesting = frame;
      try {
        return (target as (...args: unknown[]) => unknown)(...args);
      } finally {
        nesting = undefined;
      }
    }) as T;
  }
  const { own = [], loan } = handlers.get(target) ?? {};
  const instance = instanceOf(target);
  const layers = loan && isOpen(loan) ? loan.layers : [];
  return new ViewHandler(instance, own, { open: true, instance, layers, frame, origin: frame }).view as T;
}

export function takeNesting(): OpenFrame | undefined {
  const frame = nesting;
  nesting = undefined;
  return frame;
}

/** A value as a field may keep it: without the options that were only lent to it. */
export function storable(value: unknown): unknown {
  if (Object(value) !== value) return value;
  const handler = handlers.get(value as object);
  if (!handler?.loan) return originals.get(value as object) ?? value;
  return handler.own.length > 0 ? new ViewHandler(handler.instance, handler.own).view : handler.instance;
}

/** The value of a `#private` member, as the view `self` hands it out. `own` is the object that has the member. */
export function memberOf(self: unknown, own: unknown, value: unknown, name: string): unknown {
  const handler = self === own ? undefined : handlers.get(self as object);
  return handler ? handler.member(value, name, own === handler.instance ? undefined : own) : value;
}

/** `this` as it is passed to other code, which gets the instance itself unless that would lose a caller's options. */
export function passed(self: unknown): unknown {
  const handler = handlers.get(self as object);
  return handler?.bare ? handler.instance : self;
}

export function isView(value: unknown): boolean {
  return handlers.has(value as object);
}

/** A `#private` or `super` method that is about to be called. `own` is the object that has the private members. */
export function methodOf(self: unknown, own: unknown, method: unknown, name: string): unknown {
  const handler = handlers.get(self as object);
  if (typeof method !== "function") return method;
  if (!handler) return method.bind(self);
  return (...args: unknown[]) =>
    handler.run(method as Method, args, name, own === handler.instance ? undefined : own);
}
