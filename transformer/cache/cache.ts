import { entryPath, hash, readEntry, writeEntry } from "./cache-file";
import { changedSince, fingerprint, type Fingerprint } from "./fingerprint";

/** A result, and every path whose content, listing or absence it depends on. The nearest imports come first. */
export interface Derived {
  dependencies: string[];
}

/** What is saved on disk. It holds for as long as each of `paths` keeps its fingerprint. */
interface Entry {
  name: string;
  paths: string[];
  fingerprints: Fingerprint[];
}

/** Hundreds of results may depend on the same thousands of files in node_modules, so those have an entry of their own. */
interface PackagesEntry extends Entry {
  /** A hash of the fingerprints. */
  version: string;
}

interface ResultEntry<T> extends Entry {
  inputs: string;
  value: Omit<T, "dependencies">;
  packages?: { name: string; version: string };
}

const CACHE_VERSION = "5";

/** Nothing that a result depends on was read before this. */
const LOADED_AT = Date.now();

/** This many of a result's own source files are looked at every time, whatever `maxAgeMs` is. */
const NEAREST_SOURCES = 32;

const checkedPackages = new Map<string, { entry: PackagesEntry; checkedAt: number }>();

/**
 * What `derive` gives for `file`, from disk when `inputs` and all its dependencies are as they were. There is
 * one entry for each file and `variant`, so edits do not grow the cache. A cache that cannot be read or
 * written only costs time. Both this and `derive` may rely on what was seen of the disk within the last `maxAgeMs`.
 */
export function cached<T extends Derived>(
  file: string,
  variant: string,
  inputs: string,
  derive: (maxAgeMs: number) => T,
  maxAgeMs = 0,
): T {
  const name = `${file}\n${variant}`;
  const location = entryPath(file, name);
  const entry = read<ResultEntry<T>>(location, name);
  if (entry?.inputs === inputs && isCurrent(entry, location, maxAgeMs)) {
    const packages = entry.packages && currentPackages(file, entry.packages.name, maxAgeMs);
    if (packages?.version === entry.packages?.version)
      return { ...entry.value, dependencies: entry.paths.concat(packages?.paths ?? []) } as T;
  }

  const started = Math.max(Date.now() - maxAgeMs, LOADED_AT);
  const result = derive(maxAgeMs);
  const { dependencies, ...value } = result;
  const paths = dependencies.filter((path) => !isInstalled(path));
  const fingerprints = fingerprintsOf(paths, [], maxAgeMs);
  const packages = savePackages(file, dependencies.filter(isInstalled), maxAgeMs);
  // A file saved meanwhile would pair its new fingerprint with a result made from its old text.
  if (!dependencies.some((path) => changedSince(path, started)))
    write(location, { name, paths, fingerprints, inputs, value, packages });
  else if (maxAgeMs > 0) return cached(file, variant, inputs, derive);
  return result;
}

function isInstalled(path: string): boolean {
  return /[\\/]node_modules[\\/]/.test(path);
}

function fingerprintsOf(paths: string[], known: Fingerprint[], maxAgeMs: number): Fingerprint[] {
  let sources = 0;
  return paths.map((path, index) => {
    const isNear = /\.[cm]?tsx?$/.test(path) && !isInstalled(path) && sources++ < NEAREST_SOURCES;
    return fingerprint(path, known[index], isNear ? 0 : maxAgeMs);
  });
}

/** It saves the new stamps of files that were written with the same content, so that they are not read again. */
function isCurrent(entry: Entry, location: string, maxAgeMs: number): boolean {
  const before = entry.fingerprints;
  const now = fingerprintsOf(entry.paths, before, maxAgeMs);
  if (now.some((print, index) => print.hash !== before[index]!.hash)) return false;
  entry.fingerprints = now;
  if (now.some((print, index) => print.stamp !== before[index]!.stamp)) write(location, entry);
  return true;
}

function currentPackages(file: string, name: string, maxAgeMs: number): PackagesEntry | undefined {
  const location = entryPath(file, name);
  const last = checkedPackages.get(location);
  const known = last?.entry.name === name ? last.entry : undefined;
  const checkedAt = Date.now();
  if (known && checkedAt - last!.checkedAt < maxAgeMs) return known;
  const entry = known ?? read<PackagesEntry>(location, name);
  if (!entry || !isCurrent(entry, location, maxAgeMs)) return undefined;
  checkedPackages.set(location, { entry, checkedAt });
  return entry;
}

function savePackages(file: string, paths: string[], maxAgeMs: number): ResultEntry<unknown>["packages"] {
  if (paths.length === 0) return undefined;
  const name = hash(paths.join("\n"));
  let entry = currentPackages(file, name, maxAgeMs);
  if (!entry) {
    const checkedAt = Date.now();
    const fingerprints = fingerprintsOf(paths, [], maxAgeMs);
    entry = { name, paths, fingerprints, version: hash(fingerprints.map((print) => print.hash).join()) };
    write(entryPath(file, name), entry);
    checkedPackages.set(entryPath(file, name), { entry, checkedAt });
  }
  return { name, version: entry.version };
}

/** Undefined too if the location holds an entry of another name. */
function read<E extends Entry>(location: string, name: string): E | undefined {
  const data = readEntry(location, CACHE_VERSION);
  const entry = data && (JSON.parse(data.toString()) as E);
  return entry?.name === name ? entry : undefined;
}

function write<E extends Entry>(location: string, entry: E): void {
  writeEntry(location, CACHE_VERSION, Buffer.from(JSON.stringify(entry)));
}
