import fs from "node:fs";
import { analyse } from "../../../dist/transformer/analyser";
import { mightHaveDecorators } from "../../../dist/transformer/analyser/precheck";
import { project, smallConfig } from "../hosts/project";

const tsconfig = {
  compilerOptions: {
    lib: ["es2022"],
    target: "es2022",
    module: "node16",
    types: [],
    skipLibCheck: true,
    outDir: "out",
  },
};

describe("a subclass's doc comment", () => {
  const files = {
    "tsconfig.json": tsconfig,
    "forms.ts": `import { llm } from "llmethod";
      /** You fill in forms. */
      export class Forms { /** Greet. */ @llm() async greet(): Promise<string> {} }`,
    "welsh.ts": `import { Forms } from "./forms.js";
      /** You speak only Welsh. */
      export class Welsh extends Forms {}
      const Logged = <T extends new (...args: any[]) => object>(Base: T) => class extends Base {};
      /** Be formal. */
      export const Formal = class extends Logged(Welsh) {};
      /** For programmers. */
      export class Failure extends Error {}`,
    "main.ts": `import { withOptions } from "llmethod";
      import { scripted } from "llmethod/testing";
      import { Forms } from "./forms.js";
      import { Failure, Formal } from "./welsh.js";
      declare const console: { log(text: string): void };
      const model = scripted(() => "hi");
      void withOptions(new Formal(), { model }).greet()
        .then(() => withOptions(new Forms(), { model }).greet())
        .then(() => console.log(JSON.stringify([...model.requests.map((each) => JSON.stringify(each)), Object.keys(Failure)])));`,
  };
  const expected = [
    expect.stringMatching(/You fill in forms.*You speak only Welsh.*Be formal/),
    expect.not.stringContaining("Welsh"),
    [],
  ];

  test("reaches the model under the loader, from a file with no decorator", () => {
    const { stdout, stderr } = project(files).node("--import", "llmethod/register", "main.ts");
    expect(stderr || JSON.parse(stdout)).toEqual(expected);
  });

  test("reaches the model after a build", () => {
    const { llmethod, node } = project(files);
    expect(llmethod("build").stdout).toBe("");
    expect(JSON.parse(node("out/main.js").stdout)).toEqual(expected);
  });
});

test("under nodenext, an ES module's import without an ending leads to the same types as it does for the loader", () => {
  const { at } = project({
    "package.json": { type: "module" },
    "tsconfig.json": { compilerOptions: { module: "nodenext" } },
    "kinds/index.ts": "export type Size = 1 | 2;",
    "app.ts":
      'import { llm } from "llmethod"; import type { Size } from "./kinds"; class A { @llm() a(): Promise<Size> {} }',
  });
  expect(analyse(at("app.ts")).methods[0].signature.result.enum).toEqual([1, 2]);
});

describe("an empty method that has lost its file's only decorator is a compile error", () => {
  const methods = [
    "async greet(): Promise<{ text: string }> {}",
    "async greet(): Promise<(1 | 2)[]> {}",
    "async greet(): Promise<string> {\n// One.\r\n// Two.\n/* And\n three. */ }",
    "async greet(): Promise<string> { ; }",
    "async greet(): Answer {}",
    "greet(): llmethod.Run<string> {}",
  ];
  const { at } = project({ "tsconfig.json": smallConfig, "app.ts": "" });
  test.each(methods)("%j", (method) => {
    const text = `declare namespace llmethod { interface Run<T> { value: T } } type Answer = Promise<1>; export class App { ${method} }`;
    expect(mightHaveDecorators(text)).toBe(true);
    expect(analyse(at("app.ts"), { text }).problems).toMatchObject([
      { message: expect.stringMatching(/^App.greet: .* Add @llm\(\)/) },
    ]);
  });
});

test("an empty method that returns no value does not need the analyser", () => {
  expect(mightHaveDecorators("class App { async stop(): Promise<void> {} }")).toBe(false);
});

describe("the encoding of an imported file", () => {
  const analyseWith = (types: Buffer) => {
    const { at } = project({
      "app.ts":
        'import { llm } from "llmethod"; import type { T } from "./t"; class A { @llm() a(): Promise<T> {} }',
    });
    fs.writeFileSync(at("t.ts"), types);
    return analyse(at("app.ts"));
  };
  const text = "/** Café */ export type T = string;";

  test("is refused if it is not UTF-8", () => {
    expect(() => analyseWith(Buffer.from(text, "latin1"))).toThrow(/t\.ts: it is not UTF-8 text/);
  });

  test("may be UTF-8 with a byte order mark", () => {
    expect(analyseWith(Buffer.from(`\uFEFF${text}`)).methods[0].signature.result.description).toBe("Café");
  });
});
