import path from "node:path";
import { analyse } from "../analyser";
import { mightHaveDecorators } from "../analyser/precheck";
import { projectOf, type Project } from "../analyser/project";
import { checkEncoding } from "../files";
import { CompileError } from "./compile-error";
import { lexExports, ts } from "../compiler";
import { emit } from "./emit";
import type { Aliases, SourceMap, Subpath, Transformed, TransformOptions } from "./types";

/** The work behind `transform`, kept apart so that a warm start never loads the compiler. */
export function compile(
  file: string,
  options: TransformOptions & { text: string },
  maxAgeMs: number,
): Transformed {
  const { text, tsconfig } = options;
  checkEncoding(file);
  const analysis = mightHaveDecorators(text) ? analyse(file, { text, tsconfig }, maxAgeMs) : undefined;
  if (analysis?.problems.length) throw new CompileError(analysis.problems, analysis.dependencies);

  const project = projectOf(file, tsconfig, maxAgeMs);
  const emitted = emit(file, text, options.output, project.options, analysis);
  const { code, names, mappings } = emitted;
  const map: SourceMap = { version: 3, sources: [file], sourcesContent: [text], names, mappings };

  const found = [...settingsOf(file, project), ...(analysis?.dependencies ?? []), ...emitted.dependencies];
  // The compiler writes every path with forward slashes.
  const dependencies = new Set(path.sep === "/" ? found : found.map((name) => path.resolve(name)));
  dependencies.delete(file);
  return {
    code,
    map,
    commonjs: emitted.output === "commonjs" ? lexExports(code) : undefined,
    isChanged: analysis !== undefined && analysis.methods.length + analysis.insertions.length > 0,
    dependencies: [...dependencies],
  };
}

export function readAliases(file: string): Aliases {
  const project = projectOf(file);
  const { options } = project;
  const base = (options.baseUrl ?? options.pathsBasePath) as string;
  const paths = Object.entries(options.paths ?? {}).map(([pattern, targets]): [string, string[]] => [
    pattern,
    targets.map((target) => path.resolve(base, target)),
  ]);
  return {
    paths: Object.fromEntries(paths),
    baseUrl: options.baseUrl,
    dependencies: settingsOf(file, project),
  };
}

/** Where a `#name` from a package's `imports` leads. The compiler knows the source of a built file. */
export function readSubpath(specifier: string, importer: string): Subpath {
  const project = projectOf(importer);
  const dependencies = settingsOf(importer, project);
  const options = {
    ...project.options,
    // The compiler needs this to map `outDir` back to the sources, and a spread leaves it out.
    configFile: project.options.configFile,
    moduleResolution: ts.ModuleResolutionKind.Bundler,
    customConditions: ["node", ...(project.options.customConditions ?? [])],
  };
  const fileExists = (file: string): boolean => dependencies.push(file) > 0 && ts.sys.fileExists(file);
  const { resolvedModule } = ts.resolveModuleName(specifier, importer, options, { ...ts.sys, fileExists });
  return { file: resolvedModule && path.resolve(resolvedModule.resolvedFileName), dependencies };
}

/** The tsconfigs that were read, and each place where a new one would take over. */
function settingsOf(file: string, { configFiles }: Project): string[] {
  const places: string[] = [];
  for (let folder = path.dirname(file); ; folder = path.dirname(folder)) {
    const place = path.join(folder, "tsconfig.json");
    if (ts.sys.fileExists(place)) break;
    places.push(place);
    if (folder === path.dirname(folder)) break;
  }
  return [...configFiles, ...places];
}
