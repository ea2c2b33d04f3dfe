import { createRequire } from "node:module";
import path from "node:path";
import { inRepository, readText, root, write } from "./files.mjs";

const ts = createRequire(import.meta.url)("typescript");

/**
 * Writes the .d.ts of each file. Most come from that file alone, which is quick. A file that exports something
 * whose type is inferred needs a program, with all that it imports.
 */
export function writeDeclarations(files) {
  const { options } = ts.parseJsonConfigFileContent(JSON.parse(readText("tsconfig.json")), ts.sys, root);
  const inferred = [];
  for (const file of files) {
    const { outputText, diagnostics } = ts.transpileDeclaration(readText(file), { fileName: file });
    if (diagnostics.length > 0) inferred.push(path.join(root, file));
    else write(`dist/${file.replace(/\.ts$/, ".d.ts")}`, outputText);
  }
  if (inferred.length === 0) return;

  const program = ts.createProgram(inferred, { ...options, noCheck: true, emitDeclarationOnly: true });
  for (const file of inferred) {
    const { diagnostics } = program.emit(program.getSourceFile(file), (name, text) =>
      write(inRepository(name), text),
    );
    if (diagnostics.length > 0) throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost({})));
  }
}
