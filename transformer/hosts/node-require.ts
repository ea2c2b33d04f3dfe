import Module from "node:module";
import { pathToFileURL } from "node:url";

/** The parts of the CommonJS loader that every require hook uses, though Node does not document them. */
interface Loader {
  _extensions: Record<string, (module: { _compile(code: string, file: string): void }, file: string) => void>;
  _resolveFilename(specifier: string, parent?: { filename?: string | null }, ...rest: unknown[]): string;
}

/** Lets `require` load TypeScript. The rest loads on first use, since a project of ES modules has none. */
export function hookRequire(): void {
  const loader = Module as unknown as Loader;
  const compiled = new Set<string>();

  for (const extension of [".ts", ".tsx", ".cts", ".mts"]) {
    loader._extensions[extension] = (module, file) => {
      compiled.add(file);
      module._compile(codeOf(file), file);
    };
  }

  const resolveFilename = loader._resolveFilename;
  loader._resolveFilename = function (specifier, parent, ...rest) {
    const importer = parent?.filename;
    if (importer && compiled.has(importer) && !Module.isBuiltin(specifier)) {
      const { resolveSource } = require("../compile/resolve") as typeof import("../compile/resolve");
      specifier = resolveSource(specifier, importer) ?? specifier;
    }
    return resolveFilename.call(this, specifier, parent, ...rest);
  };
}

function codeOf(file: string): string {
  const { transform, watchMessage, withInlineMap } =
    require("../compile/transform") as typeof import("../compile/transform");
  const result = transform(file, { output: "commonjs", once: true });
  if (!result.commonjs) {
    throw new Error(
      `${file} has top-level await, so a CommonJS file cannot import it. Set "type": "module" in package.json.`,
    );
  }
  const watched = watchMessage(result);
  if (watched) process.send?.(watched);
  return withInlineMap(result, pathToFileURL(file).href);
}
