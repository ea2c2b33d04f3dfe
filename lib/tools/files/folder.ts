import { lstat, mkdir, readdir, stat, unlink } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { ToolError, type State } from "../../index";
import { currentFrame, KeyedLock, replaceFile } from "../../internal";
import { rememberFileRead, rememberLinks } from "../outbound";
import { FilePolicy } from "./policy";
import { globMatcher } from "./glob";
import { confine, exists, isInside } from "./roots";
import { appendText, readText, withMarkOf } from "./text-file";

const MAX_LISTED = 10_000;
/** How long `find` works before it lets the rest of the process run. */
const MAX_BUSY_MS = 10;

/** A part of a file, in bytes. A negative offset counts from the end. */
export interface ByteRange {
  offset?: number;
  length?: number;
}

interface FolderOptions {
  /** The folders that paths may lead into. A relative path starts at the first. */
  roots: readonly string[];
  /** The real path of a temporary root, in which changes need no approval. */
  scratch?: string;
  maxBytes?: number;
}

/** Paths that the run created are kept in its state, so they outlast a pause, and no other run has them. */
function createdByRun(): State["slots"] {
  return currentFrame()?.run.root.liveState.slots ?? {};
}

/** By real path. The calls of one reply run together, and one could overtake a change to its file. */
const fileLocks = new KeyedLock();

/** What a model may do with files. Every path is as the model wrote it. */
export class Folder {
  readonly #policy: FilePolicy;

  constructor(private readonly options: FolderOptions) {
    this.#policy = new FilePolicy(options.roots);
  }

  /** Follows every link. Throws a `ToolError` if the path leads out of the roots. */
  realPath(path: string): string {
    return confine(this.options.roots, path);
  }

  /** Like `realPath`, but a link at the end of the path stands for itself. */
  #entry(path: string): string {
    const full = resolve(this.options.roots[0]!, path);
    return join(this.realPath(dirname(full)), basename(full));
  }

  async readNeedsApproval(path: string, range: ByteRange): Promise<boolean> {
    const real = this.realPath(path);
    try {
      return await this.#policy.holdsCredentials(path, real, ...(await this.#bounds(path, real, range)));
    } catch {
      // Reading it will fail in the same way, and say why.
      return false;
    }
  }

  /** Approval covers one content, so each write to a file that other programs execute needs its own. */
  writeNeedsApproval(path: string): boolean {
    const real = this.realPath(path);
    return !this.#isScratch(real) && (this.#isForeign(real) || this.#policy.isExecuted(path, real));
  }

  removeNeedsApproval(path: string): boolean {
    const entry = this.#entry(path);
    return !this.#isScratch(entry) && this.#isForeign(entry);
  }

  #isScratch(real: string): boolean {
    const { scratch } = this.options;
    return scratch !== undefined && isInside(scratch, real);
  }

  /** Whether a file exists that this run did not create. */
  #isForeign(real: string): boolean {
    return exists(real) && !(`created:${real}` in createdByRun());
  }

  async read(path: string, range: ByteRange): Promise<string> {
    const real = this.realPath(path);
    return fileLocks.hold(real, () => this.#read(path, real, range));
  }

  async #read(path: string, real: string, range: ByteRange): Promise<string> {
    const bounds = await this.#bounds(path, real, range);
    this.#checkApproval(path, await this.#policy.holdsCredentials(path, real, ...bounds));
    const text = await readText(real, ...bounds);
    // A model that was shown a garbled file would write it back so.
    if (text === undefined) throw new ToolError(`${path} is not UTF-8 text.`);
    if (this.#isForeign(real)) {
      rememberFileRead();
      if (!this.#isScratch(real)) rememberLinks(text);
    }
    return text;
  }

  /** Where a range starts and ends in a file. Throws if that cannot be read. */
  async #bounds(
    path: string,
    real: string,
    { offset = 0, length = Infinity }: ByteRange,
  ): Promise<[number, number]> {
    const found = await stat(real);
    if (!found.isFile()) throw new ToolError(`${path} is not a file.`);
    if (offset > found.size) throw new ToolError(`${path} has only ${found.size} bytes.`);
    const start = offset < 0 ? Math.max(0, found.size + offset) : offset;
    const end = Math.min(found.size, start + length);
    this.#checkSize(path, end - start, ' Read it in parts, with "offset" and "length".');
    return [start, end];
  }

  /** A reader sees the old content or the new, never a part. */
  write(path: string, content: string | Buffer): Promise<string> {
    const replace = async (real: string): Promise<void> =>
      replaceFile(
        real,
        typeof content === "string" && exists(real) ? await withMarkOf(real, content) : content,
      );
    return fileLocks.hold(this.realPath(path), () => this.#change(path, content, replace));
  }

  append(path: string, content: string): Promise<string> {
    const add = async (real: string): Promise<void> => {
      if (!(await appendText(real, content)))
        throw new ToolError(`${path} is not UTF-8 text, and adding to it would corrupt it.`);
    };
    return fileLocks.hold(this.realPath(path), () => this.#change(path, content, add));
  }

  async #change(
    path: string,
    content: string | Buffer,
    put: (real: string) => Promise<void>,
  ): Promise<string> {
    const real = this.realPath(path);
    const size = Buffer.byteLength(content);
    this.#checkSize(path, size);
    this.#checkApproval(path, this.writeNeedsApproval(path));
    const isNew = !exists(real);
    const created = createdByRun();
    // Recorded before the file exists, so that another call of the same reply sees it as the run's own.
    if (isNew) created[`created:${real}`] = {};
    try {
      if (!isNew && !(await stat(real)).isFile()) throw new ToolError(`${path} is not a file.`);
      await mkdir(dirname(real), { recursive: true });
      await put(real);
    } catch (error) {
      if (isNew) delete created[`created:${real}`];
      throw error;
    }
    return `Wrote ${size} bytes to ${path}.`;
  }

  remove(path: string): Promise<string> {
    const entry = this.#entry(path);
    return fileLocks.hold(entry, async () => {
      this.#checkApproval(path, this.removeNeedsApproval(path));
      if ((await lstat(entry)).isDirectory())
        throw new ToolError(`${path} is a folder. Only files can be removed.`);
      await unlink(entry);
      delete createdByRun()[`created:${entry}`];
      return `Removed ${path}.`;
    });
  }

  async list(path: string): Promise<string> {
    const entries = await readdir(this.realPath(path), { withFileTypes: true });
    const names = entries.map((entry) => entry.name + (entry.isDirectory() ? "/" : ""));
    return listing(names) || `${path} is empty.`;
  }

  /** Matches names, or whole paths if the pattern has a slash. Links are listed and not followed. */
  async find(pattern: string, path: string, signal: AbortSignal): Promise<string> {
    const top = this.realPath(path);
    const wanted = isAbsolute(pattern) ? relative(resolve(this.options.roots[0]!, path), pattern) : pattern;
    if (isAbsolute(pattern) && wanted.split(sep)[0] === "..")
      throw new ToolError(`The pattern must be inside the directory that is searched, which is ${path}.`);
    const fits = globMatcher(wanted);
    // A name such as `[id].tsx` is a pattern that does not match itself.
    const matches = (name: string): boolean => name === wanted || fits(name);
    const found: string[] = [];
    const folders = [top];
    let busySince = performance.now();
    for (const folder of folders) {
      signal.throwIfAborted();
      if (found.length > MAX_LISTED) break;
      const entries = await readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
        // One unreadable folder should not hide the rest.
        if (folder === top) throw error;
        return [];
      });
      for (const entry of entries) {
        if (performance.now() - busySince > MAX_BUSY_MS) {
          await yieldToOthers();
          signal.throwIfAborted();
          busySince = performance.now();
        }
        const route = relative(top, join(folder, entry.name));
        if (matches(pattern.includes("/") ? route : entry.name)) found.push(join(path, route));
        if (entry.isDirectory()) folders.push(join(folder, entry.name));
      }
    }
    return listing(found) || "No files match.";
  }

  async describe(path: string): Promise<string> {
    const found = await stat(this.realPath(path));
    const kind = found.isDirectory() ? "folder" : "file";
    const mode = (found.mode & 0o777).toString(8);
    return `${path}: ${kind}, mode ${mode}, ${found.size} bytes, changed ${found.mtime.toISOString()}`;
  }

  #checkSize(path: string, size: number, fix = ""): void {
    const { maxBytes = 10_000_000 } = this.options;
    if (size > maxBytes)
      throw new ToolError(`${path}: ${size} bytes is more than the limit of ${maxBytes}.${fix}`);
  }

  /** A file may have appeared or changed since it was decided that the call needed no approval. */
  #checkApproval(path: string, isNeeded: boolean): void {
    if (!isNeeded || currentFrame()?.call?.record.decision?.accept) return;
    throw new ToolError(`${path} has just been created by someone else. Call again to ask for approval.`);
  }
}

function listing(names: string[]): string {
  const cut = names.length > MAX_LISTED ? [`[Cut off at ${MAX_LISTED} names.]`] : [];
  return [...names.sort().slice(0, MAX_LISTED), ...cut].join("\n");
}

/** Turns an error of the file system into a `ToolError`, so that the model hears of it and the run goes on. */
export async function withFileErrors(path: string, work: () => Promise<string>): Promise<string> {
  try {
    return await work();
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (typeof code !== "string" || !/^E[A-Z_]+$/.test(code)) throw error;
    // The rest of the message is the real path.
    throw new ToolError(`${path}: ${message.split(",")[0]}.`);
  }
}
