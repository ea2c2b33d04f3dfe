import { ts } from "../compiler";
import { brandOf } from "./brand";

/** Whether the body is only `return llm.body(…)`. */
export function isBodyMarker({ statements }: ts.Block, checker: ts.TypeChecker): boolean {
  const [only] = statements;
  let call = statements.length === 1 && ts.isReturnStatement(only!) ? only.expression : undefined;
  if (call && ts.isAwaitExpression(call)) call = call.expression;
  const callee = call && ts.isCallExpression(call) ? call.expression : undefined;
  if (!callee || !ts.isPropertyAccessExpression(callee) || callee.name.text !== "body") return false;
  const owner = brandOf(checker.getTypeAtLocation(callee.expression), checker);
  return owner === "llm" || owner === "human";
}

/** Whether a method is declared to return what an `@llm` method does: a promise, a run or a stream. */
export function isDeclaredAsync({ type }: ts.MethodDeclaration, checker: ts.TypeChecker): boolean {
  if (!type || !ts.isTypeReferenceNode(type)) return false;
  const name = checker.getTypeFromTypeNode(type).getSymbol()?.name;
  return name === "Promise" || name === "Run" || name === "AsyncIterable";
}

/** Whether a method of a class promises a value that its body cannot give, as when it has lost its `@llm()`. */
export function lacksAnswer(method: ts.MethodDeclaration, checker: ts.TypeChecker): boolean {
  const { body, type } = method;
  if (!body || !ts.isClassLike(method.parent)) return false;
  // The name comes first, since the types in ordinary bodies are none of our business and are slow to find.
  if (!body.statements.every(ts.isEmptyStatement))
    return /\b(?:llm|human)\.body\(/.test(body.getText()) && isBodyMarker(body, checker);
  if (!type || method.asteriskToken) return false;
  if (/@ts-(?:ignore|expect-error)/.test(method.getFullText())) return false;

  const declared = checker.getTypeFromTypeNode(type);
  const isAsync = ts.getCombinedModifierFlags(method) & ts.ModifierFlags.Async;
  const value = isAsync ? checker.getAwaitedType(declared) : declared;
  return value !== undefined && !checker.isTypeAssignableTo(checker.getUndefinedType(), value);
}
