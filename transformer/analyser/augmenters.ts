// Finds the packages that add to another package's types with `declare module`, as plugins do.
import { readFileSync } from "node:fs";
import { ts } from "../compiler";
import { folderOfPackage, foldersAbove, packageNameIn } from "./packages";
import { mergingNames, packagesImported } from "./precheck";
import type { Snapshot } from "./snapshot";

/** What a package's declarations say of other packages. */
interface Survey {
  /** The names of the packages that it augments, and `global NAME` for each global that it may add to. */
  augments: string[];
  imports: string[];
}

/**
 * The packages and globals (as in `Survey.augments`) that are augmented by the packages that a project imports, directly or through other
 * packages. An augmentation applies to every file of the project, whichever file imports it.
 * `imports` has a file for each specifier, and the packages in `skipped` are not read. Searching the text costs far less than parsing it.
 */
export function augmentedPackages(
  imports: Iterable<[specifier: string, from: string]>,
  skipped: ReadonlySet<string>,
  snapshot: Snapshot,
): Set<string> {
  const find = (specifier: string, from: string): string[] => {
    const name = packageNameIn(specifier);
    if (skipped.has(name)) return [];
    const typesName = `@types/${name.replace(/^@(.+)\//, "$1__")}`;
    return [name, typesName].flatMap((each) => folderOfPackage(each, foldersAbove(from), snapshot) ?? []);
  };
  const augmented = new Set<string>();
  const folders = new Set([...imports].flatMap(([specifier, from]) => find(specifier, from)));
  for (const folder of folders) {
    const survey = snapshot.read("survey", `${folder}/package.json`, () => surveyOf(folder));
    for (const name of survey.augments) augmented.add(name);
    for (const name of survey.imports)
      for (const next of find(name, `${folder}/package.json`)) folders.add(next);
  }
  return augmented;
}

function surveyOf(folder: string): Survey {
  // An installed package may also ship its sources and tests. One of the workspace may have nothing else.
  const kind = folder.includes("/node_modules/") ? ".d" : "";
  const extensions = [`${kind}.ts`, `${kind}.mts`, `${kind}.cts`];
  const [augments, imports] = [new Set<string>(), new Set<string>()];
  for (const file of ts.sys.readDirectory(folder, extensions, ["**/node_modules"])) {
    const text = readFileSync(file, "latin1");
    for (const [, name] of text.matchAll(/\bdeclare\s+module\s*["']([^"']+)/g))
      augments.add(packageNameIn(name!));
    for (const name of mergingNames(/\bdeclare\s+global\b[^]*/.exec(text)?.[0] ?? ""))
      augments.add(`global ${name}`);
    for (const name of packagesImported(text)) imports.add(packageNameIn(name));
  }
  return { augments: [...augments], imports: [...imports] };
}
