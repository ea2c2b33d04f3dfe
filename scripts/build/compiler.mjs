import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { hashOf, readText, root, write } from "./files.mjs";

const require = createRequire(import.meta.url);
const ENTRY = "transformer/compiler.ts";
const BUNDLED = ["typescript", "typescript-json-schema", "cjs-module-lexer"];
const OUTPUT = "dist/transformer";

/** Bundles the packages that transformer/compiler.ts exports, and writes the module that loads the bundle. */
export async function bundleCompiler() {
  const manifests = BUNDLED.map((name) => `node_modules/${name}/package.json`);
  const id = hashOf(...[ENTRY, "scripts/build/compiler.mjs", ...manifests].map(readText));
  // In the bundle, each of the compiler's members is behind a chain of getters, so the loader copies them out.
  const loader = `const bundle = require("./cache/code-cache").loadWithCodeCache(require.resolve("./compiler.bundle.js"), "${id}");
module.exports = { ...bundle, ts: { ...bundle.ts } };\n`;
  if (readText(`${OUTPUT}/compiler.js`) === loader) return;
  await writeBundle();
  write(`${OUTPUT}/compiler.js`, loader);
}

async function writeBundle() {
  const { outputFiles, metafile } = await require("esbuild").build({
    entryPoints: [ENTRY],
    absWorkingDir: root,
    bundle: true,
    platform: "node",
    target: "node20",
    minifyWhitespace: true,
    legalComments: "none",
    banner: {
      js: `// Licences: compiler.LICENSE.txt\n(function (exports, require, module, __filename, __dirname) {`,
    },
    footer: { js: "})" },
    // typescript-json-schema would bring an older compiler, whose flags have other values.
    alias: { typescript: require.resolve("typescript") },
    // Only its command line uses these.
    plugins: [leaveOut(/^(glob|ts-node\/register|source-map-support)$/)],
    metafile: true,
    write: false,
  });

  const libs = path.dirname(require.resolve("typescript"));
  for (const name of fs.readdirSync(libs).filter((name) => /^lib\..*d\.ts$/.test(name))) {
    // Their doc comments are most of their size, and only an editor shows them.
    write(
      `${OUTPUT}/${name}`,
      fs.readFileSync(path.join(libs, name), "utf8").replace(/^[ \t]*\/\*\*[^]*?\*\/\s*?\n?/gm, ""),
    );
  }
  write(
    `${OUTPUT}/compiler.LICENSE.txt`,
    `The lib.*.d.ts files are TypeScript's, with their doc comments removed.\n\n${notices(Object.keys(metafile.inputs))}`,
  );
  write(`${OUTPUT}/compiler.bundle.js`, outputFiles[0].text);
}

function leaveOut(filter) {
  return {
    name: "leave-out",
    setup(build) {
      build.onResolve({ filter }, ({ path }) => ({ path, namespace: "left-out" }));
      build.onLoad({ filter: /^/, namespace: "left-out" }, () => ({ contents: "module.exports = {};" }));
    },
  };
}

function notices(inputs) {
  const folders = new Set(inputs.flatMap((file) => file.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  return [...folders]
    .map((folder) => path.resolve(root, folder))
    .flatMap((folder) =>
      fs
        .readdirSync(folder)
        .filter((name) => /^(licen[cs]e|ThirdPartyNotice)/i.test(name))
        .map((name) => `== ${path.basename(folder)} ==\n\n${fs.readFileSync(path.join(folder, name))}`),
    )
    .join("\n\n");
}
