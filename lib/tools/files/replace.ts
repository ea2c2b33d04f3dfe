import { randomUUID } from "node:crypto";
import fs from "node:fs/promises";
import { dirname, join } from "node:path";

const ifAbsent = (error: NodeJS.ErrnoException): undefined => {
  if (error.code !== "ENOENT") throw error;
};

/**
 * Gives a user's file a new content, or leaves it as it was. It follows a link, and keeps the mode and owner.
 * write-file-atomic will not do: on a disk that fills up, it takes a short write for a whole one.
 */
export async function replaceFile(
  file: string,
  content: string | Buffer | AsyncIterable<Buffer>,
): Promise<void> {
  const real = (await fs.realpath(file).catch(ifAbsent)) ?? file;
  const old = await fs.stat(real).catch(ifAbsent);
  const draft = join(dirname(real), `.llmethod-${randomUUID()}.draft`);
  const handle = await fs.open(draft, "wx", old?.mode);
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
