/*
 * class-transformer's `@Exclude()`. The analyser leaves such fields out of a class's schema. This covers the
 * instances that it cannot see: those declared `unknown`, as a dictionary, or as an interface or base class.
 */

import { memo } from "../../memo";
import { BUNDLED_STORAGES, commonJs, es2015, es5, EXCLUSIONS, type Exclusions } from "./transformer-builds";

/** The part of class-transformer's metadata storage that is read. */
interface Storage {
  getStrategy(type: object): "excludeAll" | "exposeAll" | "none";
  getExcludedProperties(type: object, direction: number): string[];
  getExposedProperties(type: object, direction: number): string[];
}

interface StorageModule {
  defaultMetadataStorage: Storage;
}

type KeyTest = (key: string) => boolean;

const CLASS_TO_PLAIN = 1;
/** It names no package, since a second copy is often installed under an alias. */
const STORAGE_FILE = /[\\/](?:class-transformer|cjs)[\\/]storage\.js$/;

function loadedModules(): NodeJS.Require["cache"] {
  try {
    const { createRequire } = require("node:module") as typeof import("node:module");
    return createRequire(globalThis.process.execPath).cache;
  } catch {
    // This runtime has no CommonJS modules.
    return {};
  }
}

/** It looks among the loaded modules, so it finds the program's own copies and loads nothing. */
function loadedStorages(): Storage[] {
  const modules = loadedModules();
  return Object.keys(modules)
    .filter((file) => STORAGE_FILE.test(file))
    .flatMap((file) => (modules[file]!.exports as StorageModule | undefined)?.defaultMetadataStorage ?? [])
    .filter((storage) => "getExcludedProperties" in storage);
}

let bundled: Storage[] | undefined;

function bundledStorages(): Storage[] {
  const isBundle = typeof module === "undefined" || !module.filename;
  return (bundled ??= (isBundle ? [commonJs, es5, es2015] : []).flatMap(
    (load) => (load() as StorageModule | undefined)?.defaultMetadataStorage ?? [],
  ));
}

const testOf = memo((type: object): KeyTest | undefined => {
  const listed = (Reflect.get(globalThis, BUNDLED_STORAGES) ?? []) as Storage[];
  const storages = [...loadedStorages(), ...bundledStorages(), ...listed];
  const lineage = [type];
  for (const each of lineage)
    if (Object.getPrototypeOf(each)) lineage.push(Object.getPrototypeOf(each) as object);
  const found: Exclusions[] = [
    ...lineage.flatMap((each) => (Reflect.get(each, EXCLUSIONS) as Exclusions | undefined) ?? []),
    ...storages.map((storage) => ({
      all: lineage.some((each) => storage.getStrategy(each) === "excludeAll"),
      excluded: storage.getExcludedProperties(type, CLASS_TO_PLAIN),
      exposed: storage.getExposedProperties(type, CLASS_TO_PLAIN),
    })),
  ];
  const excluded = new Set(found.flatMap((each) => each.excluded));
  const exposed = new Set(found.flatMap((each) => each.exposed));
  if (found.some(({ all }) => all)) return (key) => excluded.has(key) || !exposed.has(key);
  return excluded.size > 0 ? (key) => excluded.has(key) : undefined;
});

/** Tells which keys of the value its class excludes. Undefined if it excludes none. */
export function excludedKeys(value: object): KeyTest | undefined {
  const type = (Object.getPrototypeOf(value) as object | null)?.constructor;
  if (type === Object || typeof type !== "function") return undefined;
  return testOf(type);
}
