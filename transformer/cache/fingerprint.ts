import fs from "node:fs";
import path from "node:path";
import { addsTypes, packagesImported } from "../analyser/precheck";
import { hash } from "./cache-file";

/** `stamp` saves reading what has not been touched; `hash` decides. */
export interface Fingerprint {
  stamp: string | null;
  hash: string;
}

interface Folder {
  subfolders: string[];
  sources: { file: string; ctimeMs: number }[];
}

/** The coarsest file-system clocks: two writes this close together may leave the same times. */
const CLOCK_TICK_MS = 2000;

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

/** Of a file, its content and where it really is. Of a folder, what in it can add types to a file that does not import it. */
export function fingerprint(dependency: string, known = prints.get(dependency)): Fingerprint {
  try {
    const stats = fs.statSync(dependency, { throwIfNoEntry: false });
    if (!stats) return { stamp: null, hash: "absent" };
    const folder = stats.isDirectory() ? readFolder(dependency) : undefined;
    const times = [stats, ...(folder?.sources ?? [])].map(({ ctimeMs }) => ctimeMs);
    const stamp = `${stats.ino} ${stats.size} ${stats.mtimeMs} ${times.reduce((sum, time) => sum + time)}`;
    const keep = (print: Fingerprint): Fingerprint => {
      prints.set(dependency, print);
      if (folder) folders.set(dependency, { print, at: Date.now() });
      return print;
    };
    if (known?.stamp === stamp) return keep(known);
    const isSettled = times.every((time) => Date.now() - time > CLOCK_TICK_MS);
    const content = folder ? ambientTypes(folder) : fs.readFileSync(dependency, "latin1");
    return keep({
      stamp: isSettled ? stamp : null,
      hash: hash(`${fs.realpathSync.native(dependency)}\n${content}`),
    });
  } catch {
    return { stamp: null, hash: "unreadable" };
  }
}

export function changedSince(dependency: string, time: number): boolean {
  try {
    const stats = fs.statSync(dependency, { throwIfNoEntry: false });
    const files = stats?.isDirectory() ? readFolder(dependency).sources : stats ? [stats] : [];
    // File times come from a clock that runs a few milliseconds behind.
    return files.some(({ ctimeMs }) => ctimeMs > time - 10);
  } catch {
    return false;
  }
}

function readFolder(folder: string): Folder {
  const found: Folder = { subfolders: [], sources: [] };
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    // An editor's lock files start so, and the compiler passes over them too.
    if (entry.name.startsWith(".")) continue;
    if (/\.(?:[cm]?ts|tsx)$/.test(entry.name) && !entry.isDirectory()) {
      const file = folder + path.sep + entry.name;
      const stats = fs.statSync(file, { throwIfNoEntry: false });
      if (stats) found.sources.push({ file, ctimeMs: stats.ctimeMs });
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
