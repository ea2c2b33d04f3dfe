import fs from "node:fs";
import path from "node:path";
import { ts } from "../transformer/compiler";
import { TextFile } from "./text-file";

/** In the order in which ESLint looks for them. */
const NAMES = ["js", "mjs", "cjs", "ts", "mts", "cts"].map((ending) => `eslint.config.${ending}`);
const ENTRY = "llmethod/eslint";

export class EslintConfig extends TextFile {
  static in(folder: string): EslintConfig | undefined {
    const file = NAMES.map((name) => path.join(folder, name)).find((each) => fs.existsSync(each));
    return file === undefined ? undefined : new EslintConfig(file);
  }

  get hasOurEntry(): boolean {
    return this.text.includes(ENTRY);
  }

  /** Puts llmethod/eslint first in the exported list. Gives false, and changes nothing, if it finds no such list. */
  addOurEntry(): boolean {
    const source = ts.createSourceFile(this.name, this.text, ts.ScriptTarget.Latest, true);
    const exported = source.statements.map(exportedBy).find(Boolean);
    const first = exported && entriesOf(exported, source)?.[0];
    if (!first || /\bllmethodConfig\b/.test(this.text)) return false;

    const isModule = ts.isExportAssignment(exported.parent);
    const lineEnd = this.text.includes("\r\n") ? "\r\n" : "\n";
    // The new entry is laid out like the one after it.
    const gap = /\r?\n[ \t]*$/.exec(this.text.slice(first.pos, first.getStart()))?.[0];
    this.splice(first.pos, 0, gap ? `${gap}llmethodConfig,` : "llmethodConfig, ");
    const load = isModule
      ? `import llmethodConfig from "${ENTRY}";`
      : `const llmethodConfig = require("${ENTRY}");`;
    const statement = source.statements.find((each) => !isDirective(each))!;
    this.splice(statement.getStart(), 0, load + lineEnd);
    return true;
  }
}

/** Such as "use strict", which must stay first. */
function isDirective(statement: ts.Statement): boolean {
  return ts.isExpressionStatement(statement) && ts.isStringLiteral(statement.expression);
}

/** The value in `export default value` or `module.exports = value`. */
function exportedBy(statement: ts.Statement): ts.Expression | undefined {
  if (ts.isExportAssignment(statement)) return statement.expression;
  if (!ts.isExpressionStatement(statement) || !ts.isBinaryExpression(statement.expression)) return undefined;
  const { left, right } = statement.expression;
  return left.getText() === "module.exports" ? right : undefined;
}

/** The entries of an array, of `defineConfig(...)` or `tseslint.config(...)`, or of a variable that holds one. */
function entriesOf(value: ts.Expression, source: ts.SourceFile): readonly ts.Node[] | undefined {
  if (ts.isArrayLiteralExpression(value)) return value.elements;
  if (ts.isSatisfiesExpression(value)) return entriesOf(value.expression, source);
  if (ts.isCallExpression(value) && /^defineConfig$|\.config$/.test(value.expression.getText())) {
    const [first] = value.arguments;
    return first && ts.isArrayLiteralExpression(first) ? first.elements : value.arguments;
  }
  const initializer = source.statements
    .filter(ts.isVariableStatement)
    .flatMap(({ declarationList }) => declarationList.declarations)
    .find(({ name }) => name.getText() === value.getText())?.initializer;
  return initializer && !ts.isIdentifier(initializer) ? entriesOf(initializer, source) : undefined;
}
