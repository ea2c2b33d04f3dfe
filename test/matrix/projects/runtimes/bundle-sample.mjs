// Bundles sample.ts, which the test copies from the README, and prints each input's share of the bundle.
import { build } from "esbuild";
import llmethod from "llmethod/unplugin";

const outfile = "bundled/sample.js";
const { metafile } = await build({
  entryPoints: ["sample.ts"],
  outfile,
  bundle: true,
  minify: true,
  platform: "node",
  format: "esm",
  metafile: true,
  plugins: [llmethod.esbuild()],
});
console.log(JSON.stringify(metafile.outputs[outfile]));
