// Runs `next dev`, adds an augmentation that nothing imports, and prints the route's answer once that shows.
import next from "next";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";

const app = next({ dev: true, quiet: true });
await app.prepare();
const server = createServer(app.getRequestHandler()).listen(0, "127.0.0.1");
await once(server, "listening");
const report = async () => (await fetch(`http://127.0.0.1:${server.address().port}/sum`)).text();
await report();
writeFileSync("src/added.ts", readFileSync("../added.txt"));
for (let tries = 0; tries < 50 && !(await report()).includes("addedLater"); tries++) await setTimeout(200);
console.log(await report());
rmSync("src/added.ts");
process.exit();
