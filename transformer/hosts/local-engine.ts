// Any call may name the model "local", so every bundle would hold the code that runs a model in process: about
// 100 KB. That code needs node-llama-cpp, so the plugins leave it out of a project that lacks the package.
import { createRequire } from "node:module";
import path from "node:path";
import { isFile } from "../files";

/** The module through which all of that code is reached. */
export const LOCAL_ENGINE = /llmethod[\\/]dist[\\/]lib[\\/]providers[\\/]local[\\/]reply\.mjs$/;

const REPLACEMENT = `import { LlmethodError } from "../../errors.mjs";
export async function reply() {
  throw new LlmethodError(
    "setup",
    "The embedded model needs node-llama-cpp, which was not installed when this bundle was built. " +
      "Run: npm install node-llama-cpp, and build again.",
  );
}`;

/** The code to bundle in place of that module, or undefined if node-llama-cpp is installed. */
export function withoutLocalEngine(file: string): string | undefined {
  // The package is an ES module with `exports`, which `require.resolve` may refuse.
  const folders = createRequire(file).resolve.paths("node-llama-cpp") ?? [];
  const isInstalled = folders.some((folder) => isFile(path.join(folder, "node-llama-cpp/package.json")));
  return isInstalled ? undefined : REPLACEMENT;
}
