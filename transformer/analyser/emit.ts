import type { ts as TypeScript } from "../compiler";
import type { Analysis, Insertion } from "./analysis";
import { receiverRewriter } from "./receiver-emit";
import { staticsInserter } from "./statics-emit";

type AnalysisOf = (file: TypeScript.SourceFile) => Analysis | undefined;
type Transformer = TypeScript.TransformerFactory<TypeScript.SourceFile>;

/**
 * The transformers that apply an analysis to a syntax tree of `ts`, which may be the user's own compiler. Changing the
 * text instead would move the columns in diagnostics and source maps.
 */
export function inserters(ts: typeof TypeScript, analysisOf: AnalysisOf): Transformer[] {
  return [inserter(ts, analysisOf), staticsInserter(ts, analysisOf)];
}

function inserter(ts: typeof TypeScript, analysisOf: AnalysisOf): Transformer {
  return (context) => (file) => {
    const analysis = analysisOf(file);
    if (!analysis?.insertions.length) return file;
    const { factory } = context;
    const insertions = new Map(analysis.insertions.map((insertion) => [insertion.position, insertion]));

    const withSignature = (call: TypeScript.CallExpression): TypeScript.Node => {
      const insertion = insertions.get(call.arguments[0]?.end ?? call.arguments.pos);
      if (!insertion) return call;
      const options = call.arguments[0] ?? factory.createVoidZero();
      const signature = signatureNode(insertion, ts.getOriginalNode(call), ts);
      return factory.updateCallExpression(call, call.expression, call.typeArguments, [options, signature]);
    };

    const withInnermost = (decorator: TypeScript.Decorator): TypeScript.Node[] => {
      const text = insertions.get(decorator.end)?.text;
      const callee = text === undefined ? undefined : calleeNamedIn(text, decorator.parent, ts);
      if (!callee) return [];
      return [factory.createDecorator(factory.createPropertyAccessExpression(callee, "innermost"))];
    };

    const withStatement = (body: TypeScript.Block): TypeScript.Block => {
      const text = insertions.get(body.end - 1)?.text;
      if (text === undefined) return body;
      return factory.updateBlock(body, [factory.createExpressionStatement(factory.createIdentifier(text))]);
    };

    const rewrite = receiverRewriter(ts, factory, analysis.rewrites);
    const positions = [
      ...analysis.insertions.map(({ position }) => position),
      ...analysis.rewrites.map(({ end }) => end),
    ];
    const visit = (node: TypeScript.Node): TypeScript.VisitResult<TypeScript.Node> => {
      if (!positions.some((position) => node.pos <= position && position <= node.end)) return node;
      if (ts.isBlock(node) && node.statements.length === 0) return rewrite(node, withStatement(node));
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

function signatureNode(
  { text, classes }: Insertion,
  place: TypeScript.Node,
  ts: typeof TypeScript,
): TypeScript.Expression {
  const { factory } = ts;
  // An identifier is printed as it is, which spares parsing the signature only to print it again.
  const data = factory.createIdentifier(text);
  if (!classes) return data;
  const thunks = classes.map(([key, expression]) =>
    factory.createPropertyAssignment(
      factory.createStringLiteral(key),
      factory.createArrowFunction(
        undefined,
        undefined,
        [],
        undefined,
        undefined,
        referenceTo(expression, place, ts),
      ),
    ),
  );
  return factory.createObjectLiteralExpression([
    factory.createSpreadAssignment(data),
    factory.createPropertyAssignment("classes", factory.createObjectLiteralExpression(thunks)),
  ]);
}

/** A name such as `Shop.Bag`, as if it were written at `place`. The compiler then rewrites an exported variable, to `exports.Shop` for example. */
function referenceTo(
  expression: string,
  place: TypeScript.Node,
  ts: typeof TypeScript,
): TypeScript.Expression {
  const [first, ...members] = expression.split(".");
  const name: TypeScript.Expression = ts.factory.createIdentifier(first!);
  Object.assign(name, { flags: ts.NodeFlags.None, parent: place });
  return members.reduce((owner, member) => ts.factory.createPropertyAccessExpression(owner, member), name);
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
