// Inside a method that was called through `withOptions`, `this` is a view: a proxy that carries the options. An arrow
// function or a bound method cannot be given one, and a proxy has no #private members. So in a decorated class
//
//   ask = (q) => this.answer(this.#port + q);
//
// becomes, with the helpers of lib/views/helpers.ts,
//
//   ask = (q) => { const this$view = __llmethod.capture(this, "ask"), this$own = __llmethod.instanceOf(this);
//                  return this$view.answer(this$own.#port + q); };
import { COMPUTED_NAME } from "../../lib/views/classes";
import { ts } from "../compiler";
import type { Compilation } from "./program";
import type { Change, Rewrite } from "./receiver-emit";
import { isArgument, isCallee, isComparison, KeyFinder, needsIdentity, withCasts } from "./receiver-keys";

const isThis = (node: ts.Node): boolean => node.kind === ts.SyntaxKind.ThisKeyword;
const isPrivateAccess = (node: ts.Node): node is ts.PropertyAccessExpression =>
  ts.isPropertyAccessExpression(node) && ts.isPrivateIdentifier(node.name);
const usesThis = (node: ts.Node): boolean => /\b(this|super)\b/.test(node.getText());

/** The changes for one decorated class. Of those to the same node, the outermost comes first. */
export function receiverRewrites(home: ts.ClassLikeDeclaration, compilation: Compilation): Rewrite[] {
  const { checker } = compilation;
  const rewrites: Rewrite[] = [];
  const change = (node: ts.Node, how: Change): void =>
    void rewrites.push({ start: node.getStart(), end: node.end, ...how });
  const wrap = (node: ts.Node, helper: string): void => change(node, { kind: "wrap", helper });
  const keys = new KeyFinder(compilation, home.getSourceFile(), wrap);
  /** The `x.#name` expressions whose helper takes `x` as it is, so that it sees a view. */
  const withHelper = new Set<ts.Node>();

  /** `captured` is true where `this$view` and `this$own` stand for the `this` that is in force. */
  const pending = home.members.map((node: ts.Node) => ({ node, captured: false }));

  function enter({ body, parameters }: ts.FunctionLikeDeclaration, name: string): void {
    for (const node of [...parameters.flatMap(defaultsOf), ...(body ? [body] : [])]) {
      const captured = usesThis(node);
      if (captured) change(node, { kind: node === body ? "body" : "default", name });
      pending.push({ node, captured });
    }
  }

  function visitThis(node: ts.Node): void {
    const own = isPrivateReceiver(node) ? !withHelper.has(node.parent) : needsIdentity(node, checker);
    if (!own) keys.follow(node);
    if (!own && isArgument(node)) wrap(node, "passed");
    change(node, { kind: "this", suffix: own ? "$own" : "$view" });
  }

  function visit(node: ts.Node, captured: boolean): void {
    if (ts.isTypeNode(node) || ts.isDecorator(node) || ts.isClassLike(node)) return;
    const name = captured ? undefined : entryName(node, home);
    if (name !== undefined) return enter(node as ts.FunctionLikeDeclaration, name);

    if (captured && isStoredPrivately(node)) wrap(node, "storable");
    if (captured && isComparedWithThis(node)) wrap(node, "storable");
    // In a tool, a decorated object that is a property of `this` is a view too.
    if (captured && ts.isPropertyAccessExpression(node) && isThis(node.expression)) keys.followProperty(node);
    const needsInstance = isPrivateReceiver(node) && !withHelper.has(node.parent);
    // A call round a part of an optional chain would cut the chain short.
    if (needsInstance && !(captured && isThis(node)) && !ts.isOptionalChain(node)) wrap(node, "instanceOf");
    const helper = isPrivateAccess(node) ? privateHelper(node, home, checker) : undefined;
    if (helper) {
      withHelper.add(node);
      change(isAssigned(node) ? node.parent : node, { kind: "private", helper });
    }
    if (captured && isThis(node)) visitThis(node);
    if (captured && isSuperCall(node)) change(node, { kind: "super" });

    const inside = captured && !(ts.isFunctionLike(node) && !ts.isArrowFunction(node));
    ts.forEachChild(node, (child) => void pending.push({ node: child, captured: inside }));
  }

  // Not recursive, since a long chain of `+` nests deeper than the stack.
  for (const { node, captured } of pending) visit(node, captured);
  // An emitter is found from its listener, after its own changes, but its helper must enclose those.
  const isEmitter = (rewrite: Rewrite): number =>
    Number(rewrite.kind === "wrap" && rewrite.helper === "emitter");
  return rewrites.sort((a, b) => isEmitter(b) - isEmitter(a));
}

/** The name by which a view calls this function: a method, an accessor, or an arrow function that is a property. */
function entryName(node: ts.Node, home: ts.Node): string | undefined {
  const textOf = (name: ts.PropertyName): string =>
    ts.isComputedPropertyName(name) ? COMPUTED_NAME : name.text;
  if (ts.isMethodDeclaration(node) || ts.isAccessor(node))
    return node.parent === home ? textOf(node.name) : undefined;
  if (!ts.isArrowFunction(node)) return undefined;
  const { parent } = withCasts(node);
  if (ts.isPropertyDeclaration(parent)) return textOf(parent.name);
  if (!isAssignment(parent)) return undefined;
  const { left } = parent;
  if (ts.isElementAccessExpression(left) && isThis(innermost(left.expression))) return COMPUTED_NAME;
  return ts.isPropertyAccessExpression(left) && isThis(innermost(left.expression))
    ? left.name.text
    : undefined;
}

/** The `this` of `(this as any)`. */
function innermost(node: ts.Expression): ts.Expression {
  return ts.isParenthesizedExpression(node) || ts.isAssertionExpression(node)
    ? innermost(node.expression)
    : node;
}

/** The default values in a parameter, such as both of `({ a = this.a } = this.all)`. */
function defaultsOf({ name, initializer }: ts.ParameterDeclaration | ts.BindingElement): ts.Expression[] {
  const elements: readonly ts.Node[] = ts.isIdentifier(name) ? [] : name.elements;
  return [...elements.filter(ts.isBindingElement).flatMap(defaultsOf), ...(initializer ? [initializer] : [])];
}

/** The helper through which `x.#name` keeps the view that `x` may be. A plain use of a field needs none. */
function privateHelper(
  access: ts.PropertyAccessExpression,
  home: ts.ClassLikeDeclaration,
  checker: ts.TypeChecker,
): string | undefined {
  if (ts.isOptionalChain(access)) return undefined;
  if (isCallee(withCasts(access))) return isAccessor(access, home) ? "privateCallee" : "privateMethod";
  if (needsIdentity(access.expression, checker)) return undefined;
  if (!isAccessor(access, home)) return isRead(access) ? "privateField" : undefined;
  return isAssigned(access) || !mayBeWritten(access, home) ? "privateAccessor" : undefined;
}

function isAccessor({ name }: ts.PropertyAccessExpression, { members }: ts.ClassLikeDeclaration): boolean {
  return members.some((member) => ts.isAccessor(member) && member.name.getText() === name.text);
}

/** As in `this.#count++` or `[this.#first] = list`, where a call cannot stand. */
function mayBeWritten(access: ts.PropertyAccessExpression, { members }: ts.ClassLikeDeclaration): boolean {
  if (!members.some((member) => ts.isSetAccessor(member) && member.name.getText() === access.name.text))
    return false;
  const { parent } = withCasts(access);
  const isOnlyRead = [
    ts.isCallExpression,
    ts.isPropertyAccessExpression,
    ts.isVariableDeclaration,
    ts.isReturnStatement,
    ts.isAwaitExpression,
    ts.isArrowFunction,
  ];
  return !isOnlyRead.some((test) => test(parent));
}

function isAssignment(node: ts.Node): node is ts.BinaryExpression {
  return ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.EqualsToken;
}

/** The left side of an assignment, and not a target with a default value as in `[this.#first = 0] = list`. */
function isAssigned(node: ts.Node): boolean {
  const { parent } = node;
  return isAssignment(parent) && parent.left === node && ts.isExpressionStatement(parent.parent);
}

function isSuperCall(node: ts.Node): boolean {
  return (
    ts.isPropertyAccessExpression(node) &&
    node.expression.kind === ts.SyntaxKind.SuperKeyword &&
    isCallee(node)
  );
}

/** Whether the value is passed on, named, or has one of its own methods called. Other uses need no view. */
function isRead(node: ts.Node): boolean {
  const outer = withCasts(node);
  const { parent } = outer;
  if (ts.isPropertyAccessExpression(parent)) return isCallee(parent);
  return isArgument(node) || (ts.isVariableDeclaration(parent) && parent.initializer === outer);
}

/** The `x` of `x.#name` or `#name in x`. */
function isPrivateReceiver(node: ts.Node): boolean {
  const { parent } = node;
  if (isPrivateAccess(parent)) return parent.expression === node;
  return ts.isBinaryExpression(parent) && parent.right === node && ts.isPrivateIdentifier(parent.left);
}

/** The `child.parent` of `child.parent === this`, which may be a view that was stored there. */
function isComparedWithThis(node: ts.Node): boolean {
  const { parent } = node;
  if (!isComparison(parent) || !ts.isExpression(node)) return false;
  return isThis(innermost(parent.left === node ? parent.right : parent.left));
}

/** The value in `this.#name = value`, unless it is plain that it is no view. */
function isStoredPrivately(node: ts.Node): boolean {
  const { parent } = node;
  if (!ts.isBinaryExpression(parent) || parent.right !== node || !isPrivateAccess(parent.left)) return false;
  const mayBeView =
    isThis(node) || ts.isIdentifier(node) || ts.isCallExpression(node) || ts.isPropertyAccessExpression(node);
  return mayBeView && /^(\?\?|\|\||&&)?=$/.test(parent.operatorToken.getText());
}
