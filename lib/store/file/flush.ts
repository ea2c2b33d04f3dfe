import fs from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { KeyedLock, Lock } from "../../lock";
import { ifPresent } from "./system";

/** A flush holds a file open, and a process may open only so many. The others wait for one of these turns. */
const turns = Array.from({ length: 16 }, () => new Lock());
let flushes = 0;

/** Waits for the disk. Writes that come while it waits for one key share the next wait. */
export class Flusher {
  readonly #order = new KeyedLock();
  /** For each key, the flush that has not begun yet. */
  readonly #next = new Map<string, Promise<void>>();

  /** Resolves once all that has been written to these files of one key would outlast a power cut. */
  flush(base: string, endings: readonly string[]): Promise<void> {
    const waiting = this.#next.get(base);
    if (waiting) return waiting;
    const flushing = this.#order.hold(base, async () => {
      // Writes of the same tick join this flush.
      await undefined;
      this.#next.delete(base);
      await Promise.all(endings.map((ending) => flushFile(base + ending, "r+")));
      // A new file is safe only once its folder is, which Windows sees to by itself.
      if (process.platform !== "win32") await flushFile(path.dirname(base), "r");
    });
    this.#next.set(base, flushing);
    return flushing;
  }
}

function flushFile(name: string, flags: string): Promise<void> {
  return turns[flushes++ % turns.length]!.hold(async () => {
    const file = ifPresent(() => fs.openSync(name, flags));
    // The key has been deleted since it was written.
    if (file === undefined) return;
    await promisify(fs.fsync)(file).finally(() => fs.closeSync(file));
  });
}
