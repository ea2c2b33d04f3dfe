import { project } from "./project";

const setUp = (name: string, config: string) =>
  project({ "package.json": {}, "tsconfig.json": {}, [name]: config });

test("after init, only an ordinary method's unused parameter fails typescript-eslint's recommended rules", () => {
  const { llmethod, link, node, write } = setUp(
    "eslint.config.mjs",
    `import tseslint from "typescript-eslint";\nexport default [...tseslint.configs.recommended];\n`,
  );
  ["eslint", "typescript-eslint"].forEach(link);
  write(
    "shop.ts",
    `import { human as person, llm, tool } from "llmethod";
    export class Shop {
      @llm() async describe(item: string, { tone }: { tone: string }, ...tags: string[]): Promise<string> {}
      @person() async ask(question: string): Promise<string> {}
      @tool() price(forgotten: string): number { return 1; }
    }`,
  );
  llmethod("init");
  const [{ messages }] = JSON.parse(
    node("node_modules/eslint/bin/eslint.js", "-f", "json", "shop.ts").stdout,
  );
  expect(messages).toMatchObject([{ message: "'forgotten' is defined but never used." }]);
});

test.each([
  {
    form: "defineConfig in a variable, with a byte order mark and CRLF",
    name: "eslint.config.js",
    before:
      "\uFEFF// Ours.\r\nconst all = defineConfig([\r\n  // First.\r\n  a,\r\n]);\r\nexport default all;\r\n",
    after:
      '\uFEFF// Ours.\r\nimport llmethodConfig from "llmethod/eslint";\r\nconst all = defineConfig([\r\n  llmethodConfig,\r\n  // First.\r\n  a,\r\n]);\r\nexport default all;\r\n',
  },
  {
    form: "CommonJS",
    name: "eslint.config.cjs",
    before: '"use strict";\nmodule.exports = tseslint.config(a, b);\n',
    after:
      '"use strict";\nconst llmethodConfig = require("llmethod/eslint");\nmodule.exports = tseslint.config(llmethodConfig, a, b);\n',
  },
])("init adds its entry once to a config written as $form", ({ name, before, after }) => {
  const { llmethod, read } = setUp(name, before);
  llmethod("init");
  expect(llmethod("init").stdout).toContain("Nothing to change.");
  expect(read(name)).toBe(after);
});

test("init leaves a config of an unknown shape alone, and says what to add", () => {
  const config = "export default preset({ strict: true });\n";
  const { llmethod, read } = setUp("eslint.config.mjs", config);
  expect(llmethod("init").stdout).toContain('import llmethodConfig from "llmethod/eslint";');
  expect(read("eslint.config.mjs")).toBe(config);
});
