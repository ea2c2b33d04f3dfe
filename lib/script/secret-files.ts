import { createReadStream } from "node:fs";
import * as fs from "node:fs/promises";
import { join } from "node:path";
import type { Secrets } from "../internal";
import { withoutSecrets } from "../tools/keys";

const PIECE_BYTES = 1_000_000;
/** Each piece of a file is searched with this much of the one before it, since a secret may lie across the two. */
const OVERLAP_CHARS = 100_000;

/**
 * The paths within a folder that have a secret in their name, their content or their link's target. What cannot be
 * read counts too. A folder that is listed stands for all that it holds.
 */
export async function pathsWithSecrets(folder: string, secrets: Secrets): Promise<string[]> {
  if (!secrets.any) return [];
  const isSecret = (text: string): boolean => withoutSecrets(text, secrets) !== text;
  const paths = await fs.readdir(folder);

  async function holdsSecret(path: string): Promise<boolean> {
    if (isSecret(path)) return true;
    const place = join(folder, path);
    const found = await fs.lstat(place);
    if (found.isSymbolicLink()) return isSecret(await fs.readlink(place));
    if (found.isDirectory()) for (const name of await fs.readdir(place)) paths.push(join(path, name));
    if (!found.isFile()) return false;
    let text = "";
    for await (const piece of createReadStream(place, { encoding: "utf8", highWaterMark: PIECE_BYTES })) {
      text = text.slice(-OVERLAP_CHARS) + (piece as string);
      if (isSecret(text)) return true;
    }
    return false;
  }

  const secret: string[] = [];
  for (const path of paths) if (await holdsSecret(path).catch(() => true)) secret.push(path);
  return secret;
}
