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
const LISTENING = /^(on|once|off|(add|remove|prepend)(Event)?Listener)$/;

const isThis = (node: ts.Node): boolean => node.kind === ts.SyntaxKind.ThisKeyword;
const isPrivateAccess = (node: ts.Node): node is ts.PropertyAccessExpression =>
  ts.isPropertyAccessExpression(node) && ts.isPrivateIdentifier(node.name);
const isCallee = (node: ts.Node): boolean =>
  ts.isCallExpression(node.parent) && node.parent.expression === node;

/** The changes to one decorated class, outermost first where they begin together. */
export function receiverRewrites(node: ts.ClassLikeDeclaration): Rewrite[] {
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
      const own = isPrivateReceiver(part) || needsIdentity(part);
      rewrites.push({ kind: "this", ...rangeOf(part), suffix: own ? "$own" : "$view" });
    } else if (captured && ts.isPropertyAccessExpression(part)) {
      const isOwnPrivate = isPrivateAccess(part) && isThis(part.expression);
      const key = JSON.stringify(part.name.text);
      if (isCallee(part) && (isOwnPrivate || part.expression.kind === ts.SyntaxKind.SuperKeyword))
        wrap(part, "methodOf", ["this$view", "this$own"], [key]);
      else if (isOwnPrivate && ts.isPropertyAccessExpression(part.parent) && isCallee(part.parent))
        wrap(part, "memberOf", ["this$view"]);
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
  const { parent } = part;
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

/** `this` or `this.name` is compared, or is a key or a listener, as in `seen.has(this)`. */
function needsIdentity(self: ts.Node): boolean {
  const isMember = ts.isPropertyAccessExpression(self.parent) && self.parent.expression === self;
  const value = isMember ? self.parent : self;
  const { parent } = value;
  if (ts.isBinaryExpression(parent)) return /^[=!]==?$/.test(parent.operatorToken.getText());
  if (
    !ts.isCallExpression(parent) ||
    parent.expression === value ||
    !ts.isPropertyAccessExpression(parent.expression)
  )
    return false;
  const method = parent.expression.name.text;
  return BY_IDENTITY.test(method) || LISTENING.test(method);
}
