import path from "node:path";
import type * as Analyser from "./analyser";
import { inserter } from "./analyser/emit";
import { mightHaveDecorators } from "./analyser/precheck";
import { hash } from "./cache-file";
import type { ts as TypeScript } from "./compiler";
import { isSuperseded } from "./superseded";
import { touchWhenStale } from "./touch";
import { isFile } from "./transform";

/** The code of our own compile errors, clear of the compiler's. */
const PROBLEM_CODE = 770001;

/** Our own declarations, on which every signature rests. */
const OWN_FILES = path.dirname(__dirname) + path.sep;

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
  const analyses = analyseProgram(target);
  const unlisted = unlistedSources(target, analyses);
  if (target.getCompilerOptions().watch) watchUnseen(target, analyses, unlisted);
  if (analyses.size === 0) return program;

  mendDiagnostics(target, analyses, ts);
  if (unlisted.length > 0) neverSkipInBuildMode(target);
  const insert = inserter(ts, ({ fileName }) => analyses.get(fileName));
  const { emit } = target;
  target.emit = (file, write, cancellation, onlyDeclarations, transformers, ...rest: unknown[]) => {
    const all = { ...transformers, before: [insert, ...(transformers?.before ?? [])] };
    return emit(file, write, cancellation, onlyDeclarations, all, ...(rest as []));
  };
  return program;
}

function analyseProgram(program: TypeScript.Program): Analyses {
  const sources = program
    .getSourceFiles()
    .filter((file) => !file.isDeclarationFile && /\.[cm]?tsx?$/.test(file.fileName))
    .filter((file) => !program.isSourceFileFromExternalLibrary(file) && mightHaveDecorators(file.text));
  if (sources.length === 0) return new Map();

  const analyses = analyser().analyseAll(
    sources.map(({ fileName, text }) => ({ file: fileName, text })),
    program.getCompilerOptions().configFilePath as string | undefined,
  );
  sources.forEach((source, index) => addToVersion(source, analyses[index]!));
  return new Map(sources.map(({ fileName }, index) => [fileName, analyses[index]!]));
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

/** The files that signatures rest on and the tsconfig does not list. `tsc -b` looks only at those that it does. */
function unlistedSources(program: TypeScript.Program, analyses: Analyses): string[] {
  const listed = new Set(program.getRootFileNames());
  const dependencies = [...analyses.values()].flatMap(({ methods, problems, dependencies }) =>
    methods.length + problems.length > 0 ? dependencies : [],
  );
  return [...new Set(dependencies)].filter(
    (file) =>
      /\.[cm]?[jt]sx?$/.test(file) &&
      !listed.has(file) &&
      !path.resolve(file).startsWith(OWN_FILES) &&
      isFile(file),
  );
}

/** The compiler watches the declarations of a referenced project, but signatures are read from its source. */
function watchUnseen(program: TypeScript.Program, analyses: Analyses, unlisted: string[]): void {
  const tsconfig = program.getCompilerOptions().configFilePath as string | undefined;
  const sources = [...analyses.keys()].map((file) => ({ file, text: program.getSourceFile(file)!.text }));
  const watched = unlisted.filter((file) => !file.includes("/node_modules/"));
  touchWhenStale(tsconfig, watched, () => {
    const now = analyser().analyseAll(sources, tsconfig);
    return sources.flatMap(({ file }, index) =>
      digestOf(now[index]!) === digestOf(analyses.get(file)!) ? [] : file,
    );
  });
}

function analyser(): typeof Analyser {
  return require("./analyser") as typeof Analyser;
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

function mendDiagnostics(program: TypeScript.Program, analyses: Analyses, ts: typeof TypeScript): void {
  const isExpected = ({ file, code, start }: TypeScript.Diagnostic): boolean => {
    const analysis = file && analyses.get(file.fileName);
    return analysis !== undefined && isSuperseded(analysis, code, start ?? -1);
  };
  const problemsIn = (name: string): TypeScript.Diagnostic[] =>
    (analyses.get(name)?.problems ?? []).map(({ start, length, message }) => ({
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
      ...(file ? [file.fileName] : [...analyses.keys()]).flatMap(problemsIn),
    ];
  }
}

export = transformProgram;
