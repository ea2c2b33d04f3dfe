import { isUtf8 } from "node:buffer";
import type { ChildProcess } from "node:child_process";
import { messageOf } from "../../internal";

export type Environment = Record<string, string | undefined>;

export interface ProcessLimits {
  /** A command is stopped after this long. Default: two minutes. */
  timeoutMs?: number;
  /** A command is stopped once it has printed this much. Default: 1,000,000. */
  maxBytes?: number;
}

interface ProcessOptions extends ProcessLimits {
  cwd?: string;
  env: Environment;
  stdin?: string;
  signal?: AbortSignal;
}

export interface ProcessResult {
  stdout: string;
  /** Both streams, in the order of arrival. */
  output: string;
  /** Completes "The command …". Absent on success. */
  failure?: string;
  /** Whether some bytes of that text were not UTF-8, and have become U+FFFD. */
  garbled?: { stdout: boolean; output: boolean };
}

/** What programs need in order to start, and nothing that could be a secret. */
const essentials =
  /^(PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TERM|TMPDIR|TEMP|TMP|SystemRoot|SystemDrive|ComSpec|PATHEXT|USERPROFILE)$/i;

export function minimalEnvironment(from: Environment = process.env): Environment {
  return Object.fromEntries(Object.entries(from).filter(([name]) => essentials.test(name)));
}

/** Runs a program to its end. Rejects only when aborted; the program's children never outlive a stop. */
export function runProcess([program, ...args]: string[], options: ProcessOptions): Promise<ProcessResult> {
  const { cwd, env, stdin, signal, timeoutMs = 120_000, maxBytes = 1_000_000 } = options;
  const spawn = require("cross-spawn") as typeof import("cross-spawn");
  const { onExit } = require("signal-exit") as typeof import("signal-exit");

  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    let child: ChildProcess;
    try {
      // A process group of its own lets us stop the whole tree.
      child = spawn(program!, args, { cwd, env, detached: process.platform !== "win32", windowsHide: true });
    } catch (error) {
      return resolve({ stdout: "", output: "", failure: `could not start (${messageOf(error)})` });
    }
    const stdout: Buffer[] = [];
    const output: Buffer[] = [];
    let size = 0;

    const finish = (failure?: string): void => {
      clearTimeout(timer);
      forgetExit();
      signal?.removeEventListener("abort", abort);
      const [printed, both] = [Buffer.concat(stdout), Buffer.concat(output)];
      // The limit may fall inside a character, or inside a key, which could then not be recognised and hidden.
      const text = (bytes: Buffer): string =>
        size > maxBytes ? bytes.toString().replace(/(?<!\S)\S{1,500}$/, "") : bytes.toString();
      const garbled = size > maxBytes ? undefined : { stdout: !isUtf8(printed), output: !isUtf8(both) };
      resolve({ stdout: text(printed), output: text(both), failure, garbled });
    };
    const stop = (failure: string): void => {
      killTree(child);
      for (const stream of child.stdio) stream?.destroy();
      finish(failure);
    };
    const abort = (): void => {
      reject(signal?.reason as Error);
      stop("was aborted");
    };
    const collect = (chunk: Buffer, ...lists: Buffer[][]): void => {
      for (const list of lists) list.push(chunk.subarray(0, Math.max(0, maxBytes - size)));
      size += chunk.length;
      if (size > maxBytes) stop(`was stopped at its output limit of ${maxBytes} bytes`);
    };

    const timer = setTimeout(() => stop(`timed out after ${timeoutMs} ms and was stopped`), timeoutMs);
    // Ctrl-C does not reach another process group.
    const forgetExit = onExit(() => killTree(child));
    signal?.addEventListener("abort", abort);
    child.on("error", (error) => finish(`could not start (${error.message})`));
    child.on("close", (code, killer) => {
      finish(code === 0 ? undefined : killer ? `was ended by ${killer}` : `failed with exit code ${code}`);
    });
    child.stdout?.on("data", (chunk: Buffer) => collect(chunk, stdout, output));
    child.stderr?.on("data", (chunk: Buffer) => collect(chunk, output));
    // A command is free to exit without reading its input.
    child.stdin?.on("error", () => {}).end(stdin);
  });
}

function killTree({ pid }: ChildProcess): void {
  if (pid === undefined) return;
  if (process.platform === "win32") {
    const { spawnSync } = require("node:child_process") as typeof import("node:child_process");
    spawnSync("taskkill", ["/pid", String(pid), "/t", "/f"]);
    return;
  }
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // The group has already ended.
  }
}
