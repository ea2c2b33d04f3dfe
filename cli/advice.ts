const plugin = (file: string, bundler: string): string =>
  `In ${file}, before other plugins:
  import llmethod from "llmethod/unplugin";
  plugins: [llmethod.${bundler}()]`;

/** Keyed by the package that shows a tool is in use. These configs can take any shape, so `init` does not edit them. */
const ADVICE: Record<string, string> = {
  vite: plugin("vite.config.ts", "vite"),
  vitest: plugin("vitest.config.ts, if you have one", "vite"),
  esbuild: plugin("the options of esbuild's build()", "esbuild"),
  rollup: plugin("rollup.config.mjs", "rollup"),
  webpack: plugin("webpack.config.mjs", "webpack"),
  "ts-loader": `ts-loader checks types with the stock compiler, so write each body as { return llm.body(x, y); }`,
  jest: `In jest's config, in place of any other transform for TypeScript:
  preset: "llmethod/jest"`,
  next: `In next.config.ts:
  turbopack: { rules: { "*.{ts,tsx}": { condition: { not: "foreign" }, loaders: ["llmethod/loader"] }, "storage.js": { loaders: ["llmethod/loader"] } } }
Next.js checks types with the stock compiler, so write each body as { return llm.body(x, y); }`,
  "@nestjs/cli": `The nest command uses the stock compiler. Run \`npx ts-patch install\`, and add it as the "prepare" script.`,
};

export const ESLINT_ADVICE = `so that the parameters of an empty body count as used,
  import llmethodConfig from "llmethod/eslint";
and add llmethodConfig to the list that the file exports.`;

const NO_EDITOR = `The editor plugin needs TypeScript 5.9 or 6. If your editor underlines an empty body, write { return llm.body(x, y); }`;
const EDITOR = `In VS Code, run "TypeScript: Select TypeScript Version" and choose the workspace's, which loads the editor plugin.`;

/** What is left to do by hand, for the tools that a project has. */
export function adviceFor(has: (name: string) => boolean, hasTsserver: boolean): string[] {
  const found = Object.entries(ADVICE).flatMap(([name, advice]) => (has(name) ? advice : []));
  const general = "For a bundler, Next.js or jest, see node_modules/llmethod/docs/reference/setup.md.";
  return [...(found.length > 0 ? found : [general]), hasTsserver ? EDITOR : NO_EDITOR];
}
