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
  // What a combinator derives from each of its promises cannot fail, and tracking it would double the memory.
  let combining = 0;
  for (const name of ["all", "allSettled", "any", "race"]) {
    const combine = Native[name];
    Native[name] = function (promises) { combining++; try { return combine.call(this, promises); } finally { combining--; } };
  }
  Native.prototype.then = function (...handlers) { const next = then.apply(this, handlers); return combining ? next : track(next); };
  globalThis.Promise = new Proxy(Native, { construct: (...how) => track(Reflect.construct(...how)) });
  globalThis.__track = track;
  return failed;
})()`;

/** The promise of an async function is made where no hook reaches, so each such function gets a wrapper. */
export function withTracking(code: string): string {
  if (!code.includes("async")) return code;
  const { parse } = require("acorn") as typeof import("acorn");
  const edits: [at: number, removed: number, added: string][] = [];
  /** Where the token before each token ends. */
  const endBefore = new Map<number, number>();
  let lastEnd = 0;
  const visit = (node: AnyNode, parent?: AnyNode): void => {
    const { start, end } = node;
    let ending: string | undefined;
    // An empty one cannot fail, and is how code gets at the `AsyncFunction` constructor.
    if ("async" in node && node.async && !node.generator && !isEmpty(node.body)) {
      const named = namesForLength(node.params);
      if (node.type === "ArrowFunctionExpression") {
        const all = [...named, "...__args"].join();
        edits.push([start, 0, ` (${all}) => { return __track((`]);
        ending = `)(${all})); }`;
      } else {
        // A method's node begins at its parameters. Without its `async`, it could continue a field before it.
        const from = code[start] === "(" ? parent!.start : start;
        const isMember = parent?.type === "MethodDefinition" && !parent.static;
        edits.push([code.indexOf("async", from), "async".length, isMember ? ";" : ""]);
        // The function becomes an arrow inside its wrapper, and so shares its `this`, `super` and `arguments`.
        edits.push([
          node.id?.end ?? code.indexOf("(", start),
          0,
          `(${named.join()}) { return __track((async `,
        ]);
        edits.push([endBefore.get(node.body.start)!, 0, " =>"]);
        ending = ")(...arguments)); }";
      }
    }
    for (const child of Object.values(node).flat() as (AnyNode | null)[]) if (child?.type) visit(child, node);
    if (ending) edits.push([end, 0, ending]);
  };
  try {
    visit(
      parse(code, {
        ecmaVersion: "latest",
        allowAwaitOutsideFunction: true,
        allowReturnOutsideFunction: true,
        onToken({ start, end }) {
          endBefore.set(start, lastEnd);
          lastEnd = end;
        },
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

function isEmpty(body: AnyNode): boolean {
  return body.type === "BlockStatement" && body.body.length === 0;
}

/** Parameters that give a wrapper the `length` of its function. */
function namesForLength(params: AnyNode[]): string[] {
  const optional = params.findIndex(({ type }) => type === "AssignmentPattern" || type === "RestElement");
  return params.slice(0, optional < 0 ? undefined : optional).map((_, index) => `__${index}`);
}
