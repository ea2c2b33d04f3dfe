import type * as TS from "typescript";
import { ts } from "../compiler";

const IMPORT_META =
  'Object({ url: require("node:url").pathToFileURL(__filename).href, filename: __filename, dirname: __dirname, main: process.mainModule === module })';

/** Node passes these to a CommonJS file, where only `var` may declare them again. */
const WRAPPER_NAMES = /^(?:require|__filename|__dirname)$/;

/** Such a file cannot run as CommonJS. */
export function hasTopLevelAwait(source: TS.SourceFile): boolean {
  // Not recursive, since a long chain of `+` nests deeper than the stack.
  const nodes: TS.Node[] = [source];
  for (const node of nodes)
    if (!ts.isFunctionLike(node)) ts.forEachChild(node, (child) => void nodes.push(child));
  return nodes.some(awaits);
}

/** Lets a file that was written as an ES module run as CommonJS. */
export const commonJsAdapter: TS.TransformerFactory<TS.SourceFile> = (context) => (source) => {
  const { factory } = context;
  const places = [...source.text.matchAll(/\bimport\s*\.\s*meta\b/g)].map(({ index }) => index);

  const replaceImportMeta = (node: TS.Node): TS.Node => {
    if (ts.isMetaProperty(node) && node.keywordToken === ts.SyntaxKind.ImportKeyword)
      // An identifier is printed as it is, whatever its text.
      return factory.createIdentifier(IMPORT_META);
    const holdsOne = places.some((place) => node.pos <= place && place < node.end);
    return holdsOne ? ts.visitEachChild(node, replaceImportMeta, context) : node;
  };

  const visitStatement = (original: TS.Node): TS.Node => {
    const node = replaceImportMeta(original);
    if (!ts.isVariableStatement(node)) return node;
    const { declarations } = node.declarationList;
    if (!declarations.some(({ name }) => ts.isIdentifier(name) && WRAPPER_NAMES.test(name.text))) return node;
    return factory.updateVariableStatement(
      node,
      node.modifiers,
      factory.createVariableDeclarationList(declarations),
    );
  };
  return ts.visitEachChild(source, visitStatement, context);
};

function awaits(node: TS.Node): boolean {
  const { BlockScoped, AwaitUsing } = ts.NodeFlags;
  return (
    ts.isAwaitExpression(node) ||
    (ts.isForOfStatement(node) && node.awaitModifier !== undefined) ||
    (ts.isVariableDeclarationList(node) && (node.flags & BlockScoped) === AwaitUsing)
  );
}
