// What can be learned of a user's classes and functions at run time.
import { memo } from "../memo";
import { isObjectOrFunction } from "./hidden-field";

/** What the transformer gives as the name of a function such as `[key] = () => …`. */
export const COMPUTED_NAME = "[computed]";

/** The prototypes, and for static methods the classes, that have a method with one of our decorators. */
const decoratedHomes = new WeakSet<object>();

/** The bodies of `@llm` and `@human` methods, which take their options as they are called. */
export const modelBodies = new WeakSet<object>();

/** Users' own proxies that bind or wrap methods, so that `this` in a method is the object behind the proxy. */
export const wrappingProxies = new WeakSet<object>();

/** Whether `other` is `instance`, or may be the object behind it. */
export function mayBeSame(instance: object, other: unknown): boolean {
  if (instance === other) return true;
  return (
    wrappingProxies.has(instance) &&
    isObjectOrFunction(other) &&
    Object.getPrototypeOf(instance) === Object.getPrototypeOf(other)
  );
}

export function markDecorated(home: object): void {
  decoratedHomes.add(home);
}

export function isDecorated(value: object): boolean {
  for (let link: object | null = value; link; link = Object.getPrototypeOf(link) as object | null)
    if (decoratedHomes.has(link)) return true;
  return false;
}

/** The property as it is defined, on the instance or on one of its prototypes. */
export function descriptorOf(instance: object, key: PropertyKey): PropertyDescriptor | undefined {
  for (let link: object | null = instance; link; link = Object.getPrototypeOf(link) as object | null) {
    const found = Object.getOwnPropertyDescriptor(link, key);
    if (found) return found;
  }
  return undefined;
}

/**
 * Whether `method` may run closures whose `this` is the plain instance. That holds for a property such as
 * `debounce(() => this.ask())`, and for a method of an undecorated base class, such as `emit`.
 */
export function mayRunClosures(instance: object, key: string | symbol, method: object): boolean {
  const { isAdaptedOrNative, ignoresThis } = traitsOf(method);
  if (isAdaptedOrNative) return false;
  if (String(key).startsWith("#")) return !ignoresThis;
  for (let link: object | null = instance; link; link = Object.getPrototypeOf(link) as object | null)
    if (Object.getOwnPropertyDescriptor(link, key)?.value === method)
      return link === instance || !isDecorated(link);
  return false;
}

/** What a function's source says of its use of `this`. The transformer renames `this` in the code that it adapts. */
interface Traits {
  isClass: boolean;
  /** The transformer has made it take a view on entry, or it is built in or bound. */
  isAdaptedOrNative: boolean;
  /** It has no use for a view, since it never mentions `this`. */
  ignoresThis: boolean;
  /** It would go wrong with a proxy as `this`. */
  needsInstance: boolean;
  /** It uses `this` as a key. */
  isKeyed: boolean;
  /** It needs the instance as a key, and may call a method of that too, as a decorator that takes a lock does. */
  keysAndCalls: boolean;
  /** The names of the methods that it calls on `this`, if no view can be its `this`. */
  callsWithoutView: string[];
  /** The transformer has adapted it, but did not know its name. */
  hasComputedName: boolean;
}

/** A `#private` member, as written or as compilers lower it, or a built-in such as `Map.prototype.get`. */
const PRIVATE_USE = /\bthis\s*\??\.#|[pP]rivate\w*\)?\(this(?![\w$])|\{\s*\[native code\]\s*\}$/;
const KEY_USE = /\.(get|has|delete)\(this\)|(?<!Reflect|\b_)\.set\(this,/;
const METHOD_CALL = /\bthis\.[\w$]+\(|\bsuper\b|\.(apply|call|bind)\(this(?![\w$.])/;
const ARROW = /^(async\s*)?(\([^)]*\)|[\w$]+)\s*=>/;

export const traitsOf = memo((method: object): Traits => {
  const source = Function.prototype.toString.call(method);
  const isKeyed = KEY_USE.test(source);
  const needsInstance = isKeyed || PRIVATE_USE.test(source);
  const calls = needsInstance || ARROW.test(source) ? [...source.matchAll(/\bthis\.([\w$]+)\(/g)] : [];
  return {
    isClass: Object.getOwnPropertyDescriptor(method, "prototype")?.writable === false,
    isAdaptedOrNative: /__llmethod\.capture|\[native code\]/.test(source),
    ignoresThis: !/\b(this|super)\b|\[native code\]/.test(source),
    needsInstance,
    isKeyed,
    keysAndCalls: isKeyed && METHOD_CALL.test(source),
    callsWithoutView: calls.map(([, name]) => name!),
    hasComputedName: source.includes(COMPUTED_NAME),
  };
});

/** Whether calling this function through a view would reach an `@llm` method without that view's options. */
export function wouldLoseOptions(instance: object, method: object): boolean {
  return traitsOf(method).callsWithoutView.some((name) =>
    modelBodies.has(descriptorOf(instance, name)?.value as object),
  );
}
