// Node's module hooks. They hand on what `next` gives, so they serve both as the synchronous hooks of
// `registerHooks` and as the asynchronous ones of `register`.
import fs from "node:fs";
import type { LoadFnOutput, LoadHookContext, ResolveFnOutput, ResolveHookContext } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { resolveSource } from "../compile/resolve";
import { transform, watchMessage, withInlineMap } from "../compile/transform";
import type { Transformed } from "../compile/types";
import { isTypeScript } from "../files";

type Next<Context, Output> = (url: string, context: Context) => Output | Promise<Output>;

export function resolve(
  specifier: string,
  context: ResolveHookContext,
  next: Next<ResolveHookContext, ResolveFnOutput>,
): ResolveFnOutput | Promise<ResolveFnOutput> {
  if (isRequire(context)) return next(specifier, context);
  const importer = typeScriptFile(context.parentURL);
  const source = importer && resolveSource(specifier, importer);
  if (!source) return next(specifier, context);
  const url = pathToFileURL(source).href;
  if (!source.endsWith(".json")) return next(url, context);
  return { url, format: "json", importAttributes: { type: "json" }, shortCircuit: true };
}

export function load(
  url: string,
  context: LoadHookContext,
  next: Next<LoadHookContext, LoadFnOutput>,
): LoadFnOutput | Promise<LoadFnOutput> {
  const file = isRequire(context) ? undefined : typeScriptFile(url);
  if (!file) return next(url, context);
  const result = transform(file, { output: isModule(file) ? "module" : "commonjs", once: true });
  const source = result.commonjs ? facade(file, result) : withInlineMap(withWatchReport(result), url);
  return { format: "module", source, shortCircuit: true };
}

/** These hooks may run on a thread that cannot reach `node --watch`, so the module itself sends the report. It does
 * so in an import, which runs even if the module's own code throws. */
function withWatchReport(result: Transformed): Transformed {
  const message = watchMessage(result);
  if (!message) return result;
  const script = encodeURIComponent(`process.send?.(${JSON.stringify(message)})`);
  return { ...result, code: `${result.code}\nimport "data:text/javascript,${script}";` };
}

/** `require` has a hook of its own, which works on every version of Node. */
function isRequire({ conditions }: { conditions?: Iterable<string> }): boolean {
  return [...(conditions ?? [])].includes("require");
}

function typeScriptFile(url: string | undefined): string | undefined {
  const file = url?.startsWith("file:") ? fileURLToPath(url) : undefined;
  return file && isTypeScript(file) ? file : undefined;
}

function isModule(file: string): boolean {
  if (/\.[cm]ts$/.test(file)) return file.endsWith(".mts");
  for (let folder = path.dirname(file); ; folder = path.dirname(folder)) {
    const manifest = path.join(folder, "package.json");
    if (fs.existsSync(manifest)) return (require(manifest) as { type?: string }).type === "module";
    if (folder === path.dirname(folder)) return false;
  }
}

/**
 * An ES module that stands for a CommonJS file. Node would look for the exports in the TypeScript on disk,
 * and given the compiled text it would run it with a `require` that lacks our hook.
 */
function facade(file: string, result: Transformed): string {
  const quote = JSON.stringify;
  const { names, packages } = exportsOf(file, result);
  // For .cts the compiler expects Node's rule, that the default is the whole of `module.exports`.
  const ownDefault = names.delete("default") && !file.endsWith(".cts");
  names.delete("__esModule");
  return [
    // An import costs two messages to the hooks' thread. The function came with Node 20.16.
    "getBuiltinModule" in process
      ? `const Module = process.getBuiltinModule("node:module");`
      : `import Module from "node:module";`,
    ...packages.map((specifier) => `export * from ${quote(specifier)};`),
    `const isMain = Module._findPath(process.argv[1] ?? "", [], true) === ${quote(file)};`,
    `const loaded = Module._load(${quote(file)}, null, isMain);`,
    `export default ${ownDefault ? "loaded.default" : "loaded"};`,
    ...[...names].map(
      (name, n) => `const _${n} = loaded[${quote(name)}]; export { _${n} as ${quote(name)} };`,
    ),
  ].join("\n");
}

/** Follows `export *` through TypeScript files, and leaves other modules for Node to read. */
function exportsOf(file: string, result: Transformed): { names: Set<string>; packages: string[] } {
  const names = new Set<string>();
  const packages: string[] = [];
  const files = new Set([file]);
  for (const next of files) {
    const { exports = [], reexports = [] } =
      (next === file ? result : transform(next, { output: "commonjs", once: true })).commonjs ?? {};
    for (const name of exports) if (next === file || name !== "default") names.add(name);
    for (const specifier of reexports) {
      const source = resolveSource(specifier, next);
      if (source && isTypeScript(source)) files.add(source);
      else packages.push(source ? pathToFileURL(source).href : specifier);
    }
  }
  return { names, packages };
}
