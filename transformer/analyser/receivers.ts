// Inside a method that was called through `withOptions`, `this` is a view: a proxy that carries the options. An arrow
// function or a bound method cannot be given one, and a proxy has no #private members. So in a decorated class
//
//   ask = (q) => this.answer(this.#port + q);
//
// becomes, with the helpers of lib/views/view.ts,
//
//   ask = (q) => { const this$view = __llmethod.capture(this, "ask"), this$own = __llmethod.instanceOf(this);
//                  return this$view.answer(this$own.#port + q); };
import { ts } from "../compiler";
import type { Rewrite } from "./analysis";

/** Methods that keep or compare their arguments, which must therefore be the instance's own, and not a view's. */
const BY_IDENTITY = /^(get|set|has|delete|add|includes|indexOf|lastIndexOf)$/;
const NEEDS_A_REAL_OBJECT = /^(structuredClone|(Object|Reflect)\.(define\w+|freeze|seal|preventExtensions))$/;
const LISTENING = /^(on|once|off|(add|remove|prepend)(Event)?Listener)$/;

const isThis = (node: ts.Node): boolean => node.kind === ts.SyntaxKind.ThisKeyword;
const isPrivateAccess = (node: ts.Node): node is ts.PropertyAccessExpression =>
  ts.isPropertyAccessExpression(node) && ts.isPrivateIdentifier(node.name);
const isCallee = (node: ts.Node): boolean =>
  ts.isCallExpression(node.parent) && node.parent.expression === node;

/** The changes to one decorated class, outermost first where they begin together. */
export function receiverRewrites(node: ts.ClassLikeDeclaration, checker: ts.TypeChecker): Rewrite[] {
  const rewrites: Rewrite[] = [];
  const rangeOf = (part: ts.Node): { start: number; end: number } => ({
    start: part.getStart(),
    end: part.end,
  });
  const wrap = (part: ts.Node, helper: string, before: string[] = [], after: string[] = []): void =>
    void rewrites.push({ kind: "call", ...rangeOf(part), helper, before, after });

  /** `captured` is true where `this$view` and `this$own` stand for the `this` that is in force. */
  const pending: { part: ts.Node; captured: boolean }[] = [];
  function visit(part: ts.Node, captured: boolean): void {
    if (ts.isTypeNode(part) || ts.isDecorator(part) || ts.isClassLike(part)) return;
    const name = captured ? undefined : entryName(part, node);
    const body = name === undefined ? undefined : (part as ts.FunctionLikeDeclaration).body;
    if (body && usesThis(body)) {
      rewrites.push({ kind: "entry", ...rangeOf(body), name: name!, block: ts.isBlock(body) });
      pending.push({ part: body, captured: true });
      for (const parameter of (part as ts.FunctionLikeDeclaration).parameters)
        pending.push({ part: parameter, captured: false });
      return;
    }
    if (isStoredPrivately(part) && captured) wrap(part, "storable");
    if (isPrivateReceiver(part) && !(captured && isThis(part)) && canBeWrapped(part))
      wrap(part, "instanceOf");
    if (captured && isThis(part)) {
      const own = isPrivateReceiver(part) || needsIdentity(part, checker);
      if (!own && isArgument(part)) wrap(part, "passed");
      rewrites.push({ kind: "this", ...rangeOf(part), suffix: own ? "$own" : "$view" });
    } else if (captured && ts.isPropertyAccessExpression(part)) {
      const isOwnPrivate = isPrivateAccess(part) && isThis(part.expression);
      const key = JSON.stringify(part.name.text);
      if (isCallee(part) && (isOwnPrivate || part.expression.kind === ts.SyntaxKind.SuperKeyword))
        wrap(part, "methodOf", ["this$view", "this$own"], [key]);
      else if (isOwnPrivate && isRead(part) && !needsIdentity(part.expression, checker) && canBeWrapped(part))
        wrap(part, "memberOf", ["this$view", "this$own"], [key]);
    }
    const inside = captured && !(ts.isFunctionLike(part) && !ts.isArrowFunction(part));
    ts.forEachChild(part, (child) => void pending.push({ part: child, captured: inside }));
  }
  // Not recursive, since a long chain of `+` nests deeper than the stack.
  for (const member of node.members) pending.push({ part: member, captured: false });
  for (const { part, captured } of pending) visit(part, captured);
  return rewrites;
}

/** The name by which a view calls this function: a method, an accessor, or an arrow function that is a property. */
function entryName(part: ts.Node, home: ts.Node): string | undefined {
  const { parent } = ts.isArrowFunction(part) ? withCasts(part) : part;
  const textOf = (name: ts.PropertyName): string =>
    ts.isComputedPropertyName(name) ? "[computed]" : name.text;
  if (ts.isMethodDeclaration(part) || ts.isAccessor(part))
    return parent === home ? textOf(part.name) : undefined;
  if (!ts.isArrowFunction(part)) return undefined;
  if (ts.isPropertyDeclaration(parent)) return textOf(parent.name);
  if (!ts.isBinaryExpression(parent) || parent.operatorToken.kind !== ts.SyntaxKind.EqualsToken)
    return undefined;
  const { left } = parent;
  return ts.isPropertyAccessExpression(left) && isThis(left.expression) ? left.name.text : undefined;
}

/** The outermost expression that is only `part`, in parentheses or with a type assertion. */
function withCasts(part: ts.Node): ts.Node {
  const { parent } = part;
  const isCast =
    ts.isParenthesizedExpression(parent) ||
    ts.isAssertionExpression(parent) ||
    ts.isSatisfiesExpression(parent) ||
    ts.isNonNullExpression(parent);
  return isCast ? withCasts(parent) : part;
}

function isArgument(part: ts.Node): boolean {
  const outer = withCasts(part);
  return ts.isCallExpression(outer.parent) && outer.parent.expression !== outer;
}

/** Whether the value is passed on, named, or has one of its own methods called. Other uses need no view. */
function isRead(part: ts.Node): boolean {
  const outer = withCasts(part);
  const { parent } = outer;
  if (ts.isPropertyAccessExpression(parent)) return isCallee(parent);
  return isArgument(part) || (ts.isVariableDeclaration(parent) && parent.initializer === outer);
}

function usesThis(body: ts.Node): boolean {
  return /\b(this|super)\b/.test(body.getText());
}

/** The `x` of `x.#name` or `#name in x`. */
function isPrivateReceiver(part: ts.Node): boolean {
  const { parent } = part;
  if (isPrivateAccess(parent)) return parent.expression === part;
  return ts.isBinaryExpression(parent) && parent.right === part && ts.isPrivateIdentifier(parent.left);
}

/** A call round it would cut an optional chain short, or become what `new` constructs. */
function canBeWrapped(part: ts.Node): boolean {
  let outer = part;
  while (ts.isPropertyAccessExpression(outer.parent) || ts.isElementAccessExpression(outer.parent))
    outer = outer.parent;
  return (
    !ts.isOptionalChain(part) && !(ts.isNewExpression(outer.parent) && outer.parent.expression === outer)
  );
}

/** The value in `this.#name = value`, unless it is plain that it is no view. */
function isStoredPrivately(part: ts.Node): boolean {
  const { parent } = part;
  if (!ts.isBinaryExpression(parent) || parent.right !== part || !isPrivateAccess(parent.left)) return false;
  const mayBeView =
    isThis(part) || ts.isIdentifier(part) || ts.isCallExpression(part) || ts.isPropertyAccessExpression(part);
  return mayBeView && /^(\?\?|\|\||&&)?=$/.test(parent.operatorToken.getText());
}

/** `this` or `this.name` is compared, kept by a new object, or is a key or a listener, as in `seen.has(this)`. */
function needsIdentity(self: ts.Node, checker: ts.TypeChecker): boolean {
  const isMember = ts.isPropertyAccessExpression(self.parent) && self.parent.expression === self;
  const value = withCasts(isMember ? self.parent : self);
  const { parent } = value;
  if (ts.isBinaryExpression(parent)) return /^[=!]==?$/.test(parent.operatorToken.getText());
  if (ts.isNewExpression(parent)) return !isMember;
  if (!ts.isCallExpression(parent) || parent.expression === value) return false;
  const callee = parent.expression;
  if (!isMember && NEEDS_A_REAL_OBJECT.test(callee.getText())) return true;
  if (!ts.isPropertyAccessExpression(callee)) return false;
  // A queue has `add` too, and the job that it is given must keep its view.
  if (isMember && callee.name.text === "add")
    return /^(Weak)?Set$/.test(checker.getTypeAtLocation(callee.expression).getSymbol()?.name ?? "");
  return BY_IDENTITY.test(callee.name.text) || LISTENING.test(callee.name.text);
}
