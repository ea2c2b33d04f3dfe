import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { underlined } from "./tsserver";
import {
  cleanUp,
  install,
  node,
  npx,
  prepare,
  read,
  repository,
  root,
  sh,
  tarball,
  watched,
  withEdit,
} from "./workbench";

const EDIT = ["The total", "The edited total"] as const;

/** What the loader's run reported. Every other host must report the same, byte for byte. */
let expected: string;
/** Some tools print lines of their own first. */
const lastLine = (output: string) => output.trim().split("\n").at(-1);
const expectSame = (report: string) => expect(lastLine(report)).toBe(expected);
const expectEdited = (report: string) => expect(lastLine(report)).toBe(expected.replace(...EDIT));

/** Checks a host, and then that it follows an edit to a doc comment in an imported type. */
async function expectSameAndFresh(project: string, report: () => Promise<string>) {
  expectSame(await report());
  await withEdit(`${project}/src/types.ts`, ...EDIT, async () => expectEdited(await report()));
}

beforeAll(async () => {
  const inTools = ["vite", "bundlers", "jest", "next"].map((name) => `tools/${name}`);
  await prepare(["tools", ...inTools, "nest", "native", "bare", "workspace/packages/library"]);
  // As the advice says for these, since next build and ts-loader check types with the stock compiler.
  for (const file of ["next", "bundlers"].map((name) => `tools/${name}/src/calculator.ts`)) {
    const marked = read(file).replace("Promise<Sum> {}", "Promise<Sum> { return llm.body(x, y); }");
    fs.writeFileSync(path.join(root, file), marked);
  }
  await Promise.all(["tools", "nest", "native"].map((project) => install(project)));
  expected = (await node("native", "--import", "llmethod/register", "src/main.ts")).trim();
});

afterAll(cleanUp);

test("the loader runs the class, and the model sees its types and comments", () => {
  const { value, year, request } = JSON.parse(expected);
  expect([value, year]).toEqual([14, 2030]);
  expect(request.tools[0].parameters.properties.x).toEqual({
    type: "number",
    description: "the first, in café prices",
  });
  expect(request.result.properties.value.description).toBe("The total, or a number near it.");
  expect(request.messages.at(-1)).toMatchObject({ role: "tool", content: "13" });
});

describe.each([
  ["6", "tools"],
  ["5.9", "nest"],
])("TypeScript %s", (_, project) => {
  const run = () => node(project, "out/main.js");
  beforeAll(() => npx(project, "llmethod", "init"));

  test("init makes `npm run build` use tspc", async () => {
    expect(JSON.parse(read(`${project}/package.json`)).scripts.build).toBe("tspc");
    await expectSameAndFresh(project, () => sh(project, "npm", "run", "build").then(run));
  });

  test("llmethod build", async () => {
    fs.rmSync(path.join(root, project, "out"), { recursive: true, force: true });
    await npx(project, "llmethod", "build");
    expectSame(await run());
  });

  test("the editor underlines an empty body only where it is a mistake", async () => {
    const text = `${read("shared/calculator.ts")}\nexport function mistake(): number {}`;
    expect(await underlined(path.join(root, project), "src/calculator.ts", text)).toEqual([2355]);
  });
});

test("a NestJS service gets its injected dependency, through tspc and through the loader", async () => {
  await npx("nest", "llmethod", "init");
  await npx("nest", "tspc");
  expect(await node("nest", "out/service.js")).toBe(`${expected}\n8,5\n`);
  expect(await npx("nest", "llmethod", "run", "src/service.ts")).toBe(`${expected}\n8,5\n`);
});

describe("TypeScript 7", () => {
  test("init makes `npm run build` use llmethod build", async () => {
    await npx("native", "llmethod", "init");
    await expectSameAndFresh("native", () =>
      sh("native", "npm", "run", "build").then(() => node("native", "out/main.js")),
    );
    expect(read("native/out/calculator.d.ts")).toContain("luckySum(x: number, y: number): Promise<Sum>");
    expect(JSON.parse(read("native/out/calculator.js.map")).sources).toEqual(["../src/calculator.ts"]);
  });

  test("check reports every error but the empty bodies of our methods", async () => {
    await withEdit(
      "native/src/calculator.ts",
      "return x + y;\n  }",
      "}\n  plain = (): number => {};",
      async () => {
        const failure = await npx("native", "llmethod", "check").catch((error: Error) => error.message);
        expect(failure.match(/\S+ error TS\d+/g)).toEqual([
          "src/calculator.ts(14,15): error TS2355",
          "src/calculator.ts(12,3): error TS770001",
        ]);
      },
    );
  });
});

describe("Vite", () => {
  test("builds", async () => {
    await npx("tools/vite", "vite", "build");
    expectSame(await node("tools/vite", "out/main.js"));
  });

  test("runs Vitest", () =>
    expectSameAndFresh("tools/vite", () =>
      npx("tools/vite", "vitest", "run").then(() => read("tools/vite/report.json")),
    ));

  test("follows an edit while serving", async () => expectEdited(await node("tools/vite", "watch.mjs")));
});

test.each(["esbuild", "webpack", "rollup"])("%s builds, and follows an edit while watching", async (name) => {
  await node("tools/bundlers", "bundle.mjs", name);
  expectSame(await node("tools/bundlers", `out/${name}.first.cjs`));
  expectEdited(await node("tools/bundlers", `out/${name}.edited.cjs`));
});

test.each(["esbuild", "webpack"])(
  "%s's minified bundle has no compiler and needs no node_modules",
  async (name) => {
    expect(fs.existsSync(path.join(root, "tools/node_modules/node-llama-cpp"))).toBe(false);
    const bundle = read(`tools/bundlers/out/${name}.first.cjs`);
    expect(bundle.includes("createSourceFile")).toBe(false);
    fs.writeFileSync(path.join(root, `${name}.cjs`), bundle);
    expectSame(await node(".", `${name}.cjs`));
  },
);

test("jest", () => expectSameAndFresh("tools/jest", () => npx("tools/jest", "jest")));

test.each([
  ["node --watch, as an ES module", "native", "--watch --import llmethod/register src/main.ts"],
  ["node --watch, as CommonJS", "nest", "--watch --import llmethod/register src/main.ts"],
  ["jest --watchAll --runInBand", "tools/jest", "../node_modules/jest/bin/jest.js --watchAll --runInBand"],
])("%s follows an edit", async (_, project, args) => {
  const reports = await watched(project, args.split(" "), [`${project}/src/types.ts`, ...EDIT]);
  expect(reports).toEqual([expected, expected.replace(...EDIT)]);
});

test("a Next.js route, built by Turbopack", () =>
  expectSameAndFresh("tools/next", async () => {
    await npx("tools/next", "next", "build");
    return node("tools/next", "request.mjs");
  }));

test("next dev follows a new augmentation", async () =>
  expect(await node("tools/next", "develop.mjs")).toContain("addedLater"));

test("in a pnpm workspace, a compiled library works in an app with no transformer", async () => {
  await node(
    "workspace",
    path.join(root, "tools/node_modules/pnpm/bin/pnpm.cjs"),
    "install",
    "--prefer-offline",
  );
  await npx("workspace/packages/library", "llmethod", "build");
  expectSame(await node("workspace/packages/app", "main.js"));
  expectSame(await npx("workspace/packages/library", "llmethod", "run", "src/main.ts"));
});

test("installed from a git URL, it runs a file with no compiler and no tsconfig", async () => {
  await install("bare", `git+${pathToFileURL(repository).href}`);
  await expectSameAndFresh("bare", () => npx("bare", "llmethod", "run", "src/main.ts"));
});

test("publint and Are The Types Wrong find nothing", async () => {
  await install("publishing");
  expect(await npx("publishing", "publint", "--strict", "--level", "warning", tarball)).toContain("All good");
  expect(await npx("publishing", "attw", tarball)).toContain("No problems found");
});
