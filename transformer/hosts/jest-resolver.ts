import path from "node:path";
import { resolveSource } from "../compile/resolve";

interface ResolverOptions {
  basedir: string;
  defaultResolver(specifier: string, options: ResolverOptions): string;
}

/** Finds `./a.js` as a.ts, and follows `paths`, so that no `moduleNameMapper` repeats the tsconfig. */
function resolve(specifier: string, options: ResolverOptions): string {
  const installed = options.basedir.split(path.sep).includes("node_modules");
  // Jest names the importer's folder but not the importer.
  const source = installed ? undefined : resolveSource(specifier, path.join(options.basedir, "index.ts"));
  return options.defaultResolver(source ?? specifier, options);
}

export = resolve;
