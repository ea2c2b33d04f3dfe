// Run as a program by crowd.test.ts: anything left behind would keep it from exiting.
import { getEventListeners } from "node:events";
import { llm, tool, withOptions, type Run } from "llmethod";

class Echo {
  @tool({ timeoutMs: 600_000 })
  double(id: number): number {
    return id * 2;
  }
  @llm()
  echo(id: number): Run<number> {}
}

async function main() {
  const { signal } = new AbortController();
  const view = withOptions(new Echo(), {
    model: "openai:test",
    baseURL: process.argv[2],
    signal,
    timeoutMs: 600_000,
  });
  const results = await Promise.all(
    Array.from({ length: 1000 }, async (_, id) => {
      const run = view.echo(id);
      if (id % 10 !== 3) return run;
      // The server never finishes these.
      for await (const event of run.events()) if (event.type === "text") run.abort();
    }).map((result) => result.catch((error) => error.code)),
  );
  // A server has a second in which to close a response after its last event.
  await new Promise((resolve) => setTimeout(resolve, 1100));
  const alive = process.getActiveResourcesInfo().filter((name) => name === "Timeout");
  console.log(JSON.stringify({ results, alive, listeners: getEventListeners(signal, "abort").length }));
}

void main();
