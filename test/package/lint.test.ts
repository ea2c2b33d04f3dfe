import { spawnSync } from "node:child_process";
import path from "node:path";

const repository = path.resolve(__dirname, "../..");

/** The rules that a text would break if it were the content of `file`. */
function rulesBroken(file: string, input: string) {
  const args = ["node_modules/eslint/bin/eslint.js", "-f", "json", "--stdin", "--stdin-filename", file];
  const [{ messages }] = JSON.parse(
    spawnSync(process.execPath, args, { cwd: repository, input, encoding: "utf8" }).stdout,
  );
  return messages.map(({ ruleId }: { ruleId: string }) => ruleId).sort();
}

test("the linter refuses an import of a type that goes up the layers and closes a circle", () => {
  expect(rulesBroken("lib/errors.ts", 'export type { Options } from "./index";\n')).toEqual([
    "imports/layers",
    "imports/no-cycle",
  ]);
});
