import fs from "node:fs";
import { setTimeout } from "node:timers/promises";
import { transform } from "../../../dist/transformer/compile/transform";
import loader from "../../../dist/transformer/hosts/loader";
import { project } from "./project";

const app = `import { llm } from "llmethod"; import type { Order } from "@/order";
export class App { @llm() ask(): Promise<Order> {} }`;
const adding = (name: string) => `export {}; declare module "@/order" { interface Order { ${name}: 1 } }`;

function setUp(files: Record<string, string | object> = {}, listed: object = { include: ["src"] }) {
  const paths = { "@/*": ["./overrides/*", "./src/*"] };
  const made = project({
    "tsconfig.json": { compilerOptions: { lib: ["es2022"], types: [], paths }, ...listed },
    "src/app.ts": app,
    "src/order.ts": "export interface Order { id: 1 }",
    "src/idle.ts": "export {};",
    ...files,
  });
  /** The keys of the result's schema, by way of the cache. */
  const keys = async () => {
    // Nothing is stored that was made from a file as young as this.
    await setTimeout(20);
    const { code } = transform(made.at("src/app.ts"), { output: "module" });
    return JSON.parse(/"required":(\[.*?\])/.exec(code)![1]!).sort();
  };
  return { ...made, keys };
}

test("follows an augmentation that nothing imports, as it is added, edited and removed", async () => {
  const { at, write, keys } = setUp();
  for (const file of ["src/idle.ts", "src/new.ts", "src/deep/er/new.mts"]) {
    expect(await keys()).toEqual(["id"]);
    for (const name of ["one", "two"]) {
      write(file, adding(name));
      expect(await keys()).toEqual(["id", name]);
    }
    fs.rmSync(at(file));
  }
});

test("follows one in a file that the tsconfig lists by name", async () => {
  const { write, keys } = setUp({ "more/a.ts": "export {};" }, { files: ["src/app.ts", "more/a.ts"] });
  expect(await keys()).toEqual(["id"]);
  write("more/a.ts", adding("one"));
  expect(await keys()).toEqual(["id", "one"]);
});

test("follows additions to a global type, from a module and from a script", async () => {
  const { write, keys } = setUp({
    "src/order.ts": "declare global { interface Shared { id: 1 } } export type Order = Shared;",
  });
  expect(await keys()).toEqual(["id"]);
  write("src/idle.ts", "export {}; declare global { interface Shared { one: 1 } }");
  expect(await keys()).toEqual(["id", "one"]);
  write("src/idle.ts", "interface Shared { two: 1 }");
  expect(await keys()).toEqual(["id", "two"]);
});

test("follows a new file at an earlier place in `paths`", async () => {
  const { write, keys } = setUp({ "overrides/other.ts": "export {};" });
  expect(await keys()).toEqual(["id"]);
  write("overrides/order/index.ts", "export interface Order { one: 1 }");
  expect(await keys()).toEqual(["one"]);
  write("overrides/order.ts", "export interface Order { two: 1 }");
  expect(await keys()).toEqual(["two"]);
});

test("follows a package that is installed nearer, or linked to another version", async () => {
  const { at, write, keys } = setUp({
    "src/order.ts": 'export type { Order } from "orders";',
    "node_modules/orders/index.d.ts": "export interface Order { id: 1 }",
  });
  expect(await keys()).toEqual(["id"]);
  fs.mkdirSync(at("src/node_modules"));
  for (const name of ["one", "two"]) {
    write(`store/${name}/package.json`, { name: "orders", version: "1.0.0" });
    write(`store/${name}/index.d.ts`, `export interface Order { ${name}: 1 }`);
    fs.rmSync(at("src/node_modules/orders"), { force: true });
    fs.symlinkSync(at(`store/${name}`), at("src/node_modules/orders"), "junction");
    expect(await keys()).toEqual([name]);
  }
});

test.each([
  ["an interface", 'export type { Order } from "orders";'],
  ["a base", 'import type * as o from "orders"; export interface Order extends o.Order {}'],
  ["a mapped type", 'import type * as o from "orders"; export type Order = Record<keyof o.Order, 1>;'],
  ["an alias", 'export type { Draft as Order } from "orders";'],
  ["a third package's alias", 'export type { Order } from "shop";'],
])("follows what one package adds to %s of another, once any file imports it", async (_, order) => {
  const { write, keys } = setUp({
    "src/order.ts": order,
    "package.json": { dependencies: { orders: "1" } },
    "node_modules/orders/package.json": { name: "orders" },
    "node_modules/orders/index.d.ts": "export interface Order { id: 1 } export type Draft = Readonly<Order>;",
    "node_modules/shop/package.json": { name: "shop" },
    "node_modules/shop/index.d.ts": 'export type Order = Record<keyof import("orders").Order, 1>;',
  });
  expect(await keys()).toEqual(["id"]);
  write("package.json", { dependencies: { orders: "1", plugin: "1" } });
  write("node_modules/plugin/package.json", { peerDependencies: { orders: "1" } });
  write("node_modules/plugin/index.d.ts", 'export * from "./more";');
  write("node_modules/plugin/more.d.ts", 'export {}; declare module "orders" { interface Order { one: 1 } }');
  expect(await keys()).toEqual(["id"]);
  write("src/idle.ts", 'import * as plugin from "plugin";');
  expect(await keys()).toEqual(["id", "one"]);
});

test("follows a plugin that a preset brings, once a new file imports the preset", async () => {
  const { write, keys } = setUp({
    "src/order.ts": 'import type { Key } from "orders"; export type Order = Record<Key, 1>;',
    "package.json": { dependencies: { orders: "1", preset: "1" } },
    "node_modules/orders/package.json": { name: "orders" },
    "node_modules/orders/index.d.ts": 'export enum Key { Id = "id" }',
    "node_modules/preset/package.json": { dependencies: { orders: "1", plugin: "1" } },
    "node_modules/preset/index.d.ts": 'import "plugin";',
    "node_modules/preset/node_modules/plugin/package.json": { peerDependencies: { orders: "1" } },
    "node_modules/preset/node_modules/plugin/index.d.ts":
      'export {}; declare module "orders" { enum Key { One = "one" } }',
  });
  expect(await keys()).toEqual(["id"]);
  write("src/server.ts", 'import "preset";');
  expect(await keys()).toEqual(["id", "one"]);
});

test.each([
  ["orders/more", 'import * as more from "orders/more";'],
  ["unlisted/index", 'import "unlisted";'],
])("follows what %s adds, though no package.json says so", async (file, line) => {
  const { keys } = setUp({
    "src/order.ts": 'export type { Order } from "orders";',
    "src/server.ts": line,
    "package.json": { dependencies: { orders: "1", unlisted: "1" } },
    "node_modules/orders/package.json": { name: "orders" },
    "node_modules/orders/index.d.ts": "export interface Order { id: 1 }",
    "node_modules/unlisted/package.json": { name: "unlisted" },
    [`node_modules/${file}.d.ts`]: 'export {}; declare module "orders" { interface Order { one: 1 } }',
  });
  expect(await keys()).toEqual(["id", "one"]);
});

test("an edit to a file that adds no types leaves the entry in use", async () => {
  const { at, write, keys } = setUp();
  const entries = () => {
    const cache = at("node_modules/.cache/llmethod");
    return fs
      .readdirSync(cache)
      .map((name) => fs.readFileSync(`${cache}/${name}`, "utf8").match(/"hash":"\w+"/g));
  };
  await keys();
  const before = entries();
  expect(before.flat()).not.toEqual([]);
  write("src/idle.ts", "export const a = 1;");
  write("src/new.ts", "export const b = 1;");
  await keys();
  expect(entries()).toEqual(before);
});

test("the loader for Turbopack names no missing file above the project, which Turbopack would refuse", () => {
  const text = 'import { llm } from "llmethod"; import "absent"; class App { @llm() ask(): Promise<1> {} }';
  const { at } = project({ "app.ts": text });
  const missing: string[] = [];
  const ignore = () => {};
  const context = {
    resourcePath: at("app.ts"),
    rootContext: at("."),
    getOptions: () => ({}),
    addMissingDependency: (file) => missing.push(file),
    addDependency: ignore,
    addContextDependency: ignore,
    callback: ignore,
  };
  loader.call(context, text);
  expect(missing).toContain(at("tsconfig.json"));
  expect(missing.filter((file) => [at("../tsconfig.json"), at("../node_modules")].includes(file))).toEqual(
    [],
  );
});
