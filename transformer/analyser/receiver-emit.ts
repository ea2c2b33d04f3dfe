// Applies the rewrites of receivers.ts to a syntax tree. It loads no compiler of its own.
import type { ts as TypeScript } from "../compiler";

/** What becomes of a node. The helpers are those of lib/views/helpers.ts. */
export type Change =
  /** A function's body, or a parameter's default value, declares `this$view` and `this$own`. */
  | { kind: "body" | "default"; name: string }
  | { kind: "this"; suffix: "$view" | "$own" }
  /** `x` becomes `helper(x)`. */
  | { kind: "wrap"; helper: string }
  /** `x.#name` becomes `helper(x, "#name", (own) => own.#name)`. An assignment to it passes its value too. */
  | { kind: "private"; helper: string }
  /** `super.name` is bound to the view. */
  | { kind: "super" };

/** A change to the expression or the function body that runs from `start` to `end`. */
export type Rewrite = { start: number; end: number } & Change;

type Expression = TypeScript.Expression;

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
  const text = (value: string): Expression => factory.createStringLiteral(value);
  const call = (helper: string, ...args: Expression[]): Expression =>
    factory.createCallExpression(code(`__llmethod.${helper}`), undefined, args);

  function arrow(names: string[], body: Expression): Expression {
    const parameters = names.map((name) => factory.createParameterDeclaration(undefined, undefined, name));
    return factory.createArrowFunction(undefined, undefined, parameters, undefined, undefined, body);
  }

  /** `this` is a real node, so that the compiler can lower an arrow function or an async method that has it. */
  const receivers = (...captureArgs: Expression[]): Record<string, Expression> => ({
    this$view: call("capture", factory.createThis(), ...captureArgs),
    this$own: call("instanceOf", factory.createThis()),
  });

  function capturingBody(body: TypeScript.ConciseBody, name: string): TypeScript.Block {
    const declarations = Object.entries(receivers(text(name))).map(([variable, value]) =>
      factory.createVariableDeclaration(variable, undefined, undefined, value),
    );
    const entry = factory.createVariableStatement(
      undefined,
      factory.createVariableDeclarationList(declarations, ts.NodeFlags.Const),
    );
    return ts.isBlock(body)
      ? factory.updateBlock(body, [entry, ...body.statements])
      : factory.createBlock([entry, factory.createReturnStatement(body)]);
  }

  function capturingDefault(value: Expression, name: string): Expression {
    const variables = receivers(text(name), factory.createTrue());
    return factory.createCallExpression(
      arrow(Object.keys(variables), value),
      undefined,
      Object.values(variables),
    );
  }

  function throughHelper(node: Expression, helper: string): Expression {
    const assignment = ts.isBinaryExpression(node) ? node : undefined;
    const { expression, name } = (assignment?.left ?? node) as TypeScript.PropertyAccessExpression;
    const member = factory.createPropertyAccessExpression(code("own"), name);
    const access = assignment
      ? [arrow(["own", "value"], factory.createAssignment(member, code("value"))), assignment.right]
      : [arrow(["own"], member)];
    return call(helper, expression, text(name.text), ...access);
  }

  function apply(node: TypeScript.Node, change: Change): TypeScript.Node {
    const expression = node as Expression;
    switch (change.kind) {
      case "body":
        return capturingBody(expression, change.name);
      case "default":
        return capturingDefault(expression, change.name);
      case "this":
        return ts.setTextRange(code(`this${change.suffix}`), node);
      case "wrap":
        return call(change.helper, expression);
      case "private":
        return throughHelper(expression, change.helper);
      case "super":
        return call(
          "bound",
          code("this$view"),
          text((node as TypeScript.PropertyAccessExpression).name.text),
          expression,
        );
    }
  }

  return (original, visited) => {
    const here = ts.isExpression(original) || ts.isBlock(original) ? byEnd.get(original.end) : undefined;
    return (here ?? []).filter(({ start }) => start === original.getStart()).reduce(apply, visited);
  };
}
