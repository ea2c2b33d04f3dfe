import fs from "node:fs";
import { mightHaveDecorators } from "../analyser/precheck";
import { CompileError } from "../compile/compile-error";
import { transform } from "../compile/transform";
import type { Transformed, TransformOptions } from "../compile/types";

export interface BundlerOptions {
  /** The tsconfig to read. By default, the one that each file belongs to. */
  tsconfig?: string;
}

export const TS_LOADER = /[\\/]ts-loader[\\/]/;
export const TYPESCRIPT_FILE = /^[^\0?]*(?<!\.d)\.(?:[cm]?ts|tsx)$/;

/**
 * A file compiled for a bundler, or undefined if it uses none of our decorators. `watch` is called with every path
 * that the result depends on, even if the file fails to compile.
 */
export function transformForBundler(
  file: string,
  options: TransformOptions,
  watch: (dependency: string) => void,
): Transformed | undefined {
  if (!TYPESCRIPT_FILE.test(file)) return undefined;
  // The encoding of a file without decorators is the bundler's concern. `transform` checks that of the others.
  const text = options.text ?? fs.readFileSync(file, "utf8");
  if (!mightHaveDecorators(text)) return undefined;
  try {
    const result = transform(file, options);
    result.dependencies.forEach((dependency) => watch(dependency));
    // A class with only llmethod/validator's decorators needs them lowered too.
    return result.isChanged || /["']llmethod\/validator["']/.test(text) ? result : undefined;
  } catch (error) {
    if (error instanceof CompileError) error.dependencies.forEach((dependency) => watch(dependency));
    throw error;
  }
}
