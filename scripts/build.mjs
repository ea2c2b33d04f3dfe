// Builds dist/. It checks no types (`npm run typecheck` does), and returns at once if no source has changed.
import { hashOf, readText, remove, sourcesIn, write } from "./build/files.mjs";
import { writePriceTable } from "./build/price-table.mjs";

const RECORD = "dist/.build.json";
const OUTPUT_ENDINGS = [".js", ".js.map", ".mjs", ".mjs.map", ".d.ts"];

writePriceTable();

const manifest = JSON.parse(readText("package.json"));
const sources = ["lib", "transformer", "cli"].flatMap((folder) => sourcesIn(folder, ".ts"));
const hashes = Object.fromEntries(sources.map((file) => [file, hashOf(readText(file))]));
const tools = ["typescript", "typescript-json-schema", "esbuild"].map(
  (name) => manifest.devDependencies[name],
);
const settings = ["tsconfig.json", "scripts/build.mjs", ...sourcesIn("scripts/build", ".mjs")].map(readText);
const record = { tooling: hashOf(...tools, ...settings), hashes, exports: manifest.exports };

const saved = readText(RECORD);
if (saved !== JSON.stringify(record)) {
  await build(saved ? JSON.parse(saved) : { hashes: {} });
  write(RECORD, JSON.stringify(record));
}

async function build(previous) {
  const [{ buildCommonJs }, { bundleCompiler }, { writeDeclarations }, entries, { buildModules }] =
    await Promise.all(
      ["commonjs", "compiler", "declarations", "exports", "modules"].map(
        (name) => import(`./build/${name}.mjs`),
      ),
    );
  entries.checkExports(manifest.exports, sources);
  // If this build fails halfway, the next must not take its files for the previous build's.
  remove(RECORD);

  const removed = Object.keys(previous.hashes).filter((file) => !hashes[file]);
  for (const file of removed) {
    for (const ending of OUTPUT_ENDINGS) remove(`dist/${file.replace(/\.ts$/, ending)}`);
  }
  const known = previous.tooling === record.tooling ? previous.hashes : {};
  const changed = sources.filter((file) => known[file] !== hashes[file]);
  // When a.ts becomes a/index.ts, the ES modules that import it change too.
  const modules = (removed.length > 0 ? sources : changed).filter((file) => file.startsWith("lib/"));

  // The analyser runs some of lib/ and reads its declarations, so cached analyses depend on both folders.
  const analyserInputs = sources.filter((file) => !file.startsWith("cli/")).map((file) => hashes[file]);
  const buildId = hashOf(...tools, ...analyserInputs);
  await Promise.all([buildCommonJs(sources, buildId), bundleCompiler(), buildModules(modules)]);
  writeDeclarations(changed.filter((file) => !file.startsWith("cli/")));
  entries.declareModuleEntries(manifest.exports);
}
