// Serves the class, edits the type that it imports, and prints the report that shows the edit.
// It fails unless a new augmentation then shows too.
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { createServer } from "vite";

const server = await createServer({ logLevel: "error", server: { middlewareMode: true, ws: false } });
const report = async () => (await server.ssrLoadModule("/src/calculator.ts")).exercise();
const before = await report();
const edited = readFileSync("src/types.ts", "utf8").replace("The total", "The edited total");
while ((await report()) === before) {
  writeFileSync("src/types.ts", edited);
  await setTimeout(300);
}
const second = await report();
writeFileSync("src/added.ts", readFileSync("../added.txt"));
for (let tries = 0; !(await report()).includes("addedLater"); tries++) {
  if (tries > 100) throw new Error("The new augmentation never showed.");
  await setTimeout(200);
}
console.log(second);
await server.close();
