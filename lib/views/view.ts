// A view is a proxy of an instance that carries options. Inside a method that was called through one, `this` is
// a view too, so options follow the receiver. They never travel in the async context.
import { noteExposure, untracked, whileExposed, type OpenFrame } from "./ambient";
import {
  descriptorOf,
  isDecorated,
  mayRunClosures,
  modelBodies,
  traitsOf,
  wouldLoseOptions,
  wrappingProxies,
} from "./classes";
import { explained, handOver, notAdapted, type Method } from "./handover";
import { hiddenField, isObjectOrFunction } from "./hidden-field";
import { Loan } from "./loan";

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

export const handlers = hiddenField<ViewHandler>();
/** For a function that a view has handed out, the function that it stands for. */
export const originals = hiddenField<{ method: Method; handler: ViewHandler }>();

const NO_LAYERS: readonly object[] = [];

/** Marks a layer of options that can tell whether it makes the layer before it pointless. */
export const SUPERSEDES = Symbol("supersedes");
type Superseding = { [SUPERSEDES]?: (earlier: object) => boolean };

/** Joins two lists of layers. A loop that derives each view from the last must not pile them up. */
function stacked(earlier: readonly object[], later: readonly Superseding[]): readonly object[] {
  if (earlier.length === 0) return later;
  if (later.length === 0) return earlier;
  return [...(later[0]![SUPERSEDES]?.(earlier.at(-1)!) ? earlier.slice(0, -1) : earlier), ...later];
}

/** A proxy must agree with its target about frozen properties, so its target is empty and not the instance. */
const EMPTY_OBJECT = {
  [Symbol.for("nodejs.util.inspect.custom")](this: object): object {
    return handlers.get(this)?.instance ?? this;
  },
};
const EMPTY_CLASS = Object.assign(function () {}.bind(null), EMPTY_OBJECT);
/** `Array.isArray`, and so `JSON.stringify` and `concat`, look at a proxy's target. */
const EMPTY_ARRAY = Object.assign([], EMPTY_OBJECT);

export class ViewHandler implements ProxyHandler<object> {
  readonly view: object;
  /** The loan's options, and then the view's own. */
  readonly layers: readonly object[];

  constructor(
    readonly instance: object,
    readonly own: readonly object[],
    readonly loan?: Loan,
    /** The object that has the `#private` members. It differs only if `instance` is a user's proxy. */
    readonly target: object = instance,
  ) {
    this.layers = loan ? stacked(loan.layers, own) : own;
    const empty = Array.isArray(instance) ? EMPTY_ARRAY : EMPTY_OBJECT;
    this.view = new Proxy(typeof instance === "function" ? EMPTY_CLASS : empty, this);
    handlers.set(this.view, this);
  }

  /** No caller's options are at stake: it is `this` in a tool of a run that came through no view. */
  get bare(): boolean {
    return this.layers.length === 0 && this.loan?.frame?.run.setup.throughView === false;
  }

  /** The loan, unless no caller's options are at stake. */
  get #lent(): Loan | undefined {
    return this.bare ? undefined : this.loan;
  }

  /** A property's value as this view hands it out. */
  member(value: unknown, key: string | symbol): unknown {
    if (!isObjectOrFunction(value)) return value;
    if (modelBodies.has(value)) return this.#bind(value as Method, key);
    const { instance, loan } = this;
    const kept = handlers.get(value);
    // A view of the same instance that is kept in a field adds to the caller's options.
    if (kept?.instance === instance) return withLayers(this.view, ...kept.own);
    // Within a tool, a decorated object that is a property of `this` joins the run.
    if (loan?.frame && isDecorated(value)) return nest(value, loan.frame);
    if (typeof value !== "function" || originals.get(value) || isDecorated(value)) return value;
    const { isClass, ignoresThis } = traitsOf(value);
    return isClass || (loan && ignoresThis) ? value : this.#bind(value as Method, key);
  }

  #bind(method: Method, key: string | symbol): Method {
    const bound = new Proxy(method, {
      apply: (_, given: unknown, args) => {
        // Inside a method, `this.other.call(object)` means what it says. A caller's view binds its methods.
        const isOther =
          this.loan &&
          isObjectOrFunction(given) &&
          (handlers.get(given)?.instance ?? given) !== this.instance;
        return this.call(method, args, key, isOther ? given : undefined);
      },
    });
    originals.set(bound, { method, handler: this });
    return bound;
  }

  /**
   * Calls a method, with a view as `this` unless `self` is given. The loan lasts until the method returns, its promise
   * settles or its generator is done. An accessor's ends when it returns, so that its value is left as it is.
   */
  call(method: Method, args: unknown[], key: string | symbol, self?: object, isAccessor = false): unknown {
    const { instance, layers, loan: outer } = this;
    if (modelBodies.has(method)) return method.apply(self ?? this.view, args);
    if (layers.length === 0) return this.#handOver(method, args, key, self);
    if (wouldLoseOptions(instance, method)) return Promise.reject(notAdapted(key));
    // A call on `this` shares the caller's loan, unless it is async and so may outlive that.
    if (outer && (outer.expired || (this.own.length === 0 && method.constructor.name !== "AsyncFunction")))
      return this.#handOver(method, args, key, self);

    const loan = new Loan(instance, layers, outer?.frame, outer?.origin ?? {});
    const inner = new ViewHandler(instance, NO_LAYERS, loan, this.target);
    const returned = (value: unknown): unknown => {
      loan.open = false;
      // A method that returns `this`, or a view of it, gives its caller a view that stays valid.
      const handler = value === instance ? inner : handlers.get(value);
      if (handler?.loan !== loan) return value;
      return handler.own.length === 0 ? this.view : withLayers(this.view, ...handler.own);
    };
    const failed = (error: unknown): never => {
      loan.open = false;
      throw explained(error, key);
    };
    let result: unknown;
    try {
      result = loan.enter(() => inner.#handOver(method, args, key, self));
    } catch (error) {
      return failed(error);
    }
    return isAccessor || handlers.get(result) ? returned(result) : loan.closeAfter(result, returned, failed);
  }

  #handOver(method: Method, args: unknown[], key: string | symbol, self: object | undefined): unknown {
    const { needsInstance, keysAndCalls } = traitsOf(method);
    const getsInstance = needsInstance || this.bare || !isDecorated(this.instance);
    const handover = { view: this.view, instance: this.instance, key, method, taken: false };
    const run = (): unknown => handOver(handover, self ?? (getsInstance ? this.target : this.view), args);
    const result =
      this.#lent && mayRunClosures(this.instance, key, method) ? whileExposed(this.#lent, run) : run();
    if (keysAndCalls && !handover.taken) this.exposeEverywhere();
    return result;
  }

  /** Lets the async context show that other code has the instance without this view's options. See `Exposure`. */
  expose(certain: boolean): void {
    if (this.#lent) noteExposure(this.#lent, certain);
  }

  /** For code that is known to need the instance as a key and to call it too, perhaps from a queue's context. */
  exposeEverywhere(): void {
    this.expose(true);
    if (this.#lent) untracked.viewCalls.add(this.#lent);
  }

  get(_: object, key: string | symbol): unknown {
    const { instance } = this;
    const found = descriptorOf(instance, key);
    const value: unknown = found?.get
      ? this.#access(found.get, readProperty, [instance, key], key)
      : Reflect.get(instance, key);
    if (typeof found?.value === "function" && value !== found.value) wrappingProxies.add(instance);
    return key === "constructor" ? value : this.member(value, key);
  }

  set(_: object, key: string | symbol, value: unknown): boolean {
    const setter = descriptorOf(this.instance, key)?.set;
    return setter
      ? (this.#access(setter, writeProperty, [this.instance, key, storable(value)], key) as boolean)
      : Reflect.set(this.instance, key, storable(value));
  }

  /** Goes through the instance and not straight to the accessor, since the instance may be a user's proxy. */
  #access(accessor: object, operation: unknown, args: unknown[], key: string | symbol): unknown {
    const self = traitsOf(accessor).needsInstance ? this.target : undefined;
    return this.call(operation as Method, args, key, self, true);
  }

  has(_: object, key: string | symbol): boolean {
    return Reflect.has(this.instance, key);
  }
  ownKeys(): (string | symbol)[] {
    return Reflect.ownKeys(this.instance);
  }
  getOwnPropertyDescriptor(empty: object, key: string | symbol): PropertyDescriptor | undefined {
    const found = Reflect.getOwnPropertyDescriptor(this.instance, key);
    if (empty === EMPTY_ARRAY && key === "length") return { ...found, writable: true };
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

function readProperty(this: object, instance: object, key: string | symbol): unknown {
  return Reflect.get(instance, key, this);
}

function writeProperty(this: object, instance: object, key: string | symbol, value: unknown): boolean {
  return Reflect.set(instance, key, value, this);
}

/** The instance behind a view, and the view's options. Anything else stands for itself. */
export function receiverOf(target: object): Receiver {
  const handler = handlers.get(target);
  if (!handler) return { instance: target, layers: NO_LAYERS };
  const { instance, layers, loan, own } = handler;
  if (!loan) return { instance, layers };
  return { instance, layers, frame: loan.frame, expired: loan.expired, lent: { origin: loan.origin, own } };
}

/** A view with further options. */
export function withLayers<T extends object>(target: T, ...layers: object[]): T {
  const base = handlers.get(target);
  if (!base) return new ViewHandler(target, layers).view as T;
  return new ViewHandler(base.instance, stacked(base.own, layers), base.loan, base.target).view as T;
}

/** Lends a view to `work` until that has settled. */
export function lend<T extends object, R>(view: T, work: (lent: T) => R): R {
  const method: Method = function () {
    return work(this as T);
  };
  return handlers.get(view)!.call(method, [], "the function") as R;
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
  const { instance = target, own = NO_LAYERS, loan } = handlers.get(target) ?? {};
  const layers = loan && !loan.expired ? loan.layers : NO_LAYERS;
  return new ViewHandler(instance, own, new Loan(instance, layers, frame, frame)).view as T;
}

export function takeNesting(): OpenFrame | undefined {
  const frame = nesting;
  nesting = undefined;
  return frame;
}

/** A value as a field or a collection may keep it: without the options that were only lent to it. */
export function storable(value: unknown): unknown {
  const handler = handlers.get(value);
  if (!handler?.loan) return originals.get(value)?.method ?? value;
  return handler.own.length > 0 ? new ViewHandler(handler.instance, handler.own).view : handler.target;
}

/** As `storable`, but a function that was read from a caller's own view keeps that view's options. */
export function unlent(value: unknown): unknown {
  const handler = originals.get(value)?.handler;
  return handler && !handler.loan ? value : storable(value);
}

/** As `unlent`, for a package or a callback. A call that it seems to make without the options is refused. */
export function shared(value: unknown): unknown {
  handlers.get(value)?.expose(true);
  originals.get(value)?.handler.expose(false);
  return unlent(value);
}

/** As `shared`, for a function in another file that uses `this` as a key and also calls it. */
export function exposed(value: unknown): unknown {
  handlers.get(value)?.exposeEverywhere();
  return unlent(value);
}
