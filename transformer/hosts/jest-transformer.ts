import { hash } from "../cache/cache-file";
import { transform } from "../compile/transform";
import type { Transformed } from "../compile/types";

/** The part of jest's `TransformOptions` that matters here. */
interface JestOptions {
  configString: string;
  instrument: boolean;
  supportsStaticESM: boolean;
  supportsDynamicImport: boolean;
}

const watching = globalThis.process.argv.some((argument) => argument.startsWith("--watch"));
/** While watching: for each file that jest holds, a test of whether its compiled code is still current. */
const served = new Map<string, () => boolean>();
let changes = 0;

function process(text: string, file: string, options: JestOptions): Transformed {
  const output = options.supportsStaticESM ? "module" : options.supportsDynamicImport ? "commonjs" : "jest";
  const result = transform(file, { text, output, once: !watching });
  if (watching) served.set(file, () => transform(file, { text, output }).code === result.code);
  return result;
}

/** A number that goes up whenever a result that jest holds is out of date. */
function generation(): number {
  try {
    if ([...served.values()].every((isCurrent) => isCurrent())) return changes;
  } catch {
    // The file no longer compiles, which jest reports when it asks for it again.
  }
  served.clear();
  return ++changes;
}

/** Jest's own key would miss an edit to an imported type, so the key is the result itself. */
function getCacheKey(text: string, file: string, options: JestOptions): string {
  const { code } = process(text, file, options);
  return hash(JSON.stringify([code, text, file, options.instrument, options.configString]));
}

export = { process, getCacheKey, generation };
