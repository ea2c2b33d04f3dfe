import fs from "node:fs";
import { BUILD_ID } from "../cache/build-id";
import { cached } from "../cache/cache";
import { fingerprint, recentFingerprint } from "../cache/fingerprint";

export interface TransformOptions {
  /**
   * `commonjs` and `module` are JavaScript for Node; a file with top-level `await` is always a module. `jest` is
   * `commonjs` with `import()` as `require`. `bundler` keeps imports and JSX as they are.
   */
  output: "commonjs" | "module" | "jest" | "bundler";
  /** By default, what is on disk. */
  text?: string;
  /** By default, the one that the file belongs to, if any. */
  tsconfig?: string;
  /** The process will not ask for this file again after an edit. */
  once?: boolean;
}

export interface Transformed {
  code: string;
  map: SourceMap;
  /** What a CommonJS result exports, and the modules whose exports it passes on. Absent for an ES module. */
  commonjs?: { exports: string[]; reexports: string[] };
  /** How many methods were given a signature. */
  methods: number;
  dependencies: string[];
}

export interface SourceMap {
  version: 3;
  sources: string[];
  sourcesContent: string[];
  names: string[];
  mappings: string;
}

/** A tsconfig's `paths` and `baseUrl`, made absolute. */
export interface Aliases {
  paths: Record<string, string[]>;
  baseUrl?: string;
  dependencies: string[];
}

export interface Subpath {
  file?: string;
  dependencies: string[];
}

export function isTypeScript(file: string): boolean {
  return /\.(?:[cm]?ts|tsx)$/.test(file) && !/\.d\.[cm]?ts$/.test(file);
}

/**
 * One file with its signatures added, for every host that does not run a compiler of its own. Throws if
 * the file has a syntax error or a method that cannot work. The compiler loads only when the cache misses.
 */
export function transform(file: string, options: TransformOptions): Transformed {
  const { output, tsconfig, text = fs.readFileSync(file, "utf8") } = options;
  const compile = (): Transformed => compiler().compile(file, { output, tsconfig, text });
  const check = options.once ? recentFingerprint : fingerprint;
  return cached(file, `${output} ${tsconfig ?? ""}`, `${BUILD_ID} ${text}`, compile, check);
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

/** Under `node --watch`, what tells Node of the tsconfigs and types that it never loads itself. */
export function watchMessage({ dependencies }: Transformed): object | undefined {
  if (!process.env.WATCH_REPORT_DEPENDENCIES) return undefined;
  return { "watch:require": dependencies.filter((file) => !file.includes("node_modules") && isFile(file)) };
}

export function isFile(file: string): boolean {
  try {
    return fs.statSync(file, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}

function compiler(): typeof import("./compile") {
  return require("./compile") as typeof import("./compile");
}
