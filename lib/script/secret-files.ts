import { createReadStream } from "node:fs";
import * as fs from "node:fs/promises";
import { join } from "node:path";
import type { Secrets } from "../internal";
import { isDistinctive, withoutSecrets } from "../tools/keys";

/**
 * Deletes the paths within a folder that are `known` to hold a secret, or have one in their name, their content or
 * their link's target. It resolves to those that are gone. The folder may be of any size, so only plain values are
 * sought, since decoding reads a few megabytes a second. A short value is not sought, since large data has it by chance.
 */
export async function removeSecretFiles(
  folder: string,
  secrets: Secrets,
  known: Set<string>,
): Promise<string[]> {
  const sought = secrets.texts.filter(isDistinctive);
  if (sought.length === 0 && known.size === 0) return [];
  const overlap = sought.reduce((most, secret) => Math.max(most, Buffer.byteLength(secret)), 1);
  const isSecret = (data: string | Buffer): boolean => sought.some((secret) => data.includes(secret));
  const paths = await fs.readdir(folder).catch((): string[] => []);

  async function holdsSecret(path: string): Promise<boolean> {
    if (known.has(path) || isSecret(path)) return true;
    const place = join(folder, path);
    const found = await fs.lstat(place);
    if (found.isSymbolicLink()) return isSecret(await fs.readlink(place));
    if (found.isDirectory()) for (const name of await fs.readdir(place)) paths.push(join(path, name));
    if (!found.isFile()) return false;
    let bytes = Buffer.alloc(0);
    for await (const piece of createReadStream(place)) {
      // A secret may lie across two pieces.
      bytes = Buffer.concat([bytes.subarray(-overlap), piece as Buffer]);
      if (isSecret(bytes)) return true;
    }
    return false;
  }

  const removed: string[] = [];
  for (const path of paths) {
    try {
      if (!(await holdsSecret(path))) continue;
      await fs.rm(join(folder, path), { recursive: true });
      removed.push(withoutSecrets(path, secrets));
    } catch {
      // What cannot be read or deleted stays, and must not hide the run's own error.
    }
  }
  return removed;
}
