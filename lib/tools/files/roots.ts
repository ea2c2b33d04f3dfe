import { lstatSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { ToolError } from "../../index";

const MAX_PATH_CHARS = 4096;

export function isInside(root: string, path: string): boolean {
  const route = relative(root, path);
  return route !== ".." && !route.startsWith(`..${sep}`) && !isAbsolute(route);
}

/**
 * The real path of `path`, which need not exist yet. A relative path starts at the first root. Throws a
 * `ToolError` unless, with every link followed, it is inside one of the roots.
 */
export function confine(roots: readonly string[], path: string): string {
  if (path.length > MAX_PATH_CHARS)
    throw new ToolError(`A path may have up to ${MAX_PATH_CHARS} characters.`);
  const missing: string[] = [];
  let existing = resolve(roots[0]!, path);
  while (!exists(existing) && existing !== dirname(existing)) {
    missing.push(basename(existing));
    existing = dirname(existing);
  }
  const real = realPathOf(existing);
  const place = real && join(real, missing.reverse().join(sep));
  if (place && roots.some((root) => isInside(realPathOf(root) ?? root, place))) return place;
  throw new ToolError(`${path} is outside the allowed folder, or is a link that leads nowhere inside it.`);
}

/** The symbolic links directly inside a folder, each with the real path of its target. */
export function linksIn(folder: string): { link: string; target: string }[] {
  const links = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isSymbolicLink());
  return links.flatMap(({ name }) => {
    const target = realPathOf(join(folder, name));
    return target ? { link: join(folder, name), target } : [];
  });
}

/** A link exists even if its target does not. */
export function exists(path: string): boolean {
  try {
    return Boolean(lstatSync(path));
  } catch {
    return false;
  }
}

export function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}
