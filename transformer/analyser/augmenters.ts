import path from "node:path";
import { ts } from "../compiler";
import type { Snapshot } from "./snapshot";

const DEPENDENCIES = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"] as const;

type Manifest = { name?: string } & Partial<Record<(typeof DEPENDENCIES)[number], object>>;

/** The name by which the package of a file is imported. */
export function packageOf(file: string, snapshot: Snapshot): string | undefined {
  const names = foldersAbove(file).map((folder) => manifestIn(folder, snapshot).name);
  return names
    .find(Boolean)
    ?.replace(/^@types\/(?:(.+)__)?/, (_, scope?: string) => (scope ? `@${scope}/` : ""));
}

/**
 * Whether a package that `user`'s project depends on adds to the types of the package `name`, as a plugin does.
 * It takes effect if any file of the project imports it, so only a program of all of them can tell the rest.
 * Reading every installed package would take seconds, so the search keeps to `name` itself, those that list it,
 * and those that are `loaded`: imported only for their effect.
 */
export function isAugmented(name: string, user: string, loaded: string[], snapshot: Snapshot): boolean {
  const pluginsOf = (folder: string): string[] => {
    const folders = foldersAbove(`${folder}/package.json`);
    return dependenciesIn(folder, snapshot).flatMap((each) => {
      const place = folders
        .map((above) => `${above}/node_modules/${each}`)
        .find((candidate) => snapshot.readFile(`${candidate}/package.json`) !== undefined);
      if (!place) return [];
      const isPlugin =
        [name, ...loaded].some((specifier) => isIn(each, specifier)) ||
        dependenciesIn(place, snapshot).some((listed) => listed.endsWith(name));
      return isPlugin ? snapshot.realpath(place) : [];
    });
  };
  const plugins = new Set(foldersAbove(user).flatMap(pluginsOf));
  for (const plugin of plugins) {
    if (augments(plugin, name)) return true;
    // A preset brings plugins of its own.
    for (const brought of pluginsOf(plugin)) plugins.add(brought);
  }
  return false;
}

function augments(folder: string, name: string): boolean {
  // An installed package may also ship its sources and tests. One of the workspace may have nothing else.
  const kind = folder.includes("/node_modules/") ? ".d" : "";
  const extensions = [`${kind}.ts`, `${kind}.mts`, `${kind}.cts`];
  return ts.sys.readDirectory(folder, extensions, ["**/node_modules"]).some((file) => {
    const targets = ts.sys.readFile(file)?.match(/(?<=\bdeclare\s+module\s*["'])[^"']+/g) ?? [];
    return targets.some((target) => isIn(name, target));
  });
}

function isIn(name: string, specifier: string): boolean {
  return `${specifier}/`.startsWith(`${name}/`);
}

function foldersAbove(file: string): string[] {
  const folder = path.posix.dirname(file);
  return folder === file ? [] : [folder, ...foldersAbove(folder)];
}

function manifestIn(folder: string, snapshot: Snapshot): Manifest {
  const text = snapshot.readFile(`${folder}/package.json`) ?? "{}";
  return (ts.parseConfigFileTextToJson("", text).config as Manifest | undefined) ?? {};
}

function dependenciesIn(folder: string, snapshot: Snapshot): string[] {
  const manifest = manifestIn(folder, snapshot);
  return DEPENDENCIES.flatMap((kind) => Object.keys(manifest[kind] ?? {}));
}
