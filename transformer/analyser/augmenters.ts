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
 */
export function isAugmented(name: string, user: string, snapshot: Snapshot): boolean {
  const folders = foldersAbove(user);
  const installed = folders
    .flatMap((folder) => dependenciesIn(folder, snapshot))
    .map((each) =>
      folders
        .map((folder) => `${folder}/node_modules/${each}`)
        .find((place) => snapshot.readFile(`${place}/package.json`) !== undefined),
    );
  return [...new Set(installed)].some(
    (place) =>
      place !== undefined &&
      dependenciesIn(place, snapshot).some((each) => each.endsWith(name)) &&
      ts.sys.readDirectory(place, [".ts", ".mts", ".cts"], ["**/node_modules"]).some((file) => {
        const targets = ts.sys.readFile(file)?.match(/(?<=\bdeclare\s+module\s*["'])[^"']+/g) ?? [];
        return targets.some((target) => `${target}/`.startsWith(`${name}/`));
      }),
  );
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
