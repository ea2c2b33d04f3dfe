// `node --import llmethod/register app.ts`, or `bun --preload llmethod/register app.ts`
import Module from "node:module";
import { pathToFileURL } from "node:url";
import { hookRequire } from "./node-require";

/** Since Node 22.15. It needs no thread. */
const { registerHooks } = Module as { registerHooks?: (hooks: object) => void };

const { Bun } = globalThis as { Bun?: { plugin(plugin: object): void } };

if (Bun) {
  Bun.plugin((require("./esbuild") as typeof import("./esbuild")).bunPlugin());
} else {
  process.setSourceMapsEnabled(true);
  hookRequire();
  if (registerHooks) registerHooks(require("./node-import") as object);
  else Module.register("./node-import.mjs", pathToFileURL(__filename));
}
