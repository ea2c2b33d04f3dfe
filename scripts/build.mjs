import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { bundleCompiler } from "./bundle-compiler.mjs";
import { bundleCore } from "./bundle-core.mjs";
import { writePriceTable } from "./price-table.mjs";

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");

writePriceTable();
// `npm run typecheck` does the checking.
execFileSync(process.execPath, [tsc, "--noCheck"], { stdio: "inherit" });
await Promise.all([bundleCore(), bundleCompiler()]);
