import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";

const lib = join(__dirname, "../../lib");
const LAYERS = ["errors", "settings", "schema", "models", "run", "decorators"];

function rank(path: string): number {
  const place = LAYERS.indexOf(path.split(sep)[0].replace(/\.ts$/, ""));
  return place < 0 ? LAYERS.length : place;
}

test("imports run one way", () => {
  const files = readdirSync(lib, { recursive: true, encoding: "utf8" }).filter((name) =>
    name.endsWith(".ts"),
  );
  const upward = files.flatMap((file) => {
    // An error's fields have the types of every layer.
    const source = readFileSync(join(lib, file), "utf8").replace(
      file === "errors.ts" ? /^import type .*/gm : "",
      "",
    );
    return [...source.matchAll(/(?:from |import |import\(|require\()"(\.[^"]*)(?<!\.json)"/g)]
      .map(([, specifier]) => join(dirname(file), specifier))
      .filter((target) => target.startsWith("..") || rank(target) > rank(file))
      .map((target) => `${file} imports ${target}`);
  });
  expect(files).toContain(join("run", "loop.ts"));
  expect(upward).toEqual([]);
});
