import * as fs from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { messageOf, type Secrets } from "../internal";
import { confine } from "../tools/files/roots";
import { withoutSecrets } from "../tools/keys";
import { setupError } from "./errors";
import { removeSecretFiles } from "./secret-files";

const PREFIX = "llmethod-workspace-";
const MAX_CARRIED_BYTES = 10_000_000;
const MAX_CARRIED_ENTRIES = 2000;

/** A folder, unless it has a link's target or a file's content in base64. A folder comes before what it holds. */
type Entry = { path: string; mode: number; link?: string; content?: string };

/** A temporary workspace, as a run's state records it. */
export type SavedWorkspace = {
  path: string;
  /** Set while the run is stopped: what the folder held, or `false` if state could not take that. */
  entries?: Entry[] | false;
  /** The paths that were deleted when the run failed, because they held a credential. */
  omitted?: string[];
  /** The paths that held a credential when the folder stayed on disk. Once that is renewed, nothing else tells them apart. */
  secret?: string[];
};

/** Makes the folder that the caller named, else a temporary one, with whatever `saved` says it held. */
export async function openWorkspace(
  named: string | undefined,
  saved: SavedWorkspace | undefined,
): Promise<string> {
  if (saved?.entries === false && !(await isOurs(saved.path))) {
    throw setupError(
      `the files of its temporary workspace ${saved.path} are gone, and were too large or too secret to be kept in the state. Start again, and give a "workspace".`,
    );
  }
  try {
    if (named) {
      await fs.mkdir(named, { recursive: true });
      return named;
    }
    // The conversation may mention the earlier path, so it is used again, unless someone else has taken it.
    const isMade =
      saved &&
      isTemporary(saved.path) &&
      (await fs.mkdir(saved.path, { mode: 0o700 }).then(
        () => true,
        () => false,
      ));
    // If the state has the files, a folder that is there already belongs to a copy of this chat.
    const folder =
      saved && (isMade || !saved.entries) && (await isOurs(saved.path))
        ? saved.path
        : await fs.realpath(await fs.mkdtemp(join(tmpdir(), PREFIX)));
    for (const { path, mode, link, content } of saved?.entries || []) {
      const place = join(confine([folder], dirname(join(folder, path))), basename(join(folder, path)));
      await fs.rm(place, { recursive: true, force: true });
      if (link !== undefined) await fs.symlink(link, place);
      else if (content === undefined) await fs.mkdir(place, { mode: mode | 0o700 });
      else await fs.writeFile(place, content, { encoding: "base64", mode });
    }
    return folder;
  } catch (cause) {
    throw setupError(`the workspace cannot be made: ${messageOf(cause)}`, { cause });
  }
}

export function hasFiles(saved: SavedWorkspace | undefined): boolean {
  return saved?.entries === false || Boolean(saved?.entries?.length || saved?.omitted);
}

/** A stored path may have been edited, and a temporary workspace is deleted at the end, so no other folder will do. */
function isTemporary(folder: string): boolean {
  return basename(folder).startsWith(PREFIX);
}

async function isOurs(folder: string): Promise<boolean> {
  if (!isTemporary(folder)) return false;
  const found = await fs.lstat(folder).catch(() => undefined);
  return found?.isDirectory() === true && found.uid === (process.getuid?.() ?? found.uid);
}

/** A folder that a command has made read-only must not cost the run its result, or hide its error. */
export function removeWorkspace(folder: string): Promise<void> {
  return fs.rm(folder, { recursive: true, force: true }).catch(() => {});
}

/**
 * Moves the files of a run that has stopped short into its state, so that it can go on anywhere, and leaves nothing
 * behind if it never does. Files that state cannot take stay on disk. After a failure, those that hold a credential
 * are deleted, since nothing might ever come back to do that. `earlier` is what the run began with.
 */
export async function saveWorkspace(
  path: string,
  hidden: Secrets,
  paused: boolean,
  earlier: SavedWorkspace | undefined,
): Promise<SavedWorkspace> {
  const known = new Set(earlier?.secret);
  const found = await contentsOf(path, hidden, known).catch(() => undefined);
  if (found && !(paused && found.omitted)) {
    await removeWorkspace(path);
    return found;
  }
  const secret = found?.omitted ?? earlier?.secret;
  const omitted = paused ? [] : await removeSecretFiles(path, hidden, known);
  return { path, entries: false, ...(secret && { secret }), ...(omitted.length > 0 && { omitted }) };
}

/** The folder without the paths that are `known` or found to hold a credential, or nothing if it is too large for state. */
async function contentsOf(
  folder: string,
  hidden: Secrets,
  known: Set<string>,
): Promise<SavedWorkspace | undefined> {
  const entries: Entry[] = [];
  const omitted: string[] = [];
  const paths = await fs.readdir(folder);
  let bytes = 0;
  for (const path of paths) {
    const place = join(folder, path);
    const found = await fs.lstat(place);
    const mode = found.mode & 0o777;
    if (found.isFile()) bytes += found.size;
    if (bytes > MAX_CARRIED_BYTES || paths.length > MAX_CARRIED_ENTRIES) return undefined;
    const link = found.isSymbolicLink() ? await fs.readlink(place) : undefined;
    const content = found.isFile() ? await fs.readFile(place) : undefined;
    const texts = [path, link ?? content?.toString() ?? ""];
    if (known.has(path) || texts.some((text) => withoutSecrets(text, hidden) !== text))
      omitted.push(withoutSecrets(path, hidden));
    else if (link !== undefined) entries.push({ path, mode, link });
    else if (content) entries.push({ path, mode, content: content.toString("base64") });
    else if (found.isDirectory()) {
      entries.push({ path, mode });
      for (const name of await fs.readdir(place)) paths.push(join(path, name));
    }
  }
  return { path: folder, entries, ...(omitted.length > 0 && { omitted }) };
}
