import type { EventEmitter } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createUnplugin, type UnpluginOptions } from "unplugin";
import { addsTypes } from "../analyser/precheck";
import { transformForBundler, TS_LOADER, TYPESCRIPT_FILE, type BundlerOptions } from "./bundler";
import { transform } from "../compile/transform";
import { isFile } from "../files";
import { bunPlugin, setUpEsbuild } from "./esbuild";
import { LOCAL_ENGINE, withoutLocalEngine } from "./local-engine";

interface Hook<T> {
  tap(name: string, listener: (value: T) => void): void;
}

interface WebpackCompiler {
  hooks: { normalModuleFactory: Hook<{ hooks: { afterResolve: Hook<{ createData: WebpackModule }> } }> };
}

interface WebpackModule {
  resource?: string;
  /** The last runs first. */
  loaders?: { loader: string; options?: unknown }[];
}

/** Our loader runs first, or else just after ts-loader, which fails in watch mode if any runs before it. */
function asLoader(options: BundlerOptions): UnpluginOptions {
  const ours = { loader: path.join(__dirname, "loader.js"), options };
  const add = ({ resource = "", loaders = [] }: WebpackModule): void => {
    if (!TYPESCRIPT_FILE.test(resource)) return;
    const index = loaders.findIndex(({ loader }) => TS_LOADER.test(loader));
    loaders.splice(index === -1 ? loaders.length : index, 0, ours);
  };
  return {
    name: "llmethod",
    webpack({ hooks }: WebpackCompiler) {
      hooks.normalModuleFactory.tap("llmethod", (factory) => {
        factory.hooks.afterResolve.tap("llmethod", ({ createData }) => add(createData));
      });
    },
  };
}

/** Whether a watcher's event may affect files that do not depend on this one, as a new global type does. */
function mayChangeOthers(event: string, file: string): boolean {
  if (!/\.(?:[cm]?ts|tsx)$/.test(file)) return false;
  try {
    return event === "add" || addsTypes(file, fs.readFileSync(file, "utf8"));
  } catch {
    // The file was deleted, which the watcher itself reports to the files that depended on it.
    return false;
  }
}

function asPlugin({ tsconfig }: BundlerOptions): UnpluginOptions {
  /** For each file that was given signatures, a test of whether its compiled code is still current. */
  const served = new Map<string, () => boolean>();
  // Only files that exist can be watched, so a result may be out of date though none of its own has changed.
  const isStale = (file: string): boolean => {
    try {
      return served.get(file)?.() === false;
    } catch {
      return true;
    }
  };
  const shouldTransformCachedModule = ({ id }: { id: string }): true | null =>
    isStale(path.resolve(id)) || null;

  return {
    name: "llmethod",
    enforce: "pre",
    load: { filter: { id: LOCAL_ENGINE }, handler: withoutLocalEngine },
    transform: {
      filter: { id: TYPESCRIPT_FILE },
      handler(text, id) {
        const file = path.resolve(id);
        const options = { text, output: "bundler", tsconfig } as const;
        served.delete(file);
        const result = transformForBundler(file, options, (dependency) => {
          // Vite takes a watched path for an import, so it must be a file that exists.
          if (isFile(dependency)) this.addWatchFile(dependency);
        });
        if (result) served.set(file, () => transform(file, options).code === result.code);
        return result && { code: result.code, map: result.map };
      },
    },
    vite: {
      shouldTransformCachedModule,
      configureServer({ watcher }: { watcher: EventEmitter }) {
        watcher.on("all", (event: string, changed: string) => {
          if (!mayChangeOthers(event, changed)) return;
          for (const file of [...served.keys()].filter(isStale)) watcher.emit("change", file);
        });
      },
    },
    rollup: {
      shouldTransformCachedModule,
      // @rollup/plugin-typescript compiles as it loads, which would leave us no types to read.
      load(id: string) {
        if (LOCAL_ENGINE.test(id)) return withoutLocalEngine(id);
        if (!TYPESCRIPT_FILE.test(id) || !isFile(id)) return null;
        const text = fs.readFileSync(id, "utf8");
        return transformForBundler(id, { text, output: "bundler", tsconfig }, () => {}) ? text : null;
      },
    },
  };
}

const plugins = createUnplugin<BundlerOptions | undefined, false>((options = {}, { framework }) => {
  if (framework === "webpack") return asLoader(options);
  if (framework !== "esbuild") return asPlugin(options);
  // unplugin's own adapter would read every module from disk, other plugins' virtual modules included.
  return { name: "llmethod", esbuild: { setup: (build) => setUpEsbuild(build, options) } };
});

/** `llmethod.vite()`, `llmethod.esbuild()`, `llmethod.rollup()`, `llmethod.webpack()` or `llmethod.bun()`. */
const llmethod = { ...plugins, bun: bunPlugin };

export = llmethod;
