import { EXCLUSIONS } from "../../lib/schema/codec/transformer-builds";
import { type Signature, SUBCLASS_DOC } from "../../lib/schema/signature";
import { ts } from "../compiler";
import type { Analysis } from "./analysis";
import { isBodyMarker, isDeclaredAsync, lacksAnswer } from "./bodies";
import type { Decorator } from "./brand";
import { ClassFinder, classNameOf } from "./classes";
import { hasPlainDescription } from "./comments";
import { innermostText } from "./emit";
import { exclusionsOf } from "./excluded";
import type { Compilation } from "./program";
import { receiverRewrites } from "./receivers";
import { type Method, methodDoc, type ReportProblem, SignatureReader } from "./signature";
import { staticText } from "./statics-emit";
import { subclassDoc } from "./subclasses";
import { callOf, mayHaveOption, promptOptionsOf, type Use, useOf } from "./uses";

/** A longer signature is written as a string of JSON, and not as an object literal. */
const MAX_LITERAL_LENGTH = 2000;

const UNANSWERED =
  "the method must return a value, but nothing supplies one. Add @llm() to have a model answer it, or @human() for a person, or write its code.";

/** Finds our decorators in one file, checks how each is used, and writes the argument that it is to get. */
export function analyseSource(file: ts.SourceFile, compilation: Compilation): Omit<Analysis, "dependencies"> {
  const { checker } = compilation;
  const result: Omit<Analysis, "dependencies"> = {
    methods: [],
    insertions: [],
    rewrites: [],
    imports: [],
    emptyBodies: [],
    problems: [],
  };
  const finder = new ClassFinder(file, compilation);
  const lineOf = (position: number): number => file.getLineAndCharacterOfPosition(position).line + 1;

  const reporter =
    (member: ts.Node): ReportProblem =>
    (node, message) => {
      const start = node.getStart();
      const problem = { start, length: node.end - start, line: lineOf(start) };
      result.problems.push({ file: file.fileName, ...problem, message: `${labelOf(member)}: ${message}` });
    };

  const analyseMember = (member: ts.Node, uses: Use[]): void => {
    const before = result.problems.length;
    const report = reporter(member);
    if (!ts.isMethodDeclaration(member) || !ts.isClassLike(member.parent)) {
      return report(
        uses[0]!.node,
        `@${uses[0]!.kind} works only on a method. Write this as a method of a class.`,
      );
    }
    const method = member as Method;
    const decorators = uses.map(({ kind }) => kind);
    if (decorators.some((kind) => kind !== "tool") && method.body?.statements.length === 0) {
      result.emptyBodies.push({ start: method.parameters.pos, end: method.body.pos });
    }
    checkDecorators(uses, report);
    checkMethod(method, decorators, checker, report);
    checkDescription(method, uses, checker, report);
    if (result.problems.length > before) return;

    const confirms = uses.some((use) => use.kind === "tool" && mayHaveOption(use, "confirm", checker));
    const reader = new SignatureReader({ method, decorators, confirms, report }, compilation, finder);
    const signature = reader.read();
    if (!signature) return;
    result.methods.push({
      name: (method.name as ts.Identifier).text,
      line: lineOf(method.name.getStart()),
      static: Boolean(ts.getCombinedModifierFlags(method) & ts.ModifierFlags.Static),
      decorators,
      signature,
      ...promptOptionsOf(uses),
    });
    const code = {
      text: codeOf(signature),
      ...(reader.classes.size > 0 && { classes: [...reader.classes] }),
    };
    for (const { node } of uses) {
      const { arguments: given } = callOf(node)!;
      // A call with two arguments already has its signature, from another build tool.
      if (given.length < 2) result.insertions.push({ position: given[0]?.end ?? given.pos, ...code });
    }
    const answerer = uses.find(({ kind }) => kind !== "tool");
    const below = ts.getDecorators(method)!.filter(({ pos }) => answerer && pos > answerer.node.pos);
    const call = answerer && callOf(answerer.node)!;
    if (call && call.arguments.length < 2 && below.some((node) => !uses.some((use) => use.node === node))) {
      result.insertions.push({ position: below.at(-1)!.end, text: innermostText(call.expression.getText()) });
    }
  };

  // Not recursive, since a long chain of `+` nests deeper than the stack.
  const nodes: ts.Node[] = [file];
  for (const node of nodes) ts.forEachChild(node, (child) => void nodes.push(child));
  const decorators = nodes.filter(ts.isDecorator).sort((a, b) => a.pos - b.pos);
  const members = new Map<ts.Node, Use[]>();
  for (const use of decorators.flatMap((decorator) => useOf(decorator, compilation) ?? [])) {
    members.set(use.node.parent, [...(members.get(use.node.parent) ?? []), use]);
  }
  for (const [member, uses] of members) analyseMember(member, uses);

  for (const node of nodes.filter(ts.isClassLike)) {
    const uses = node.members.flatMap((member) => members.get(member) ?? []);
    // With its signature in place, the class has been through another build tool already.
    if (uses.some((use) => (callOf(use.node)?.arguments.length ?? 0) < 2))
      result.rewrites = result.rewrites.concat(receiverRewrites(node, compilation));
    const statics = {
      [SUBCLASS_DOC]: subclassDoc(node, compilation),
      [EXCLUSIONS]: exclusionsOf(node, checker),
    };
    for (const [name, value] of Object.entries(statics)) {
      // Another build tool may have added it.
      if (!value || node.members.some((member) => member.name?.getText().includes(name))) continue;
      result.insertions.push({ position: node.members.pos, text: staticText(name, oneLineJson(value)) });
    }
  }

  for (const method of nodes.filter(ts.isMethodDeclaration)) {
    if (result.problems.some(({ start }) => method.pos <= start && start < method.end)) continue;
    const uses = members.get(method) ?? [];
    if (uses.some(({ kind }) => kind !== "tool") || !lacksAnswer(method, checker)) continue;
    // In a file without our decorators, only a method that looks like one of ours is our business.
    if (members.size === 0 && !isDeclaredAsync(method, checker)) continue;
    const body = method.body!;
    if ((ts.getDecorators(method)?.length ?? 0) === uses.length) {
      result.emptyBodies.push({ start: method.parameters.pos, end: body.pos });
      reporter(method)(method.name, UNANSWERED);
    } else if (body.statements.length === 0 && isDeclaredAsync(method, checker)) {
      // Another library's decorator may replace the method, so it fails only if its body does run.
      const message = oneLineJson(`${labelOf(method)}: ${UNANSWERED}`);
      result.insertions.push({ position: body.end - 1, text: `throw new Error(${message})` });
    }
  }

  result.imports = [...finder.imports].map(([from, name]) => ({ name, from }));
  if (result.imports.length > 0) {
    // After the file's own imports, so that its modules still load in the same order.
    const position = file.statements.findLast(ts.isImportDeclaration)?.end ?? file.statements.at(-1)!.end;
    const text = result.imports.map(({ name, from }) => `;import * as ${name} from ${JSON.stringify(from)};`);
    result.insertions.push({ position, text: text.join("") });
  }
  result.insertions.sort((a, b) => a.position - b.position);
  return result;
}

function labelOf(member: ts.Node): string {
  if (ts.isClassLike(member)) return classNameOf(member);
  const owner = ts.findAncestor(member, ts.isClassLike);
  const name = ts.getNameOfDeclaration(member as ts.Declaration)?.getText() ?? "constructor";
  return owner ? `${classNameOf(owner)}.${name}` : name;
}

function checkDecorators(uses: Use[], report: ReportProblem): void {
  for (const [index, { kind, node }] of uses.entries()) {
    const call = callOf(node);
    const clash = uses.slice(0, index).find((other) => (other.kind === "tool") === (kind === "tool"));
    if (!call) report(node, `${node.getText()} lacks its parentheses. Write ${node.getText()}().`);
    else if (call.arguments.some(ts.isSpreadElement)) {
      report(node, `the arguments of @${kind} are spread. Pass one object of options.`);
    } else if (clash) report(node, `the method has both @${clash.kind} and @${kind}. Keep one.`);
  }
}

function checkMethod(
  method: Method,
  decorators: Decorator[],
  checker: ts.TypeChecker,
  report: ReportProblem,
): void {
  const { name, body } = method;
  if (ts.isComputedPropertyName(name)) {
    return report(name, "the name is computed, so the model cannot be told it. Use a plain name.");
  }
  if (ts.isPrivateIdentifier(name)) {
    return report(name, "a #private method cannot be called by name. Use the `private` modifier instead.");
  }
  if (checker.getSymbolAtLocation(name)!.declarations!.filter(ts.isMethodDeclaration).length > 1) {
    return report(
      name,
      "the method is overloaded, but a model sees one signature. Use a union, or two methods.",
    );
  }
  const kind = decorators.find((each) => each !== "tool");
  if (!body) report(name, `the method has no body. ${kind ? "Give it an empty one: {}" : "Give it one"}.`);
  else if (kind && body.statements.length > 0 && !isBodyMarker(body, checker)) {
    const fix = "Leave it empty, or write only `return llm.body(…)`, and move this code to another method";
    report(body.statements[0]!, `the body of an @${kind} method never runs. ${fix}.`);
  }
}

/** A `//` comment looks like a prompt, but the model would get none. */
function checkDescription(method: Method, uses: Use[], checker: ts.TypeChecker, report: ReportProblem): void {
  if (!hasPlainDescription(method)) return;
  const { text, returns, parameters } = methodDoc(method, checker);
  if (text || returns || parameters.size > 0) return;
  if (uses.some((use) => ["description", "system"].some((name) => mayHaveOption(use, name, checker)))) return;
  const fix = "Write it as a doc comment, /** … */";
  report(method.name, `the method is described only by a plain comment, which the model never sees. ${fix}.`);
}

/** JSON with none of the characters that a compiler takes for a line break. */
function oneLineJson(value: unknown): string {
  return JSON.stringify(value).replace(
    /[\u0085\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The signature as an expression on one line. */
function codeOf(signature: Omit<Signature, "classes">): string {
  const text = oneLineJson(signature);
  // Compilers and engines read one long string much faster than the thousands of tokens in it.
  if (text.length > MAX_LITERAL_LENGTH) return `globalThis.JSON.parse(${JSON.stringify(text)})`;
  // In an object literal, this key would set the prototype.
  return text.replace(/(?<=[{,])"__proto__":/g, '["__proto__"]:');
}
