import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { config, root, run, sources, tspc } from "../transformer/analyser/tspc";
import { project } from "../transformer/hosts/project";

const typescript5 = path.dirname(
  require.resolve("typescript/package.json", {
    paths: [path.join(root, "node_modules/typescript-json-schema")],
  }),
);

const name = (least: number) => `/** @minLength ${least} */ export type Name = string;`;
const pet = (from: string) => `import type { Name } from "${from}"; export default class Pet { name!: Name }`;

test("TypeScript 5.9, CommonJS, legacy decorators, -b: is not stale when a referenced project changes", () => {
  const options = {
    composite: true,
    removeComments: true,
    experimentalDecorators: true,
    emitDecoratorMetadata: true,
  };
  const { at, write } = project({
    ...sources,
    "core/tsconfig.json": config(options),
    "core/name.ts": name(1),
    "pet.ts": pet("./core/name"),
    "tsconfig.json": config(options, { include: ["*.ts"], references: [{ path: "core" }] }),
  });
  const env = { TSP_COMPILER_TS_PATH: typescript5 };
  expect(run(at("."), [tspc, "-b"], env)).toBe("");
  expect(run(at("."), ["out/app.js"])).toBe("Owner Pet wrapped");

  write("core/name.ts", name(2));
  expect(run(at("."), [tspc, "-b"], env)).toBe("");
  expect(fs.readFileSync(at("out/app.js"), "utf8")).toContain('"minLength":2');
});

test.each([
  ["a package", "names", "node_modules/names/index.d.ts", { composite: true }],
  ["a file that the tsconfig does not list", "./more/name", "more/name.ts", {}],
  ["a package, under noCheck", "names", "node_modules/names/index.d.ts", { composite: true, noCheck: true }],
])("-b follows an edit to %s", (_, specifier, file, options) => {
  const { at, read, write } = project({
    ...sources,
    "pet.ts": pet(specifier),
    "tsconfig.json": config(options, { include: ["*.ts"] }),
  });
  for (const least of [1, 2]) {
    write(file, name(least));
    expect(run(at("."), [tspc, "-b"])).toBe("");
    expect(read("out/app.js")).toContain(`"minLength":${least}`);
  }
});

test("-b still passes over a project whose signatures rest on its own files alone", () => {
  const { at } = project({ ...sources, "tsconfig.json": config({ composite: true }) });
  expect(run(at("."), [tspc, "-b"])).toBe("");
  expect(run(at("."), [tspc, "-b", "--verbose"])).toContain("is up to date");
});

test.each(["-b --watch", "--watch"])(
  "%s follows edits that leave the declarations of an indirect reference as they were",
  async (flags) => {
    const plain = { composite: true, removeComments: true, plugins: [] };
    const { at, read, write } = project({
      ...sources,
      "core/tsconfig.json": config(plain),
      "core/name.ts": name(1),
      "middle/tsconfig.json": config(plain, { references: [{ path: "../core" }] }),
      "middle/index.ts": 'export type { Name } from "../core/name";',
      "pet.ts": pet("./middle"),
      "tsconfig.json": config({}, { include: ["*.ts"], references: [{ path: "middle" }] }),
    });
    expect(run(at("."), [tspc, "-b"])).toBe("");
    const child = spawn(process.execPath, [tspc, ...flags.split(" ")], { cwd: at(".") });
    let output = "";
    child.stdout.on("data", (data) => (output += data));
    const eventually = async (seen: () => string, text: string) => {
      for (let tries = 0; tries < 300 && !seen().includes(text); tries++) await setTimeout(100);
      expect(seen()).toContain(text);
    };
    try {
      await eventually(() => output, "Watching for");
      for (const least of [2, 3]) {
        write("core/name.ts", name(least));
        await eventually(() => read("out/app.js"), `"minLength":${least}`);
      }
      write("core/name.ts", name(-1));
      await eventually(() => output, "error TS770001");
      write("core/name.ts", name(4));
      await eventually(() => read("out/app.js"), '"minLength":4');
    } finally {
      child.kill();
      await once(child, "close");
    }
  },
);
