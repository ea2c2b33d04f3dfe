// Reads which package a file belongs to, and where a package is installed.
import path from "node:path";
import { ts } from "../compiler";
import type { Snapshot } from "./snapshot";

const DEPENDENCIES = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"] as const;

type Manifest = { name?: string } & Partial<Record<(typeof DEPENDENCIES)[number], object>>;

/** The name by which the package of a file is imported. */
export function packageOf(file: string, snapshot: Snapshot): string | undefined {
  return manifestOf(file, snapshot)?.name?.replace(/^@types\/(?:(.+)__)?/, (_, scope?: string) =>
    scope ? `@${scope}/` : "",
  );
}

/** `@scope/name` for `@scope/name/sub/path`. */
export function packageNameIn(specifier: string): string {
  return specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");
}

/** Whether a file is in a package that neither is llmethod nor lists it, and so has none of our methods. */
export function isUnrelatedPackage(file: string, snapshot: Snapshot, mayBeLinked: boolean): boolean {
  const manifest = mayBeLinked || file.includes("/node_modules/") ? manifestOf(file, snapshot) : undefined;
  if (!manifest || manifest.name === "llmethod") return false;
  return DEPENDENCIES.every((kind) => !Object.hasOwn(manifest[kind] ?? {}, "llmethod"));
}

/** The real folder of a package, in the `node_modules` of the first of `folders` that has it. */
export function folderOfPackage(name: string, folders: string[], snapshot: Snapshot): string | undefined {
  const place = folders
    .filter((folder) => snapshot.directoryExists(`${folder}/node_modules`))
    .map((folder) => `${folder}/node_modules/${name}`)
    .find((candidate) => snapshot.readFile(`${candidate}/package.json`) !== undefined);
  return place && snapshot.realpath(place);
}

export function foldersAbove(file: string): string[] {
  const folder = path.posix.dirname(file);
  return folder === file ? [] : [folder, ...foldersAbove(folder)];
}

const manifests = new Map<string, Manifest>();

/** The nearest package.json with a name. One in a subfolder often has only a `type`. */
function manifestOf(file: string, snapshot: Snapshot): Manifest | undefined {
  for (const folder of foldersAbove(file)) {
    // Above this lies the user's own package.
    if (folder.endsWith("/node_modules")) break;
    const text = snapshot.readFile(`${folder}/package.json`) ?? "{}";
    if (!manifests.has(text))
      manifests.set(text, (ts.parseConfigFileTextToJson("", text).config as Manifest | undefined) ?? {});
    if (manifests.get(text)!.name) return manifests.get(text);
  }
  return undefined;
}
