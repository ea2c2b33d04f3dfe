import fs from "node:fs";
import path from "node:path";

export function hash(content: string | Buffer): string {
  const { createHash } = require("node:crypto") as typeof import("node:crypto");
  return createHash("sha256").update(content).digest("hex").slice(0, 32);
}

/** A checksum, not a cryptographic hash. A warm start uses it to avoid node:crypto, which is slow to load. */
function checksum(data: Buffer): string {
  const words = new Int32Array(Math.ceil(data.length / 4));
  new Uint8Array(words.buffer).set(data);
  let sum = data.length;
  for (let index = 0; index < words.length; index++) {
    sum = Math.imul(sum ^ words[index]!, 0x9e3779b1);
    sum ^= sum >>> 15;
  }
  return (sum >>> 0).toString(16);
}

/** Where the entry called `name` is kept for the project that holds `file`. Two names may share a path. */
export function entryPath(file: string, name: string): string {
  return path.join(cacheFolder(file), checksum(Buffer.from(name)));
}

function cacheFolder(file: string): string {
  if (process.env.LLMETHOD_CACHE_DIR) return path.resolve(process.env.LLMETHOD_CACHE_DIR);
  for (let folder = path.dirname(file); folder !== path.dirname(folder); folder = path.dirname(folder)) {
    const modules = path.join(folder, "node_modules");
    if (fs.existsSync(modules)) return path.join(modules, ".cache", "llmethod");
  }
  const { homedir } = require("node:os") as typeof import("node:os");
  return path.join(homedir(), ".cache", "llmethod", "compiled");
}

/** The data written under this `version`. Undefined if the entry is damaged, or if another user could change it. */
export function readEntry(location: string, version: string): Buffer | undefined {
  let descriptor: number | undefined;
  try {
    descriptor = fs.openSync(location, "r");
    if (!isTrusted(fs.fstatSync(descriptor))) return undefined;
    const entry = fs.readFileSync(descriptor);
    const end = entry.indexOf("\n") + 1;
    const data = entry.subarray(end);
    return entry.toString("latin1", 0, end) === headerOf(version, data) ? data : undefined;
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }
}

/** Always a new file, so that it has our permissions and no link is followed. */
export function writeEntry(location: string, version: string, data: Buffer): void {
  try {
    fs.mkdirSync(path.dirname(location), { recursive: true });
    fs.rmSync(location, { force: true });
    const entry = Buffer.concat([Buffer.from(headerOf(version, data)), data]);
    fs.writeFileSync(location, entry, { flag: "wx", mode: 0o644 });
  } catch {
    // A read-only project only starts more slowly.
  }
}

/** Entries hold code that will run, so only we or root may have written one. Windows has no such modes. */
function isTrusted({ uid, mode }: fs.Stats): boolean {
  return process.platform === "win32" || ((uid === process.geteuid?.() || uid === 0) && (mode & 0o022) === 0);
}

function headerOf(version: string, data: Buffer): string {
  return `${version} ${checksum(data)}\n`;
}
