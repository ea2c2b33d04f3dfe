import type { Exclusions } from "../../lib/schema/codec/transformer-builds";
import { ts } from "../compiler";

/** Whether the node has class-transformer's decorator of this name, for this direction. */
function has(node: ts.Node, name: string, incoming: boolean, checker: ts.TypeChecker): boolean {
  const decorators = (ts.canHaveDecorators(node) && ts.getDecorators(node)) || [];
  return decorators.some(({ expression: call }) => {
    if (!ts.isCallExpression(call)) return false;
    const callee = ts.isPropertyAccessExpression(call.expression) ? call.expression.name : call.expression;
    const local = checker.resolveName(callee.getText(), call, ts.SymbolFlags.Alias, true);
    const imported = local?.declarations?.find(ts.isImportSpecifier);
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

/** What a class's own decorators hide from a model. It is kept on the class, for when class-transformer cannot be asked. */
export function exclusionsOf(node: ts.ClassLikeDeclaration, checker: ts.TypeChecker): Exclusions | undefined {
  const namesWith = (decorator: string): string[] =>
    node.members
      .filter((member) => has(member, decorator, false, checker))
      .flatMap(({ name }) => (name && "text" in name ? name.text : []));
  const [all, excluded, exposed] = [
    has(node, "Exclude", false, checker),
    namesWith("Exclude"),
    namesWith("Expose"),
  ];
  return all || excluded.length + exposed.length > 0 ? { all, excluded, exposed } : undefined;
}
