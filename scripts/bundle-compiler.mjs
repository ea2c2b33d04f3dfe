import { createHash } from "node:crypto";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { bundleLoader, output, root, write } from "./bundle-loader.mjs";

const require = createRequire(import.meta.url);
const entry = path.join(root, "transformer/compiler.ts");

/** Bundles the packages that transformer/compiler.ts exports, replaces tsc's output for it, and bundles the loader. */
export async function bundleCompiler() {
  const id = hashOfInputs();
  const bundle = path.join(output, "compiler.bundle.js");
  if (!textOf(bundle).startsWith(`// ${id}`)) await writeBundle(id);

  // In the bundle, each of the compiler's members is behind a chain of getters.
  const loader = `const bundle = require("./cache/code-cache").loadWithCodeCache(require.resolve("./compiler.bundle.js"), "${id}");
module.exports = { ...bundle, ts: { ...bundle.ts } };\n`;
  write("compiler.js", loader);
  await bundleLoader(id);
}

function textOf(file) {
  return fs.existsSync(file) ? fs.readFileSync(file, "latin1") : "";
}

async function writeBundle(id) {
  const { outputFiles, metafile } = await require("esbuild").build({
    entryPoints: [entry],
    absWorkingDir: root,
    bundle: true,
    platform: "node",
    target: "node20",
    minifyWhitespace: true,
    legalComments: "none",
    banner: {
      js: `// ${id} Licences: compiler.LICENSE.txt\n(function (exports, require, module, __filename, __dirname) {`,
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
      name,
      fs.readFileSync(path.join(libs, name), "utf8").replace(/^[ \t]*\/\*\*[^]*?\*\/\s*?\n?/gm, ""),
    );
  }
  write(
    "compiler.LICENSE.txt",
    `The lib.*.d.ts files are TypeScript's, with their doc comments removed.\n\n${notices(Object.keys(metafile.inputs))}`,
  );
  write("compiler.bundle.js", outputFiles[0].contents);
}

function hashOfInputs() {
  const packages = ["typescript", "typescript-json-schema"].map((name) =>
    require.resolve(`${name}/package.json`),
  );
  const hash = createHash("sha256");
  for (const file of [entry, import.meta.filename, ...packages]) hash.update(fs.readFileSync(file));
  return hash.digest("hex");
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
