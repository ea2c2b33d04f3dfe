import type * as TS from "typescript";
import { ts, type MagicString } from "../compiler";

const IMPORT_META =
  'Object({ url: require("node:url").pathToFileURL(__filename).href, filename: __filename, dirname: __dirname, main: process.mainModule === module })';

/** Node passes these to a CommonJS file, where only `var` may declare them again. */
const WRAPPER_NAMES = /^(?:require|__filename|__dirname)$/;

/**
 * Edits a file that was written as an ES module so that it can run as CommonJS. Gives false, and leaves it,
 * if it has top-level `await`.
 */
export function adaptToCommonJs(file: string, edited: MagicString): boolean {
  const source = ts.createSourceFile(file, edited.original, ts.ScriptTarget.Latest);
  const importMetas: TS.Node[] = [];
  // Not recursive, since a long chain of `+` nests deeper than the stack.
  const pending: [node: TS.Node, topLevel: boolean][] = [[source, true]];
  for (const [node, topLevel] of pending) {
    if (topLevel && awaits(node)) return false;
    if (ts.isMetaProperty(node) && node.keywordToken === ts.SyntaxKind.ImportKeyword) importMetas.push(node);
    ts.forEachChild(node, (child) => void pending.push([child, topLevel && !ts.isFunctionLike(node)]));
  }

  for (const node of importMetas) edited.update(node.getStart(source), node.end, IMPORT_META);
  for (const { declarationList: list } of source.statements.filter(ts.isVariableStatement)) {
    if (list.declarations.some(({ name }) => WRAPPER_NAMES.test(name.getText(source)))) {
      edited.update(list.getStart(source), list.declarations.pos, "var");
    }
  }
  return true;
}

function awaits(node: TS.Node): boolean {
  const { BlockScoped, AwaitUsing } = ts.NodeFlags;
  return (
    ts.isAwaitExpression(node) ||
    (ts.isForOfStatement(node) && node.awaitModifier !== undefined) ||
    (ts.isVariableDeclarationList(node) && (node.flags & BlockScoped) === AwaitUsing)
  );
}
