// Runs a batch on a queue. In production the worker and the producer are separate programs.
// It uses REDIS_URL if that is set, and otherwise starts a redis-server of its own from PATH.
import { llm } from "llmethod";
import { remote, work } from "llmethod/queue";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import "./model";

class Reviews {
  /** Say how the customer feels. */
  @llm()
  async mood(review: string): Promise<"happy" | "unhappy"> {}
}

async function temporaryRedis(): Promise<{ path: string }> {
  const folder = mkdtempSync(join(tmpdir(), "redis-"));
  const path = join(folder, "socket");
  const server = spawn("redis-server", ["--port", "0", "--unixsocket", path, "--save", ""]);
  process.on("exit", () => {
    server.kill();
    rmSync(folder, { recursive: true, force: true });
  });
  await once(server, "spawn");
  for await (const log of server.stdout) if (/ready to accept/i.test(log)) break;
  server.stderr.destroy();
  server.unref();
  return { path };
}

async function main(): Promise<void> {
  const connection = process.env.REDIS_URL ?? (await temporaryRedis());
  const worker = work([new Reviews()], { connection, concurrency: 2 });
  // With a jobId, a producer that is started again collects what is done, and pays only for the rest.
  const reviews = remote(new Reviews(), { connection, jobId: (method, [review]) => review });
  try {
    const texts = ["I love it.", "It broke after a day.", "Best purchase this year."];
    console.table(await Promise.all(texts.map(async (text) => ({ text, mood: await reviews.mood(text) }))));
  } finally {
    await worker.close();
  }
}

void main();
