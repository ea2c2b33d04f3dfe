import fs from "node:fs";
import path from "node:path";
import { Script } from "node:vm";
import { entryPath, readEntry, writeEntry } from "./cache-file";

let save: (() => void) | undefined;

/**
 * Runs an ASCII file whose value is a CommonJS wrapper function, with the code that V8 compiled in an earlier process.
 * Node 20 has no cache of its own. `id` must change with the file: V8 compares only its length.
 */
export function loadWithCodeCache(file: string, id: string): unknown {
  const location = entryPath(file, `${file} ${process.version} ${process.arch}`);
  const cachedData = readEntry(location, id);
  const script = new Script(fs.readFileSync(file, "latin1"), { filename: file, cachedData });

  if (!cachedData || script.cachedDataRejected)
    save = () => writeEntry(location, id, script.createCachedData());

  const module = { exports: {} };
  script.runInThisContext()(module.exports, require, module, file, path.dirname(file));
  return module.exports;
}

/** V8 compiles a function when it is first called, so call this once the file has done typical work. */
export function saveCodeCache(): void {
  save?.();
  save = undefined;
}
