import type { ts as TypeScript } from "../compiler";
import type { Analysis } from "./analysis";
import { receiverRewriter } from "./receiver-emit";

/**
 * Applies insertions to the syntax tree of the user's own compiler. Changing the text instead would move
 * the columns in its diagnostics and source maps.
 */
export function inserter(
  ts: typeof TypeScript,
  analysisOf: (file: TypeScript.SourceFile) => Analysis | undefined,
): TypeScript.TransformerFactory<TypeScript.SourceFile> {
  return (context) => (file) => {
    const analysis = analysisOf(file);
    if (!analysis?.insertions.length) return file;
    const { factory } = context;
    const texts = new Map(analysis.insertions.map(({ position, text }) => [position, text]));

    const withSignature = (call: TypeScript.CallExpression): TypeScript.Node => {
      const text = texts.get(call.arguments[0]?.end ?? call.arguments.pos);
      if (text === undefined) return call;
      const options = call.arguments[0] ?? factory.createVoidZero();
      // An identifier is printed as it is, which spares parsing the signature only to print it again.
      const signature = factory.createIdentifier(text.slice(text.indexOf("{")));
      return factory.updateCallExpression(call, call.expression, call.typeArguments, [options, signature]);
    };

    const withInnermost = (decorator: TypeScript.Decorator): TypeScript.Node[] => {
      const text = texts.get(decorator.end);
      const callee = text === undefined ? undefined : calleeNamedIn(text, decorator.parent, ts);
      if (!callee) return [];
      return [factory.createDecorator(factory.createPropertyAccessExpression(callee, "innermost"))];
    };

    const rewrite = receiverRewriter(ts, factory, analysis.rewrites);
    const positions = [
      ...analysis.insertions.map(({ position }) => position),
      ...analysis.rewrites.map(({ end }) => end),
    ];
    const visit = (node: TypeScript.Node): TypeScript.VisitResult<TypeScript.Node> => {
      if (!positions.some((position) => node.pos <= position && position <= node.end)) return node;
      const visited = rewrite(node, ts.visitEachChild(node, visit, context));
      if (ts.isDecorator(node)) return [visited, ...withInnermost(node)];
      return ts.isCallExpression(node) && ts.isCallExpression(visited) ? withSignature(visited) : visited;
    };

    const updated = ts.visitEachChild(file, visit, context);
    const imports = analysis.imports.map(({ name, from }) =>
      factory.createImportDeclaration(
        undefined,
        factory.createImportClause(
          undefined,
          undefined,
          factory.createNamespaceImport(factory.createIdentifier(name)),
        ),
        factory.createStringLiteral(from),
      ),
    );
    const after = updated.statements.findLastIndex(ts.isImportDeclaration) + 1 || updated.statements.length;
    const statements = factory.createNodeArray(updated.statements.toSpliced(after, 0, ...imports));
    return factory.updateSourceFile(updated, ts.setTextRange(statements, file.statements));
  };
}

/** The decorator's own node is used again, since only that is rewritten along with its import. */
function calleeNamedIn(
  text: string,
  method: TypeScript.Node,
  ts: typeof TypeScript,
): TypeScript.Expression | undefined {
  const find = (node: TypeScript.Node): TypeScript.Expression | undefined =>
    ts.isCallExpression(node) && text === innermostText(node.expression.getText())
      ? node.expression
      : ts.forEachChild(node, find);
  return find(method);
}

/** A second decorator of ours, to stand below the user's, so that they wrap the model's call. */
export function innermostText(callee: string): string {
  return ` @(${callee.replace(/\s+/g, " ")}.innermost) `;
}
