/* global Bun */
import llmethod from "llmethod/unplugin";

await Bun.build({
  entrypoints: ["app/main.ts"],
  outdir: "bundled",
  target: "bun",
  minify: true,
  plugins: [llmethod.bun()],
});
