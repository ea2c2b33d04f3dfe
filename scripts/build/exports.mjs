import { readText, sourceOf, specifierOf, write } from "./files.mjs";

/** The entries of package.json's `exports` that lead into lib/, each with its path less the ending: "lib/mcp/index". */
function libraryEntries(exports) {
  return Object.entries(exports).flatMap(([name, entry]) => {
    const stem = /^\.\/dist\/(lib\/.*)\.m?js$/.exec(entry.default)?.[1];
    return stem ? { name, entry, stem } : [];
  });
}

/**
 * The order of an entry's conditions keeps a program to one copy of the library, however it mixes `import` and
 * `require`: a bundler matches `module` for both, and Node, Bun and Deno match `node` for both. TypeScript finds the
 * declarations beside whichever file it matches.
 */
export function checkExports(exports, sources) {
  for (const { name, entry, stem } of libraryEntries(exports)) {
    if (!sources.includes(`${stem}.ts`)) throw new Error(`"${name}" in exports has no source: ${stem}.ts`);
    const [esm, commonjs] = [`./dist/${stem}.mjs`, `./dist/${stem}.js`];
    const expected = JSON.stringify(
      { module: esm, node: commonjs, require: commonjs, default: esm },
      null,
      2,
    );
    if (JSON.stringify({ ...entry, types: undefined }, null, 2) !== expected) {
      throw new Error(`Write this in package.json's exports:\n"${name}": ${expected}`);
    }
  }
}

/** Gives each entry a .d.mts. It imports the same declarations as the .d.ts, so both formats have the same types. */
export function declareModuleEntries(exports) {
  for (const { stem } of libraryEntries(exports)) {
    const withEnding = (specifier) => specifierOf(sourceOf(specifier, stem), stem).replace(/\.ts$/, ".js");
    const text = readText(`dist/${stem}.d.ts`).replace(/(?<=(?:from |import\()")\.[^"]*/g, withEnding);
    write(`dist/${stem}.d.mts`, text);
  }
}
