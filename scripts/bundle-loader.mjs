import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { build } from "esbuild";
import writeFileAtomic from "write-file-atomic";

export const root = path.resolve(import.meta.dirname, "..");
export const output = path.join(root, "dist/transformer");

const leaveCompiler = {
  name: "leave-compiler",
  setup: (bundler) =>
    bundler.onResolve({ filter: /\/compile$/ }, () => ({ path: "../compile/compile", external: true })),
};

/** Much of a warm start is the finding and opening of our files, on each of two threads before Node 22.15. */
export async function bundleLoader(compilerId) {
  write("cache/build-id.js", `exports.BUILD_ID = "${hashOfSources(compilerId)}";\n`);
  const [transform, hooks] = await Promise.all(["compile/transform.js", "hosts/node-import.js"].map(bundle));
  write("compile/transform.js", transform);
  // An ES module, because to import CommonJS the hooks' thread would first have to start Node's lexer.
  write(
    "hosts/node-import.mjs",
    `import { createRequire } from "node:module";
const require = createRequire(import.meta.url), exports = {};
(() => {\n${hooks}})();
export const { resolve, load } = exports;\n`,
  );
}

export function write(name, content) {
  const file = path.join(output, name);
  const bytes = Buffer.from(content);
  if (!fs.existsSync(file) || !bytes.equals(fs.readFileSync(file)))
    writeFileAtomic.sync(file, bytes, { fsync: false });
}

/** One of tsc's files with all that it needs, except the compiler. */
async function bundle(name) {
  const { outputFiles } = await build({
    entryPoints: [path.join(output, name)],
    absWorkingDir: output,
    bundle: true,
    platform: "node",
    target: "node20",
    plugins: [leaveCompiler],
    write: false,
  });
  return outputFiles[0].text;
}

/** The analyser runs some of lib/, and reads its declarations. */
function hashOfSources(compilerId) {
  const hash = createHash("sha256").update(compilerId);
  for (const folder of ["lib", "transformer"]) {
    const names = fs
      .readdirSync(path.join(root, folder), { recursive: true })
      .filter((name) => name.endsWith(".ts"));
    for (const name of names.sort()) hash.update(name).update(fs.readFileSync(path.join(root, folder, name)));
  }
  return hash.digest("hex").slice(0, 32);
}
