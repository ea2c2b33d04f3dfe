/**
 * Checks the entries of package.json's `exports` that lead into lib/. The order of their conditions keeps a program
 * to one copy of the library, however it mixes `import` and `require`: a bundler matches `module` for both, and
 * Node, Bun and Deno match `node` for both.
 */
export function checkExports(exports, sources) {
  for (const [name, entry] of Object.entries(exports)) {
    const stem = /^\.\/dist\/(lib\/.*)\.d\.ts$/.exec(entry.types)?.[1];
    if (!stem) continue;
    if (!sources.includes(`${stem}.ts`)) throw new Error(`"${name}" in exports has no source: ${stem}.ts`);
    const [esm, commonjs] = [`./dist/${stem}.mjs`, `./dist/${stem}.js`];
    const expected = { types: entry.types, module: esm, node: commonjs, require: commonjs, default: esm };
    if (JSON.stringify(entry) !== JSON.stringify(expected)) {
      throw new Error(
        `Write this in package.json's exports:\n"${name}": ${JSON.stringify(expected, null, 2)}`,
      );
    }
  }
}
