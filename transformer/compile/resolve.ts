import path from "node:path";
import { isFile, isTypeScript } from "../files";
import { projectAliases, subpathImport } from "./transform";
import type { Aliases } from "./types";

const EXTENSIONS = [".ts", ".tsx", ".js", ".json"];

/**
 * The file that TypeScript means by a specifier which Node would not find: `./a.js` or `./a` for a.ts, a
 * folder for its index, or an alias from `paths`, `baseUrl` or `imports`. Undefined leaves it to Node.
 */
export function resolveSource(specifier: string, importer: string): string | undefined {
  if (/^\.\.?(?:\/|$)/.test(specifier) || path.isAbsolute(specifier)) {
    const target = path.resolve(path.dirname(importer), specifier);
    return /(?:^|\/)\.{0,2}$/.test(specifier) ? indexOf(target) : fileAt(target);
  }
  if (specifier.includes(":")) return undefined;
  for (const target of expand(specifier, projectAliases(importer))) {
    const file = fileAt(target);
    if (file) return file;
  }
  const mapped = specifier.startsWith("#") ? subpathImport(specifier, importer).file : undefined;
  return mapped && isTypeScript(mapped) ? mapped : undefined;
}

/** As in TypeScript, an exact alias wins, and then the pattern with the longest prefix. */
function expand(specifier: string, { paths, baseUrl }: Aliases): string[] {
  if (Object.hasOwn(paths, specifier)) return paths[specifier] ?? [];
  const [match] = Object.entries(paths)
    .filter(([pattern]) => pattern.includes("*"))
    .map(([pattern, targets]) => {
      const [prefix = "", suffix = ""] = pattern.split("*");
      return { prefix, suffix, targets };
    })
    .filter(({ prefix, suffix }) => specifier.startsWith(prefix) && specifier.endsWith(suffix))
    .sort((a, b) => b.prefix.length - a.prefix.length);
  if (!match) return baseUrl === undefined ? [] : [path.join(baseUrl, specifier)];
  const middle = specifier.slice(match.prefix.length, specifier.length - match.suffix.length);
  return match.targets.map((target) => target.replace("*", () => middle));
}

function fileAt(target: string): string | undefined {
  if (/\.d\.[cm]?ts$/.test(target)) return undefined;
  // The source comes first: JavaScript beside it is an old build.
  const sources = [target.replace(/\.([cm]?)js$/, ".$1ts"), target.replace(/\.jsx?$/, ".tsx")];
  return [...sources, target, ...EXTENSIONS.map((ending) => target + ending)].find(isFile) ?? indexOf(target);
}

function indexOf(folder: string): string | undefined {
  // A folder with a package.json names its own entry, which Node resolves.
  if (isFile(path.join(folder, "package.json"))) return undefined;
  return EXTENSIONS.map((ending) => path.join(folder, `index${ending}`)).find(isFile);
}
