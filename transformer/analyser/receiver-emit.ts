// Applies the rewrites of receivers.ts, to a file's syntax tree. It loads no compiler of its own.
import type { ts as TypeScript } from "../compiler";
import type { Rewrite } from "./analysis";

const HELPERS = "__llmethod";

/** A function that gives what is to stand for a node, once its children have been visited. */
export function receiverRewriter(
  ts: typeof TypeScript,
  factory: TypeScript.NodeFactory,
  rewrites: readonly Rewrite[],
): (original: TypeScript.Node, visited: TypeScript.Node) => TypeScript.Node {
  const byEnd = new Map<number, Rewrite[]>();
  for (const rewrite of rewrites) byEnd.set(rewrite.end, [rewrite, ...(byEnd.get(rewrite.end) ?? [])]);
  // An identifier is printed as it is, whatever its text.
  const code = (text: string): TypeScript.Identifier => factory.createIdentifier(text);

  function apply(node: TypeScript.Node, rewrite: Rewrite): TypeScript.Node {
    if (rewrite.kind === "this") return ts.setTextRange(code(`this${rewrite.suffix}`), node);
    if (rewrite.kind === "call") {
      const args = [...rewrite.before.map(code), node as TypeScript.Expression, ...rewrite.after.map(code)];
      return factory.createCallExpression(code(`${HELPERS}.${rewrite.helper}`), undefined, args);
    }
    // `this` is a real node, so that the compiler can lower an arrow function or an async method that has it.
    const call = (helper: string, ...more: TypeScript.Expression[]): TypeScript.Expression =>
      factory.createCallExpression(code(`${HELPERS}.${helper}`), undefined, [factory.createThis(), ...more]);
    const declarations = [
      factory.createVariableDeclaration(
        "this$view",
        undefined,
        undefined,
        call("capture", factory.createStringLiteral(rewrite.name)),
      ),
      factory.createVariableDeclaration("this$own", undefined, undefined, call("instanceOf")),
    ];
    const entry = factory.createVariableStatement(
      undefined,
      factory.createVariableDeclarationList(declarations, ts.NodeFlags.Const),
    );
    return ts.isBlock(node)
      ? factory.updateBlock(node, [entry, ...node.statements])
      : factory.createBlock([entry, factory.createReturnStatement(node as TypeScript.Expression)]);
  }

  return (original, visited) => {
    const here = ts.isExpression(original) || ts.isBlock(original) ? byEnd.get(original.end) : undefined;
    return (here ?? []).filter(({ start }) => start === original.getStart()).reduce(apply, visited);
  };
}
