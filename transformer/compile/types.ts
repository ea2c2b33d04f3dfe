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
  /** Whether anything of ours was added, such as a signature. */
  isChanged: boolean;
  /** Every path whose content, listing or absence affects the result. */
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

/** Where a `#name` from a package's `imports` leads. */
export interface Subpath {
  file?: string;
  dependencies: string[];
}
