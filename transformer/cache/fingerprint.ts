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

/** A fingerprint as it was last taken in this process. */
interface Observation {
  print: Fingerprint;
  takenAt: number;
  /** When the file, or any source file in the folder, was last written. */
  changedAt: number;
}

const observations = new Map<string, Observation>();

/**
 * For a file, the hash covers its content and its real path. For a folder, it covers whatever in the folder can add
 * types to a file that does not import it, such as global declarations. One that was taken within `maxAgeMs` is used again.
 */
export function fingerprint(dependency: string, known?: Fingerprint, maxAgeMs = 0): Fingerprint {
  const last = observations.get(dependency);
  const takenAt = Date.now();
  if (last && maxAgeMs > 0 && takenAt - last.takenAt < maxAgeMs) return last.print;
  const observation = { ...observe(dependency, [last?.print, known]), takenAt };
  observations.set(dependency, observation);
  return observation.print;
}

/** Whether the last fingerprint that was taken of a path shows a change made after `time`. */
export function changedSince(dependency: string, time: number): boolean {
  // File times come from a clock that runs a few milliseconds behind.
  return observations.get(dependency)!.changedAt > time - 10;
}

function observe(dependency: string, known: (Fingerprint | undefined)[]): Omit<Observation, "takenAt"> {
  try {
    const stats = fs.statSync(dependency, { throwIfNoEntry: false });
    if (!stats) return { print: { hash: "absent" }, changedAt: 0 };
    const folder = stats.isDirectory() ? readFolder(dependency) : undefined;
    const sources = folder?.sources.map((source) => source.stats);
    const changedAt = (sources ?? [stats]).reduce((latest, { ctimeMs }) => Math.max(latest, ctimeMs), 0);
    const stamp = stampOf(stats, ...(sources ?? []));
    const same = known.find((print) => stamp !== undefined && print?.stamp === stamp);
    if (same) return { print: same, changedAt };
    const content = folder ? ambientTypes(folder) : fs.readFileSync(dependency, "latin1");
    return { print: { stamp, hash: hash(`${fs.realpathSync.native(dependency)}\n${content}`) }, changedAt };
  } catch {
    return { print: { hash: "unreadable" }, changedAt: 0 };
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
