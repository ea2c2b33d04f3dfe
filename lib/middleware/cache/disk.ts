import { appendFile, mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { readEnv } from "../../providers/http/access";
import type { CacheStore } from "./cache-store";

/** A file takes up whole blocks, and counting them bounds the number of files too. */
const BLOCK = 4096;
const DAY_MS = 24 * 60 * 60 * 1000;
const FOREVER_MS = 100 * 365 * DAY_MS;
/** A reply, or what a crash left of writing one. Other files in the folder are never touched. */
const REPLY = /^[0-9a-f]{64}\.reply(\.\d+)?$/;
const TALLY = /^\d+\.tally$/;

/**
 * One file for each reply, with its expiry as its modification time. Writes are atomic and there is no index,
 * so any number of processes may share the folder.
 */
export function diskStore({ dir, maxBytes }: { dir: string | undefined; maxBytes: number }): CacheStore {
  const folder = resolve(
    dir ?? join(readEnv("XDG_CACHE_HOME") ?? join(homedir(), ".cache"), "llmethod", "replies"),
  );
  const fileOf = (key: string): string => join(folder, `${key}.reply`);
  return {
    get: (key) => readFile(fileOf(key), "utf8").catch(ifAbsent),
    delete: (key) => rm(fileOf(key), { force: true }),
    async set(key, value, ttlMs = FOREVER_MS) {
      const blocks = Math.ceil(Buffer.byteLength(value) / BLOCK);
      if (blocks * BLOCK > maxBytes) return;
      await mkdir(folder, { recursive: true, mode: 0o700 });
      const draft = `${fileOf(key)}.${crypto.getRandomValues(new Uint32Array(1))[0]}`;
      await writeFile(draft, value, { mode: 0o600 });
      await rename(draft, fileOf(key));
      await utimes(fileOf(key), new Date(), new Date(Date.now() + Math.min(ttlMs, FOREVER_MS))).catch(
        ifAbsent,
      );

      // All processes add a byte to the day's tally for each block that they write. The folder is swept on the
      // day's first write, and whenever a tenth of the limit has been written since.
      const tally = join(folder, `${Math.floor(Date.now() / DAY_MS)}.tally`);
      const written = (await stat(tally).catch(ifAbsent))?.size;
      if (written !== undefined && (written + blocks) * BLOCK < maxBytes / 10) {
        return appendFile(tally, ".".repeat(blocks), { mode: 0o600 });
      }
      await sweep(folder, maxBytes * 0.9);
      await appendFile(tally, "", { mode: 0o600 });
    },
  };
}

async function sweep(folder: string, room: number): Promise<void> {
  const names = await readdir(folder);
  const remove = (name: string): Promise<void> => rm(join(folder, name), { force: true });
  await Promise.all(names.filter((name) => TALLY.test(name)).map(remove));
  const found = await Promise.all(
    names
      .filter((name) => REPLY.test(name))
      .map(async (name) => ({ name, stats: await stat(join(folder, name)).catch(ifAbsent) })),
  );
  const files = found.flatMap(({ name, stats }) => (stats ? [{ name, stats }] : []));
  // A file that is still being written has the present as its time, and must not pass for an expired one.
  const expired = Date.now() - 60_000;
  for (const { name, stats } of files.sort((a, b) => b.stats.ctimeMs - a.stats.ctimeMs)) {
    if (stats.mtimeMs >= expired) room -= Math.ceil(stats.size / BLOCK) * BLOCK;
    const writing = !name.endsWith(".reply");
    if (stats.mtimeMs < expired || (room < 0 && !writing)) await remove(name);
  }
}

function ifAbsent(error: NodeJS.ErrnoException): undefined {
  if (error.code === "ENOENT") return undefined;
  throw error;
}
