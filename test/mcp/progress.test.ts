import { defineTool, type RunEvent } from "llmethod";
import { connect, serve } from "llmethod/mcp";
import { tick } from "../support/runs";
import { hear } from "./hear";

test("a served tool's progress becomes events in the run that calls it, and always rises", async () => {
  const work = defineTool({
    name: "work",
    async run(_, context) {
      for (const data of ["Reading.", { progress: 5, total: 10 }, { progress: 2, total: 10 }, { page: 7 }]) {
        context.progress(data);
        await tick();
      }
    },
  });
  const served = await serve(work, { port: 0 });
  const server = await connect(served.url!);
  const seen: unknown[] = [];
  const onEvent = (event: RunEvent) => event.type === "progress" && seen.push(event.data);
  await hear(server, [{ name: "work" }], { onEvent }).finally(() => server.close().then(served.close));
  expect(seen).toEqual([
    { progress: 1, message: "Reading." },
    { progress: 5, total: 10 },
    { progress: 6 },
    { progress: 7, message: '{"page":7}' },
  ]);
});
