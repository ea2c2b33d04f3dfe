import { newId } from "./hash";

const files = (): typeof import("node:fs") => require("node:fs") as typeof import("node:fs");

const ifAbsent = (error: NodeJS.ErrnoException): undefined => {
  if (error.code !== "ENOENT") throw error;
};

function draftBeside(file: string): string {
  const { dirname, join } = require("node:path") as typeof import("node:path");
  return join(dirname(file), `.llmethod-${newId()}.draft`);
}

/**
 * Gives a user's file a new content, or leaves it as it was. It follows a link, and keeps the mode and owner.
 * write-file-atomic will not do: on a disk that fills up, it takes a short write for a whole one.
 */
export async function replaceFile(
  file: string,
  content: string | Buffer | AsyncIterable<Buffer>,
  newMode?: number,
): Promise<void> {
  const fs = files().promises;
  const real = (await fs.realpath(file).catch(ifAbsent)) ?? file;
  const old = await fs.stat(real).catch(ifAbsent);
  const draft = draftBeside(real);
  const handle = await fs.open(draft, "wx", old?.mode ?? newMode);
  try {
    await fs.writeFile(handle, content);
    // Only root may give a file away, and some file systems have neither owners nor modes.
    if (old) await handle.chown(old.uid, old.gid).catch(() => undefined);
    if (old) await handle.chmod(old.mode).catch(() => undefined);
    await handle.sync();
    await handle.close();
    await fs.rename(draft, real);
  } catch (error) {
    await handle.close();
    await fs.rm(draft, { force: true });
    throw error;
  }
}

/** The same for a small file, but that it does not keep the owner or wait for the disk. */
export function replaceFileSync(file: string, content: string, newMode?: number): void {
  const fs = files();
  const old = fs.statSync(file, { throwIfNoEntry: false });
  const real = old ? fs.realpathSync(file) : file;
  const draft = draftBeside(real);
  try {
    fs.writeFileSync(draft, content, { mode: old?.mode ?? newMode });
    fs.renameSync(draft, real);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}
