import path from "node:path";
import type * as TS from "typescript";
import { ts } from "../transformer/compiler";
import transformProgram from "../transformer/hosts/ts-patch";
import { nativeErrors } from "./native";
import {
  compilerFor,
  keepsDecorators,
  readConfigs,
  tsconfigAt,
  type Compiler,
  type Config,
} from "./tsconfig";

/** `llmethod build`, and with `emit: false`, `llmethod check`. Referenced projects come first. */
export function build(options: { project?: string; emit: boolean }): void {
  const tsconfig = tsconfigAt(options.project);
  const compiler = compilerFor(tsconfig);
  const configs = readConfigs(compiler.api, tsconfig);
  // A project is checked against the declarations of those that it references, so they must be built.
  const needed = configs.flatMap(({ projectReferences = [] }) =>
    projectReferences.map((reference) => path.resolve(compiler.api.resolveProjectReferencePath(reference))),
  );

  let count = 0;
  for (const config of configs) {
    const errors = compile(compiler, config, options.emit || needed.includes(config.file));
    for (const error of errors) console.log(error.trimEnd());
    count += errors.length;
  }
  if (count > 0) throw new Error(`found ${count} ${count === 1 ? "error" : "errors"}.`);
  if (options.emit && configs.every((config) => config.options.noEmit)) {
    console.error(`Nothing was written, because ${path.relative("", tsconfig)} has "noEmit".`);
  }
}

function compile({ api, native }: Compiler, config: Config, emit: boolean): string[] {
  const program = api.createProgram({
    rootNames: config.fileNames,
    options: optionsFor({ api, native }, config.options, emit),
    projectReferences: config.projectReferences,
    configFileParsingDiagnostics: api.getConfigFileParsingDiagnostics(config),
  });
  transformProgram(program, undefined, undefined, { ts: api });

  const format = (diagnostics: readonly TS.Diagnostic[]): string[] =>
    diagnostics.map((diagnostic) =>
      (process.stdout.isTTY && !process.env.NO_COLOR
        ? api.formatDiagnosticsWithColorAndContext
        : api.formatDiagnostics)([diagnostic], {
        getCanonicalFileName: (name) => name,
        getCurrentDirectory: api.sys.getCurrentDirectory,
        getNewLine: () => "\n",
      }),
    );

  // TypeScript 7 checks the types. Ours, under `noCheck`, adds only the methods that cannot work.
  const errors = native
    ? [...nativeErrors(native, config.file), ...format(program.getSemanticDiagnostics())]
    : format(api.getPreEmitDiagnostics(program));
  if (emit && !(errors.length > 0 && config.options.noEmitOnError)) {
    errors.push(...format(program.emit().diagnostics));
  }
  return [...new Set(errors)];
}

function optionsFor({ api, native }: Compiler, own: TS.CompilerOptions, emit: boolean): TS.CompilerOptions {
  // Not a spread: the options hold their file in a property that is not enumerable.
  const options = Object.create(
    Object.getPrototypeOf(own),
    Object.getOwnPropertyDescriptors(own),
  ) as typeof own;
  options.noEmitOnError = false;
  if (!emit) options.noEmit = true;
  if (!options.noEmit) {
    options.declaration ??= true;
    options.sourceMap ??= !own.inlineSourceMap;
  }
  if (keepsDecorators(options, api.version)) {
    options.lib ??= [api.getDefaultLibFileName(own)];
    options.target = api.ScriptTarget.ES2024;
  }
  // A project with no compiler of its own has chosen no version's default.
  if (api === ts && !native) options.types ??= ["*"];
  if (native) {
    options.noCheck = true;
    // A `target` or `lib` that is newer than our compiler was dropped as it was read.
    options.lib = [...(own.lib ?? ["lib.esnext.full.d.ts"]), "lib.esnext.d.ts"];
  }
  return options;
}
