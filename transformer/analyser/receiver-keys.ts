// A view is not the same object as its instance, so a WeakMap that is keyed by the instance would not find it. This
// file finds the places where `this` is used as a key or compared, in its own class and in the functions that get it.
import { memo } from "../../lib/memo";
import { ts } from "../compiler";
import type { Compilation } from "./program";
import { isFromUnrelatedPackage } from "./uses";

/** Methods that keep or compare their arguments, which must therefore be the instance's own, and not a view's. */
const BY_IDENTITY = /^(get|set|has|delete|add|includes|indexOf|lastIndexOf)$/;
/** A list that is searched for the instance must hold the instance. */
const SEARCHES_FOR_THIS = /\.(indexOf|lastIndexOf|includes)\(this\)|[=!]== this\b(?!\.)/;
const LISTENING = /^(on|once|off|(add|remove|prepend)(Event)?Listener)$/;
const NEEDS_A_REAL_OBJECT =
  /^(structuredClone|(Object|Reflect)\.(is|define\w+|\w+Metadata\w*|freeze|seal|preventExtensions))$/;
/** A parameter of one of these types has no members to use, so what matters is which object it is. */
const OPAQUE_TYPE = /^(object|Object|WeakKey|\{\s*\})$/;

/** The outermost expression that is only `node`, in parentheses or with a type assertion. */
export function withCasts(node: ts.Node): ts.Node {
  const { parent } = node;
  const isCast =
    ts.isParenthesizedExpression(parent) ||
    ts.isAssertionExpression(parent) ||
    ts.isSatisfiesExpression(parent) ||
    ts.isNonNullExpression(parent);
  return isCast ? withCasts(parent) : node;
}

export function isCallee(node: ts.Node): boolean {
  const { parent } = node;
  if (ts.isTaggedTemplateExpression(parent)) return parent.tag === node;
  return ts.isCallExpression(parent) && parent.expression === node;
}

export function isArgument(node: ts.Node): boolean {
  const outer = withCasts(node);
  return ts.isCallExpression(outer.parent) && !isCallee(outer);
}

export const isComparison = (node: ts.Node): node is ts.BinaryExpression =>
  ts.isBinaryExpression(node) && /^[=!]==?$/.test(node.operatorToken.getText());

/** `this` or `this.name` is compared, kept by a new object, or is a key or a listener, as in `seen.has(this)`. */
export function needsIdentity(self: ts.Node, checker: ts.TypeChecker): boolean {
  const isMember = ts.isPropertyAccessExpression(self.parent) && self.parent.expression === self;
  const value = withCasts(isMember ? self.parent : self);
  const { parent } = value;
  if (isComparison(parent)) return true;
  if (ts.isNewExpression(parent)) return !isMember;
  if (!ts.isCallExpression(parent) || parent.expression === value) return false;
  const callee = parent.expression;
  if (!isMember && NEEDS_A_REAL_OBJECT.test(callee.getText())) return true;
  if (!ts.isPropertyAccessExpression(callee)) return false;
  // A queue has `add` too, and the job that it is given must keep its view.
  if (isMember && callee.name.text === "add") return isSet(callee.expression, checker);
  const { text } = callee.name;
  if (!isMember && /^(push|unshift)$/.test(text)) return SEARCHES_FOR_THIS.test(value.getSourceFile().text);
  return BY_IDENTITY.test(text) || LISTENING.test(text) || isTakenBack(value, text);
}

/** Whether the file undoes a call such as `subscribe(this.onTick)` or `addObserver(this)`, which takes the same object. */
function isTakenBack(value: ts.Node, method: string): boolean {
  const stem = method.replace(/^(un|add|remove)/, "");
  return undoneIn(value.getSourceFile()).has(`${stem} ${value.getText()}`);
}

/** For example "subscribe this.onTick", if the file has `bus.unsubscribe(this.onTick)`. */
const undoneIn = memo(({ text }: ts.SourceFile) => {
  const calls = [...text.matchAll(/\.(?:un|remove)(\w+)\(([^()]*)\)/g)];
  return new Set(calls.flatMap(([, stem, args]) => args!.split(",").map((arg) => `${stem} ${arg.trim()}`)));
});

function isSet(node: ts.Expression, checker: ts.TypeChecker): boolean {
  return /^(Weak)?Set$/.test(checker.getTypeAtLocation(node).getNonNullableType().getSymbol()?.name ?? "");
}

/** As `needsIdentity`, for a variable that may hold `this`, and stricter: a value that is only kept is no key. */
function isKey(value: ts.Node, checker: ts.TypeChecker): boolean {
  const { parent } = value;
  if (isComparison(parent))
    return ![parent.left, parent.right].some((side) =>
      /^(null|undefined|true|false|["'].*)$/.test(side.getText()),
    );
  if (!ts.isCallExpression(parent) || !isArgument(value)) return false;
  const callee = parent.expression;
  if (NEEDS_A_REAL_OBJECT.test(callee.getText())) return true;
  if (!ts.isPropertyAccessExpression(callee) || parent.arguments[0] !== value) return false;
  // These read or write a property, and keep nothing.
  if (/^(Reflect|_)$/.test(callee.expression.getText())) return false;
  return callee.name.text === "add" ? isSet(callee.expression, checker) : BY_IDENTITY.test(callee.name.text);
}

type Variable = ts.ParameterDeclaration | ts.VariableDeclaration;

/** What code in another file does with the object that it is given. */
interface Use {
  asKey: boolean;
  /** It calls a method of the object, or hands the object to code that cannot be read. */
  mayCall: boolean;
}

/**
 * Follows `this` through variables and parameters. In `file`, each key is unwrapped where it is used, so the code round
 * it keeps the view. Other files cannot be changed, so a function there that needs a key is given the instance.
 */
export class KeyFinder {
  readonly #checker: ts.TypeChecker;
  readonly #followed = new Set<Variable>();

  constructor(
    private readonly compilation: Compilation,
    private readonly file: ts.SourceFile,
    private readonly wrap: (node: ts.Node, helper: string) => void,
  ) {
    this.#checker = compilation.checker;
  }

  /** `node` is an expression in `file` whose value may be `this`. */
  follow(node: ts.Node): void {
    if (isKey(withCasts(node), this.#checker)) return this.wrap(node, "storable");
    const variable = this.#receivingVariable(node);
    if (!variable || this.#followed.has(variable)) return;
    if (variable.getSourceFile() === this.file && !isBodiless(variable)) {
      this.#followed.add(variable);
      for (const reference of this.#referencesTo(variable)) this.follow(reference);
      return;
    }
    const { asKey, mayCall } = this.#useOf(variable);
    if (asKey) this.wrap(node, mayCall ? "exposed" : "storable");
  }

  /** Follows `this.name`, if it is passed on or named, and is declared as an instance of a class with decorators. */
  followProperty(access: ts.PropertyAccessExpression): void {
    if (!isArgument(access) && !ts.isVariableDeclaration(withCasts(access).parent)) return;
    const property = this.#checker.getSymbolAtLocation(access)?.valueDeclaration;
    const name = property && classNameIn(property as ts.PropertyDeclaration);
    if (!name || this.#isBuiltIn(name) || isFromUnrelatedPackage(name, this.compilation)) return;
    const home = this.#checker.getTypeAtLocation(access).getNonNullableType().getSymbol()?.valueDeclaration;
    const methods = home && ts.isClassLike(home) ? home.members.filter(ts.isMethodDeclaration) : [];
    if (methods.some((method) => ts.getDecorators(method))) this.follow(access);
  }

  #useOf(first: Variable): Use {
    const use = { asKey: false, mayCall: false };
    const variables = new Set([first]);
    for (const variable of variables) {
      if (isBodiless(variable)) {
        const { fileName, isDeclarationFile } = variable.getSourceFile();
        const isUnrelated = this.compilation.isUnrelatedPackage(fileName);
        // A package that uses llmethod may take an `object` in order to call it, as `resume` does.
        const isOpaque =
          OPAQUE_TYPE.test(variable.type?.getText() ?? "") && (isUnrelated || !isDeclarationFile);
        use.asKey ||= isOpaque;
        use.mayCall ||= !(isOpaque && isUnrelated);
        continue;
      }
      for (const reference of this.#referencesTo(variable)) {
        const value = withCasts(reference);
        if (isKey(value, this.#checker)) {
          use.asKey = true;
          continue;
        }
        const next = this.#receivingVariable(value);
        if (next) variables.add(next);
        else if (!isOnlyInspected(value)) use.mayCall = true;
      }
    }
    return use;
  }

  /** The variable that `node` initialises, or the parameter that it is passed as. */
  #receivingVariable(node: ts.Node): Variable | undefined {
    const value = withCasts(node);
    const { parent } = value;
    let variable: Variable | undefined;
    if (ts.isVariableDeclaration(parent)) variable = parent;
    else if (ts.isCallExpression(parent) && isArgument(value))
      variable = this.#parametersOf(parent.expression)[parent.arguments.indexOf(value as ts.Expression)];
    const isRest = variable && ts.isParameter(variable) && variable.dotDotDotToken;
    return variable && ts.isIdentifier(variable.name) && !isRest ? variable : undefined;
  }

  #parametersOf(callee: ts.Expression): ts.ParameterDeclaration[] {
    if (this.#isBuiltIn(callee)) return [];
    const type = this.#checker.getTypeAtLocation(callee).getNonNullableType();
    const functions = (type.getSymbol()?.declarations ?? []).filter(ts.isFunctionLike);
    const { parameters = [] } = functions.find(bodyOf) ?? functions[0] ?? {};
    return parameters.filter(({ name }) => name.getText() !== "this");
  }

  /** A global, or an import from Node or llmethod. Asking for its type would load declarations for nothing. */
  #isBuiltIn(callee: ts.Expression): boolean {
    while (ts.isPropertyAccessExpression(callee)) callee = callee.expression;
    if (!ts.isIdentifier(callee)) return false;
    const meaning = ts.SymbolFlags.Value | ts.SymbolFlags.Alias;
    const declaration = this.#checker.resolveName(callee.text, callee, meaning, true)?.declarations?.[0];
    const from = ts.findAncestor(declaration, ts.isImportDeclaration)?.moduleSpecifier.getText() ?? "";
    return !declaration || /^.(node:|llmethod[/"'])/.test(from);
  }

  #referencesTo(variable: Variable): ts.Identifier[] {
    const name = variable.name.getText();
    const nodes = [ts.findAncestor(variable, ts.isFunctionLike) ?? variable.getSourceFile()] as ts.Node[];
    for (const node of nodes)
      ts.forEachChild(node, (child) => void (ts.isTypeNode(child) || nodes.push(child)));
    return nodes.filter(ts.isIdentifier).filter((node) => {
      if (node.text !== name || node === variable.name) return false;
      const symbol = ts.isShorthandPropertyAssignment(node.parent)
        ? this.#checker.getShorthandAssignmentValueSymbol(node.parent)
        : this.#checker.getSymbolAtLocation(node);
      return symbol?.valueDeclaration === variable;
    });
  }
}

/** The `Clerk` of `clerk: Clerk` or `clerk = new Clerk()`. */
function classNameIn({ type, initializer }: ts.PropertyDeclaration): ts.Identifier | undefined {
  const name = type
    ? ts.isTypeReferenceNode(type) && type.typeName
    : initializer && ts.isNewExpression(initializer) && initializer.expression;
  return name && ts.isIdentifier(name) ? name : undefined;
}

function bodyOf(declaration: ts.SignatureDeclaration): ts.Node | undefined {
  return (declaration as ts.FunctionLikeDeclaration).body;
}

/** A parameter of a callback's type, an interface's method or a package's function, whose code cannot be read. */
function isBodiless(variable: Variable): boolean {
  return ts.isParameter(variable) && !bodyOf(variable.parent);
}

/** As in `bot.name`, `!bot` or `bot === undefined`. */
function isOnlyInspected({ parent }: ts.Node): boolean {
  if (ts.isPropertyAccessExpression(parent)) return !isCallee(withCasts(parent));
  return (
    isComparison(parent) ||
    ts.isPrefixUnaryExpression(parent) ||
    ts.isTypeOfExpression(parent) ||
    ts.isIfStatement(parent)
  );
}
