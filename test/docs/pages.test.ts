import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { configure } from "llmethod";

const root = join(__dirname, "../..");
const pages = [
  "README.md",
  ...readdirSync(join(root, "docs"), { recursive: true }).map((name) => `docs/${name}`),
]
  .filter((name) => name.endsWith(".md"))
  .map((name) => join(root, name));

function check(project: string) {
  const args = [join(root, "dist/cli/main.js"), "check", "--project", project];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  expect(stdout + stderr).not.toMatch(/error/);
  expect(status).toBe(0);
}

test("every TypeScript block type-checks, as a module of its own", () => {
  // Inside the package, so that "llmethod" resolves.
  const folder = join(root, "test/docs/snippets");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  for (const page of pages) {
    const text = readFileSync(page, "utf8");
    for (const match of text.matchAll(/^```ts\n([^]*?)^```/gm)) {
      const line = text.slice(0, match.index).split("\n").length;
      writeFileSync(
        join(folder, `${basename(dirname(page))}-${basename(page, ".md")}-${line}.mts`),
        match[1],
      );
    }
  }
  expect(readdirSync(folder).length).toBeGreaterThan(pages.length);
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({ extends: "../../tsconfig.json", exclude: [] }),
  );
  check(join(folder, "tsconfig.json"));
  rmSync(folder, { recursive: true });
});

test("the examples type-check", () => check(join(root, "examples/tsconfig.json")));

test("the web example's page type-checks", () => check(join(root, "examples/web/page/tsconfig.json")));

test("the mistakes that FewShot's and the evals' tests mark with @ts-expect-error fail to compile", () =>
  check(join(root, "test/fewshot/tsconfig.json")));

test("every link within the project leads somewhere", () => {
  const anchors = (file: string) =>
    [...readFileSync(file, "utf8").matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [
      ...readFileSync(page, "utf8")
        .replace(/^```[^]*?^```/gm, "")
        .matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g),
    ]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchors(target).includes(anchor));
      })
      .map(([link]) => `${basename(page)} ${link}`),
  );
  expect(broken).toEqual([]);
});

test("llms.txt is shipped, and lists every page of the manual once", () => {
  const listed = [...readFileSync(join(root, "llms.txt"), "utf8").matchAll(/^- \[.*?\]\((.*?)\): /gm)];
  const manual = pages.filter((page) => basename(page) !== "README.md");
  expect(listed.map(([, path]) => join(root, path)).sort()).toEqual(manual.sort());
  expect(JSON.parse(readFileSync(join(root, "package.json"), "utf8")).files).toContain("llms.txt");
});

test("the table of options in methods.md names exactly the options that exist", () => {
  const text = readFileSync(join(root, "docs/reference/methods.md"), "utf8");
  const section = /^## Options\n([^]*?)^#/m.exec(text)![1];
  const firstCells = section.match(/^\| .*? \|/gm)!.join("");
  const documented = [...firstCells.matchAll(/`(\w+)`/g)].map(([, name]) => name);
  let existing: string[] = [];
  try {
    configure({ unknownOption: true } as never);
  } catch (error) {
    existing = /The options are (.*)\./.exec((error as Error).message)![1].split(", ");
  }
  expect(documented.sort()).toEqual(existing.sort());
});
