// An ESLint plugin. Published rules against circular imports skip `import type` and lazy `require` calls.
import fs from "node:fs";
import path from "node:path";
import ts from "typescript";
import { inRepository, root, sourceOf } from "../build/files.mjs";
import { layerProblem } from "./layers.mjs";

/** The source files that a text imports in any form, with the position of each specifier. */
function importsIn(text, importer) {
  return ts.preProcessFile(text, true, true).importedFiles.flatMap(({ fileName, pos }) => {
    const file = fileName.startsWith(".") && sourceOf(fileName, importer);
    return file ? { file, position: pos } : [];
  });
}

const known = new Map();

/** The files that a file on disk imports. An editor keeps the linter running, so an edit must be noticed. */
function importedBy(file) {
  const absolute = path.join(root, file);
  const { mtimeMs } = fs.statSync(absolute, { throwIfNoEntry: false }) ?? {};
  if (mtimeMs === undefined) return [];
  if (known.get(file)?.mtimeMs !== mtimeMs) {
    const files = importsIn(fs.readFileSync(absolute, "utf8"), file).map((found) => found.file);
    known.set(file, { mtimeMs, files });
  }
  return known.get(file).files;
}

/** The shortest chain of imports from `start` to `goal`, if there is one. */
function chainBetween(start, goal) {
  const chains = new Map([[start, [start]]]);
  for (const [file, chain] of chains) {
    if (file === goal) return chain;
    for (const next of importedBy(file)) if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  return undefined;
}

function cycleProblem(importer, file) {
  const chain = chainBetween(file, importer);
  return chain && `These files import each other in a circle: ${[importer, ...chain].join(" → ")}`;
}

/** A rule that reports each import for which `problemOf(importer, file)` gives a message. */
function ruleFor(problemOf) {
  return {
    meta: { type: "problem", schema: [] },
    create: ({ filename, sourceCode, report }) => ({
      Program() {
        const importer = inRepository(filename);
        for (const { file, position } of importsIn(sourceCode.text, importer)) {
          const message = problemOf(importer, file);
          if (message) report({ loc: sourceCode.getLocFromIndex(position), message });
        }
      },
    }),
  };
}

export default { rules: { "no-cycle": ruleFor(cycleProblem), layers: ruleFor(layerProblem) } };
