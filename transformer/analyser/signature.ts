import { type Parameter, type Signature, SIGNATURE_VERSION } from "../../lib/schema/signature";
import type { Schema } from "../../lib/schema/types";
import { ts } from "../compiler";
import { brandOf, type Decorator } from "./brand";
import { type ClassFinder, classNameOf } from "./classes";
import { Defaults, type Demand, NEVER_RUNS, UNSEEN } from "./defaults";
import { unusedName } from "./definitions";
import { type Doc, docOf, type MethodDoc } from "./docs";
import { Generator } from "./generator";
import { injectsOf } from "./injects";
import { refuseImplicitAny } from "./objects";
import type { Compilation } from "./program";
import { Refusal } from "./refusal";
import { type Site, siteAt } from "./sites";
import { annotate } from "./tags";
import { isUndefined, membersOf } from "./unions";

export type Method = ts.MethodDeclaration & { parent: ts.ClassLikeDeclaration };

/** Records a problem. `message` is a cause and a fix. */
export type Report = (node: ts.Node, message: string) => void;

interface Subject {
  method: Method;
  decorators: Decorator[];
  /** A person may be asked to confirm a call of it. */
  confirms: boolean;
  report: Report;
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
  readonly #demand: Demand | undefined;
  readonly #report: Report;
  readonly #used = new Set<Doc | undefined>();

  constructor(
    { method, decorators, confirms, report }: Subject,
    compilation: Compilation,
    finder: ClassFinder,
  ) {
    const { checker } = compilation;
    this.#method = method;
    this.#decorators = decorators;
    this.#demand = decorators.some((kind) => kind !== "tool") ? NEVER_RUNS : confirms ? UNSEEN : undefined;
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
    const declared = method.parameters.filter(({ name }) => name.getText() !== "this");
    const names = this.#namesOf(declared);
    const parameters: Parameter[] = [];
    for (const [index, node] of declared.entries()) {
      const name = names[index]!;
      const parameter = this.#attempt(node, name, () => this.#parameter(node, name));
      // The generator is left in the middle of a type.
      if (!parameter) return undefined;
      parameters.push(parameter);
    }
    this.#generator.incoming = this.#decorators.some((decorator) => decorator !== "tool");
    const outcome = this.#attempt(method.type ?? method.name, undefined, () => this.#result());
    if (!outcome) return undefined;

    const seen = parameters.filter(({ schema }) => schema);
    const { schemas, $defs } = this.#generator.definitions.finish([
      ...seen.map(({ schema }) => schema!),
      outcome.result,
    ]);
    const defaults = new Defaults(this.#checker, $defs, this.#demand);
    for (const [index, parameter] of seen.entries()) {
      parameter.schema = schemas[index]!;
      if (!this.#describeProperties(parameter)) return undefined;
      const node = declared[parameters.indexOf(parameter)]!;
      parameter.schema = this.#attempt(node, parameter.name, () => defaults.apply(parameter.schema!, node));
      if (!parameter.schema) return undefined;
    }
    const { text: classDoc, tags: classTags } = docOf(commentHolder(method.parent));
    const misplaced = this.#misplacedTag(classTags);
    if (misplaced) return void this.#report(method.name, misplaced);
    return {
      version: SIGNATURE_VERSION,
      className: classNameOf(method.parent),
      ...(classDoc && { classDoc }),
      ...(this.#doc.text && { doc: this.#doc.text }),
      parameters,
      delivery: outcome.delivery,
      result: schemas.at(-1)!,
      ...($defs && { $defs }),
    };
  }

  /** A tag that applies to nothing would be a check that is never made. */
  #misplacedTag([onClass]: Doc["tags"]): string | undefined {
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
      if (!(error instanceof Refusal)) throw error;
      const path = error.path.length > 80 ? `${error.path.slice(0, 80)}…` : error.path;
      const place = parameter ? `parameter "${parameter}${path}"` : path ? `"result${path}"` : "the result";
      this.#report(node, `${place} ${error.message}`);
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
    const bare = this.#generator.getTypeDefinition(type, siteAt(node.type), optional);
    const schema = this.#annotate(annotate(bare, docOf(node)), this.#doc.parameters.get(name));
    return {
      name,
      schema,
      ...((optional || ("default" in schema && this.#generator.incoming)) && { optional: true }),
      ...(node.dotDotDotToken && { rest: true }),
    };
  }

  /** Applies `@param options.limit …`, and `@param limit …` where `limit` is destructured. */
  #describeProperties({ name, schema }: Parameter): boolean {
    const own = this.#method.parameters.map((parameter) => parameter.name.getText());
    const properties = schema!.properties ?? {};
    return Object.keys(properties).every((key) => {
      const isDestructured = !own.includes(name) && !own.includes(key) && key !== name;
      const doc =
        this.#doc.parameters.get(`${name}.${key}`) ?? (isDestructured && this.#doc.parameters.get(key));
      if (!doc) return true;
      return this.#attempt(
        this.#method.name,
        `${name}.${key}`,
        () => (properties[key] = this.#annotate(properties[key]!, doc)),
      );
    });
  }

  #result(): { delivery: Signature["delivery"]; result: Schema } {
    const checker = this.#checker;
    const generator = this.#generator;
    const method = this.#method;
    const isOurs = generator.incoming;
    if (isOurs && !method.type)
      throw new Refusal("has no declared type", "Declare one, such as Promise<string>");

    const declared = checker.getReturnTypeOfSignature(checker.getSignatureFromDeclaration(method)!);
    const { site, docs } = generator.sites.follow(siteAt(method.type));
    const inner = generator.sites.argument(site, 0);
    const finish = (schema: Schema, aliases: Doc[] = []): Schema =>
      [...aliases, this.#doc.returns].reduce(annotate, schema);
    const wrapper = generator.sites.isStandard(declared.getSymbol()) ? declared.symbol.name : undefined;
    const isRun = brandOf(declared, checker) === "run";
    const isStream = wrapper === "AsyncIterable";
    const isPromise = isRun || wrapper === "Promise";

    if (isOurs) {
      generator.unresolved.checkType(declared);
      const isHuman = this.#decorators.includes("human");
      if (isHuman ? wrapper !== "Promise" : !isPromise && !isStream) {
        const fix = isHuman ? "Declare Promise<T>" : "Declare Promise<T>, Run<T> or AsyncIterable<T>";
        throw new Refusal(`has the type ${checker.typeToString(declared)}, but an answer takes time`, fix);
      }
      const isAsync = ts.getCombinedModifierFlags(method) & ts.ModifierFlags.Async;
      if ((isAsync && wrapper !== "Promise") || method.asteriskToken) {
        const remove = [isAsync && "`async`", method.asteriskToken && "`*`"].filter(Boolean).join(" and ");
        throw new Refusal(`is returned as it is, so the method cannot have ${remove}`, `Remove ${remove}`);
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
      throw new Refusal("is a stream, but a tool gives one value", "Collect the items, and return an array");
    }

    const value = checker.getAwaitedType(declared) ?? declared;
    const delivery = isRun && isOurs ? "run" : "value";
    // A tool that always throws.
    const type = value.flags & ts.TypeFlags.Never && !isOurs ? checker.getVoidType() : value;
    const isWrapped = isPromise || wrapper === "PromiseLike";
    const written: Site | undefined = isWrapped ? inner : siteAt(method.type);
    return { delivery, result: finish(generator.getTypeDefinition(type, written), isWrapped ? docs : []) };
  }
}

/** A method without a comment has that of the method that it overrides or implements. */
function methodDoc(method: Method, checker: ts.TypeChecker): MethodDoc {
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
function commentHolder(node: ts.ClassLikeDeclaration): ts.Node {
  return ts.isVariableDeclaration(node.parent) ? node.parent.parent.parent : node;
}
