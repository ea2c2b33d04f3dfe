import { spawn } from "node:child_process";
import { on, once } from "node:events";
import fs from "node:fs";
import { SourceMap } from "node:module";
import { createInterface } from "node:readline";
import { project } from "../hosts/project";
import { config, run, sources, tspc } from "./tspc";

test("TypeScript 6, ES modules: builds classes, keeps maps, and is not stale when incremental", () => {
  const { at, write } = project({
    ...sources,
    "package.json": { type: "module" },
    "tsconfig.json": config({ incremental: true, removeComments: true, sourceMap: true, declaration: true }),
  });
  const read = (name: string) => fs.readFileSync(at(`out/${name}`), "utf8");
  expect(run(at("."), [tspc])).toBe("");
  expect(run(at("."), ["out/app.js"])).toBe("Owner Pet wrapped");
  expect(read("app.d.ts")).not.toContain("llmethod");

  const lines = read("app.js").split("\n");
  const line = lines.findIndex((text) => text.includes("return a[0]"));
  const map = new SourceMap(JSON.parse(read("app.js.map")));
  expect(map.findEntry(line, lines[line]!.indexOf("return"))).toMatchObject({
    originalLine: 11,
    originalColumn: 31,
  });

  write("pet.ts", sources["pet.ts"].replace("First", "Second"));
  expect(run(at("."), [tspc])).toBe("");
  expect(read("app.js")).toContain("Second.");
});

test("--watch reports our problems and others' empty bodies, and follows edits", async () => {
  const app = (more: string) => `import { llm, tool } from "llmethod"; import type { T } from "./t";
export class App {
  @llm() ask(text: string): Promise<string> {}
  @tool() use(a: 1, t: T) { return [a, t].length; }
}${more}`;
  const { at, write } = project({
    "tsconfig.json": config({}),
    "t.ts": "export interface T { a: symbol }",
    "app.ts": app(" export function plain(text: string): string {}"),
  });
  const child = spawn(process.execPath, [tspc, "--watch", "--preserveWatchOutput"], { cwd: at(".") });
  const output = on(createInterface({ input: child.stdout }), "line", { close: ["close"] });
  const nextBuild = async () => {
    const errors = [];
    for (;;) {
      const [line] = (await output.next()).value as [string];
      if (line.includes("Watching for")) return errors.sort();
      if (line.includes("error TS")) errors.push(line);
    }
  };
  try {
    expect(await nextBuild()).toEqual([
      expect.stringMatching(/^app.ts\(4,21\): error TS\d+: App.use: parameter "t.a" is a symbol/),
      expect.stringMatching(/^app.ts\(5,25\): error TS6133/),
      expect.stringMatching(/^app.ts\(5,40\): error TS2355/),
    ]);
    expect(fs.existsSync(at("out"))).toBe(false);
    write("app.ts", app(""));
    expect(await nextBuild()).toHaveLength(1);
    for (const text of ["First.", "Second."]) {
      write("t.ts", `export interface T { /** ${text} */ a: string }`);
      expect(await nextBuild()).toEqual([]);
      expect(fs.readFileSync(at("out/app.js"), "utf8")).toContain(text);
    }
  } finally {
    child.kill();
    await once(child, "close");
  }
});
