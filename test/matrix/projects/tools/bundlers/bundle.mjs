// `node bundle.mjs BUNDLER` builds out/BUNDLER.first.cjs in watch mode. It then edits the type that the class
// imports, and keeps the bundle that follows as out/BUNDLER.edited.cjs. It ends when a rebuild for another file
// has taken in a new augmentation.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import llmethod from "llmethod/unplugin";

const name = process.argv[2];
const entry = resolve("src/main.ts");
const outfile = resolve(`out/${name}.cjs`);

function fail(problem) {
  console.error(problem);
  process.exit(1);
}

async function webpack(rule) {
  const { default: compile } = await import("webpack");
  const config = {
    mode: "production",
    target: "node20",
    entry,
    output: { path: resolve("out"), filename: `${name}.cjs` },
    resolve: { extensionAlias: { ".js": [".ts", ".js"] } },
    module: { rules: [{ test: /\.ts$/, ...rule }] },
    plugins: [llmethod.webpack()],
    watch: true,
  };
  compile(
    config,
    (error, stats) => (error || stats.hasErrors()) && fail(error ?? stats.toString("errors-only")),
  );
}

/** Each starts to watch. */
const bundlers = {
  async esbuild() {
    const { context } = await import("esbuild");
    const options = { entryPoints: [entry], outfile, bundle: true, minify: true, platform: "node" };
    const watcher = await context({ ...options, plugins: [llmethod.esbuild()] });
    await watcher.watch();
  },
  webpack: () => webpack({ loader: "ts-loader" }),
  async rollup() {
    const { watch } = await import("rollup");
    const { default: typescript } = await import("@rollup/plugin-typescript");
    watch({
      input: entry,
      external: /^llmethod/,
      output: { file: outfile, format: "cjs" },
      plugins: [llmethod.rollup(), typescript()],
    }).on("event", (event) => event.code === "ERROR" && fail(event.error));
  },
};

async function bundleHolds(text) {
  while (!existsSync(outfile) || !readFileSync(outfile, "utf8").includes(text)) await setTimeout(200);
  await setTimeout(200);
}

const types = readFileSync("src/types.ts", "utf8");
const main = readFileSync(entry, "utf8");
process.on("exit", () => {
  writeFileSync("src/types.ts", types);
  writeFileSync(entry, main);
  rmSync("src/added.ts", { force: true });
});
void setTimeout(200_000).then(() => fail("The bundle never got the text."));
await bundlers[name]();
await bundleHolds("The total");
writeFileSync(`out/${name}.first.cjs`, readFileSync(outfile));
writeFileSync("src/types.ts", types.replace("The total", "The edited total"));
await bundleHolds("The edited total");
writeFileSync(`out/${name}.edited.cjs`, readFileSync(outfile));
writeFileSync("src/added.ts", readFileSync("../added.txt"));
writeFileSync(entry, `${main}\n// Edited.\n`);
await bundleHolds("addedLater");
process.exit();
