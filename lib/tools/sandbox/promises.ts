// QuickJS's binding does not report unhandled rejections, and nothing can hook the promise that an async function
// makes. But every promise is the result of some call, so the sandbox looks at the result of each.
import type { AnyNode } from "acorn";

/**
 * Runs in QuickJS before the model's code. It gives a function that passes on the error of each promise that has
 * no handler. `await`, `then` and `Promise.all` all read a promise's `constructor`, which is how a handler shows.
 */
export const PROMISE_TRACKER = `(() => {
  const Native = Promise, handled = new WeakSet(), unhandled = new Set();
  globalThis.__track = (value) => {
    if (value && Object.getPrototypeOf(value) === Native.prototype && !handled.has(value)) unhandled.add(value);
    return value;
  };
  Object.defineProperty(Native.prototype, "constructor", {
    get() { handled.add(this); unhandled.delete(this); return Native; },
    set(value) { Object.defineProperty(this, "constructor", { value, writable: true, configurable: true }); },
  });
  // These methods make calls that do not stand in the code, as in items.forEach(async (item) => …).
  const AsyncFunction = (async () => {}).constructor;
  const watched = (f) => f instanceof AsyncFunction ? function (...args) { return __track(f.apply(this, args)); } : f;
  for (const owner of [Array, Array.prototype, Map.prototype, Set.prototype]) {
    for (const name of ["forEach", "map", "flatMap", "filter", "find", "some", "every", "reduce", "from"]) {
      const method = owner[name];
      const at = name === "from" ? 1 : 0;
      if (method) owner[name] = function (...args) { args[at] = watched(args[at]); return method.apply(this, args); };
    }
  }
  return (onError) => { for (const promise of [...unhandled]) promise.then(undefined, onError); };
})()`;

/** Rewrites each `f(x)` as `__track(f(x))`. Undefined if the code makes no promises, or does not parse. */
export function trackCalls(code: string): string | undefined {
  if (!/\b(async|Promise)\b/.test(code)) return undefined;
  const { parse } = require("acorn") as typeof import("acorn");
  const before: string[] = [];
  const visit = (node: AnyNode, key: string, inChain: boolean): void => {
    // A wrapper would change the meaning of `a?.f().b` and of `new (f())()`.
    const isInner = key === "callee" || (inChain && key === "object");
    if (/^(Call|New)Expression$/.test(node.type) && !isInner) {
      before[node.start] = `${before[node.start] ?? ""} __track(`;
      before[node.end] = `)${before[node.end] ?? ""}`;
    }
    for (const [name, value] of Object.entries(node)) {
      for (const child of [value].flat() as (AnyNode | null)[])
        if (child?.type) visit(child, name, inChain || node.type === "ChainExpression");
    }
  };
  try {
    const options = { allowAwaitOutsideFunction: true, allowReturnOutsideFunction: true };
    visit(parse(code, { ecmaVersion: "latest", ...options }), "program", false);
  } catch {
    return undefined;
  }
  return code.replace(/[^]|$/g, (character, at: number) => (before[at] ?? "") + character);
}
