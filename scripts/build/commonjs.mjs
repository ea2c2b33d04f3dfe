// The CommonJS output, which Node loads for `import` and `require` alike. It has a .js file for each source.
import { build } from "esbuild";
import { inRepository, root, sourceOf, specifierOf, write } from "./files.mjs";

const CORE = "dist/lib/core.js";
const TRANSFORM = "transformer/compile/transform.ts";
const HOOKS = "transformer/hosts/node-import.ts";

const outputOf = (source) => `dist/${source.replace(/\.ts$/, ".js")}`;

/** The package ships lib/, so the maps need not repeat it. */
const WITH_MAPS = { sourcemap: true, sourcesContent: false };

export async function buildCommonJs(sources, buildId) {
  const define = { HASH_OF_SOURCES: JSON.stringify(buildId) };
  const inCore = await bundleCore();
  const library = sources.filter((file) => file.startsWith("lib/") && !inCore.includes(file));
  // bundleCompiler writes the output of compiler.ts.
  const toolchain = sources.filter(
    (file) => !file.startsWith("lib/") && ![TRANSFORM, "transformer/compiler.ts"].includes(file),
  );
  const eachFile = { outdir: "dist", outbase: "." };
  const results = await Promise.all([
    compile({ ...eachFile, ...WITH_MAPS, entryPoints: library }),
    compile({ ...eachFile, define, entryPoints: toolchain }),
    ...bundleLoader(define),
  ]);
  results.forEach(save);
}

function compile(options) {
  const shared = { absWorkingDir: root, platform: "node", target: "node20", format: "cjs" };
  return build({ ...shared, write: false, logLevel: "error", ...options });
}

function save({ outputFiles }) {
  for (const { path, text } of outputFiles) write(inRepository(path), text);
}

/** Bundles static imports. A file that the source loads on first use, with `require`, stays a file of its own. */
function bundle(outfile, options) {
  const leaveLazy = ({ kind, importer, path }) => {
    if (kind !== "require-call" || !importer.endsWith(".ts")) return undefined;
    const source = sourceOf(path, inRepository(importer));
    return source && { path: specifierOf(outputOf(source), outfile), external: true };
  };
  const plugins = [
    { name: "leave-lazy", setup: (bundler) => bundler.onResolve({ filter: /^\./ }, leaveLazy) },
  ];
  return compile({ bundle: true, packages: "external", outfile, plugins, ...options });
}

/**
 * Finding and opening a hundred files would be most of the cost of importing the package. So all that the main
 * entry imports goes into one file, and each of those modules is replaced by a line that leads there. The other
 * entries then share the same instances, and a module still runs only when it is first required.
 */
async function bundleCore() {
  const index = await bundle(CORE, { entryPoints: ["lib/index.ts"], metafile: true });
  const sources = Object.keys(index.metafile.inputs).filter((file) => file.endsWith(".ts"));
  const contents = sources.map((file) => `exports["${file}"] = () => require("./${file}");`).join("\n");
  const core = await bundle(CORE, {
    ...WITH_MAPS,
    banner: { js: '"use strict";' },
    stdin: { contents, resolveDir: root },
    // As a literal, each of these costs half a millisecond when the file is parsed, used or not.
    supported: { "regexp-unicode-property-escapes": false },
  });
  save(core);

  // Node finds the names of a CommonJS module for ES importers by reading this annotation.
  const [annotation] = index.outputFiles[0].text.match(/^0 && \(module\.exports = [^]*/m);
  for (const file of sources) {
    const line = `module.exports = require("${specifierOf(CORE, outputOf(file))}")["${file}"]();\n`;
    write(outputOf(file), file === "lib/index.ts" ? line + annotation : line);
  }
  return sources;
}

/** Much of the loader's warm start is finding and opening our files, on each of two threads before Node 22.15. */
function bundleLoader(define) {
  // The hooks are an ES module, because to import CommonJS their thread would first have to start Node's lexer.
  const asModule = {
    banner: {
      js: `import { createRequire } from "node:module";
const require = createRequire(import.meta.url), module = {};
(() => {`,
    },
    footer: { js: "})();\nexport const { resolve, load } = module.exports;" },
  };
  return [
    bundle(outputOf(TRANSFORM), { define, entryPoints: [TRANSFORM] }),
    bundle(outputOf(HOOKS).replace(/js$/, "mjs"), { define, entryPoints: [HOOKS], ...asModule }),
  ];
}
