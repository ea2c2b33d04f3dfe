import { statSync } from "node:fs";
import { ts } from "../compiler";
import { checkEncoding, stampOf } from "../files";

const WITHIN_PACKAGE = /\/node_modules\/(?:@[^/]+\/)?[^@/][^/]*(?:\/|\.[jt]sx?$)/;

interface Reading {
  path: string;
  read: (path: string) => unknown;
  value: unknown;
  stamp: string | undefined;
}

/** Remembers all that was read from the disk, to say later whether what was built from it still holds. */
export class Snapshot {
  readonly #readings = new Map<string, Reading>();
  #checkedAt = Date.now();

  readonly readFile = (path: string): string | undefined => this.read("text", path, readText);
  readonly fileExists = (path: string): boolean => this.read("file", path, ts.sys.fileExists);
  readonly directoryExists = (path: string): boolean => this.read("folder", path, ts.sys.directoryExists);
  readonly realpath = (path: string): string => this.read("link", path, ts.sys.realpath!);

  /** `read` must give JSON, and depend on `path` alone. */
  read<T>(kind: string, path: string, read: (path: string) => T): T {
    const key = `${kind} ${path}`;
    let reading = this.#readings.get(key);
    if (!reading) {
      reading = { path, read, stamp: stampAt(path), value: read(path) };
      this.#readings.set(key, reading);
    }
    return reading.value as T;
  }

  /** The paths of which something of this kind was read, such as their `text`. */
  paths(kind: string): string[] {
    return [...this.#readings].flatMap(([key, { path, value }]) =>
      key.startsWith(`${kind} `) && value !== undefined ? [path] : [],
    );
  }

  /** Where a file or folder was looked for in vain. An installed package changes only with its package.json. */
  absences(): string[] {
    return [...this.#readings.values()].flatMap(({ path, value }) =>
      value === false && !WITHIN_PACKAGE.test(path) ? [path] : [],
    );
  }

  /** Whether the disk is as it was read. It is not looked at again within `maxAgeMs` of the last time. */
  isFresh(maxAgeMs = 0): boolean {
    const now = Date.now();
    if (maxAgeMs > 0 && now - this.#checkedAt < maxAgeMs) return true;
    for (const reading of this.#readings.values()) {
      const stamp = stampAt(reading.path);
      if (stamp !== undefined && stamp === reading.stamp) continue;
      const value = reading.read(reading.path);
      if (value !== reading.value && JSON.stringify(value) !== JSON.stringify(reading.value)) return false;
      reading.stamp = stamp;
    }
    this.#checkedAt = now;
    return true;
  }
}

function readText(path: string): string | undefined {
  // The user cannot fix an installed package.
  if (/\.[cm]?tsx?$/.test(path) && !path.includes("/node_modules/")) checkEncoding(path);
  return ts.sys.readFile(path);
}

/** Undefined when a stamp cannot be trusted. */
function stampAt(path: string): string | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats ? stampOf(stats) : "absent";
  } catch {
    return undefined;
  }
}
