// The processes that run.ts starts and kills. Each gets its task as JSON, and sends back what it saw.
import { configure, llm, type RateLimit } from "llmethod";
import { map } from "llmethod/bulk";
import { remote, work } from "llmethod/queue";
import { fileStore } from "llmethod/store";
import { documentOf } from "./server";

export interface Task {
  role: "burst" | "map" | "worker";
  baseURL: string;
  rows: number;
  /** Such as `llmethod`, `ai-sdk`, or `ai-sdk:10` for ten retries. */
  contender?: string;
  folder?: string;
  connection?: string;
  rateLimit?: RateLimit;
}

class Reader {
  /** Give the document's id. */
  @llm()
  async read(document: string): Promise<{ id: number }> {}
}

const {
  role,
  baseURL,
  rows,
  contender = "",
  folder,
  connection,
  rateLimit,
} = JSON.parse(process.argv[2]) as Task;
configure({ model: "openai:bench", baseURL, apiKey: "key" });

async function burst(): Promise<object> {
  const [name, retries] = contender.split(":");
  const reader = new Reader();
  const call: (document: string) => Promise<{ id: number }> =
    name === "llmethod"
      ? (document) => reader.read(document)
      : await (await import("./peers.mjs")).peers[name](baseURL, retries ? Number(retries) : undefined);
  const began = performance.now();
  const right = await Promise.all(
    Array.from({ length: rows }, (_, n) =>
      call(documentOf(n)).then(
        ({ id }) => id === n,
        () => false,
      ),
    ),
  );
  return { lost: right.filter((each) => !each).length, ms: performance.now() - began };
}

function* documents(): Generator<[string]> {
  for (let n = 0; n < rows; n++) yield [documentOf(n)];
}

async function mapRows(): Promise<object> {
  const reader = connection ? remote(new Reader(), { connection }) : new Reader();
  let right = 0;
  for await (const { index, value } of map(reader, "read", documents(), {
    store: fileStore(folder!),
    id: "bench",
    progress: false,
  })) {
    if (index === right && value?.id === index) right++;
    if ((index + 1) % (rows / 20) > 0) continue;
    gc!();
    process.send!({ row: index + 1, heapMb: process.memoryUsage().heapUsed / 2 ** 20 });
  }
  const { user, system } = process.cpuUsage();
  return { right, cpuMs: (user + system) / 1000 };
}

async function worker(): Promise<object> {
  await work(new Reader(), { connection: connection!, concurrency: 50, rateLimit }).ready;
  return {};
}

process.on("disconnect", () => process.exit());
void { burst, map: mapRows, worker }[role]().then((result) => process.send!({ result }));
