import fs from "node:fs";
import path from "node:path";
import { addsTypes, packagesImported } from "../analyser/precheck";
import { stampOf } from "../files";
import { hash } from "./cache-file";

export interface Fingerprint {
  /** While this is unchanged, the path need not be read again. See `stampOf`. */
  stamp?: string;
  /** Of the content. It decides whether a cache entry is current. */
  hash: string;
}

interface Folder {
  subfolders: string[];
  sources: { file: string; stats: fs.Stats }[];
}

const REUSE_MS = 1000;

const folders = new Map<string, { print: Fingerprint; at: number }>();
const prints = new Map<string, Fingerprint>();

/**
 * As `fingerprint`, but a folder is looked through at most once a second. That is for a host that loads each file
 * once and watches none, where every decorated file would otherwise look through the whole project again.
 */
export function recentFingerprint(dependency: string, known?: Fingerprint): Fingerprint {
  const recent = folders.get(dependency);
  return recent && Date.now() - recent.at < REUSE_MS ? recent.print : fingerprint(dependency, known);
}

/**
 * For a file, the hash covers its content and its real path. For a folder, it covers whatever in the folder can add
 * types to a file that does not import it, such as global declarations.
 */
export function fingerprint(dependency: string, known = prints.get(dependency)): Fingerprint {
  try {
    const stats = fs.statSync(dependency, { throwIfNoEntry: false });
    if (!stats) return { hash: "absent" };
    const folder = stats.isDirectory() ? readFolder(dependency) : undefined;
    const stamp = stampOf(stats, ...(folder?.sources ?? []).map((source) => source.stats));
    const keep = (print: Fingerprint): Fingerprint => {
      prints.set(dependency, print);
      if (folder) folders.set(dependency, { print, at: Date.now() });
      return print;
    };
    if (stamp !== undefined && known?.stamp === stamp) return keep(known);
    const content = folder ? ambientTypes(folder) : fs.readFileSync(dependency, "latin1");
    return keep({
      stamp,
      hash: hash(`${fs.realpathSync.native(dependency)}\n${content}`),
    });
  } catch {
    return { hash: "unreadable" };
  }
}

export function changedSince(dependency: string, time: number): boolean {
  try {
    const stats = fs.statSync(dependency, { throwIfNoEntry: false });
    const files = stats?.isDirectory()
      ? readFolder(dependency).sources.map((source) => source.stats)
      : stats
        ? [stats]
        : [];
    // File times come from a clock that runs a few milliseconds behind.
    return files.some(({ ctimeMs }) => ctimeMs > time - 10);
  } catch {
    return false;
  }
}

function readFolder(folder: string): Folder {
  const found: Folder = { subfolders: [], sources: [] };
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    // The compiler skips hidden files too. Editors' lock files are among them.
    if (entry.name.startsWith(".")) continue;
    if (/\.(?:[cm]?ts|tsx)$/.test(entry.name) && !entry.isDirectory()) {
      const file = folder + path.sep + entry.name;
      const stats = fs.statSync(file, { throwIfNoEntry: false });
      if (stats) found.sources.push({ file, stats });
    } else if (!entry.isFile()) found.subfolders.push(entry.name);
  }
  return found;
}

function ambientTypes({ subfolders, sources }: Folder): string {
  const texts = sources.flatMap(({ file }) => {
    const text = fs.readFileSync(file, "utf8");
    return addsTypes(file, text) ? `${file}\n${text}` : packagesImported(text);
  });
  return JSON.stringify([subfolders.sort(), [...new Set(texts)].sort()]);
}
