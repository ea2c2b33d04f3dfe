import path from "node:path";
import type * as TS from "typescript";
import type { Analysis } from "../analyser/analysis";
import { inserters } from "../analyser/emit";
import { Snapshot } from "../analyser/snapshot";
import { commonJsAdapter, hasTopLevelAwait } from "./commonjs";
import { CompileError } from "./compile-error";
import { ts } from "../compiler";
import type { SourceMap, TransformOptions } from "./types";

type Output = TransformOptions["output"];

export interface Emitted {
  code: string;
  names: string[];
  mappings: string;
  /** The one that was asked for, or `module` if CommonJS cannot express the file. */
  output: Output;
  dependencies: string[];
}

const { ModuleKind, ModuleResolutionKind, ScriptTarget, JsxEmit } = ts;

const MODULES: Record<Output, TS.CompilerOptions> = {
  // Node16 keeps `import()`, which can load an ES module.
  commonjs: { module: ModuleKind.Node16, moduleResolution: ModuleResolutionKind.Node16 },
  jest: { module: ModuleKind.CommonJS, moduleResolution: ModuleResolutionKind.Bundler },
  module: { module: ModuleKind.ESNext, moduleResolution: ModuleResolutionKind.Bundler },
  bundler: { module: ModuleKind.Preserve, moduleResolution: ModuleResolutionKind.Bundler },
};

/** The options of a project that change what its code does, or where its types are. */
const KEPT = [
  "experimentalDecorators",
  "emitDecoratorMetadata",
  "verbatimModuleSyntax",
  "strict",
  "strictNullChecks",
  "jsxFactory",
  "jsxFragmentFactory",
  "jsxImportSource",
  "baseUrl",
  "paths",
  "pathsBasePath",
  "customConditions",
];

/** One TypeScript file as JavaScript, with its analysis applied and decorators of either kind lowered. It checks no types. */
export function emit(
  file: string,
  text: string,
  output: Output,
  project: TS.CompilerOptions,
  analysis: Analysis | undefined,
): Emitted {
  const isModule = output === "module" || output === "bundler";
  const source = ts.createSourceFile(file, text, {
    languageVersion: ScriptTarget.Latest,
    impliedNodeFormat: isModule ? ModuleKind.ESNext : ModuleKind.CommonJS,
    jsDocParsingMode: ts.JSDocParsingMode.ParseNone,
    // Every file is a module. The type leaves out the field that this callback exists to set.
    setExternalModuleIndicator: (created) => Object.assign(created, { externalModuleIndicator: true }),
  });
  if (!isModule && hasTopLevelAwait(source)) return emit(file, text, "module", project, analysis);

  // Two things cannot be told from one file: what kind of type a decorated member has, and whether a name
  // that is exported again is a value.
  const needsLib = Boolean(project.emitDecoratorMetadata) && /@[\w$]+[(.\s]/.test(text);
  const isolated = project.isolatedModules || project.verbatimModuleSyntax;
  const needsImports = needsLib || (isModule && !isolated && source.statements.some(exportsByName));

  const options: TS.CompilerOptions = {
    ...Object.fromEntries(KEPT.map((name) => [name, project[name]])),
    ...MODULES[output],
    // The newest target that lowers decorators. Fields keep the meaning that the project's target gives them.
    target: ScriptTarget.ES2022,
    useDefineForClassFields: project.useDefineForClassFields ?? definesFields(project),
    jsx: output === "bundler" ? JsxEmit.Preserve : runnableJsx(project.jsx),
    esModuleInterop: true,
    preserveConstEnums: true,
    sourceMap: true,
    newLine: ts.NewLineKind.LineFeed,
    noCheck: true,
    types: [],
    isolatedModules: !needsImports,
    noResolve: !needsImports,
    ...(needsLib ? { lib: ["lib.es2022.d.ts"] } : { noLib: true }),
  };
  const snapshot = new Snapshot();
  const { readFile, fileExists, directoryExists } = snapshot;
  const host = { ...ts.createCompilerHost(options), readFile, fileExists, directoryExists };
  const readSource = host.getSourceFile;
  host.getSourceFile = (name, ...rest) => (path.resolve(name) === file ? source : readSource(name, ...rest));
  if (!needsImports)
    host.resolveModuleNameLiterals = (names) => names.map(() => ({ resolvedModule: undefined }));
  const program = ts.createProgram([file], options, host);

  const errors = program.getSyntacticDiagnostics(source).map(({ start, messageText }) => ({
    file,
    line: source.getLineAndCharacterOfPosition(start).line + 1,
    message: ts.flattenDiagnosticMessageText(messageText, "\n"),
  }));
  if (errors.length) throw new CompileError(errors);

  const emitted: Emitted = { code: "", names: [], mappings: "", output, dependencies: [] };
  if (needsImports) emitted.dependencies.push(...snapshot.paths("text"), ...snapshot.absences());
  const write = (name: string, content: string): void => {
    if (!name.endsWith(".map")) emitted.code = content.replace(/\/\/# sourceMappingURL=.*$/, "");
    else ({ names: emitted.names, mappings: emitted.mappings } = JSON.parse(content) as SourceMap);
  };
  const before = [...inserters(ts, () => analysis), ...(isModule ? [] : [commonJsAdapter])];
  program.emit(source, write, undefined, false, { before });
  // The compiler's helpers look for an earlier copy on `this`, which a module lacks and Rollup warns of.
  if (isModule) emitted.code = emitted.code.replace(/^(var __\w+ = )\(this && this\.__\w+\) \|\| /gm, "$1");
  for (const other of program.getSourceFiles()) {
    if (!program.isSourceFileDefaultLibrary(other)) emitted.dependencies.push(path.resolve(other.fileName));
  }
  return emitted;
}

function exportsByName(statement: TS.Statement): boolean {
  if (!ts.isExportDeclaration(statement) || statement.isTypeOnly || !statement.exportClause) return false;
  return ts.isNamedExports(statement.exportClause) && statement.exportClause.elements.length > 0;
}

function definesFields({ target = ScriptTarget.Latest }: TS.CompilerOptions): boolean {
  return target >= ScriptTarget.ES2022;
}

function runnableJsx(jsx: TS.JsxEmit | undefined): TS.JsxEmit {
  return jsx === JsxEmit.React || jsx === JsxEmit.ReactJSXDev ? jsx : JsxEmit.ReactJSX;
}
