// The plugins for Rollup and for Vite, whose plugin interface extends Rollup's.
import type { EventEmitter } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { addsTypes } from "../analyser/precheck";
import { transform } from "../compile/transform";
import { isFile } from "../files";
import { transformForBundler, TYPESCRIPT_FILE, type BundlerOptions } from "./bundler";
import { STORAGE_MODULE, withStorageListed } from "./class-transformer";
import { LOCAL_ENGINE, withoutLocalEngine } from "./local-engine";
import { CLIENT_LOADER, withoutResources } from "./openai-client";

/** The hooks are left out of the type, so that it suits every version of both tools. */
export interface RollupPlugin {
  name: string;
}

interface PluginContext {
  addWatchFile(file: string): void;
  resolve(specifier: string, importer: string): Promise<{ id: string; external: unknown } | null>;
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

function createPlugin(tsconfig: string | undefined, loadsSources: boolean): RollupPlugin {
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

  const plugin = {
    name: "llmethod",
    enforce: "pre",
    async load(this: PluginContext, id: string) {
      if (LOCAL_ENGINE.test(id)) return withoutLocalEngine(id);
      if (CLIENT_LOADER.test(id)) {
        const client = await this.resolve("openai/client", id);
        return client && !client.external ? withoutResources(client.id) : null;
      }
      if (!loadsSources || !isFile(id)) return null;
      const isOurs = transformForBundler(id, { output: "bundler", tsconfig }, () => {});
      return isOurs ? fs.readFileSync(id, "utf8") : null;
    },
    transform(this: PluginContext, text: string, id: string) {
      if (STORAGE_MODULE.test(id)) return { code: withStorageListed(text), map: null };
      if (!TYPESCRIPT_FILE.test(id)) return null;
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
    shouldTransformCachedModule: ({ id }: { id: string }) => isStale(path.resolve(id)) || null,
    configureServer({ watcher }: { watcher: EventEmitter }) {
      watcher.on("all", (event: string, changed: string) => {
        if (!mayChangeOthers(event, changed)) return;
        for (const file of [...served.keys()].filter(isStale)) watcher.emit("change", file);
      });
    },
  };
  return plugin;
}

export function vitePlugin({ tsconfig }: BundlerOptions = {}): RollupPlugin {
  return createPlugin(tsconfig, false);
}

/** It loads our files itself: @rollup/plugin-typescript compiles as it loads, which would leave no types to read. */
export function rollupPlugin({ tsconfig }: BundlerOptions = {}): RollupPlugin {
  return createPlugin(tsconfig, true);
}
