// Bulk work against a loopback server that limits requests and tokens. Run from bench/, after `npm install`:
//   npm run bulk -- burst [--rows 5000] [--contenders llmethod,ai-sdk,ai-sdk:10,langchain]
//   npm run bulk -- map [--rows 100000]
//   npm run bulk -- workers [--rows 100000] [--requests 200] [--per-ms 1000]      (needs redis-server)
import { fork, type ChildProcess } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseArgs } from "node:util";
import { kill, Redis } from "../../test/redis/redis";
import type { Limits } from "../../test/support/limited";
import type { Task } from "./child";
import { LATENCY_MS, startServer, tokensOf } from "./server";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rows: { type: "string" },
    contenders: { type: "string", default: "llmethod,ai-sdk,ai-sdk:10,langchain" },
    requests: { type: "string", default: "200" },
    "per-ms": { type: "string", default: "1000" },
  },
});
const round = (value: number, digits = 2): number => Number(value.toFixed(digits));

type Report = Record<string, number>;

function start(
  task: Task,
  onProgress?: (progress: Report) => void,
): { child: ChildProcess; result: Promise<Report | undefined> } {
  const child = fork(path.join(__dirname, "child.ts"), [JSON.stringify(task)], {
    execArgv: [...process.execArgv, "--expose-gc"],
  });
  const result = new Promise<Report | undefined>((resolve) => {
    child.on("message", (message: Report & { result?: Report }) =>
      message.result ? resolve(message.result) : onProgress?.(message),
    );
    child.on("exit", () => resolve(undefined));
  });
  return { child, result };
}

/** All the calls at once, by `Promise.all`. */
async function burst(): Promise<void> {
  const rows = Number(values.rows ?? 5000);
  const tokens = Array.from({ length: rows }, (_, n) => tokensOf(n)).reduce((sum, each) => sum + each);
  const servers: Record<string, Limits> = {
    "requests, headers": { requests: 80, tokens: 30_000, perMs: 1000, headers: "openai" },
    "requests, no headers": { requests: 80, tokens: 30_000, perMs: 1000 },
    "tokens, headers": { requests: 120, tokens: 22_000, perMs: 1000, headers: "openai" },
    "tokens, no headers": { requests: 120, tokens: 22_000, perMs: 1000 },
  };
  const table: object[] = [];
  for (const contender of values.contenders.split(",")) {
    for (const [limit, limits] of Object.entries(servers)) {
      const { baseURL, seen, close } = await startServer(limits);
      const { child, result } = start({ role: "burst", baseURL, rows, contender });
      const { lost, ms } = (await result)!;
      await kill(child);
      close();
      // The server's buckets start full.
      const idealMs =
        (Math.max(rows / limits.requests, tokens / limits.tokens!) - 1) * limits.perMs + LATENCY_MS;
      table.push({
        contender,
        limit,
        lost,
        "requests a call": round(seen.requests / rows),
        "time / ideal": round(ms / idealMs),
      });
      console.error(JSON.stringify(table.at(-1)));
    }
  }
  console.table(table);
}

/** Runs `map` to its end, killing its process at a quarter, a half and three quarters of the rows. */
async function killedMap(task: Omit<Task, "role">, accepted: { row: number }[]): Promise<object> {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "llmethod-bench-"));
  const heaps: number[] = [];
  let outcome: Report | undefined;
  for (const quarter of [1, 2, 3, Infinity]) {
    const { child, result } = start({ ...task, role: "map", folder }, ({ row, heapMb }) => {
      if (row > heaps.length * (task.rows / 20)) heaps.push(round(heapMb, 0));
      if (row >= (quarter * task.rows) / 4) setTimeout(() => child.kill("SIGKILL"), 30);
    });
    outcome = await result;
    await kill(child);
  }
  fs.rmSync(folder, { recursive: true });
  return {
    "rows right and in order": outcome?.right,
    "requests paid for again": accepted.length - new Set(accepted.map(({ row }) => row)).size,
    "heap in MB at each 5%": heaps.join(" "),
  };
}

async function map(): Promise<void> {
  const { baseURL, seen, close } = await startServer({
    requests: 800,
    tokens: 300_000,
    perMs: 1000,
    headers: "openai",
  });
  console.log(await killedMap({ baseURL, rows: Number(values.rows ?? 100_000) }, seen.accepted));
  close();
}

async function workers(): Promise<void> {
  const rows = Number(values.rows ?? 100_000);
  const [requests, perMs] = [Number(values.requests), Number(values["per-ms"])];
  const rateLimit = { requests, tokens: 300 * requests, perMs };
  const redis = new Redis();
  await redis.start();
  // This server refuses nothing, so that only the workers' own limit sets the pace.
  const { baseURL, seen, close } = await startServer(undefined);
  const task = { baseURL, rows, connection: redis.url };
  const started = [1, 2, 3, 4].map(() => start({ ...task, role: "worker", rateLimit }));
  try {
    await Promise.all(started.map(({ result }) => result));
    const report = await killedMap(task, seen.accepted);
    const { accepted } = seen;
    const most = { requests: 0, tokens: 0, windowsOver: 0 };
    let [first, tokens] = [0, 0];
    for (const [last, { at, row }] of accepted.entries()) {
      tokens += tokensOf(row);
      for (; accepted[first].at <= at - perMs; first++) tokens -= tokensOf(accepted[first].row);
      most.requests = Math.max(most.requests, last - first + 1);
      most.tokens = Math.max(most.tokens, tokens);
      if (last - first + 1 > requests || tokens > rateLimit.tokens) most.windowsOver++;
    }
    // The first window's worth may go at once.
    const used = ((accepted.length - requests) / (accepted.at(-1)!.at - accepted[0].at)) * (perMs / requests);
    console.log({
      ...report,
      rateLimit,
      "share of the limit used": round(used, 3),
      "most in any window, as they arrived": most,
    });
  } finally {
    await Promise.all(started.map(({ child }) => kill(child)));
    close();
    await redis.remove();
  }
}

const bench = { burst, map, workers }[positionals[0]];
if (!bench) throw new Error("Name a bench: burst, map or workers.");
console.log(`Node ${process.version}, ${os.cpus().length} × ${os.cpus()[0].model}`);
void bench();
