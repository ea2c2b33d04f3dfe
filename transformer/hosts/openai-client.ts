// The `openai` package's client imports every resource of OpenAI's API, which adds over 100 KB to a bundle. llmethod
// uses almost none of them, so the plugins give it a copy of the installed client's module that leaves them out.
// A program's own import of `openai` is not affected.
import fs from "node:fs";
import path from "node:path";

/** The module that gives llmethod its client. Outside a bundle, it avoids the resources in another way. */
export const CLIENT_LOADER = /llmethod[\\/]dist[\\/]lib[\\/]providers[\\/]openai[\\/]load-client\.mjs$/;

const RESOURCE_IMPORT = /^import (?:\* as (\w+)|\{([^}]*)\}) from "\.\/resources\/[^"]*";$/gm;

/** `Files` and `Batches` are for `map` with `batch: true`. Every other resource becomes an empty class. */
const ADDITIONS = `import { Batches as llmethodBatches } from "./resources/batches.mjs";
import { Files as llmethodFiles } from "./resources/files.mjs";
const llmethodResources = new Proxy(
  { Batches: llmethodBatches, Files: llmethodFiles },
  { get: (kept, name) => kept[name] ?? class {} },
);
export const loadClient = () => OpenAI;
`;

/**
 * The code to bundle in place of `CLIENT_LOADER`.
 * @param client What the bundler resolved `openai/client` to. If that is not the package's ES module, as with an
 * alias, the result is undefined and nothing is replaced.
 */
export function withoutResources(client: string): string | undefined {
  if (!/[\\/]openai[\\/]client\.mjs$/.test(client)) return undefined;
  const source = fs
    .readFileSync(client, "utf8")
    .replace(/^\/\/# sourceMappingURL=.*/m, "")
    .replace(RESOURCE_IMPORT, (_, namespace?: string, names?: string) => {
      return `const ${namespace ?? `{${names!.replaceAll(" as ", ": ")}}`} = llmethodResources;`;
    });
  // The copy lies in another folder than the original.
  return (ADDITIONS + source).replace(
    /(?<=\b(?:from |import |import\())(["'])(\.\/.*?)\1/g,
    (_, __, file: string) => JSON.stringify(path.join(path.dirname(client), file)),
  );
}
