import { BUILD_ID } from "../cache/build-id";
import { cached } from "../cache/cache";
import { isFile, readSource } from "../files";
import type { Aliases, Subpath, Transformed, TransformOptions } from "./types";

/**
 * How often a process that loads each file once looks for changes on disk. Hundreds of files may depend on the same
 * thousands of declarations, and checking those for each file would take most of the start.
 */
const RECHECK_MS = 1000;

/**
 * One file with its signatures added, for every host that does not run a compiler of its own. Throws if
 * the file has a syntax error or a method that cannot work. The compiler loads only when the cache misses.
 */
export function transform(file: string, options: TransformOptions): Transformed {
  const { output, tsconfig, text = readSource(file) } = options;
  const compile = (maxAgeMs: number): Transformed =>
    compiler().compile(file, { output, tsconfig, text }, maxAgeMs);
  return cached(
    file,
    `${output} ${tsconfig ?? ""}`,
    `${BUILD_ID} ${text}`,
    compile,
    options.once ? RECHECK_MS : 0,
  );
}

export function projectAliases(file: string): Aliases {
  return cached(file, "aliases", BUILD_ID, () => compiler().readAliases(file));
}

export function subpathImport(specifier: string, importer: string): Subpath {
  return cached(importer, specifier, BUILD_ID, () => compiler().readSubpath(specifier, importer));
}

/** The code with its source map inside, as Node and its debuggers read it. */
export function withInlineMap({ code, map }: Transformed, source: string): string {
  const json = JSON.stringify({ ...map, sources: [source] });
  // Joined, so that no line of our own bundle starts like a source map's comment.
  return [
    code,
    `//# sourceMappingURL=data:application/json;base64,${Buffer.from(json).toString("base64")}`,
  ].join("\n");
}

/** Under `node --watch`, the message that makes Node watch tsconfigs and type-only imports too. */
export function watchMessage({ dependencies }: Transformed): object | undefined {
  if (!process.env.WATCH_REPORT_DEPENDENCIES) return undefined;
  return { "watch:require": dependencies.filter((file) => !file.includes("node_modules") && isFile(file)) };
}

function compiler(): typeof import("./compile") {
  return require("./compile") as typeof import("./compile");
}
