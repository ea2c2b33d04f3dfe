// The plugins for esbuild and for Bun, whose plugin interface is modelled on esbuild's.
import fs from "node:fs";
import { dirname } from "node:path";
import { withInlineMap } from "../compile/transform";
import { isFile } from "../files";
import { transformForBundler, TYPESCRIPT_FILE, type BundlerOptions } from "./bundler";
import { STORAGE_MODULE, withStorageListed } from "./class-transformer";
import { LOCAL_ENGINE, withoutLocalEngine } from "./local-engine";
import { CLIENT_LOADER, withoutResources } from "./openai-client";

/** The part of the plugin interface that both have. It is spelt out, so that our declarations need neither. */
interface PluginBuild {
  onLoad(options: { filter: RegExp; namespace: string }, load: (args: { path: string }) => unknown): void;
}

interface EsbuildOptions {
  bundle?: boolean;
  conditions?: string[];
  platform?: string;
  format?: string;
  banner?: { [extension: string]: string };
}

interface EsbuildBuild extends PluginBuild {
  initialOptions: EsbuildOptions;
  onResolve(
    options: { filter: RegExp },
    resolve: (args: { path: string; kind: string; resolveDir: string }) => unknown,
  ): void;
  resolve(specifier: string, options: object): Promise<{ path: string; external: boolean }>;
}

export interface EsbuildPlugin {
  name: string;
  setup(build: object): void;
}

/** What CommonJS packages expect to find. `var` lets the bundle declare these names too. */
const COMMONJS_GLOBALS =
  'import { createRequire as llmethodCreateRequire } from "node:module"; ' +
  "var require = llmethodCreateRequire(import.meta.url), " +
  "__filename = import.meta.filename, __dirname = import.meta.dirname;";

const loaderOf = (file: string): string => (file.endsWith("x") ? "tsx" : "ts");

/** It takes only files on disk that use llmethod's decorators, and leaves all others to the plugins after it. */
export function esbuildPlugin({ tsconfig }: BundlerOptions = {}): EsbuildPlugin {
  return { name: "llmethod", setup: (build) => setUpEsbuild(build as EsbuildBuild, tsconfig) };
}

function setUpEsbuild(build: EsbuildBuild, tsconfig: string | undefined): void {
  provideRequire(build.initialOptions);
  keepOneCopy(build);
  build.onLoad({ filter: LOCAL_ENGINE, namespace: "file" }, ({ path }) => {
    const contents = withoutLocalEngine(path);
    return contents === undefined ? undefined : { contents };
  });
  build.onLoad({ filter: CLIENT_LOADER, namespace: "file" }, async ({ path }) => {
    const from = { importer: path, resolveDir: dirname(path), kind: "import-statement" };
    const client = await build.resolve("openai/client", from);
    const contents = client.external ? undefined : withoutResources(client.path);
    return contents === undefined ? undefined : { contents };
  });
  listStorages(build);
  // esbuild's regular expressions are Go's, which have no lookbehind.
  build.onLoad({ filter: /\.(?:[cm]?ts|tsx)$/, namespace: "file" }, ({ path }) => {
    if (!isFile(path)) return undefined;
    const watched = { watchFiles: [] as string[], watchDirs: [] as string[] };
    const watch = (dependency: string): void => {
      const isFolder = fs.existsSync(dependency) && !isFile(dependency);
      (isFolder ? watched.watchDirs : watched.watchFiles).push(dependency);
    };
    try {
      const result = transformForBundler(path, { output: "bundler", tsconfig }, watch);
      return result && { ...watched, contents: withInlineMap(result, path), loader: loaderOf(path) };
    } catch (error) {
      return { ...watched, errors: [{ text: (error as Error).message, detail: error }] };
    }
  });
}

function listStorages(build: PluginBuild): void {
  build.onLoad({ filter: STORAGE_MODULE, namespace: "file" }, ({ path }) => ({
    contents: withStorageListed(fs.readFileSync(path, "utf8")),
    loader: "js",
  }));
}

/** Without the `module` condition, `require` would take our CommonJS build and `import` the other, each with its own settings. */
function keepOneCopy(build: EsbuildBuild): void {
  if (build.initialOptions.conditions?.includes("module") ?? true) return;
  build.onResolve({ filter: /^llmethod(?:\/|$)/ }, ({ path, kind, resolveDir }) =>
    kind === "require-call" ? build.resolve(path, { resolveDir, kind: "import-statement" }) : undefined,
  );
}

/**
 * In an ES module bundle, esbuild leaves a CommonJS package no way to `require` a Node built-in, so it throws
 * "Dynamic require is not supported". Some of llmethod's dependencies are such packages.
 */
function provideRequire(options: EsbuildOptions): void {
  const { bundle, platform, format, banner: { js = "" } = {} } = options;
  if (!bundle || platform !== "node" || format !== "esm" || /\b(?:require|__filename|__dirname)\b/.test(js))
    return;
  options.banner = { ...options.banner, js: `${js}\n${COMMONJS_GLOBALS}`.trimStart() };
}

/** For `Bun.build`, and for `Bun.plugin`, which applies it to the files that Bun runs. */
export function bunPlugin({ tsconfig }: BundlerOptions = {}): EsbuildPlugin {
  const load = ({ path }: { path: string }): object => {
    const result = transformForBundler(path, { output: "bundler", tsconfig }, () => {});
    // At run time, Bun does not let a plugin pass a file on.
    const contents = result ? withInlineMap(result, path) : fs.readFileSync(path);
    return { contents, loader: loaderOf(path) };
  };
  return {
    name: "llmethod",
    setup(build) {
      // Only `Bun.build` has a config.
      if ("config" in build && build.config) listStorages(build as object as PluginBuild);
      (build as PluginBuild).onLoad({ filter: TYPESCRIPT_FILE, namespace: "file" }, load);
    },
  };
}
