import fs from "node:fs";
import path from "node:path";
import { build } from "esbuild";
import llmethod from "llmethod/unplugin";
import { project } from "./project";

const program = (declarations: string, call: string, reply: string) => `
  import { llm, withOptions, type Quote } from "llmethod";
  ${declarations}
  const message = { role: "assistant", content: ${JSON.stringify(reply)} };
  const model = { id: "fixed", reply: async () => ({ message, finish: "stop", usage: { totalTokens: 0 } }) };
  const options = { model, maxRepairs: 0, ...JSON.parse(process.argv[2] ?? "{}") };
  withOptions(new Ask(), options).${call}.then(
    (value) => console.log(JSON.stringify(value)),
    (error) => console.log(error.issues?.map(({ path }) => path).join() ?? error.message),
  );`;

const { at, node, read } = project({
  "package.json": { type: "module" },
  "plain.ts": program(`class Ask { @llm() async go(text: string): Promise<number[]> {} }`, 'go("a")', "[1]"),
  "full.ts": program(
    `import { narrow } from "./options.js";
    class Card { /** @format email */ to!: string; quote!: Quote; n!: number }
    class Ask { @llm(narrow) async cards(text: string): Promise<Card[]> {} }`,
    'cards("Ann")',
    '[{"to":"nobody","quote":"Bob","n":1}]',
  ),
  "client.ts": `
    import { listModels, openai } from "llmethod";
    import OpenAI from "openai";
    const options = { apiKey: "key", fetch: async () => Response.json({ data: [{ id: "m" }] }) };
    Promise.all([listModels({ model: openai("m", options) }), new OpenAI(options).models.list()]).then(
      ([ours, theirs]) => console.log(ours[0], theirs.data[0].id),
    );`,
  "options.js": `export const narrow = { split: "text" };`,
});

// The plugin knows llmethod's files by the package's name, which a link would hide.
const repository = path.resolve(__dirname, "../../..");
fs.unlinkSync(at("node_modules/llmethod"));
for (const part of ["package.json", "dist/lib"])
  fs.cpSync(path.join(repository, part), at(`node_modules/llmethod/${part}`), { recursive: true });

async function bundle(entry: string): Promise<string> {
  const outfile = `${entry}.cjs`;
  await build({
    absWorkingDir: at("."),
    entryPoints: [`${entry}.ts`],
    outfile,
    bundle: true,
    platform: "node",
    nodePaths: [path.join(repository, "node_modules")],
    external: ["@anthropic-ai/sdk"],
    logLevel: "silent",
    plugins: [llmethod.esbuild()],
  });
  return outfile;
}

test("a bundle lacks OpenAI's unused resources, and takes an option that is known only at run time", async () => {
  const file = await bundle("plain");
  expect(read(file)).not.toContain("node_modules/openai/resources/chat");
  expect(node(file, '{"split":"text"}').stdout).toBe("[1]\n");
});

test("a bundle has the parts that load on first use", async () => {
  expect(node(await bundle("full")).stdout).toBe("[0].to,[0].quote\n");
});

test("a program's own OpenAI client keeps its resources, beside llmethod's", async () => {
  expect(node(await bundle("client")).stdout).toBe("openai:m m\n");
});
