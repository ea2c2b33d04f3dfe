import fs from "node:fs";
import { setTimeout } from "node:timers/promises";
import { transform } from "../../../dist/transformer/compile/transform";
import { project } from "./project";

const register = ["--import", "llmethod/register"];

const painter = `import { llm as model, withOptions } from "llmethod";
import { scripted } from "llmethod/testing";
import type { Colour } from "@/colour";

class Painter {
  @model() async pick(): Promise<Colour> {} fail() { throw new Error("here"); }
}
export const painter = new Painter();
export async function colours(): Promise<unknown> {
  const model = scripted([{ result: "red" }]);
  await withOptions(painter, { model }).pick();
  return (model.requests[0].result as any).properties.result.enum;
}`;

describe("an ES module project", () => {
  const { at, node, write } = project({
    "package.json": { type: "module", imports: { "#src/*": "./src/*.js" } },
    "tsconfig.json": { extends: "./config/base.json" },
    "config/base.json": {
      compilerOptions: { target: "esnext", jsx: "react", jsxFactory: "h", paths: { "@/*": ["../src/*"] } },
    },
    "src/colour.ts": `export type Colour = "red" | "green";`,
    "other/colour/index.ts": `export type Colour = "red" | "pink";`,
    "src/painter.ts": `\uFEFF${painter.replaceAll("\n", "\r\n")}`,
    "src/index.ts": `export { Colour } from "./colour"; export * from "./painter.js";`,
    "src/view.tsx": `const h = (tag: string) => tag; export const view = <b />;`,
    "src/old.cts": `export const old: string = typeof require;`,
    "src/data.json": { n: 1 },
    "app.mts": `import { colours, painter } from "./src";
      import { view } from "#src/view";
      import { old } from "./src/old.cjs";
      import data from "./src/data.json";
      console.log(JSON.stringify([await colours(), view, old, data.n]));
      painter.fail();`,
  });
  const run = () => node(...register, "app.mts");
  const output = (...colours: string[]) => `${JSON.stringify([colours, "b", "function", 1])}\n`;

  /** From the schema, by way of the cache entry that the last run wrote. */
  const secondColour = async () => {
    // Nothing is stored that was made from a file as young as this.
    await setTimeout(20);
    return /"enum":\["red","(\w+)"/.exec(transform(at("src/painter.ts"), { output: "module" }).code)![1];
  };

  test("runs, with stack traces that point into the source", () => {
    const { stdout, stderr } = run();
    expect(stdout).toBe(output("red", "green"));
    const column = painter.split("\n")[5]!.indexOf("new Error") + 1;
    expect(stderr).toContain(`painter.ts:6:${column})`);
  });

  test("a warm start compiles nothing", () => {
    const cache = at("node_modules/.cache/llmethod");
    const stored = () =>
      fs.readdirSync(cache).map((name) => fs.readFileSync(`${cache}/${name}`, "utf8").split('"value"')[1]);
    const before = stored();
    // The compiler does not fit in a heap of this size.
    expect(node("--max-old-space-size=14", ...register, "app.mts").stdout).toBe(output("red", "green"));
    expect(stored()).toEqual(before);
  });

  test("an entry is used only for its own file", () => {
    const cache = at("node_modules/.cache/llmethod");
    const entries = fs.readdirSync(cache).map((name) => `${cache}/${name}`);
    const of = (file: string) => entries.find((entry) => fs.readFileSync(entry, "utf8").includes(file))!;
    fs.copyFileSync(of("app.mts\\nmodule"), of("painter.ts\\naliases"));
    expect(run().stdout).toBe(output("red", "green"));
  });

  test("follows an edit that keeps a file's size and modification time", async () => {
    const { atime, mtime } = fs.statSync(at("src/colour.ts"));
    write("src/colour.ts", `export type Colour = "red" | "amber";`);
    fs.utimesSync(at("src/colour.ts"), atime, mtime);
    expect(await secondColour()).toBe("amber");
  });

  test("follows an edit to a tsconfig that is extended", async () => {
    write("config/base.json", {
      compilerOptions: { jsx: "react", jsxFactory: "h", paths: { "@/*": ["../other/*"] } },
    });
    expect(await secondColour()).toBe("pink");
  });

  test("follows a new file that an import now finds first", async () => {
    write("other/colour.ts", `export type Colour = "red" | "blue";`);
    expect(await secondColour()).toBe("blue");
  });
});

describe("a CommonJS project", () => {
  const { at, node } = project({
    "package.json": {},
    "tsconfig.json": {
      compilerOptions: { target: "es2021", experimentalDecorators: true, emitDecoratorMetadata: true },
    },
    "kinds.ts": `export enum Size { Big = "big" } export interface Shape {} export default "default";`,
    "all.ts": `export * from "./kinds"; const __dirname = import.meta.dirname; export const url = import.meta.url;`,
    "main.ts": `import "llmethod";
      import { Size, Shape } from "./kinds";
      const tool = (): PropertyDecorator => () => {};
      class Box { @tool() size: Size; @tool() shape: Shape; }
      const types = ["size", "shape"].map((key) => Reflect.getMetadata("design:type", Box.prototype, key).name);
      console.log(types.join(), Object.keys(new Box()).length, require.main === module);`,
    "awaits.ts": `import { Size, url } from "./all"; import name from "./kinds";
      console.log(await Size.Big, name, url.endsWith("/all.ts"));`,
    "wrapped.ts": `import { llm, withOptions } from "llmethod"; import { scripted } from "llmethod/testing";
      const kept = (): MethodDecorator => () => {};
      const replaced = (): MethodDecorator => () => ({ value: async () => "theirs" }) as any;
      export const Toy = class { name = "" };
      export namespace Shop {
        export const Bag = class { size = 0 };
        export class App {
          @kept() async forgotten(): Promise<string> {}
          @replaced() async remote(): Promise<string> {}
          @llm() async pack(): Promise<[InstanceType<typeof Toy>, InstanceType<typeof Bag>]> {}
        }
      }
      const app = withOptions(new Shop.App(), { model: scripted([{ result: [{ name: "a" }, { size: 1 }] }]) });
      const built = app.pack().then(([toy, bag]) => toy instanceof Toy && bag instanceof Shop.Bag);
      Promise.all([app.forgotten().catch(String), app.remote(), built]).then((all) => console.log(JSON.stringify(all)));`,
    "broken.ts": `\nconst a = ;`,
  });

  test("emits decorator metadata, and leaves another library's `tool` alone", () => {
    expect(node(...register, "main.ts")).toMatchObject({ stdout: "String,Object 0 true\n", stderr: "" });
  });

  test("an empty method fails when it runs under another library's decorator, and exported classes are built", () => {
    const { stdout, stderr } = node(...register, "wrapped.ts");
    expect(stderr || JSON.parse(stdout)).toEqual([
      expect.stringMatching(/App.forgotten: .* Add @llm/),
      "theirs",
      true,
    ]);
  });

  test("a file may use top-level await, whatever has become of the cache", () => {
    const expected = { stdout: "big default true\n", stderr: "" };
    const cache = at("node_modules/.cache/llmethod");
    expect(node(...register, "awaits.ts")).toMatchObject(expected);
    for (const name of fs.readdirSync(cache)) {
      fs.writeFileSync(
        `${cache}/${name}`,
        fs.readFileSync(`${cache}/${name}`, "utf8").replaceAll("big", "bog"),
      );
    }
    expect(node(...register, "awaits.ts")).toMatchObject(expected);
  });

  test("an entry that other users could have changed is made again", () => {
    const cache = at("node_modules/.cache/llmethod");
    const entries = fs.readdirSync(cache).map((name) => `${cache}/${name}`);
    const entry = entries.find((file) => fs.readFileSync(file, "utf8").includes("await "))!;
    fs.chmodSync(entry, 0o666);
    expect(node(...register, "awaits.ts").stdout).toBe("big default true\n");
    expect(fs.statSync(entry).mode & 0o022).toBe(0);
  });

  test("a syntax error names its place, even where no cache can be written", () => {
    fs.rmSync(at("node_modules/.cache"), { recursive: true, force: true });
    fs.writeFileSync(at("node_modules/.cache"), "");
    const { status, stderr } = node(...register, "broken.ts");
    expect(status).toBe(1);
    expect(stderr).toContain("broken.ts:2 Expression expected.");
  });
});

test("follows a type that the running program has just rewritten", () => {
  const { node } = project({
    "edits.cjs": `const fs = require("node:fs"), { withOptions } = require("llmethod"), { scripted } = require("llmethod/testing");
      for (const name of ["one", "two"]) {
        fs.writeFileSync("label.ts", \`export type Label = "\${name}";\`);
        fs.writeFileSync(name + ".ts", \`import { llm } from "llmethod"; import type { Label } from "./label";
          export class App { @llm() ask(): Promise<{ label: Label }> {} }\`);
        const model = scripted([{ result: { label: name } }]);
        withOptions(new (require("./" + name).App)(), { model }).ask().then(({ label }) => console.log(label));
      }`,
  });
  expect(node(...register, "edits.cjs")).toMatchObject({ stdout: "one\ntwo\n", stderr: "" });
});
