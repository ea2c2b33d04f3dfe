// Waits for the disk. Writes to one file that come during a wait share the next one.
import fs from "node:fs";
import { promisify } from "node:util";
import { KeyedLock, Lock } from "../../lock";
import { ifPresent } from "./system";

const order = new KeyedLock();
/** For each path, the flush that has not begun yet. */
const waiting = new Map<string, Promise<void>>();
/** A flush holds a file open, and a process may open only so many. The others wait for one of these turns. */
const turns = Array.from({ length: 16 }, () => new Lock());
let count = 0;

/** Resolves once all that has been written to this file would outlast a power cut. */
export const flushFile = (file: string): Promise<void> => flush(file, "r+");

/** A new or renamed file is safe only once its folder is, which Windows sees to by itself. */
export async function flushFolder(folder: string): Promise<void> {
  if (process.platform !== "win32") await flush(folder, "r");
}

function flush(path: string, flags: string): Promise<void> {
  async function now(): Promise<void> {
    waiting.delete(path);
    const file = ifPresent(() => fs.openSync(path, flags));
    // Its key has been deleted since it was written.
    if (file === undefined) return;
    await promisify(fs.fsync)(file).finally(() => fs.closeSync(file));
  }
  if (!waiting.has(path))
    waiting.set(
      path,
      order.hold(path, () => turns[count++ % turns.length]!.hold(now)),
    );
  return waiting.get(path)!;
}
