import { build, type Plugin } from "esbuild";
import llmethod from "llmethod/unplugin";
import { project } from "../transformer/hosts/project";

const { at, link, node, read } = project({
  "package.json": { type: "module" },
  "required.cjs": `module.exports = require("llmethod");`,
  "both.ts": `import { configure, llm, LlmethodError } from "llmethod";
    import { scripted } from "llmethod/testing";
    import required from "./required.cjs";
    class Echo {
      /** Say it. */
      @llm() async say(): Promise<string> {}
    }
    required.configure({ model: scripted(["from configure"]) });
    const view = required.withOptions(new Echo(), { model: scripted(["from the view"]) });
    const same = [required.configure === configure, required.LlmethodError === LlmethodError];
    Promise.all([new Echo().say(), view.say()]).then((said) => console.log(JSON.stringify([...same, ...said])));`,
  "error.js": `import { LlmethodError } from "llmethod"; console.log(new LlmethodError("setup", "x").code);`,
  "model.js": `import { openai } from "llmethod"; console.log(openai("m").id);`,
  "throws.js": `import { openai } from "llmethod"; openai("");`,
  "store.js": `import { fileStore } from "llmethod/store"; console.log(typeof fileStore("kept"));`,
  "request.cjs": `const { listModels } = require("llmethod");
    globalThis.fetch = async () => Response.json({ data: [{ id: "m" }] });
    listModels({ baseURL: "http://127.0.0.1/v1" }).then(({ length }) => {
      const loaded = Object.keys(require.cache).filter((file) => /openai.resources/.test(file));
      const own = new (require("openai").OpenAI)({ apiKey: "key" });
      console.log(length, loaded.length, own.files.constructor.name);
    });`,
  "virtual.js": `import a from "virtual:own"; import b from "virtual:file"; console.log(a, b);`,
});

/** Gives the name of the bundle. */
async function bundle(entry: string, format: "esm" | "cjs", plugins: Plugin[], more = {}) {
  const outfile = `out/${entry}.${format === "esm" ? "mjs" : "cjs"}`;
  const options = { bundle: true, platform: "node", logLevel: "silent" } as const;
  await build({
    ...options,
    absWorkingDir: at("."),
    entryPoints: [entry],
    outfile,
    format,
    plugins,
    ...more,
  });
  return outfile;
}

const SHARED = '[true,true,"from configure","from the view"]\n';

test("import and require share classes, configuration and views in Node", () => {
  expect(node("--import", "llmethod/register", "both.ts").stdout).toBe(SHARED);
});

test.each(["esm", "cjs"] as const)(
  "import and require share them in a bundle of format %s",
  async (format) => {
    expect(node(await bundle("both.ts", format, [llmethod.esbuild()])).stdout).toBe(SHARED);
  },
);

test("import and require share them in a bundle whose conditions lack `module`", async () => {
  const file = await bundle("both.ts", "esm", [llmethod.esbuild()], {
    platform: "browser",
    conditions: ["worker"],
  });
  expect(node(file).stdout).toBe(SHARED);
});

test("an ES module bundle of the main entry loads without our plugin", async () => {
  expect(node(await bundle("model.js", "esm", [])).stdout).toBe("openai:m\n");
});

test("with our plugin, an ES module bundle can hold a CommonJS dependency that requires built-ins", async () => {
  expect(node(await bundle("store.js", "esm", [llmethod.esbuild()])).stdout).toBe("object\n");
});

test("a bundle holds only what it imports", async () => {
  const file = await bundle("error.js", "esm", []);
  expect(node(file).stdout).toBe("setup\n");
  expect(read(file).length).toBeLessThan(5000);
});

test("with source maps on, a stack trace points into the TypeScript that the package ships", () => {
  const { stderr } = node("--enable-source-maps", "throws.js");
  expect(stderr).toMatch(/at openai \(.*lib.providers.openai.index\.ts:\d+:\d+\)/);
});

test("a request loads none of the openai package's resources, and a program's own client still has them", () => {
  link("openai");
  expect(node("request.cjs")).toMatchObject({ stdout: "1 0 Files\n", stderr: "" });
});

test("the esbuild plugin leaves other plugins' virtual modules to them", async () => {
  const virtual: Plugin = {
    name: "virtual",
    setup(bundler) {
      bundler.onResolve({ filter: /^virtual:own/ }, () => ({ path: "own.ts", namespace: "virtual" }));
      bundler.onResolve({ filter: /^virtual:file/ }, () => ({ path: at("not-on-disk.ts") }));
      bundler.onLoad({ filter: /^own/, namespace: "virtual" }, () => ({ contents: "export default 1" }));
      bundler.onLoad({ filter: /not-on-disk/ }, () => ({ contents: "export default 2" }));
    },
  };
  expect(node(await bundle("virtual.js", "esm", [llmethod.esbuild(), virtual])).stdout).toBe("1 2\n");
});
