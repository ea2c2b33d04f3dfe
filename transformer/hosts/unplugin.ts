import type { EventEmitter } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createUnplugin, type UnpluginOptions } from "unplugin";
import { addsTypes } from "../analyser/precheck";
import { transformForBundler, TS_LOADER, TYPESCRIPT_FILE, type BundlerOptions } from "./bundler";
import { isFile, transform } from "../compile/transform";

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

/** Whether a watcher's event may bear on files that did not depend on this one. */
function mayChangeOthers(event: string, file: string): boolean {
  if (!/\.(?:[cm]?ts|tsx)$/.test(file)) return false;
  try {
    return event === "add" || addsTypes(file, fs.readFileSync(file, "utf8"));
  } catch {
    // It is gone, and those that depended on it hear of that from the watcher.
    return false;
  }
}

function asPlugin({ tsconfig }: BundlerOptions): UnpluginOptions {
  /** For each file that was given signatures, whether it would get the same now. */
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
        if (!TYPESCRIPT_FILE.test(id) || !isFile(id)) return null;
        const text = fs.readFileSync(id, "utf8");
        return transformForBundler(id, { text, output: "bundler", tsconfig }, () => {}) ? text : null;
      },
    },
  };
}

/** `llmethod.vite()`, `llmethod.esbuild()`, `llmethod.rollup()` or `llmethod.webpack()`. */
const llmethod = createUnplugin<BundlerOptions | undefined, false>((options = {}, { framework }) =>
  framework === "webpack" ? asLoader(options) : asPlugin(options),
);

export = llmethod;
