import { build } from "esbuild";
import { project } from "../transformer/hosts/project";

const { at, link, node } = project({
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
