import fs from "node:fs";
import { build, type OnLoadOptions, type PluginBuild } from "esbuild";
import llmethod from "llmethod/unplugin";
import { project, smallConfig } from "../transformer/hosts/project";

const { at, link, node, write } = project({
  "package.json": { type: "module" },
  "excluded.js": `import { Exclude } from "class-transformer";
    import { defineTool, task } from "llmethod";
    import { scripted } from "llmethod/testing";
    class User { name = "Ann"; password = "secret"; }
    Exclude()(User.prototype, "password");
    const user = defineTool({ name: "user", description: "The user.", run: () => new User() });
    const model = scripted([{ calls: [{ name: "user", args: {} }] }, "Done."]);
    task("Go.", { model, tools: [user], maxRepairs: 0 })
      .catch(() => {})
      .then(() => console.log(model.requests[1].messages.at(-1).content));`,
});
link("class-transformer");

test.each([{ field: "main" }, { field: "module" }])(
  "a field marked @Exclude is not sent from a bundle that has class-transformer's $field build",
  async ({ field }) => {
    await build({
      absWorkingDir: at("."),
      entryPoints: ["excluded.js"],
      outfile: `${field}.cjs`,
      bundle: true,
      platform: "node",
      mainFields: [field, "main"],
      external: ["@anthropic-ai/sdk"],
      logLevel: "silent",
    });
    expect(node(`${field}.cjs`)).toMatchObject({ stdout: '{"name":"Ann"}\n', stderr: "" });
  },
);

const sending = (classes: string) => `${classes}
  import { defineTool, task } from "llmethod";
  import { scripted } from "llmethod/testing";
  const look = defineTool({ name: "look", description: "Look.", run: () => [new Admin(), new Card()] });
  const model = scripted([{ calls: [{ name: "look", args: {} }] }, "Done."]);
  task("Go.", { model, tools: [look], maxRepairs: 0 })
    .catch(() => {})
    .then(() => console.log(model.requests[1].messages.at(-1).content));`;
const SENT = { stdout: '[{"name":"Ann"},{"name":"Ann"}]\n', stderr: "" };

for (const copy of ["second", "models/node_modules/class-transformer"]) {
  fs.cpSync(at("node_modules/class-transformer/cjs"), at(`node_modules/${copy}/cjs`), { recursive: true });
  write(`node_modules/${copy}/package.json`, { name: "class-transformer" });
}

/** Two copies of class-transformer, used as a compiled package would. */
const compiled = (copy: string) =>
  sending(`import { Exclude } from "class-transformer";
    import * as other from "${copy}/cjs/index.js";
    class Admin { name = "Ann"; password = "secret"; }
    class Card { name = "Ann"; number = "secret"; }
    Exclude()(Admin.prototype, "password");
    other.Exclude()(Card);
    other.Expose()(Card.prototype, "name");`);

async function withoutLlmethod(entry: string, plugin: object) {
  const outfile = `${entry}.cjs`;
  await build({
    absWorkingDir: at("."),
    entryPoints: [entry],
    outfile,
    bundle: true,
    platform: "node",
    external: ["llmethod"],
    logLevel: "silent",
    plugins: [plugin as never],
  });
  return node(outfile);
}

test("@Exclude holds for a second copy of class-transformer that is installed under an alias", () => {
  write("aliased.js", compiled("second"));
  expect(node("aliased.js")).toMatchObject(SENT);
});

test("@Exclude holds for compiled classes when two copies of class-transformer are bundled and llmethod is not", async () => {
  write("copies.js", compiled("./node_modules/models/node_modules/class-transformer"));
  expect(await withoutLlmethod("copies.js", llmethod.esbuild())).toMatchObject(SENT);
});

test("@Exclude holds outside the bundle when, as with Turbopack, llmethod sees only the TypeScript files", async () => {
  write("tsconfig.json", {
    compilerOptions: { ...smallConfig.compilerOptions, experimentalDecorators: true },
  });
  write(
    "source.ts",
    sending(`import { Exclude as Hide, Expose } from "class-transformer";
      class User { name = "Ann"; @Hide() password = "secret"; }
      class Admin extends User { @Hide({ toPlainOnly: true }) token = "secret"; }
      @Hide() class Secret { number = "secret"; }
      class Card extends Secret { @Expose() name = "Ann"; }`),
  );
  const setup = (host: PluginBuild) =>
    llmethod.esbuild().setup({
      ...host,
      onLoad: (options: OnLoadOptions, load: never) =>
        options.filter.test("a.ts") && host.onLoad(options, load),
    });
  expect(await withoutLlmethod("source.ts", { name: "sources", setup })).toMatchObject(SENT);
});
