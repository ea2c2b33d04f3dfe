// These are the settings with which Wrangler bundles a worker.
import { build } from "esbuild";
import llmethod from "llmethod/unplugin";

await build({
  entryPoints: ["app/worker.ts"],
  outdir: "bundled",
  bundle: true,
  format: "esm",
  conditions: ["workerd", "worker", "browser"],
  plugins: [llmethod.esbuild()],
});
