import fs from "node:fs";
import path from "node:path";
import { analyse, type Analysis } from "../../../dist/transformer/analyser";
import { mightHaveDecorators } from "../../../dist/transformer/analyser/precheck";
import { project } from "../hosts/project";

const string = { type: "string" };
const number = { type: "number" };
const age = { type: "integer", minimum: 0 };
const date = { type: "string", format: "date-time", "x-type": "date" };
const nothing = { type: "null", "x-type": "undefined" };
const list = (items: unknown) => ({ type: "array", items });
const record = (additionalProperties: unknown) => ({ type: "object", additionalProperties });
const strings = (...values: string[]) => ({ type: "string", enum: values });
const nullable = (schema: object) => ({ anyOf: [schema, { type: "null" }] });
const ref = (name: string) => ({ $ref: `#/$defs/${name}` });
const object = (properties: object, required = Object.keys(properties)) => ({
  type: "object",
  properties,
  ...(required.length > 0 && { required }),
  additionalProperties: false,
});

const declarations = `
import { tool, llm, human, type Media, type Run, type ToolContext } from "llmethod";
import { z } from "zod";
import type { Missing } from "./missing";
import type { Item as OtherItem, Hidden, TypeOnly, Holder } from "@app/other";
import { Imported } from "./other";
/** @minimum 0 @integer */
type Age = number;
/** @format email */
type Email = string;
type Id = string & { readonly __brand: "Id" };
enum Level { Low, /** Urgent. */ High = 10 }
/** A colour. */
enum Colour { Red = "red", Blue = "blue" }
const SIZES = ["small", "medium", "large"] as const;
interface Box<T> { value: T }
interface AgeBox extends Box<Age> { /** @MinLength: 1 */ label: string }
interface Dictionary<T> { [key: string]: T }
interface Item { z: string; /** @minimum 1 */ a: number; m?: boolean }
interface Tree { name: string; /** @maxItems 3 */ children: Tree[] }
type Json = string | Json[] | { [key: string]: Json };
interface Tags extends Array<string> {}
interface Broken extends Missing { a: string }
interface Endless<T> { next: Endless<T[]> }
const Order = z.object({ tags: z.record(z.string(), z.number()), size: z.enum(["s", "m", "l"]), note: z.string().optional() });
class Account {
  static count = 0;
  name = "";
  role = "user";
  created = new Date();
  readonly kind = "account";
  private secret = "";
  protected level = 1;
  #key = 1;
  get label() { return ""; }
  greet() {}
  onSave = () => {};
}
class Needy { constructor(public id: string) {} }
abstract class Shape { sides = 3 }
class Opaque { #value = 1 }
class Bag { private key = ""; [name: string]: unknown }
interface Settings { /** @default light */ theme: string; /** @default 12 */ size?: number }
type Frozen<T> = { readonly [K in keyof T]: Frozen<T[K]> };
const LIMITS = { most: 2 } as const;
const GATED = { confirm: true };
`;

const account = { name: string, role: string, created: date, kind: { type: "string", const: "account" } };
const tree = object({ name: string, children: { ...list(ref("Tree")), maxItems: 3 } });

/** A result type, its schema, and any `$defs`. */
const types: [string, object, object?][] = [
  ["boolean", { type: "boolean" }],
  ["unknown", {}],
  ["any", {}],
  ["void", nothing],
  ["object", record({})],
  ["Date", date],
  ["bigint", { type: "string", pattern: "^-?\\d+$", "x-type": "bigint" }],
  ["10 | 2 | 1", { type: "number", enum: [10, 2, 1] }],
  ['"z" | 1 | true', { enum: ["z", 1, true] }],
  ["(typeof SIZES)[number]", strings("small", "medium", "large")],
  ['Exclude<"c" | "b" | "a", "b">', strings("c", "a")],
  ["keyof Item", strings("z", "a", "m")],
  ["Level", { type: "number", enum: [0, 10], description: "0: Low\n10: High. Urgent." }],
  ["Colour | null", nullable({ ...strings("red", "blue"), description: "A colour." })],
  ["{ price?: number | null }", object({ price: nullable(number) }, [])],
  ["{ a: string | undefined; b?: never }", object({ a: string }, [])],
  ["(string | undefined)[]", list({ anyOf: [string, nothing] })],
  [
    '{ k: "dot" } | { k: "line"; n: number }',
    {
      anyOf: [
        object({ k: { ...string, const: "dot" } }),
        object({ k: { ...string, const: "line" }, n: number }),
      ],
    },
  ],
  ["readonly [string, Age?]", { ...list(false), prefixItems: [string, age], minItems: 1, maxItems: 2 }],
  ["[string, ...Age[]]", { ...list(age), prefixItems: [string], minItems: 1 }],
  ["Tags", list(string)],
  ["ReadonlySet<Age>", { ...list(age), "x-type": "set" }],
  ["Map<string, Date>", { ...record(date), "x-type": "map" }],
  ["Record<string, Age>", record(age)],
  ["Record<string, never>", object({})],
  ['Record<"why" | "answer", Age>', object({ why: age, answer: age })],
  ["Dictionary<Age>", record(age)],
  ["Box<Age[]>", object({ value: list(age) })],
  ["AgeBox", object({ value: age, label: { ...string, minLength: 1 } })],
  ["Partial<Box<Age>>", object({ value: age }, [])],
  ["Box<Age> & { b: string }", object({ value: age, b: string })],
  ['Omit<Item, "m">', object({ z: string, a: { ...number, minimum: 1 } })],
  ['Item["a"]', { ...number, minimum: 1 }],
  ['{ [K in keyof Pick<Item, "a">]: number }', object({ a: number })],
  ["string extends number ? Date : number", number],
  ["Id", string],
  ["Age & { readonly __brand: 1 }", age],
  ["Age", age],
  [
    'Email | "none"',
    {
      anyOf: [
        { ...string, format: "email" },
        { ...string, const: "none" },
      ],
    },
  ],
  [
    "{ /** @maximum 9 @minimum -5 @minItems 1 */ a: Age[] }",
    object({ a: { ...list({ ...age, maximum: 9 }), minItems: 1 } }),
  ],
  [
    "{ /** @minLength 2 @pattern ^\\w+@x$ */ a: string | null }",
    object({ a: nullable({ ...string, minLength: 2, pattern: "^\\w+@x$" }) }),
  ],
  ["{ /** @default 3 */ a: number }", object({ a: { ...number, default: 3 } }, [])],
  [
    '{ /** @default require("./boom") */ a?: string }',
    object({ a: { ...string, description: 'Default: require("./boom")' } }, []),
  ],
  ["Tree", ref("Tree"), { Tree: tree }],
  ["Tree[]", list(ref("Tree")), { Tree: tree }],
  ["Json", ref("Json"), { Json: { anyOf: [string, list(ref("Json")), record(ref("Json"))] } }],
  [
    "{ a: Box<Item['z']>; b: OtherItem }",
    object({ a: object({ value: string }), b: object({ other: string }) }),
  ],
  ["Ambient", object({ everywhere: string })],
  [
    "z.infer<typeof Order>",
    object({ tags: record(number), size: strings("s", "m", "l"), note: string }, ["tags", "size"]),
  ],
  [
    "Account",
    {
      ...object({ ...account, role: { ...string, default: "user" } }, ["name", "kind"]),
      "x-class": "Account",
    },
  ],
  ["Partial<Settings>", object({ theme: string, size: number }, [])],
  ['Pick<Partial<Settings>, "theme">', object({ theme: string }, [])],
  ['Pick<Settings, "size">', object({ size: { ...number, default: 12 } }, [])],
  ["Frozen<{ at: Date }>", object({ at: date })],
  ["{ id: string; save?(): void }", object({ id: string })],
  ['Pick<Account, "role">', object({ role: string })],
  ["Readonly<Imported>", { ...object({ id: string }), "x-class": "Imported" }],
];

/** A string type, what it accepts and what it does not. */
const patterns: [string, string[], string[]][] = [
  ["`u_${number}`", ["u_1", "u_-1.5"], ["u_", "u_x", "xu_1"]],
  ["`${string}.${bigint}`", ["a\nb.12"], ["ab12", "a.1e3"]],
  ["Uppercase<string>", ["É1"], ["é"]],
  ["`a${string}` & `${string}z`", ["abz"], ["ab", "bz"]],
];

/** A member, and its compile error. */
const errors: [string, RegExp][] = [
  ["@tool() $(a: { b: { onDone(): void }[] }) {}", /parameter "a.b\[\].onDone" is a function/],
  ["@tool() $(a: symbol) {}", /"a" is a symbol/],
  ["@tool() $<T>(a: T[]) {}", /"a\[\]" has the open type T/],
  ["@llm() async $<T>(a: string): Promise<T> {}", /open type T, but no parameter passes one in/],
  ["@llm() async $<T>(a: T[]): Promise<T & { why: string }> {}", /adds to the open type T/],
  ["@tool() $(a: string[] & { total: number }) {}", /a list with the property "total"/],
  ["@llm() async $<T extends string>(a: T[]): Promise<Record<T, number>> {}", /keys are unknown at run time/],
  ["@llm() async $<T extends string>(a: T[]): Promise<Map<T, number>> {}", /keys are unknown at run time/],
  ["@llm() async $<T>(a: T, b: Partial<T>): Promise<string> {}", /keys are unknown at run time/],
  [
    '@llm() async $(a: string): Promise<import("llmethod").Quote & { why: string }> {}',
    /adds "why" to a Quote/,
  ],
  ["@tool() $(a: Missing) {}", /the type Missing, which cannot be resolved/],
  ["@tool() $(a: keyof Missing) {}", /the type Missing, which cannot be resolved/],
  ["@tool() $(a: Broken) {}", /the type Missing, which cannot be resolved/],
  ["@tool() $(a: Broken) { return 1; }", /the type Missing, which cannot be resolved/],
  ["@tool() $() { return nowhere(); }", /the result depends on a type that cannot be resolved/],
  ["@tool() $(a) {}", /"a" has no declared type/],
  ["@tool() $(a: RegExp) {}", /has the type RegExp/],
  ["@tool() $(a: URL) {}", /has the type URL.*@format url/],
  ["@tool() $(): Error {}", /has the type Error.*ToolError/],
  ["@tool() $(): Uint8Array & { toJSON(): number[] } {}", /has the type Uint8Array.*Media/],
  ["@tool() $(): { run(): void } {}", /no public data properties/],
  ["@tool() $(): { id: string; onDone: () => void } {}", /"result.onDone" is a function/],
  ["@tool() $(): Bag {}", /private and protected members would be sent/],
  ["@tool({ confirm: () => true }) $(a = Date.now()) {}", /"a" has a computed default.*confirms/],
  [
    "@tool(GATED) $({ b: { c = Date.now() } }: { b: { c?: number } }) {}",
    /"arg0.b.c" has a computed default/,
  ],
  ["@tool({ ...GATED }) $([a = 1]: number[]) {}", /a default in an array pattern/],
  ["@tool(GATED) $({ a = 1 }: Record<string, number>) {}", /"arg0.a" has a default for an undeclared/],
  ["@llm() $({ at = new Date() }: { at?: Date }): Promise<string> {}", /"arg0.at" has a computed default/],
  ["@tool() $(a: Map<number, string>) {}", /keys are not strings/],
  ["@tool() $(a: [...string[], number]) {}", /items after its rest/],
  ["@tool() $(a: Endless<1>) {}", /nested over 100 deep/],
  ["@tool() $(a: Media) {}", /a model cannot supply/],
  ["@tool() $(a: Needy) {}", /Needy, which has required constructor parameters/],
  ["@tool() $(a: Shape) {}", /abstract/],
  ["@tool() $(a: Opaque) {}", /no public data properties/],
  ["@tool() $(a: TypeOnly) {}", /imported only as a type.*Remove `type`/],
  ["@tool() $(a: Hidden) {}", /cannot reach.*Export it from other.ts/],
  ["@tool() $(/** @minimum 1 */ a: string) {}", /@minimum, which applies only to a number/],
  ["@tool() $(/** @minimum low */ a: number) {}", /Give it a number/],
  ["@tool() $(/** @pattern ( */ a: string) {}", /Give it a regular expression/],
  ["@tool() $(/** @default true */ a: number) {}", /does not fit its type/],
  ["/** @minimum 1 */ @tool() $(a: number) {}", /after a @param/],
  ["/** @param b @minimum 1 */ @tool() $(a: number) {}", /@param b has constraints, but no parameter/],
  ["@llm() $(at = new Date()): Promise<string> {}", /"at" has a computed default/],
  ["@tool() async *$() { yield 1; }", /is a stream/],
  ["@tool $() {}", /Write @tool\(\)/],
  ["@tool() $ = () => 1;", /only on a method/],
  ["@tool() #$() {}", /#private/],
  ['@tool() ["$"]() {}', /computed/],
  ["$(a: string): void; @tool() $(a: unknown) {}", /overloaded/],
  ["@llm() $(): string {}", /has the type string.*Promise<T>/],
  ["@llm() async $() {}", /the result has no declared type/],
  ["@llm() $(): Promise<{ a: Promise<1> }> {}", /"result.a" is a promise/],
  ["@llm() $(): Promise<Media[]> {}", /a model cannot supply/],
  ["@llm() async $(): Run<string> {}", /Remove `async`/],
  ["@llm() async *$(): AsyncIterable<string> {}", /Remove `async` and `\*`/],
  ['@llm() async $(): Promise<string> { return ""; }', /never runs/],
  ["@llm() @human() $(): Promise<string> {}", /both @llm and @human/],
  ["@human() $(): Run<string> {}", /Declare Promise<T>\./],
];

const methods = `
  /**
   * Tell @alice about {@link Item}.
   *   - \`@minimum\` is code here
   * @param count - How many.
   * @minimum 1
   * @param options The rest.
   * @param options.dry Change nothing.
   * @returns The total. @maximum 9
   * @internal
   */
  @tool()
  static documented(this: void, count: number, { dry }: { dry: boolean }, [x]: string[], context: ToolContext, unit = "kg", ...more: Age[]) { return 1; }
  @llm() run(): Run<Age> { return llm.body(); }
  @llm() defaults(a = { on: true, n: [-1, SIZES[0]] }, b = Colour.Red, c = 5n, d: { most: number } = LIMITS, e = 60 * 1000): Promise<string> {}
  @tool({ confirm: false }) computed(a = Date.now(), { b = Date.now() }: { b?: number }) {}
  @tool(GATED) destructured({ name: label = "x" }: Tree, { size = 1 }: Pick<Settings, "size">) {}
  @llm() text(): AsyncIterable<string> {}
  @llm() items(): AsyncIterable<Age> {}
  @tool() outgoing(): Promise<[Account, Needy, TypeOnly]> { throw 1; }
  @llm() media(picture: Media): Promise<void> {}
  @tool() indirect(holder: Holder) {}
`;

describe("types", () => {
  const lines = [
    ...declarations.split("\n"),
    "/** The prompt. */ class Cases {",
    ...types.map(([type], index) => `@llm() type${index}(): Promise<${type}> {}`),
    ...patterns.map(([type], index) => `@llm() pattern${index}(): Promise<${type}> {}`),
    ...errors.map(([member], index) => member.replaceAll("$", `error${index}`)),
    methods,
    "}",
  ];
  let analysis: Analysis;
  const signatureOf = (name: string) => {
    const problem = analysis.problems.find(({ message }) => message.startsWith(`Cases.${name}:`));
    expect(problem?.message).toBeUndefined();
    return analysis.methods.find((method) => method.name === name)!.signature;
  };

  beforeAll(() => {
    const { at } = project({
      "base.json": { compilerOptions: { target: "es2026", strict: false, paths: { "@app/*": ["./*"] } } },
      "tsconfig.json": { extends: "./base.json" },
      "ambient.d.ts": "interface Ambient { everywhere: string }",
      "boom.js": "throw new Error('A doc comment ran');",
      "far.ts": "export namespace Deep { export class Far { id!: string } }",
      "other.ts": `import type { Deep } from "./far";
        export interface Item { other: string }
        export class Imported { id!: string }
        export class TypeOnly { id!: string }
        class Private { id!: string }
        export type Hidden = Private[];
        export interface Holder { far: Deep.Far }`,
      "cases.ts": lines.join("\n"),
    });
    fs.symlinkSync(path.resolve(__dirname, "../../../node_modules/zod"), at("node_modules/zod"), "junction");
    analysis = analyse(at("cases.ts"));
  });

  test.each(types.map(([type, schema, $defs], index) => ({ type, schema, $defs, index })))(
    "$type",
    ({ schema, $defs, index }) => {
      const signature = signatureOf(`type${index}`);
      expect([signature.result, signature.$defs]).toEqual([schema, $defs]);
      expect(Object.keys(signature.result.properties ?? {})).toEqual(
        Object.keys((schema as { properties?: object }).properties ?? {}),
      );
    },
  );

  test.each(patterns.map((row, index) => [...row, index] as const))("%s", (_, accepted, refused, index) => {
    const pattern = new RegExp(signatureOf(`pattern${index}`).result.pattern!, "u");
    expect([...accepted, ...refused].filter((text) => pattern.test(text))).toEqual(accepted);
  });

  test.each(errors.map((row, index) => [...row, index] as const))("refuses %s", (_, message, index) => {
    const name = new RegExp(`error${index}\\b`);
    const line = lines.findIndex((text) => name.test(text)) + 1;
    const problems = analysis.problems.filter((problem) => problem.line === line);
    expect(problems.map((problem) => problem.message)).toEqual([expect.stringMatching(message)]);
    expect(problems[0]!.message).toMatch(new RegExp(`^Cases\\.\\W*${name.source}`));
    expect(analysis.methods.filter((method) => name.test(method.name))).toEqual([]);
  });

  test("reads comments and every kind of parameter", () => {
    expect(signatureOf("documented")).toEqual({
      version: 1,
      className: "Cases",
      classDoc: "The prompt.",
      doc: "Tell @alice about Item.\n  - `@minimum` is code here",
      parameters: [
        { name: "count", schema: { ...number, minimum: 1, description: "How many." } },
        {
          name: "options",
          schema: {
            ...object({ dry: { type: "boolean", description: "Change nothing." } }),
            description: "The rest.",
          },
        },
        { name: "arg2", schema: list(string) },
        { name: "context" },
        { name: "unit", schema: { ...string, default: "kg" }, optional: true },
        { name: "more", schema: list(age), rest: true },
      ],
      delivery: "value",
      result: { ...number, maximum: 9, description: "The total." },
    });
  });

  test("a literal default is kept as JSON", () => {
    const defaults = signatureOf("defaults").parameters.map(({ schema }) => schema!.default);
    expect(defaults).toEqual([{ on: true, n: [-1, "small"] }, "red", "5", { most: 2 }, 60_000]);
    expect(JSON.stringify(signatureOf("computed"))).not.toContain("default");
  });

  test("a destructured default is in the schema, unless the property has its own", () => {
    const { parameters, $defs } = signatureOf("destructured");
    expect(parameters.map(({ schema }) => schema)).toMatchObject([
      { properties: { name: { default: "x" } }, required: ["children"] },
      { properties: { size: { default: 12 } } },
    ]);
    expect($defs).toEqual({ Tree: tree });
  });

  test("the return type picks the delivery", () => {
    expect(["run", "text", "items"].map(signatureOf)).toMatchObject([
      { delivery: "run", result: age },
      { delivery: "text", result: string },
      { delivery: "items", result: list(age) },
    ]);
  });

  test("what only goes to the model need not be built", () => {
    expect(signatureOf("outgoing").result.prefixItems).toEqual([
      object(account),
      object({ id: string }),
      object({ id: string }),
    ]);
    expect(signatureOf("media").parameters[0]!.schema).toMatchObject({ "x-type": "media" });
  });

  test("imports a class that only another file mentions", () => {
    const { name } = analysis.imports.find(({ from }) => from === "./far")!;
    expect(analysis.insertions.flatMap(({ classes }) => classes)).toContainEqual([
      "Far",
      `${name}["Deep"].Far`,
    ]);
  });
});

describe("projects", () => {
  const app = (type: string, imports = "") =>
    `import { llm } from "llmethod"; ${imports}\nclass App { @llm() ask(): Promise<${type}> {} }`;
  const resultOf = (file: string, text?: string) => {
    const { methods, problems } = analyse(file, { text });
    return problems[0]?.message ?? methods[0]!.signature.result;
  };
  const small = { lib: ["es2022"] };

  test("knows our decorators by type, not by name", () => {
    const text = [
      '\uFEFFimport { expose } from "./ours"; import * as lib from "llmethod";',
      "declare const tool: () => any;",
      "class App {",
      "  /** Two\r\n   * lines \u2028. */",
      "  @expose({ name: 'n' },) @lib.llm() @tool() ours(a: { __proto__: string }): Promise<string> {}",
      "  @tool() theirs(a: () => void): string {}",
      "}",
    ].join("\r\n");
    const { at } = project({ "app.ts": text, "ours.ts": 'export { tool as expose } from "llmethod";' });
    const { methods, insertions, emptyBodies, problems } = analyse(at("app.ts"), { text });
    expect(problems).toEqual([]);
    expect(methods).toMatchObject([{ name: "ours", decorators: ["tool", "llm"], literals: { name: "n" } }]);
    expect(methods[0]!.signature.doc).toBe("Two\nlines \u2028.");
    expect(emptyBodies.map(({ start, end }) => text.slice(start, end))).toEqual([
      "a: { __proto__: string }): Promise<string>",
    ]);
    expect(insertions.map(({ position }) => text.slice(position - 4, position))).toEqual([
      "n' }",
      "llm(",
      "ol()",
    ]);
    expect(insertions[1]!.text).not.toMatch(/[\r\n\u2028]/);
    expect(new Function(`return JSON.stringify((${insertions[1]!.text}))`)()).toBe(
      JSON.stringify(methods[0]!.signature),
    );
    expect(insertions[2]!.text).toBe(" @(lib.llm.innermost) ");
  });

  test("names an empty method that lacks its decorator, and no other", () => {
    const methods = `
      async forgotten(): Promise<string> {}
      @tool() unanswered(): Promise<number> { /* The model does this. */ }
      marked(): Promise<string> { return llm.body(); }
      async hook(): Promise<void> {}
      inferred() {}
      maybe(): string | undefined {}
      loose(): any {}
      *none(): Iterable<string> {}
      overloaded(): string;
      overloaded(): unknown {}
      @theirs() remote(): Promise<string> {}
      // @ts-expect-error Replaced at run time.
      patched(): string {}`;
    const head = 'import { llm, tool } from "llmethod"; declare const theirs: () => any;';
    const { at } = project({
      "tsconfig.json": { compilerOptions: small },
      "ours.ts": `${head} class App { ${methods} }`,
      "theirs.ts": `${head} class App { @theirs() a() {} b(): string {} }`,
    });
    expect(analyse(at("ours.ts")).problems.map(({ message }) => message)).toEqual(
      ["forgotten", "unanswered", "marked"].map((name) =>
        expect.stringMatching(`^App.${name}: .* Add @llm\\(\\)`),
      ),
    );
    expect(analyse(at("theirs.ts")).problems).toEqual([]);
  });

  test("is never stale", () => {
    const { at, write } = project({
      "tsconfig.json": { compilerOptions: { ...small, paths: { t: ["./a.ts"] } } },
      "a.ts": "/** A */ export interface T {}",
      "app.ts": app("T", 'import type { T } from "t";'),
    });
    const file = at("app.ts");
    expect(resultOf(file)).toMatchObject({ description: "A" });
    expect(analyse(file).dependencies).toEqual(expect.arrayContaining([at("a.ts"), at("tsconfig.json")]));
    write("a.ts", "/** B */ export interface T {}");
    expect(resultOf(file)).toMatchObject({ description: "B" });
    expect(resultOf(file, app("number"))).toEqual(number);
    write("more/new.ts", 'export {}; declare module "t" { interface T { added: string } }');
    expect(resultOf(file)).toMatchObject({ properties: { added: string } });
    write("more/idle.d.ts", "export {};");
    expect(analyse(file).dependencies).toEqual(expect.arrayContaining([at("more"), at("more/idle.d.ts")]));
    fs.rmSync(at("more"), { recursive: true });
    write("tsconfig.json", { compilerOptions: { ...small, paths: { t: ["./b.ts"] } } });
    expect(resultOf(file)).toMatch(/cannot be resolved/);
    write("b.ts", "export type T = Date;");
    expect(resultOf(file)).toEqual(date);
    write("tsconfig.json", "{ oops");
    expect(() => analyse(file)).toThrow(/cannot read .*tsconfig.json/);
  });

  test("follows a solution to its project, and a reference to its unbuilt source", () => {
    const { at } = project({
      "tsconfig.json": { files: [], references: [{ path: "./tsconfig.app.json" }] },
      "tsconfig.app.json": {
        compilerOptions: { paths: { core: ["./core/index.ts"] } },
        include: ["src"],
        references: [{ path: "./core" }],
      },
      "core/tsconfig.json": {
        compilerOptions: { composite: true, outDir: "out", paths: { "~/*": ["./*"] } },
      },
      "core/index.ts": 'export type { T } from "~/t";',
      "core/t.ts": "export type T = Date;",
      "src/app.mts": app("T", 'import type { T } from "core";'),
    });
    expect(resultOf(at("src/app.mts"))).toEqual(date);
    expect(analyse(at("src/app.mts")).dependencies).toContain(at("core/t.ts"));
  });

  test("a package that only a condition mentions still decides it", () => {
    const { at } = project({
      "tsconfig.json": { compilerOptions: small },
      "node_modules/keys/index.d.ts": "export interface Keys { a: 1 }",
      "t.d.ts": 'import type { Keys } from "keys"; export type T = "b" extends keyof Keys ? string : number;',
      "app.ts": app("T", 'import type { T } from "./t";'),
    });
    expect(resultOf(at("app.ts"))).toEqual(number);
  });

  test("a signature does not depend on the methods before it", () => {
    const types = ["Big", "[Big, Big]", "Tree", "Tree[]", "Pet[]", "Pick<Big, 'b' | 'a'>", "Pet", "Big['a']"];
    const source = (order: string[]) => `import { llm } from "llmethod";
      interface Big { /** ${"long ".repeat(300)} */ a: "y" | "x"; b: "x" | "y" }
      type Tree = { big: Big; children: Tree[] };
      class Pet { name!: string }
      class App { ${order.map((type) => `@llm() ${JSON.stringify(type)}(): Promise<${type}> {}`).join("\n")} }`;
    const { at } = project({ "a.ts": source(types), "b.ts": source([...types].reverse()) });
    const [forwards, backwards] = ["a.ts", "b.ts"].map((name) =>
      analyse(at(name)).insertions.map(({ text }) => text),
    );
    expect(forwards).toHaveLength(types.length);
    expect(backwards.reverse()).toEqual(forwards);
  });

  test("a type that repeats at every level stays small", () => {
    const levels = Array.from({ length: 40 }, (_, n) => `interface L${n} { a: L${n + 1}; b: L${n + 1} }`);
    const { at } = project({ "app.ts": app("L0", `${levels.join("")} type L40 = string;`) });
    expect(JSON.stringify(analyse(at("app.ts")).methods[0]!.signature).length).toBeLessThan(40 * 1000);
  });

  test("the pre-check passes over doc tags", () => {
    const texts = ["class A { @x.y() a() {} }", "class A { @tool a() {} }", "/** @param a b */ class A {}"];
    expect(texts.map(mightHaveDecorators)).toEqual([true, true, false]);
  });
});
