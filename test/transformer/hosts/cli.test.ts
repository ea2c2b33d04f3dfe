import fs from "node:fs";
import path from "node:path";
import { project, smallConfig } from "./project";

const shop = `import { llm, tool } from "llmethod";
throw new Error("this file ran");

/** You run a shop. */
export class Shop {
  /** Look up a price. */
  @tool({ name: "price_of" }) price(item: string): number { return item.length; }
  /** Describe an item. */
  @llm({ system: String(1), timeoutMs: 2000, ...{} }) async describe(item: string): Promise<string> {}
}`;

describe("the command", () => {
  const { llmethod, write } = project({
    "tsconfig.json": smallConfig,
    "shop.ts": shop,
    "args.ts": `console.log(process.argv.slice(2).join(), require.main === module); process.exitCode = 3;`,
  });

  test("exits with 2 for wrong usage, and with 1 for a failure", () => {
    expect(llmethod("--version")).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^\d+\.\d+\.\d+/),
    });
    expect(llmethod("biuld")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("Did you mean build?"),
    });
    expect(llmethod("run", "no.ts")).toMatchObject({
      status: 1,
      stderr: "llmethod: no.ts does not exist.\n",
    });
  });

  test("run gives a file its arguments and its exit code", () => {
    expect(llmethod("run", "args.ts", "--help", "a b")).toMatchObject({
      status: 3,
      stdout: "--help,a b true\n",
    });
  });

  test("schema prints what the model will see, without running the file", () => {
    const [price, describe] = JSON.parse(llmethod("schema", "shop.ts", "--json").stdout);
    expect(price.tool).toMatchObject({
      name: "price_of",
      description: "Look up a price.",
      parameters: { properties: { item: { type: "string" } }, required: ["item"] },
    });
    expect(describe.llm).toEqual({
      system: expect.stringMatching(/^You run a shop.\n\nDescribe an item./),
      result: null,
    });
    expect([price.computed, describe.computed]).toEqual([undefined, ["system", "...{}"]]);
  });

  test("schema prints a record that the model only names as a handle", () => {
    write(
      "refs.ts",
      `import { llm, tool, type Ref } from "llmethod";
export class Shop {
  @tool() refund(order: Ref<{ id: number }>): void {}
  @llm() async best<T>(items: T[]): Promise<T> {}
}`,
    );
    const [refund, best] = JSON.parse(llmethod("schema", "refs.ts", "--json").stdout);
    const handle = { type: "string", description: expect.stringMatching(/^The handle of /) };
    expect([refund.tool.parameters.properties, best.llm.result.properties]).toEqual([
      { order: handle },
      { result: handle },
    ]);
  });

  test("schema names a method that cannot work", () => {
    write("bad.ts", shop.replace("price(item: string)", "price(item: () => void)"));
    expect(llmethod("schema", "bad.ts")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("bad.ts:7 Shop.price:"),
    });
  });
});

describe("init", () => {
  const tsconfig = (...lines: string[]) =>
    `\uFEFF${["{", `\t"extends": "./base.json",`, `\t"compilerOptions": { // Ours.`, ...lines, "\t\t// Mine.", `\t\t"lib": ["es2022", "dom"],`, "\t},", "}", ""].join("\r\n")}`;
  const scripts = {
    build: "rimraf out && tsc -p .",
    check: "tsc --noEmit",
    dev: "tsc -w",
    other: "vue-tsc; tsc-alias; echo 'tsc failed'",
    env: "cross-env A=1 pnpm tsc -b && vite build",
    both: 'concurrently "tsc -w" "vite"',
  };
  const setUp = (version: string) =>
    project({
      "package.json": { scripts, devDependencies: { jest: "30" } },
      "base.json": { compilerOptions: { plugins: [{ name: "theirs" }] } },
      "tsconfig.json": tsconfig(),
      "node_modules/typescript/package.json": { version },
    });

  test("keeps a tsconfig's layout and inherited plugins, and is safe to run twice", () => {
    const { llmethod, read } = setUp("6.0.3");
    const { stdout } = llmethod("init", "--no-install");
    expect(stdout).toContain("npm install -D ts-patch");
    expect(stdout).toContain('preset: "llmethod/jest"');
    expect(llmethod("init", "--no-install").stdout).toContain("Nothing to change.");
    expect(read("tsconfig.json")).toBe(
      tsconfig(
        `\t\t"plugins": [{ "transform": "llmethod/transformer", "transformProgram": true }, { "name": "llmethod/editor" }, { "name": "theirs" }],`,
      ),
    );
    expect(JSON.parse(read("package.json")).scripts).toEqual({
      ...scripts,
      build: "rimraf out && tspc -p .",
      check: "tspc --noEmit",
      dev: "tspc -w",
      env: "cross-env A=1 pnpm tspc -b && vite build",
      both: 'concurrently "tspc -w" "vite"',
    });
  });

  test("uses build and check for TypeScript 7, and says what it left", () => {
    const { llmethod, read } = setUp("7.1.2");
    expect(llmethod("init").stdout).toContain('The script "dev" still runs tsc');
    expect(read("tsconfig.json")).not.toContain("llmethod/transformer");
    expect(JSON.parse(read("package.json")).scripts).toEqual({
      ...scripts,
      build: "rimraf out && llmethod build -p .",
      check: "llmethod check",
      env: "cross-env A=1 pnpm llmethod build && vite build",
    });
  });

  test("lowers the target that nodenext implies in TypeScript 5.9", () => {
    const { llmethod, read, write } = setUp("5.9.3");
    write("tsconfig.json", { compilerOptions: { module: "nodenext" } });
    llmethod("init", "--no-install");
    expect(JSON.parse(read("tsconfig.json")).compilerOptions.target).toBe("es2024");
  });

  test("with no compiler, writes a tsconfig that suits ours and one installed later", () => {
    const { at, llmethod, read, write } = project({
      "package.json": {},
      "src/a.ts": "export const a = later;",
    });
    llmethod("init");
    write("node_modules/@types/later/index.d.ts", "declare const later: 1;");
    expect(llmethod("build")).toMatchObject({ status: 0, stdout: "" });
    expect(read("dist/src/a.js")).toContain("exports.a = later");

    const paths = [require.resolve("typescript-json-schema")];
    const typescript5 = path.dirname(require.resolve("typescript/package.json", { paths }));
    fs.symlinkSync(typescript5, at("node_modules/typescript"), "junction");
    expect(llmethod("check")).toMatchObject({ status: 0, stdout: "" });
  });
});

describe("build and check, with project references", () => {
  const compilerOptions = {
    target: "esnext",
    lib: ["es2022"],
    module: "node16",
    outDir: "out",
    skipLibCheck: true,
    noUnusedParameters: true,
  };
  const { at, llmethod, node, write } = project({
    "tsconfig.json": { files: [], references: [{ path: "app" }] },
    "types/tsconfig.json": { compilerOptions: { ...compilerOptions, composite: true } },
    "types/item.ts": `export type Item = "tea" | "milk";`,
    "app/tsconfig.json": { compilerOptions, references: [{ path: "../types" }] },
    "app/shop.ts": `import type { Item } from "../types/item";\n${shop.replace(/throw .*/, "").replaceAll("item: string", "item: Item")}`,
  });

  test("build writes code that Node can run, declarations and source maps", () => {
    expect(llmethod("build")).toMatchObject({ status: 0, stdout: "" });
    expect(fs.readdirSync(at("app/out")).sort()).toEqual(["shop.d.ts", "shop.js", "shop.js.map"]);
    const ask = `const model = require("llmethod/testing").scripted(["fine"]);
      require("llmethod").withOptions(new (require("./app/out/shop").Shop)(), { model }).describe("tea")
        .then(() => console.log(model.requests[0].tools[0].parameters.properties.item.enum.join()));`;
    expect(node("-e", ask)).toMatchObject({ stdout: "tea,milk\n", stderr: "" });
  });

  test("check reports an empty body that is not ours, and a bare decorator once", () => {
    write("app/tsconfig.json", {
      compilerOptions: { ...compilerOptions, allowImportingTsExtensions: true },
      references: [{ path: "../types" }],
    });
    write("app/bare.ts", 'import { tool } from "llmethod"; export class A { @tool f(): void {} }');
    write("app/plain.ts", "export function plain(): number {}");
    const { status, stdout } = llmethod("check", "-p", "app");
    expect([status, stdout.match(/\S+ error TS\d+/g)]).toEqual([
      1,
      ["app/bare.ts(1,51): error TS770001", "app/plain.ts(1,26): error TS2355"],
    ]);
    expect(fs.existsSync(at("app/out/plain.js"))).toBe(false);
  });
});
