// QuickJS's binding does not tell of rejections that nobody handles, so the sandbox keeps count by itself.
import type { AnyNode } from "acorn";

/**
 * Runs in QuickJS, and gives the unhandled rejections by promise. `await`, `then` and the combinators all read
 * a promise's `constructor`, which is how a handler shows.
 */
export const TRACKER = `(() => {
  const Native = Promise, { then } = Native.prototype, handled = new WeakSet(), failed = new Map();
  const track = (promise) => {
    if (Object.getPrototypeOf(promise) !== Native.prototype) return promise;
    then.call(promise, undefined, (error) => void (handled.has(promise) || failed.set(promise, error)));
    handled.delete(promise);
    return promise;
  };
  Object.defineProperty(Native.prototype, "constructor", { get() { handled.add(this); failed.delete(this); return Native; } });
  Native.prototype.then = function (...handlers) { return track(then.apply(this, handlers)); };
  globalThis.Promise = new Proxy(Native, { construct: (...how) => track(Reflect.construct(...how)) });
  globalThis.__track = track;
  return failed;
})()`;

/** The promise of an async function is made where no hook reaches, so each such function gets a wrapper. */
export function withTracking(code: string): string {
  if (!code.includes("async")) return code;
  const { parse } = require("acorn") as typeof import("acorn");
  const edits: [at: number, removed: number, added: string][] = [];
  const visit = (node: AnyNode, parent?: AnyNode): void => {
    const { start, end } = node;
    const isArrow = node.type === "ArrowFunctionExpression";
    // In a wrapper, a method would lose its `super`.
    const wraps =
      "async" in node &&
      node.async &&
      !node.generator &&
      (isArrow || !/\bsuper\b/.test(code.slice(start, end)));
    if (wraps && isArrow) edits.push([start, 0, " (...__args) => { return __track(("]);
    else if (wraps) {
      // A method's node begins at its parameters.
      edits.push([code.indexOf("async", code[start] === "(" ? parent!.start : start), "async".length, ""]);
      edits.push([code.indexOf("(", start), 0, "() { return __track((async function "]);
    }
    for (const child of Object.values(node).flat() as (AnyNode | null)[]) if (child?.type) visit(child, node);
    if (wraps) edits.push([end, 0, isArrow ? ")(...__args)); }" : ").apply(this, arguments)); }"]);
  };
  try {
    visit(
      parse(code, {
        ecmaVersion: "latest",
        allowAwaitOutsideFunction: true,
        allowReturnOutsideFunction: true,
      }),
    );
  } catch {
    // QuickJS will say what is wrong with it.
    return code;
  }
  let [result, from] = ["", 0];
  for (const [at, removed, added] of edits.sort(([a], [b]) => a - b)) {
    result += code.slice(from, at) + added;
    from = at + removed;
  }
  return result + code.slice(from);
}
