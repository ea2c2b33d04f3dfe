import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { runProcess } from "../tools/shell/process";

const HOUR_MS = 3_600_000;
const REFERENCE = /^github\.com\/(\w[\w-]*\/(?!\.+(?:[/@]|$))[\w.-]+)(?:\/([^@]*))?(?:@(\w[\w./-]*))?$/;

export interface Checkout {
  /** The top of the repository's files. */
  root: string;
  commit: string;
}

interface GitHubReference {
  /** `OWNER/REPO` */
  repository: string;
  path: string;
  ref: string;
}

export function readGitHubReference(target: string): GitHubReference | undefined {
  if (!target.startsWith("github.com/")) return undefined;
  const match = REFERENCE.exec(target);
  if (!match) throw new Error("write it as github.com/OWNER/REPO[/PATH][@REF]");
  return { repository: match[1]!, path: match[2] ?? "", ref: match[3] ?? "HEAD" };
}

/**
 * Fetches through git, so that the user's own sign-in and mirrors apply. A commit is kept for good, and
 * what a branch or tag points to is remembered for an hour.
 */
export async function checkOut(
  { repository, ref }: GitHubReference,
  { fresh, signal }: { fresh: boolean; signal?: AbortSignal },
): Promise<Checkout> {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  const folder = join(cache, "llmethod", "repositories-v1", repository);
  const pointer = join(folder, `ref-${encodeURIComponent(ref)}`);
  const known = /^[0-9a-f]{40}$/.test(ref) ? ref : fresh ? undefined : await recentCommit(pointer);
  if (known && existsSync(join(folder, known))) return { root: join(folder, known), commit: known };

  await mkdir(folder, { recursive: true, mode: 0o700 });
  const draft = await mkdtemp(join(folder, "fetch-"));
  const git = async (...args: string[]): Promise<string> => {
    // A hook or an outer git may have set GIT_DIR and the like, which would aim these commands at its repository.
    const inherited = Object.entries(process.env).filter(
      ([name]) => !/^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR)$/.test(name),
    );
    const env = { ...Object.fromEntries(inherited), GIT_TERMINAL_PROMPT: "0" };
    const { stdout, output, failure } = await runProcess(["git", ...args], { cwd: draft, env, signal });
    if (failure) throw new Error(`git ${failure}. ${output.trim()}`);
    return stdout.trim();
  };
  try {
    await git("init", "--quiet");
    await git("fetch", "--quiet", "--depth=1", `https://github.com/${repository}`, ref);
    await git("checkout", "--quiet", "FETCH_HEAD");
    const commit = await git("rev-parse", "HEAD");
    const root = join(folder, commit);
    await rm(join(draft, ".git"), { recursive: true });
    await rename(draft, root).catch((error: unknown) => {
      // Another run may have fetched the same commit.
      if (!existsSync(root)) throw error;
    });
    await writeFile(pointer, commit);
    return { root, commit };
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function recentCommit(pointer: string): Promise<string | undefined> {
  const written = await stat(pointer).catch(() => undefined);
  return written && Date.now() - written.mtimeMs < HOUR_MS ? readFile(pointer, "utf8") : undefined;
}
