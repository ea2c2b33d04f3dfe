import { createServer } from "node:http";

/** Serves on a free port, tells the parent which, and answers each of its messages with the CPU time so far. */
export function listen(listener) {
  const server = createServer(listener);
  server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }, () => process.send(server.address().port));
  process.on("message", () => {
    const { user, system } = process.cpuUsage();
    process.send((user + system) / 1000);
  });
  process.on("disconnect", () => process.exit());
}
