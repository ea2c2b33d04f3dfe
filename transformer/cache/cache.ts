import { entryPath, readEntry, writeEntry } from "./cache-file";
import { changedSince, fingerprint, type Fingerprint } from "./fingerprint";

/** A result, and every path whose content, listing or absence it depends on. */
export interface Derived {
  dependencies: string[];
}

interface Entry<T> {
  name: string;
  inputs: string;
  fingerprints: Fingerprint[];
  value: T;
}

const CACHE_VERSION = "4";

/** Nothing that a result depends on was read before this. */
const LOADED_AT = Date.now();

/**
 * What `derive` gives for `file`, from disk when `inputs` and all its dependencies are as they were. There is
 * one entry for each file and `variant`, so edits do not grow the cache. A cache that cannot be read or
 * written only costs time. Both this and `derive` may rely on what was seen of the disk within the last `maxAgeMs`.
 */
export function cached<T extends Derived>(
  file: string,
  variant: string,
  inputs: string,
  derive: () => T,
  maxAgeMs = 0,
): T {
  const name = `${file}\n${variant}`;
  const location = entryPath(file, name);
  const entry = read<T>(location);
  if (entry?.name === name && entry.inputs === inputs) {
    const before = entry.fingerprints;
    const now = entry.value.dependencies.map((dependency, index) =>
      fingerprint(dependency, before[index], maxAgeMs),
    );
    if (now.every((print, index) => print.hash === before[index]?.hash)) {
      if (now.some((print, index) => print.stamp !== before[index]?.stamp)) {
        write(location, { ...entry, fingerprints: now });
      }
      return entry.value;
    }
  }

  const started = Math.max(Date.now() - maxAgeMs, LOADED_AT);
  const value = derive();
  const fingerprints = value.dependencies.map((dependency) => fingerprint(dependency, undefined, maxAgeMs));
  // A file saved meanwhile would pair its new fingerprint with a result made from its old text.
  if (!value.dependencies.some((dependency) => changedSince(dependency, started))) {
    write(location, { name, inputs, fingerprints, value });
  }
  return value;
}

function read<T>(location: string): Entry<T> | undefined {
  const data = readEntry(location, CACHE_VERSION);
  return data && (JSON.parse(data.toString()) as Entry<T>);
}

function write(location: string, entry: Entry<unknown>): void {
  writeEntry(location, CACHE_VERSION, Buffer.from(JSON.stringify(entry)));
}
