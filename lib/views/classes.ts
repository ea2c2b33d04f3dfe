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

export function isClass(value: object): boolean {
  return Object.getOwnPropertyDescriptor(value, "prototype")?.writable === false;
}

/** Whether a function has no use for a view, since it never mentions `this`. */
export const ignoresThis = memo(
  (method: object) => !/\b(this|super)\b|\[native code\]/.test(Function.prototype.toString.call(method)),
);

/** A `#private` member, as written or as compilers lower it, or a built-in such as `Map.prototype.get`. */
const NEEDS_INSTANCE = /\bthis\s*\??\.#|[pP]rivate\w*\)?\(this(?![\w$])|\{\s*\[native code\]\s*\}$/;

/** Whether a function that our transformer has not seen would fail with a proxy as `this`. */
export const needsInstance = memo((method: object) =>
  NEEDS_INSTANCE.test(Function.prototype.toString.call(method)),
);

const ARROW = /^(async\s*)?(\([^)]*\)|[\w$]+)\s*=>/;

/** The names of the methods that a function calls on `this`, if no view can be its `this`. */
const callsWithoutView = memo((method: object): string[] => {
  const source = Function.prototype.toString.call(method);
  if (!needsInstance(method) && !ARROW.test(source)) return [];
  // The transformer has renamed `this` in the code that it has seen.
  return [...source.matchAll(/\bthis\.([\w$]+)\(/g)].map(([, name]) => name!);
});

/** Whether calling this function through a view would reach an `@llm` method without that view's options. */
export function wouldLoseOptions(instance: object, method: object): boolean {
  return callsWithoutView(method).some((name) =>
    modelBodies.has(descriptorOf(instance, name)?.value as object),
  );
}
