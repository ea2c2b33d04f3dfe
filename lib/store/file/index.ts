import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { checkVersion, LlmethodError, messageOf, refuse } from "../../errors";
import { KeyedLock } from "../../lock";
import { replaceFileSync } from "../../replace-file";
import { endOf, expiryOf, isForever } from "../arguments";
import type { Store } from "../store";
import { claim, holderOf } from "./claim";
import { flushFile, flushFolder } from "./flush";
import { appendEntry, deleteLog, hasLog, LOG_FILES, logExpiry, readEntries } from "./log";
import { fileNameOf, ifPresent, PRIVATE_FILE, PRIVATE_FOLDER } from "./system";
import { deleteValue, readValue, VALUE_FILES, valueExpiry, writeValue } from "./value";

// Files are read and written synchronously: each call takes microseconds, far less than a trip to the thread pool,
// and a lock is then never held while other code runs.

const LAYOUT_VERSION = 1;
/** How long a key stays locked if a process on another machine dies while writing it. */
const LOCK_MS = 30_000;
/** The files of one key share a name, and differ in their ending. */
const KEY_FILE = /^([0-9a-f]{32})\.(json|new|index|jsonl|claim|lock)$/;
/** More than a write can add, so that expired keys are removed faster than they appear. */
const SWEPT_PER_WRITE = 3;

/** A store in a folder, which any number of processes may share. A write that has resolved outlasts a `kill -9` or a power cut. */
export function fileStore(dir: string): Store {
  if (typeof dir !== "string" || dir === "") refuse("fileStore", "give the path of a folder.");
  const root = path.resolve(dir);
  const keys = path.join(root, "llmethod-keys");
  const lockOwner = randomUUID();
  /** Operations on a key happen in the order of the calls. */
  const order = new KeyedLock();
  let versionChecked = false;
  let unswept: string[] = [];

  function checkLayout(): void {
    const file = path.join(root, "llmethod-store.json");
    const text = ifPresent(() => fs.readFileSync(file, "utf8"));
    if (text) checkVersion(JSON.parse(text), LAYOUT_VERSION, `the store in ${root}`);
    else {
      fs.mkdirSync(root, { recursive: true, mode: PRIVATE_FOLDER });
      replaceFileSync(file, JSON.stringify({ version: LAYOUT_VERSION }), PRIVATE_FILE);
    }
    versionChecked = true;
  }

  function failed(cause: unknown): never {
    if (cause instanceof LlmethodError) throw cause;
    throw new LlmethodError("setup", `the store in ${root} failed: ${messageOf(cause)}`, { cause });
  }

  /** `action` gets the path of the key's files, without an ending. */
  function onKey<T>(key: string, action: (base: string) => T | Promise<T>): Promise<T> {
    const name = fileNameOf(key);
    const perform = async (): Promise<T> => {
      if (!versionChecked) checkLayout();
      return action(path.join(keys, name.slice(0, 2), name));
    };
    return order.hold(name, perform).catch(failed);
  }

  /** Undefined if another process has the lock. */
  function ifUnlocked<T>(base: string, action: () => T): { result: T } | undefined {
    if (!claim(`${base}.lock`, lockOwner, expiryOf(LOCK_MS))) return undefined;
    try {
      return { result: action() };
    } finally {
      claim(`${base}.lock`, lockOwner, 0);
    }
  }

  async function locked<T>(base: string, action: () => T): Promise<T> {
    for (;;) {
      const done = ifUnlocked(base, action);
      if (done) return done.result;
      await sleep(1 + Math.random() * 4);
    }
  }

  function remove(base: string): void {
    deleteValue(base);
    deleteLog(base);
  }

  /** Looks at a few files, and removes those that have expired or that a killed process left. */
  function sweep(): void {
    if (unswept.length === 0) {
      const folders = fs.readdirSync(keys).filter((name) => /^[0-9a-f]{2}$/.test(name));
      const folder = path.join(keys, folders[Math.floor(Math.random() * folders.length)]!);
      unswept = fs.readdirSync(folder).map((name) => path.join(folder, name));
    }
    for (const file of unswept.splice(-SWEPT_PER_WRITE)) {
      const [, name, ending] = KEY_FILE.exec(path.basename(file)) ?? [];
      if (ending === "claim" || ending === "lock") holderOf(file);
      else if (name) {
        const base = path.join(path.dirname(file), name);
        ifUnlocked(base, () => Math.max(valueExpiry(base), logExpiry(base)) <= Date.now() && remove(base));
      } else if (file.endsWith(".draft")) {
        const made = fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
        if (made + LOCK_MS < Date.now()) fs.rmSync(file, { recursive: true, force: true });
      }
    }
  }

  async function write(
    key: string,
    ttlMs: number | undefined,
    endings: string[],
    action: (base: string) => void,
  ): Promise<void> {
    const { base, isNew } = await onKey(key, async (base) => {
      // A value is a new file at every write.
      const isNew = !hasLog(base);
      await locked(base, () => action(base));
      if (isNew && !isForever(ttlMs)) sweep();
      return { base, isNew };
    });
    const flushes = endings.map((ending) => flushFile(base + ending));
    await Promise.all([...flushes, isNew && flushFolder(path.dirname(base))]).catch(failed);
  }

  return {
    get: (key) => onKey(key, readValue),
    set: (key, value, ttlMs) =>
      write(key, ttlMs, VALUE_FILES, (base) => writeValue(base, value, expiryOf(ttlMs))),
    append: (key, entry, ttlMs) =>
      write(key, ttlMs, LOG_FILES, (base) => appendEntry(base, entry, expiryOf(ttlMs))),
    read: (key, from = 0, count) =>
      onKey(key, (base) => {
        const end = endOf(from, count);
        return hasLog(base) ? locked(base, () => readEntries(base, from, end)) : [];
      }),
    delete: (key) => onKey(key, (base) => locked(base, () => remove(base))),
    claim: (key, owner, ttlMs) => onKey(key, (base) => claim(`${base}.claim`, owner, expiryOf(ttlMs))),
  };
}
