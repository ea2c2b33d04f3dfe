import { spawnSync } from "node:child_process";
import path from "node:path";
import { analyseAll } from "../transformer/analyser";
import { mightHaveDecorators } from "../transformer/analyser/precheck";
import { ts } from "../transformer/compiler";
import { isSuperseded, SUPERSEDED_CODES } from "../transformer/compile/superseded";
import { readSource } from "../transformer/files";
import type { Installed } from "./installed";

const PLACED = /^(.+?)\((\d+),(\d+)\): error TS(\d+):/;

/** The errors that TypeScript 7 finds in a project, as it words them, less those that ours supersede. */
export function nativeErrors(typescript: Installed, tsconfig: string): string[] {
  const args = [path.join(typescript.folder, "bin/tsc"), "-p", tsconfig, "--noEmit", "--pretty", "false"];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, {
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  if (status === 0) return [];
  // The further lines of an error are indented.
  const errors = stdout.split(/\r?\n(?! )/).filter((text) => /error TS\d+/.test(text));
  if (errors.length === 0) throw new Error(`TypeScript ${typescript.version} failed.\n${stdout}${stderr}`);

  const suspects = errors.flatMap((error) => {
    const [, file = "", line, column, code] = PLACED.exec(error) ?? [];
    const place = { error, file, line: Number(line), column: Number(column), code: Number(code) };
    return SUPERSEDED_CODES.has(place.code) ? place : [];
  });
  const files = [...new Set(suspects.map(({ file }) => file))]
    .map((file) => ({ file, text: readSource(file) }))
    .filter(({ text }) => mightHaveDecorators(text));
  const known = new Map(
    analyseAll(files, tsconfig).map((analysis, index) => {
      const { file, text } = files[index]!;
      return [
        file,
        { analysis, lineStarts: ts.createSourceFile(file, text, ts.ScriptTarget.Latest).getLineStarts() },
      ];
    }),
  );

  const expected = suspects.filter(({ file, line, column, code }) => {
    const found = known.get(file);
    return found && isSuperseded(found.analysis, code, found.lineStarts[line - 1]! + column - 1);
  });
  const hidden = new Set(expected.map(({ error }) => error));
  return errors.filter((error) => !hidden.has(error));
}
