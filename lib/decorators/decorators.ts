import { LlmethodError } from "../errors";
import type { Options } from "../options/options";
import { checkOptions } from "../options/table";
import type { Verdict } from "../run/answer";
import { TOOL_OPTIONS, type ToolOptions } from "../tool/tool";
import { SIGNATURE_VERSION, type Signature } from "../schema/signature";
import { checkSettings } from "../settings";
import { modelBodies } from "../views/classes";
import { installHelpers } from "../views/helpers";
import { invoke } from "./method";
import { declare, type Declaration } from "./members";

/** One signature for standard and experimental decorators, so that TypeScript infers the method from either. */
type Decorator<This, Args extends unknown[], Result> = (
  target: This | ((this: never, ...args: Args) => Result),
  key: string | ClassMethodDecoratorContext<This>,
  descriptor?: TypedPropertyDescriptor<(...args: Args) => Result>,
) => void;

/** What a method's return type comes to: for a stream, all of its text or items. */
export type Resolved<Result> =
  Result extends AsyncIterable<infer Item> ? ([Item] extends [string] ? string : Item[]) : Awaited<Result>;

type Computed = "system" | "context" | "tools" | "returns";

/** On `@llm`, four options may be functions of the instance and the arguments. */
export type MethodOptions<This, Args extends unknown[], Value> = Omit<Options, Computed | "check"> & {
  [K in Computed]?: Options[K] | ((self: This, ...args: Args) => Options[K] | Promise<Options[K]>);
} & { check?: (value: Value, ...args: Args) => Verdict | Promise<Verdict> };

/** `~llmethod` is how the analyser knows these under any name. It is never set. */
interface ToolFactory {
  <This, Args extends unknown[], Result>(options?: NoInfer<ToolOptions<Args>>): Decorator<This, Args, Result>;
  readonly "~llmethod"?: "tool";
}

interface BodyFactory {
  /** A body that stock compilers and linters accept: `{ return llm.body(x, y); }`. It never runs. */
  body(...args: unknown[]): never;
  /** Added by the transformer. */
  readonly innermost: (...site: unknown[]) => void;
}

interface LlmFactory extends BodyFactory {
  <This, Args extends unknown[], Result>(
    options?: NoInfer<MethodOptions<This, Args, Resolved<Result>>>,
  ): Decorator<This, Args, Result>;
  readonly "~llmethod"?: "llm";
}

interface HumanFactory extends BodyFactory {
  <This, Args extends unknown[], Result>(options?: {
    /** Keeps the answer out of events, debug output and caches. */
    sensitive?: boolean;
  }): Decorator<This, Args, Result>;
  readonly "~llmethod"?: "human";
}

type Method = (this: unknown, ...args: unknown[]) => unknown;
type Apply = (
  target: object,
  key: string | ClassMethodDecoratorContext,
  descriptor?: PropertyDescriptor,
) => unknown;

function untransformed(kind: string, name: string): LlmethodError {
  return new LlmethodError(
    "setup",
    `@${kind}() on ${name} was compiled without llmethod's transformer, which reads its types and doc comments. Use one of these:
  no set-up     npx llmethod run app.ts, or node --import llmethod/register app.ts
  tsc           npx llmethod init, then build with tspc (TypeScript 5.9 and 6) or llmethod build (7)
  a bundler     add the plugin from llmethod/unplugin (Vite, Vitest, esbuild, Rollup, webpack)
  Next.js       add llmethod/loader to turbopack.rules
  jest          preset: "llmethod/jest"`,
  );
}

/** Puts `body` in the place of a method, in the way of either kind of decorator. */
function replace(body: Method, [target, key, descriptor]: Parameters<Apply>): Method | undefined {
  const original = (typeof key === "object" ? target : descriptor?.value) as Method;
  Object.defineProperties(body, { name: { value: original.name }, length: { value: original.length } });
  if (typeof key === "object") return body;
  descriptor!.value = body;
  return undefined;
}

/** Set by `innermost`, for the `@llm` or `@human` above it on the same method. */
let beneath: { body?: Method } | undefined;

/** Hosts put this below other people's decorators that stand under ours, so that those wrap the real body. */
const innermost: Apply = (...site) => {
  const cell: { body?: Method } = (beneath = {});
  return replace(function (...args) {
    return cell.body!.apply(this, args);
  }, site);
};

function factory(
  kind: "tool" | "llm" | "human",
  check: (options: object, place: string) => unknown,
): unknown {
  const create =
    (options: object = {}, signature?: Signature): Apply =>
    (...site) => {
      const [target, key] = site;
      if (typeof options === "function" || (signature && typeof signature !== "object")) {
        throw new LlmethodError("setup", `Write @${kind}() with its parentheses.`);
      }
      const name = String(typeof key === "object" ? key.name : key);
      if (!signature) throw untransformed(kind, name);
      const place = `@${kind}() on ${signature.className}.${name}`;
      if (signature.version !== SIGNATURE_VERSION) {
        throw new LlmethodError(
          "setup",
          `${place} was compiled by another version of llmethod. Install one version, and build again.`,
        );
      }
      check(options, place);
      const declaration: Declaration = { name, signature, [kind]: { ...options } };
      if (typeof key === "object") {
        // A standard decorator first meets its class when an instance is made.
        const homes = new WeakSet<object>();
        key.addInitializer(function () {
          const home = (key.static ? this : Object.getPrototypeOf(this)) as object;
          if (!homes.has(home)) declare(home, declaration);
          homes.add(home);
        });
      } else declare(target, declaration);
      if (kind === "tool") return undefined;

      const body: Method = function (...args) {
        return invoke(this, declaration, args);
      };
      modelBodies.add(body);
      if (!beneath) return replace(body, site);
      beneath.body = body;
      return (beneath = undefined);
    };
  return kind === "tool" ? create : Object.assign(create, { body: neverRuns, innermost });
}

function neverRuns(): never {
  throw new LlmethodError(
    "setup",
    "llm.body() stands only as the whole body of an @llm() or @human() method.",
  );
}

// A static field may call a method before any decorator has run, so this cannot wait for the first of those.
installHelpers();

/** Lets the `@llm` methods of the same instance call this method. */
export const tool = factory("tool", (options, place) =>
  checkSettings(place, options, TOOL_OPTIONS),
) as ToolFactory;

/** Has a model implement this method. The signature is the schema, and the doc comment is the prompt. */
export const llm = factory("llm", checkOptions) as LlmFactory;

/** Has a person implement this method, through the `prompt` handler. */
export const human = factory("human", (options, place) =>
  checkSettings(place, options, ["sensitive"]),
) as HumanFactory;
