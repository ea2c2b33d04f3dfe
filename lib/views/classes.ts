import { memo } from "../models/memo";

/** The prototypes, and for static methods the classes, that have a method with one of our decorators. */
const decoratedHomes = new WeakSet<object>();

/** The bodies of `@llm` and `@human` methods, which take their options as they are called. */
export const modelBodies = new WeakSet<object>();

export function markDecorated(home: object): void {
  decoratedHomes.add(home);
}

export function isDecorated(value: unknown): value is object {
  if (Object(value) !== value) return false;
  for (let link = value as object | null; link; link = Object.getPrototypeOf(link) as object | null)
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

/** A `#private` member, as written or as compilers lower it, or a built-in such as `Map.prototype.get`. */
const NEEDS_INSTANCE = /\bthis\s*\??\.#|[pP]rivate\w*\)?\(this(?![\w$])|\{\s*\[native code\]\s*\}$/;

/** Whether a function that our transformer has not seen would fail with a proxy as `this`. */
export const needsInstance = memo((method: object) =>
  NEEDS_INSTANCE.test(Function.prototype.toString.call(method)),
);
