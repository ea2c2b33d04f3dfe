import { execFile, spawn } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

export const repository = path.resolve(__dirname, "../..");
/** A copy of projects/, outside the checkout so that nothing resolves to its packages. */
export const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "llmethod-matrix-")));
export const tarball = path.join(root, "llmethod.tgz");

// What npm and jest set for this run would steer the npm and jest that it starts.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(npm_(?!config_(registry|cache|userconfig))|JEST_|NODE_ENV$|SUITE$)/.test(name),
);
const env = {
  ...Object.fromEntries(inherited),
  NEXT_TELEMETRY_DISABLED: "1",
  NO_COLOR: "1",
  DENO_NO_UPDATE_CHECK: "1",
  DO_NOT_TRACK: "1",
};

/** Runs a command in a project, and gives what it printed. A failure shows both streams. */
export async function sh(project: string, command: string, ...args: string[]): Promise<string> {
  try {
    const options = { cwd: path.resolve(root, project), env, timeout: 600_000 };
    return (await promisify(execFile)(command, args, options)).stdout;
  } catch (error) {
    const { message, stdout } = error as { message: string; stdout: string };
    throw new Error(`${message}\n${stdout}`, { cause: error });
  }
}

export const node = (project: string, ...args: string[]) => sh(project, process.execPath, ...args);
/** Only what is installed: it never downloads. */
export const npx = (project: string, ...args: string[]) => sh(project, "npx", "--no", "--", ...args);
export const install = (project: string, source = tarball) =>
  sh(project, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", source);

export const read = (file: string) => fs.readFileSync(path.join(root, file), "utf8");

/** Runs `check` while a file has an edit. */
export async function withEdit(file: string, from: string, to: string, check: () => Promise<void>) {
  const text = read(file);
  expect(text).toContain(from);
  fs.writeFileSync(path.join(root, file), text.replace(from, to));
  try {
    await check();
  } finally {
    fs.writeFileSync(path.join(root, file), text);
  }
}

/** The lines of JSON that a watching Node process prints before and after an edit. */
export async function watched(project: string, args: string[], edit: readonly [string, string, string]) {
  const options = { cwd: path.join(root, project), env, timeout: 120_000 };
  const watcher = spawn(process.execPath, args, { ...options, stdio: ["pipe", "pipe", "ignore"] });
  const lines = createInterface(watcher.stdout)[Symbol.asyncIterator]();
  const nextReport = async (unlike?: string): Promise<string> => {
    const { value, done } = await lines.next();
    if (done) throw new Error(`${args.join(" ")} printed no ${unlike ? "new " : ""}report`);
    return value.includes('{"') && !value.endsWith(unlike)
      ? value.slice(value.indexOf('{"'))
      : nextReport(unlike);
  };
  try {
    const reports = [await nextReport()];
    await withEdit(...edit, async () => void reports.push(await nextReport(reports[0])));
    return reports;
  } finally {
    watcher.kill();
  }
}

/** Copies the projects, gives each of `users` the shared class as its src/, and packs the tarball or takes TARBALL. */
export async function prepare(users: string[]): Promise<void> {
  fs.cpSync(path.join(__dirname, "projects"), root, { recursive: true });
  for (const user of users)
    fs.cpSync(path.join(root, "shared"), path.join(root, user, "src"), { recursive: true });
  if (process.env.TARBALL) return fs.copyFileSync(process.env.TARBALL, tarball);
  const packed = await sh(repository, "npm", "pack", "--ignore-scripts", "--pack-destination", root);
  fs.renameSync(path.join(root, packed.trim().split("\n").at(-1)!), tarball);
}

/** Deletes the projects, unless KEEP is set. */
export function cleanUp(): void {
  if (process.env.KEEP) console.log(`The projects are in ${root}`);
  else fs.rmSync(root, { recursive: true, force: true });
}
