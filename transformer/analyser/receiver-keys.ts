// A view is not the same object as its instance, so a WeakMap that is keyed by the instance would not find it. This
// file finds the places where `this` is used as a key or compared, in its own class and in the functions that get it.
import { memo } from "../../lib/memo";
import { ts } from "../compiler";
import type { Compilation } from "./program";
import { membersOf } from "./unions";
import { isFromUnrelatedPackage } from "./uses";

/** Methods that keep or compare their arguments, which must therefore be the instance's own, and not a view's. */
const BY_IDENTITY = /^(get|set|has|delete|add|includes|indexOf|lastIndexOf)$/;
/** A list that is searched for the instance must hold the instance. */
const SEARCHES_FOR_THIS = /\.(indexOf|lastIndexOf|includes)\(this\)|[=!]== this\b(?!\.)/;
const LISTENING = /^(on|once|off|(add|remove|prepend)(Event)?Listener)$/;
const LOOKS_UP = /\.(off|un\w+|remove\w*|delete|get|has|includes|indexOf|lastIndexOf)$/;
const NEEDS_A_REAL_OBJECT =
  /^(structuredClone|(Object|Reflect)\.(is|define\w+|\w+Metadata\w*|freeze|seal|preventExtensions))$/;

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
  if (isMember && self.kind === ts.SyntaxKind.ThisKeyword && emitterOf(value)) return false;
  return isIdentified(value, isMember, checker);
}

/** The `socket` of `socket.on("line", listener)`, unless a call round it would not be valid. */
function emitterOf(listener: ts.Node): ts.Expression | undefined {
  const { parent } = listener;
  if (!ts.isCallExpression(parent) || parent.arguments[1] !== listener) return undefined;
  const callee = parent.expression;
  if (!ts.isPropertyAccessExpression(callee) || !LISTENING.test(callee.name.text)) return undefined;
  const emitter = callee.expression;
  return emitter.kind === ts.SyntaxKind.SuperKeyword || ts.isOptionalChain(emitter) ? undefined : emitter;
}

function isIdentified(value: ts.Node, isMember: boolean, checker: ts.TypeChecker): boolean {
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
  return undoneIn(value.getSourceFile()).has(`${stem} ${lastName(value.getText())}`);
}

const lastName = (code: string): string => code.trim().split(".").at(-1)!;

/** For example "subscribe onTick", if the file has `bus.unsubscribe(this.onTick)`. */
const undoneIn = memo(({ text }: ts.SourceFile) => {
  const calls = [...text.matchAll(/\.(?:un|remove)(\w+)\(([^()]*)\)/g)];
  return new Set(
    calls.flatMap(([, stem, args]) => args!.split(",").map((arg) => `${stem} ${lastName(arg)}`)),
  );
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

type Variable = ts.ParameterDeclaration | ts.VariableDeclaration | ts.BindingElement;

/** What code in another file does with the object that it is given. */
interface Use {
  asKey: boolean;
  /** It calls a method of the object, or hands the object on. */
  mayCall: boolean;
  /** It hands the object to code that cannot be read, and that may want a key. */
  shares: boolean;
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
    const method = borrowedBy(withCasts(node));
    if (method && !ts.isOptionalChain(method) && !method.getText().includes("#"))
      this.wrap(method, "borrowed");
    for (const member of this.#membersReadFrom(node)) this.#followMember(member);
    const variable = this.#receivingVariable(node);
    if (variable && this.#followed.has(variable)) return;
    if (variable?.getSourceFile() === this.file) {
      this.#followed.add(variable);
      for (const reference of this.#referencesTo(variable)) this.follow(reference);
      return;
    }
    const { asKey, mayCall, shares } = this.#useOf(node);
    if (asKey && mayCall) this.wrap(node, "exposed");
    else if (asKey || shares) this.wrap(node, shares ? "shared" : "storable");
  }

  /** The `self.onTick` round `self`, or each use of the variables in `const { onTick } = self`. */
  #membersReadFrom(node: ts.Node): ts.Node[] {
    const value = withCasts(node);
    const { parent } = value;
    if (ts.isPropertyAccessExpression(parent) || ts.isElementAccessExpression(parent))
      return parent.expression === value ? [parent] : [];
    if (!ts.isVariableDeclaration(parent) || !ts.isObjectBindingPattern(parent.name)) return [];
    return parent.name.elements.flatMap((element) => this.#referencesTo(element));
  }

  /** A view binds each function that is read from it. A listener must be the function itself, or `off` would miss it. */
  #followMember(node: ts.Node): void {
    const value = withCasts(node);
    const { parent } = value;
    const emitter = emitterOf(value);
    if (emitter) this.wrap(emitter, "emitter");
    else if (ts.isVariableDeclaration(parent) && parent.initializer === value)
      for (const reference of this.#referencesTo(parent)) this.#followMember(reference);
    else if (isIdentified(value, true, this.#checker)) {
      const isKept = ts.isCallExpression(parent) && !LOOKS_UP.test(parent.expression.getText());
      this.wrap(node, isKept ? "shared" : "unlent");
    }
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

  #useOf(first: ts.Node): Use {
    const use = { asKey: false, mayCall: false, shares: false };
    const references = new Set([first]);
    for (const reference of references) {
      const value = withCasts(reference);
      if (isKey(value, this.#checker)) {
        use.asKey = true;
        continue;
      }
      const variable = this.#receivingVariable(value);
      if (variable) for (const next of this.#referencesTo(variable)) references.add(next);
      else if (this.#mayBeKeyElsewhere(value)) use.shares = true;
      else if (!isOnlyInspected(value)) use.mayCall = true;
    }
    return use;
  }

  /** A package, a callback or an interface's method may want a key, unless it declares methods that it wants to call. */
  #mayBeKeyElsewhere(value: ts.Node): boolean {
    const argument = outermostLiteral(value);
    if (!isArgument(argument)) return false;
    const { expression: callee, arguments: given } = argument.parent as ts.CallExpression;
    const signatures = borrowedBy(argument) ? undefined : this.#typeOfCallee(callee)?.getCallSignatures();
    if (signatures?.length === 0) return true;
    for (const { parameters } of signatures ?? []) {
      const symbol = parameters[given.indexOf(argument as ts.Expression)] ?? parameters.at(-1);
      const parameter = symbol?.valueDeclaration;
      if (!parameter || !ts.isParameter(parameter) || bodyOf(parameter.parent) || symbol.name === "thisArg")
        continue;
      const file = parameter.getSourceFile();
      const isUnrelated = this.compilation.isUnrelatedPackage(file.fileName, file.isDeclarationFile);
      // The language's own functions keep nothing. A package that uses llmethod may call any object, as `resume` does.
      if (
        this.compilation.program.isSourceFileDefaultLibrary(file) ||
        (file.isDeclarationFile && !isUnrelated)
      )
        continue;
      // A package's `T` has no methods for the package to call, whatever it stands for here.
      const declared = isUnrelated
        ? this.#checker.getTypeAtLocation(parameter)
        : this.#checker.getTypeOfSymbol(symbol);
      const item = parameter.dotDotDotToken
        ? this.#checker.getApparentType(declared).getNumberIndexType()
        : declared;
      const isOpaque =
        argument === value ? !this.#hasMethods(item) : isUnrelated || !item?.getProperties().length;
      if (isOpaque) return true;
    }
    return false;
  }

  #hasMethods(type: ts.Type | undefined): boolean {
    if (!type) return false;
    return membersOf(this.#checker.getBaseConstraintOfType(type) ?? type)
      .flatMap((member) => member.getProperties())
      .filter(({ name }) => !(name in Object.prototype))
      .some(
        (member) => this.#checker.getTypeOfSymbol(member).getNonNullableType().getCallSignatures().length > 0,
      );
  }

  /** The variable that `node` initialises, or the parameter that it is passed as, if that function's code can be read. */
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
    const declarations = this.#typeOfCallee(callee)?.getSymbol()?.declarations ?? [];
    const { parameters = [] } = declarations.filter(ts.isFunctionLike).find(bodyOf) ?? {};
    return parameters.filter(({ name }) => name.getText() !== "this");
  }

  #typeOfCallee(callee: ts.Expression): ts.Type | undefined {
    return this.#isBuiltIn(callee) ? undefined : this.#checker.getTypeAtLocation(callee).getNonNullableType();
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

/** The `method` of `method.call(value)`, `method.apply(value)` or `method.bind(value)`. */
function borrowedBy(value: ts.Node): ts.Expression | undefined {
  const { parent } = value;
  if (!ts.isCallExpression(parent) || parent.arguments[0] !== value) return undefined;
  const callee = parent.expression;
  const isBorrowing = ts.isPropertyAccessExpression(callee) && /^(call|apply|bind)$/.test(callee.name.text);
  return isBorrowing && callee.expression.kind !== ts.SyntaxKind.SuperKeyword ? callee.expression : undefined;
}

/** The whole of `{ owners: [node] }`, or else `node`. */
function outermostLiteral(node: ts.Node): ts.Node {
  const { parent } = node;
  if (ts.isArrayLiteralExpression(parent)) return outermostLiteral(withCasts(parent));
  const isProperty = ts.isPropertyAssignment(parent) && parent.initializer === node;
  return isProperty ? outermostLiteral(withCasts(parent.parent)) : node;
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
