import type * as Analyser from "../analyser";
import { inserters } from "../analyser/emit";
import { isOwn } from "../analyser/lean";
import { mightHaveDecorators } from "../analyser/precheck";
import { hash } from "../cache/cache-file";
import type { ts as TypeScript } from "../compiler";
import {
  analyse,
  analyseInBackground,
  analyseWithCache,
  type Analysed,
  type Sources,
} from "../compile/program-analysis";
import { isSuperseded } from "../compile/superseded";
import { touchWhenStale } from "./touch";
import { isFile } from "../files";

/** The code of our own compile errors, clear of the compiler's. */
const PROBLEM_CODE = 770001;

type Analyses = ReadonlyMap<string, Analyser.Analysis>;
type Diagnose = TypeScript.Program["getSemanticDiagnostics"];

/**
 * The ts-patch plugin: `{ "transform": "llmethod/transformer", "transformProgram": true }`. It changes the
 * program in place, so that it emits signatures, reports what cannot be compiled, and accepts empty bodies.
 */
function transformProgram<Program extends object>(
  program: Program,
  _host: unknown,
  _config: unknown,
  extras: { ts: object },
): Program {
  // Called as a source transformer, which gets one argument fewer.
  if (!extras)
    throw new Error('llmethod/transformer needs "transformProgram": true in its tsconfig.json entry.');
  const target = program as unknown as TypeScript.Program;
  const ts = extras.ts as typeof TypeScript;
  const files = sourcesOf(target);
  const sources = {
    texts: files.map(({ fileName, text }) => ({ file: fileName, text })),
    tsconfig: target.getCompilerOptions().configFilePath as string | undefined,
  };
  // Only a compiler that builds again gives its files versions. Any other checks types while we analyse.
  const rebuilds = target.getSourceFiles().some((file) => "version" in file && file.version !== undefined);
  const found = rebuilds ? prepareForRebuild(target, files, sources) : undefined;
  if (files.length === 0) return program;

  const wait = found ? () => found : analyseInBackground(sources);
  let known: Analyses | undefined;
  const analyses = (): Analyses =>
    (known ??= new Map(wait().analyses.map((analysis, index) => [files[index]!.fileName, analysis])));

  patchDiagnostics(target, analyses, ts);
  const ours = inserters(ts, ({ fileName }) => analyses().get(fileName));
  const { emit } = target;
  target.emit = (file, write, cancellation, onlyDeclarations, transformers, ...rest: unknown[]) => {
    const all = { ...transformers, before: [...ours, ...(transformers?.before ?? [])] };
    return emit(file, write, cancellation, onlyDeclarations, all, ...(rest as []));
  };
  return program;
}

function sourcesOf(program: TypeScript.Program): TypeScript.SourceFile[] {
  return program
    .getSourceFiles()
    .filter((file) => !file.isDeclarationFile && /\.[cm]?tsx?$/.test(file.fileName))
    .filter((file) => !program.isSourceFileFromExternalLibrary(file) && mightHaveDecorators(file.text));
}

/** For an incremental or watching compiler, which decides at once what it has to do again. */
function prepareForRebuild(
  program: TypeScript.Program,
  files: TypeScript.SourceFile[],
  sources: Sources,
): Analysed {
  const { watch } = program.getCompilerOptions();
  // While watching, the analyser keeps its program, which is quicker than the disk.
  const found = (watch ? analyse : analyseWithCache)(sources);
  files.forEach((file, index) => addToVersion(file, found.analyses[index]!));
  const unlisted = unlistedSources(program, found);
  if (unlisted.length > 0) neverSkipInBuildMode(program);
  if (watch) {
    // The compiler watches the declarations of a referenced project, but signatures are read from its source.
    const watched = unlisted.filter((file) => !file.includes("/node_modules/"));
    touchWhenStale(sources.tsconfig, watched, () => {
      const [before, now] = [found, analyse(sources)].map(({ analyses }) => analyses.map(digestOf));
      return sources.texts.filter((_, index) => before![index] !== now![index]).map(({ file }) => file);
    });
  }
  return found;
}

/**
 * An incremental build emits a file again only if it, or the declarations of what it imports, changed. A
 * signature depends on more than that (comments, initializers), so it is made part of the file's version.
 */
function addToVersion(source: object, analysis: Analyser.Analysis): void {
  const file = source as { version?: string };
  if (file.version === undefined) return;
  file.version = `${file.version.replace(/\+llmethod.*/, "")}+llmethod${digestOf(analysis)}`;
}

function digestOf({ insertions, problems, emptyBodies }: Analyser.Analysis): string {
  return hash(JSON.stringify([insertions, problems, emptyBodies]));
}

/** The files that signatures depend on and the tsconfig does not list. `tsc -b` looks only at those that it does. */
function unlistedSources(program: TypeScript.Program, { analyses, dependencies }: Analysed): string[] {
  if (analyses.every(({ insertions, problems }) => insertions.length + problems.length === 0)) return [];
  const listed = new Set(program.getRootFileNames());
  // Of JSON files, only those that are imported: the rest are settings.
  const isSource = (file: string): boolean =>
    /\.[cm]?[jt]sx?$/.test(file) ? isFile(file) : program.getSourceFile(file) !== undefined;
  return dependencies.filter((file) => !listed.has(file) && !isOwn(file) && isSource(file));
}

/**
 * `tsc -b` passes over a project when its own files and the declarations of those that it references are
 * unchanged. It does not if the build record says that a check is still to do, or, under `noCheck`, that
 * another version made it.
 */
function neverSkipInBuildMode(program: TypeScript.Program): void {
  const mark = program.getCompilerOptions().noCheck ? { version: "llmethod" } : { checkPending: true };
  let getBuildInfo: (() => object) | undefined;
  Object.defineProperty(program, "getBuildInfo", {
    configurable: true,
    set: (value) => (getBuildInfo = value),
    get: () => getBuildInfo && (() => ({ ...getBuildInfo!(), ...mark })),
  });
}

function patchDiagnostics(
  program: TypeScript.Program,
  analyses: () => Analyses,
  ts: typeof TypeScript,
): void {
  const isExpected = ({ file, code, start }: TypeScript.Diagnostic): boolean => {
    const analysis = file && analyses().get(file.fileName);
    return analysis !== undefined && isSuperseded(analysis, code, start ?? -1);
  };
  const problemsIn = (name: string): TypeScript.Diagnostic[] =>
    (analyses().get(name)?.problems ?? []).map(({ start, length, message }) => ({
      file: program.getSourceFile(name),
      start,
      length,
      messageText: message,
      category: ts.DiagnosticCategory.Error,
      code: PROBLEM_CODE,
    }));

  // Incremental and watching builds call the second.
  const methods = program as unknown as Record<string, Diagnose>;
  for (const name of ["getSemanticDiagnostics", "getBindAndCheckDiagnostics"]) {
    const diagnose = methods[name]!;
    methods[name] = (file, ...rest) => [
      ...diagnose(file, ...rest).filter((diagnostic) => !isExpected(diagnostic)),
      ...(file ? [file.fileName] : [...analyses().keys()]).flatMap(problemsIn),
    ];
  }
}

export = transformProgram;
