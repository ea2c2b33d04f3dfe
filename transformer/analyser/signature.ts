import { type Parameter, type Signature, SIGNATURE_VERSION } from "../../lib/schema/signature";
import { resolve } from "../../lib/schema/codec/shape";
import type { Schema } from "../../lib/schema/types";
import { ts } from "../compiler";
import { brandOf, type Decorator } from "./brand";
import { type ClassFinder, classNameOf } from "./classes";
import { Defaults, type DefaultsRequirement, NEVER_RUNS, UNSEEN } from "./defaults";
import { unusedName } from "./definitions";
import { afterNote, type Doc, docOf, type MethodDoc, paragraphs } from "./docs";
import { Generator } from "./generator";
import { injectsOf } from "./injects";
import { refuseImplicitAny } from "./objects";
import type { Compilation } from "./program";
import { SignatureError, within } from "./signature-error";
import { passedTypeParameters, referringParts } from "./references";
import { shareRepeats } from "./repeats";
import { refuseRivalClasses } from "./rival-classes";
import { type TypeSyntax, syntaxAt } from "./syntax";
import { refuseOversized } from "./size";
import { annotate, misplacedTagError } from "./tags";
import { isUndefined, membersOf } from "./unions";

export type Method = ts.MethodDeclaration & { parent: ts.ClassLikeDeclaration };

/** Records a problem. `message` is a cause and a fix. */
export type ReportProblem = (node: ts.Node, message: string) => void;

interface DecoratedMethod {
  method: Method;
  decorators: Decorator[];
  /** A person may be asked to confirm a call of it. */
  confirms: boolean;
  report: ReportProblem;
}

/** Reads the parameters, result and comments of one method. */
export class SignatureReader {
  /** An expression for each key of `Signature.classes`. */
  readonly classes = new Map<string, string>();
  readonly #checker: ts.TypeChecker;
  readonly #generator: Generator;
  readonly #doc: MethodDoc;
  readonly #method: Method;
  readonly #decorators: Decorator[];
  readonly #requirement: DefaultsRequirement | undefined;
  readonly #report: ReportProblem;
  readonly #used = new Set<Doc | undefined>();

  constructor(
    { method, decorators, confirms, report }: DecoratedMethod,
    compilation: Compilation,
    finder: ClassFinder,
  ) {
    const { checker } = compilation;
    this.#method = method;
    this.#decorators = decorators;
    this.#requirement = decorators.some((kind) => kind !== "tool")
      ? NEVER_RUNS
      : confirms
        ? UNSEEN
        : undefined;
    this.#report = report;
    this.#checker = checker;
    this.#doc = methodDoc(method, checker);
    this.#generator = new Generator(compilation, (type) => {
      const { name, expression } = finder.find(type, method);
      const key =
        [...this.classes].find(([, known]) => known === expression)?.[0] ?? unusedName(name, this.classes);
      this.classes.set(key, expression);
      return key;
    });
  }

  /** Undefined once a problem has been reported. */
  read(): Omit<Signature, "classes"> | undefined {
    const method = this.#method;
    this.#generator.incoming = this.#decorators.includes("tool");
    this.#generator.typeParameters = passedTypeParameters(method, this.#decorators, this.#checker);
    const declared = method.parameters.filter(({ name }) => name.getText() !== "this");
    const names = this.#namesOf(declared);
    const parameters: Parameter[] = [];
    for (const [index, node] of declared.entries()) {
      const name = names[index]!;
      const parameter = this.#attempt(node, name, () => this.#parameter(node, name));
      // After an error the generator is in the middle of a type, and cannot be used again.
      if (!parameter) return undefined;
      parameters.push(parameter);
    }
    this.#generator.incoming = this.#decorators.some((decorator) => decorator !== "tool");
    const outcome = this.#attempt(method.type ?? method.name, undefined, () => this.#result());
    if (!outcome) return undefined;

    const visible = parameters.filter(({ schema }) => schema);
    const nodeOf = (parameter: Parameter): ts.ParameterDeclaration =>
      declared[parameters.indexOf(parameter)]!;
    const recursive = this.#generator.definitions.$defs;
    const defaults = new Defaults(this.#checker, recursive, this.#requirement);
    for (const parameter of visible) {
      const node = nodeOf(parameter);
      const complete = (): Schema => defaults.apply(this.#describeProperties(parameter, recursive), node);
      parameter.schema = this.#attempt(node, parameter.name, complete);
      if (!parameter.schema) return undefined;
    }

    const shared = shareRepeats({
      parameters: visible.map(({ schema }) => schema!),
      result: outcome.result,
      $defs: recursive,
    });
    const { result, $defs } = shared;
    const fits = (schema: Schema, node: ts.Node, name?: string): boolean =>
      this.#attempt(node, name, () => (refuseOversized(schema, $defs), true)) ?? false;
    for (const [index, parameter] of visible.entries()) {
      parameter.schema = shared.parameters[index]!;
      if (!fits(parameter.schema, nodeOf(parameter), parameter.name)) return undefined;
    }
    // The schema of a tool's result only selects what is sent. The model does not read it.
    if (this.#generator.incoming && !fits(result, method.type!)) return undefined;

    const parts = this.#attempt(method.type ?? method.name, undefined, () => ({
      refers: referringParts(shared, this.#decorators),
    }));
    if (!parts) return undefined;

    const classDoc = docOf(commentHolder(method.parent));
    const misplaced = this.#misplacedTag(classDoc);
    if (misplaced) return void this.#report(method.name, misplaced);
    const doc = paragraphs(this.#doc.text, ...this.#unusedParameterTexts(parameters));
    return {
      version: SIGNATURE_VERSION,
      className: classNameOf(method.parent),
      ...(classDoc.text && { classDoc: classDoc.text }),
      ...(doc && { doc }),
      parameters,
      delivery: outcome.delivery,
      result,
      ...(parts.refers && parts),
      ...(Object.keys($defs).length > 0 && { $defs }),
    };
  }

  /** The words of each `@param` that describes no schema, such as one with an outdated name. */
  #unusedParameterTexts(parameters: Parameter[]): string[] {
    const unused = [...this.#doc.parameters].filter(([, doc]) => doc.text && !this.#used.has(doc));
    return unused.map(([name, { text }]) => {
      // The model never sees a ToolContext, so the note on one is for programmers.
      const isContext = parameters.some((each) => !each.schema && each.name === name.split(".")[0]);
      return isContext ? afterNote(text) : `${name}: ${text}`;
    });
  }

  /** A tag that applies to nothing would be a check that is never made. */
  #misplacedTag({ tags: [onClass] }: Doc): string | undefined {
    const { misplaced } = docOf(this.#method);
    if (misplaced) return `the method ${misplacedTagError(misplaced).message}`;
    const [onMethod] = this.#doc.tags;
    const stray = onMethod ?? onClass;
    if (stray) {
      const fix = "Put it after a @param or @returns tag, or in backticks if it is prose";
      return `@${stray.name} is on the ${onMethod ? "method" : "class"} itself. ${fix}.`;
    }
    const [name] = [...this.#doc.parameters].find(([, doc]) => doc.tags.length && !this.#used.has(doc)) ?? [];
    return (
      name &&
      `@param ${name} has constraints, but no parameter to apply them to. Correct the name, or tag the property where it is declared.`
    );
  }

  #annotate(schema: Schema, doc: Doc | undefined): Schema {
    this.#used.add(doc);
    return annotate(schema, doc);
  }

  #attempt<T>(node: ts.Node, parameter: string | undefined, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof SignatureError)) throw error;
      this.#report(node, error.explain(parameter));
      return undefined;
    }
  }

  /** Destructured parameters take, in order, the `@param` names that no other parameter has. */
  #namesOf(parameters: ts.ParameterDeclaration[]): string[] {
    const written = parameters.map(({ name }) => (ts.isIdentifier(name) ? name.text : undefined));
    const bound = parameters.flatMap(({ name }) =>
      ts.isObjectBindingPattern(name)
        ? name.elements.map((each) => (each.propertyName ?? each.name).getText())
        : [],
    );
    const tagged = new Set([...this.#doc.parameters.keys()].map((name) => name.split(".")[0]!));
    const spare = [...tagged].filter((name) => !written.includes(name) && !bound.includes(name));
    return written.map((name, index) => name ?? spare.shift() ?? unusedName(`arg${index}`, new Set(written)));
  }

  #parameter(node: ts.ParameterDeclaration, name: string): Parameter {
    const checker = this.#checker;
    const type = checker.getTypeAtLocation(node);
    const present = checker.getNonNullableType(type);
    if (brandOf(present, checker) === "context") {
      const injects = injectsOf(present, checker);
      return { name, ...(injects && { injects }) };
    }
    refuseImplicitAny(node, type);

    const optional = Boolean(node.questionToken ?? node.initializer) || membersOf(type).some(isUndefined);
    const bare = this.#generator.getTypeDefinition(type, syntaxAt(node.type), optional);
    if (this.classes.size > 1) refuseRivalClasses(bare, this.#generator.definitions.$defs);
    const schema = this.#annotate(annotate(bare, docOf(node)), this.#doc.parameters.get(name));
    return {
      name,
      schema,
      ...((optional || ("default" in schema && this.#generator.incoming)) && { optional: true }),
      ...(node.dotDotDotToken && { rest: true }),
    };
  }

  /** Applies `@param options.limit …`, and `@param limit …` where `limit` is destructured. */
  #describeProperties({ name, schema }: Parameter, $defs: Schema["$defs"]): Schema {
    const own = this.#method.parameters.map((parameter) => parameter.name.getText());
    const target = resolve(schema!, $defs);
    const described = Object.entries(target.properties ?? {}).flatMap(([key, property]) => {
      const isDestructured = !own.includes(name) && !own.includes(key) && key !== name;
      const doc =
        this.#doc.parameters.get(`${name}.${key}`) ?? (isDestructured && this.#doc.parameters.get(key));
      return doc ? [[key, within(`.${key}`, () => this.#annotate(property, doc))] as const] : [];
    });
    if (described.length === 0) return schema!;
    return { ...target, properties: { ...target.properties, ...Object.fromEntries(described) } };
  }

  #result(): { delivery: Signature["delivery"]; result: Schema } {
    const checker = this.#checker;
    const generator = this.#generator;
    const method = this.#method;
    // True of an `@llm` or `@human` method, and false of a plain tool.
    const isAnswered = generator.incoming;
    if (isAnswered && !method.type)
      throw new SignatureError("has no declared type", "Declare one, such as Promise<string>");

    const declared = checker.getReturnTypeOfSignature(checker.getSignatureFromDeclaration(method)!);
    const { syntax, docs } = generator.reader.follow(syntaxAt(method.type));
    const inner = generator.reader.argument(syntax, 0);
    const finish = (schema: Schema, aliases: Doc[] = []): Schema => {
      if (this.classes.size > 1) refuseRivalClasses(schema, generator.definitions.$defs);
      return [...aliases, this.#doc.returns].reduce(annotate, schema);
    };
    const wrapper = generator.reader.isStandard(declared.getSymbol()) ? declared.symbol.name : undefined;
    const isRun = brandOf(declared, checker) === "run";
    const isStream = wrapper === "AsyncIterable";
    const isPromise = isRun || wrapper === "Promise";

    if (isAnswered) {
      generator.unresolved.checkType(declared);
      const isHuman = this.#decorators.includes("human");
      if (isHuman ? wrapper !== "Promise" : !isPromise && !isStream) {
        const fix = isHuman ? "Declare Promise<T>" : "Declare Promise<T>, Run<T> or AsyncIterable<T>";
        throw new SignatureError(
          `has the type ${checker.typeToString(declared)}, but an answer takes time`,
          fix,
        );
      }
      const isAsync = ts.getCombinedModifierFlags(method) & ts.ModifierFlags.Async;
      if ((isAsync && wrapper !== "Promise") || method.asteriskToken) {
        const remove = [isAsync && "`async`", method.asteriskToken && "`*`"].filter(Boolean).join(" and ");
        throw new SignatureError(
          `is returned as it is, so the method cannot have ${remove}`,
          `Remove ${remove}`,
        );
      }
      if (isStream) {
        const [item] = checker.getTypeArguments(declared as ts.TypeReference);
        const schema = generator.getTypeDefinition(item!, inner);
        if (item!.flags & ts.TypeFlags.String && Object.keys(schema).length === 1) {
          return { delivery: "text", result: finish(schema) };
        }
        return { delivery: "items", result: finish({ type: "array", items: schema }) };
      }
    } else if (wrapper && /Iterable|Iterator|Generator/.test(wrapper)) {
      throw new SignatureError(
        "is a stream, but a tool gives one value",
        "Collect the items, and return an array",
      );
    }

    // Awaiting a type parameter gives `Awaited<T>`, which is no longer that parameter.
    const [promised] =
      isPromise && generator.typeParameters.length > 0
        ? checker.getTypeArguments(declared as ts.TypeReference)
        : [];
    const value = promised ?? checker.getAwaitedType(declared) ?? declared;
    const delivery = isRun && isAnswered ? "run" : "value";
    // A tool that always throws.
    const type = value.flags & ts.TypeFlags.Never && !isAnswered ? checker.getVoidType() : value;
    const isWrapped = isPromise || wrapper === "PromiseLike";
    const written: TypeSyntax | undefined = isWrapped ? inner : syntaxAt(method.type);
    return { delivery, result: finish(generator.getTypeDefinition(type, written), isWrapped ? docs : []) };
  }
}

/** A method without a comment has that of the method that it overrides or implements. */
export function methodDoc(method: Method, checker: ts.TypeChecker): MethodDoc {
  const hasContent = (doc: MethodDoc): boolean =>
    Boolean(doc.text || doc.returns || doc.parameters.size || doc.tags.length);
  const seen = new Set<ts.Declaration>([method]);
  const name = (method.name as ts.Identifier).text;
  for (const declaration of seen) {
    const doc = docOf(declaration);
    if (hasContent(doc)) return doc;
    const clauses = (declaration.parent as ts.ClassLikeDeclaration).heritageClauses ?? [];
    for (const base of clauses.flatMap(({ types }) => types)) {
      checker
        .getTypeAtLocation(base)
        .getProperty(name)
        ?.declarations?.forEach((node) => seen.add(node));
    }
  }
  return docOf(method);
}

/** The comment of `const Agent = class {}` is on the statement. */
export function commentHolder(node: ts.ClassLikeDeclaration): ts.Node {
  return ts.isVariableDeclaration(node.parent) ? node.parent.parent.parent : node;
}
