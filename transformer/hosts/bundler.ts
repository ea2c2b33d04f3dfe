import { mightHaveDecorators } from "../analyser/precheck";
import { CompileError } from "../compile/compile-error";
import { transform, type Transformed, type TransformOptions } from "../compile/transform";

export interface BundlerOptions {
  /** The tsconfig to read. By default, the one that each file belongs to. */
  tsconfig?: string;
}

export const TS_LOADER = /[\\/]ts-loader[\\/]/;
export const TYPESCRIPT_FILE = /^[^\0?]*(?<!\.d)\.(?:[cm]?ts|tsx)$/;

/**
 * A file for a bundler, or undefined for one that is none of our business. `watch` hears of every path that
 * the outcome rests on, when that is an error too.
 */
export function transformForBundler(
  file: string,
  options: TransformOptions & { text: string },
  watch: (dependency: string) => void,
): Transformed | undefined {
  if (!TYPESCRIPT_FILE.test(file) || !mightHaveDecorators(options.text)) return undefined;
  try {
    const result = transform(file, options);
    result.dependencies.forEach((dependency) => watch(dependency));
    // A class with only llmethod/validator's decorators needs them lowered too.
    return result.methods > 0 || /["']llmethod\/validator["']/.test(options.text) ? result : undefined;
  } catch (error) {
    if (error instanceof CompileError) error.dependencies.forEach((dependency) => watch(dependency));
    throw error;
  }
}
