import { randomUUID } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileNameOf, ifPresent, PRIVATE_FILE, PRIVATE_FOLDER, unless } from "./system";

// A claim is a folder with one empty file, named `owner.expiry.machine.pid`. Each change is one atomic call that
// fails if another process came first: renaming a folder fails if its target holds a file, and renaming or removing
// that file fails if its name has changed. So taking over a stale claim can never remove a live one.

const NOT_EMPTY = ["ENOTEMPTY", "EEXIST"];
/** Windows has another code for a rename whose target exists. */
const TAKEN = process.platform === "win32" ? [...NOT_EMPTY, "EPERM"] : NOT_EMPTY;
const HOLDER = /^([0-9a-f]+)\.(\d+)\.([0-9a-f]+)\.(\d+)$/;

let machine: string | undefined;

/** Names the set of processes whose ids we can look up. Containers may share a host name but not their processes. */
function thisMachine(): string {
  const namespace = (): string | undefined =>
    unless(["ENOENT", "EACCES"], () => fs.readlinkSync("/proc/self/ns/pid"));
  return (machine ??= fileNameOf(`${os.hostname()} ${namespace()}`));
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}

/** The claim's live holder. A claim that has expired, or whose process has died, is removed. */
export function holderOf(folder: string): { file: string; owner: string } | undefined {
  if (!fs.existsSync(folder)) return undefined;
  for (const name of ifPresent(() => fs.readdirSync(folder)) ?? []) {
    const file = path.join(folder, name);
    const [, owner, expires, where, pid] = HOLDER.exec(name) ?? [];
    const live = Number(expires) > Date.now() && (where !== thisMachine() || isRunning(Number(pid)));
    if (owner && live) return { file, owner };
    ifPresent(() => fs.unlinkSync(file));
  }
  removeIfEmpty(folder);
  return undefined;
}

function removeIfEmpty(folder: string): void {
  unless([...NOT_EMPTY, "ENOENT"], () => fs.rmdirSync(folder));
}

/** Takes or renews the claim until the time `expires`, or releases it if that time has come. */
export function claim(folder: string, owner: string, expires: number): boolean {
  const ownerName = fileNameOf(owner);
  const name = [ownerName, expires, thisMachine(), process.pid].join(".");
  for (;;) {
    const holder = holderOf(folder);
    if (holder && holder.owner !== ownerName) return false;
    if (expires <= Date.now()) {
      if (holder) ifPresent(() => fs.unlinkSync(holder.file));
      removeIfEmpty(folder);
      return true;
    }
    if (holder ? ifPresent(() => rename(holder.file, path.join(folder, name))) : create(folder, name))
      return true;
  }
}

function rename(from: string, to: string): true {
  fs.renameSync(from, to);
  return true;
}

function create(folder: string, name: string): boolean {
  const draft = path.join(path.dirname(folder), `${randomUUID()}.draft`);
  fs.mkdirSync(draft, { recursive: true, mode: PRIVATE_FOLDER });
  fs.writeFileSync(path.join(draft, name), "", { mode: PRIVATE_FILE });
  if (unless(TAKEN, () => rename(draft, folder))) return true;
  fs.rmSync(draft, { recursive: true });
  return false;
}
