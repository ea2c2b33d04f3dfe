import { ts } from "../compiler";

/** Whether the node has class-transformer's decorator of this name, for this direction. */
function has(node: ts.Node, name: string, incoming: boolean, checker: ts.TypeChecker): boolean {
  const decorators = (ts.canHaveDecorators(node) && ts.getDecorators(node)) || [];
  return decorators.some(({ expression: call }) => {
    if (!ts.isCallExpression(call)) return false;
    const callee = ts.isPropertyAccessExpression(call.expression) ? call.expression.name : call.expression;
    const imported = checker.getSymbolAtLocation(callee)?.declarations?.find(ts.isImportSpecifier);
    if ((imported?.propertyName ?? callee).getText() !== name) return false;
    const options = call.arguments[0]?.getText() ?? "";
    const [toPlain, toClass] = [/toPlainOnly\W*true/.test(options), /toClassOnly\W*true/.test(options)];
    return toPlain === toClass || toClass === incoming;
  });
}

/** Whether `@Exclude()` hides a class's field: on the field itself, or on its class when it has no `@Expose()`. */
export function isExcluded(
  declarations: ts.Declaration[],
  incoming: boolean,
  checker: ts.TypeChecker,
): boolean {
  const marked = (node: ts.Node, name: string): boolean => has(node, name, incoming, checker);
  if (declarations.some((node) => marked(node, "Exclude"))) return true;
  const isClassExcluded = declarations.some((node) =>
    marked(ts.isParameter(node) ? node.parent.parent : node.parent, "Exclude"),
  );
  return isClassExcluded && !declarations.some((node) => marked(node, "Expose"));
}
