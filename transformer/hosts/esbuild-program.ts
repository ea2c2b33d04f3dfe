// Lists a program's own files before esbuild bundles them, with a first pass that leaves llmethod out.
import fs from "node:fs";
import path from "node:path";
import { transformForBundler } from "./bundler";

interface Metafile {
  inputs: Record<string, { imports: { path: string }[] }>;
}

export interface ProgramBuild {
  initialOptions: { plugins?: unknown[]; external?: string[]; absWorkingDir?: string; stdin?: unknown };
  esbuild: { build(options: object): Promise<{ metafile: Metafile }> };
}

const isPackage = (file: string): boolean => /(?:^|\/)node_modules\//.test(file);

/**
 * The compiled code of the program's own files, and a list of all that it and its packages import. Undefined if those may not show all that it uses of llmethod: when
 * another plugin may add files, a package uses llmethod too, or an entry such as `llmethod/mcp` is imported.
 */
export async function programOf(build: ProgramBuild, tsconfig?: string): Promise<string[] | undefined> {
  const { plugins = [], external = [], absWorkingDir = ".", stdin } = build.initialOptions;
  if (plugins.length > 1 || stdin) return undefined;
  try {
    const { metafile } = await build.esbuild.build({
      ...build.initialOptions,
      plugins: [],
      external: [...external, "llmethod"],
      write: false,
      metafile: true,
      minify: false,
      sourcemap: false,
      logLevel: "silent",
    });
    const files = Object.entries(metafile.inputs);
    const usesMore = files.some(([file, { imports }]) =>
      imports.some(
        ({ path: name }) => name.startsWith("llmethod/") || (name === "llmethod" && isPackage(file)),
      ),
    );
    if (usesMore) return undefined;
    const own = files.map(([file]) => file).filter((file) => !isPackage(file));
    const imported = files.flatMap(([, { imports }]) => imports.map(({ path: name }) => name));
    return [...own.map((file) => codeOf(path.resolve(absWorkingDir, file), tsconfig)), imported.join("\n")];
  } catch {
    // If the program is at fault, the real build reports it.
    return undefined;
  }
}

function codeOf(file: string, tsconfig: string | undefined): string {
  const compiled = transformForBundler(file, { output: "bundler", tsconfig }, () => {});
  return compiled?.code ?? fs.readFileSync(file, "utf8");
}
