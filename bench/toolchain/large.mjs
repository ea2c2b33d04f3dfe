// What the toolchain costs in a large project: node bench/toolchain/large.mjs [FILES], after `npm run build`.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { writeLargeProject } from "./large-project.mjs";

const repository = fileURLToPath(new URL("../..", import.meta.url));
const root = fs.mkdtempSync(path.join(os.tmpdir(), "llmethod-bench-"));
const size = Number(process.argv[2] ?? 500);

/** One run, in seconds. The CPU time is that of all the process's threads. */
function measure(...args) {
  const start = performance.now();
  const options = { cwd: root, encoding: "utf8", stdio: "pipe" };
  const { user, system } = JSON.parse(
    execFileSync(process.execPath, ["-r", "./report.cjs", ...args], options),
  );
  const round = (seconds) => Number(seconds.toFixed(1));
  return { wall: round((performance.now() - start) / 1e3), cpu: round((user + system) / 1e6) };
}

try {
  writeLargeProject(root, size);
  execFileSync("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund"], { cwd: root });
  fs.symlinkSync(repository, path.join(root, "node_modules/llmethod"), "junction");
  fs.writeFileSync(
    path.join(root, "report.cjs"),
    `if (require("node:worker_threads").isMainThread) process.on("exit", () => console.log(JSON.stringify(process.cpuUsage())));`,
  );
  // The cache does not trust the times of files that were written in the last two seconds.
  await setTimeout(2000);

  const build = [path.join(repository, "node_modules/ts-patch/bin/tspc.js"), "-p", "."];
  const start = ["--import", "llmethod/register", "src/main.ts"];
  console.log(`Node ${process.version}, ${os.availableParallelism()} cores, ${size} files; seconds`);
  console.table({
    tsc: measure(path.join(repository, "node_modules/typescript/bin/tsc"), "-p", "."),
    "tspc, cold": measure(...build),
    "tspc, with the cache": measure(...build),
    "loader, cold": measure(...start),
    "loader, with the cache": measure(...start),
  });
} finally {
  fs.rmSync(root, { recursive: true });
}
