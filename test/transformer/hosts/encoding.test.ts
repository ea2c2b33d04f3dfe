import fs from "node:fs";
import { project } from "./project";

const menu = `import { llm } from "llmethod";
import type { Dish } from "./dish";
export class Menu {
  /** Suggest a dish for the café. */
  @llm() async suggest(): Promise<Dish> {}
}
console.log("café");`;
const dish = "export interface Dish {\n  /** Such as crème brûlée. */\n  name: string;\n}";
const tsconfig = {
  compilerOptions: { target: "es2022", lib: ["es2022"], module: "node16", types: [], skipLibCheck: true },
};
const setUp = (files: object) =>
  project({ "package.json": {}, "tsconfig.json": tsconfig, "menu.ts": menu, "dish.ts": dish, ...files });

test.each([
  { command: "run menu.ts", file: "menu.ts", text: menu, encoding: "latin1" },
  { command: "run menu.ts", file: "menu.ts", text: `\uFEFF${menu}`, encoding: "utf16le" },
  { command: "schema menu.ts", file: "dish.ts", text: dish, encoding: "latin1" },
  { command: "build", file: "menu.ts", text: menu, encoding: "latin1" },
  { command: "init", file: "tsconfig.json", text: "// Für alle.\n{}", encoding: "latin1" },
] as const)(
  "$command refuses $file in $encoding, and leaves it as it is",
  ({ command, file, text, encoding }) => {
    const bytes = Buffer.from(text, encoding);
    const { llmethod, at } = setUp({ [file]: bytes });
    expect(llmethod(...command.split(" "))).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(`${file}: it is not UTF-8 text`),
    });
    expect(fs.readFileSync(at(file))).toEqual(bytes);
  },
);

test("a byte order mark changes nothing that the model sees", () => {
  const marked = setUp({ "menu.ts": `\uFEFF${menu}`, "dish.ts": `\uFEFF${dish}` });
  const { stdout } = marked.llmethod("schema", "menu.ts");
  expect(stdout).toContain("crème brûlée");
  expect(stdout).toBe(setUp({}).llmethod("schema", "menu.ts").stdout);
});
