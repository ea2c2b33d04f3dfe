import { statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { Keys } from "../keys";
import { isInside, linksIn, realPathOf } from "./roots";
import { holdsCredentials, isExecuted } from "./sensitive-paths";
import { readBytes } from "./text-file";

/** How far round the part that is read we look for keys, so that none can be read in pieces. */
const MARGIN_BYTES = 16 * 1024;
/** A large part is scanned in steps, so that the rest of the process can run. */
const SCAN_BYTES = 256 * 1024;

/**
 * Says which files are sensitive. Each method takes a path as the model wrote it, and its real path, since a link
 * may have a harmless name and a sensitive target, or the other way round.
 */
export class FilePolicy {
  readonly #linksByRoot = new Map<string, { changed: number; links: ReturnType<typeof linksIn> }>();

  constructor(private readonly roots: readonly string[]) {}

  /** Whether the file is one of credentials, or has a key in or near the bytes from `start` to `end`. */
  async holdsCredentials(path: string, real: string, start: number, end: number): Promise<boolean> {
    if (this.#namesOf(path, real).some((name) => holdsCredentials(name))) return true;
    const keys = new Keys();
    for (let at = start; at < end; at += SCAN_BYTES) {
      const [from, to] = [Math.max(0, at - MARGIN_BYTES), Math.min(end, at + SCAN_BYTES) + MARGIN_BYTES];
      if (keys.areIn((await readBytes(real, from, to)).toString())) return true;
    }
    return false;
  }

  isExecuted(path: string, real: string): boolean {
    const roots = this.roots.flatMap((root) => [root, realPathOf(root) ?? root]);
    return this.#namesOf(path, real).some((name) => {
      const routes = roots.filter((root) => isInside(root, name)).map((root) => relative(root, name));
      // A workspace may lie in a hidden folder of the working folder, so the nearest root decides.
      const [route = ""] = routes.sort((a, b) => a.length - b.length);
      return isExecuted(name, route) || holdsCredentials(name);
    });
  }

  /** The paths that lead to a file. If `.env` in a root links to `config/live`, that file is `.env` too. */
  #namesOf(path: string, real: string): string[] {
    const links = this.roots.flatMap((root) => this.#linksIn(root));
    const aliases = links.filter(({ target }) => isInside(target, real));
    return [
      resolve(this.roots[0]!, path),
      real,
      ...aliases.map(({ link, target }) => join(link, relative(target, real))),
    ];
  }

  /** A root may hold very many files, so it is listed again only when it has changed. */
  #linksIn(root: string): ReturnType<typeof linksIn> {
    const changed = statSync(root, { throwIfNoEntry: false })?.mtimeMs;
    if (changed === undefined) return [];
    if (this.#linksByRoot.get(root)?.changed !== changed)
      this.#linksByRoot.set(root, { changed, links: linksIn(root) });
    return this.#linksByRoot.get(root)!.links;
  }
}
