import { spawnSync } from "node:child_process";
import path from "node:path";

export const root = path.resolve(__dirname, "../../..");
export const tspc = path.join(root, "node_modules/ts-patch/bin/tspc.js");

export const config = (options: object, more: object = {}) => ({
  compilerOptions: {
    target: "es2022",
    module: "node16",
    lib: ["es2022"],
    types: [],
    strict: true,
    skipLibCheck: true,
    noUnusedParameters: true,
    noEmitOnError: true,
    rootDir: ".",
    outDir: "out",
    plugins: [{ transform: "llmethod/transformer", transformProgram: true }],
    ...options,
  },
  ...more,
});

export function run(cwd: string, args: string[], env: object = {}) {
  const { stdout, stderr } = spawnSync(process.execPath, args, {
    cwd,
    env: { ...process.env, ...env },
    encoding: "utf8",
  });
  return (stdout + stderr).trim();
}

export const sources = {
  "pet.ts": "export default class Pet { /** First. */ name!: string }",
  "owner.ts": 'import type Pet from "./pet.js"; export class Owner { pets!: Pet[] }',
  "app.ts": `import { llm as ask, tool, withOptions } from "llmethod";
import { scripted } from "llmethod/testing";
import { Owner } from "./owner.js";
declare const console: { log(...values: unknown[]): void };
const seen: string[] = [];
function logged(...[target, , descriptor]: any[]): any {
  const method = descriptor?.value ?? target;
  const value = function (this: unknown, ...args: unknown[]) { seen.push("wrapped"); return method.apply(this, args); };
  return descriptor ? { ...descriptor, value } : value;
}
export class App {
  @tool({}) note(a: Later[]) { return a[0]; }
  @ask() @logged async find({ a, b }: { a: 1; b: 2 }, text: string): Promise<Owner> {}
}
export class Later { text!: string }
const model = scripted(['{"pets":[{"name":"Rex"}]}']);
void withOptions(new App(), { model }).find({ a: 1, b: 2 }, "").then((owner) => {
  console.log(owner instanceof Object && owner.constructor.name, owner.pets[0].constructor.name, ...seen);
});`,
};
