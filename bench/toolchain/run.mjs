// What the toolchain costs: node bench/toolchain/run.mjs [--json], after `npm run build`.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

const repository = fileURLToPath(new URL("../..", import.meta.url));
const root = fs.mkdtempSync(path.join(os.tmpdir(), "llmethod-bench-"));

function write(file, content) {
  fs.mkdirSync(path.dirname(path.join(root, file)), { recursive: true });
  fs.writeFileSync(path.join(root, file), typeof content === "string" ? content : JSON.stringify(content));
}

/** Milliseconds from start to exit. */
function time(command) {
  const args = typeof command === "function" ? command() : command;
  const start = performance.now();
  execFileSync(process.execPath, args, { cwd: root, stdio: "pipe" });
  return performance.now() - start;
}

/** The median time of each command. They take turns, so that a change of load falls on all of them. */
function medians(rounds, ...commands) {
  commands.forEach(time);
  const samples = Array.from({ length: rounds }, () => commands.map(time));
  return commands.map((_, index) =>
    Math.round(samples.map((round) => round[index]).sort((a, b) => a - b)[rounds >> 1]),
  );
}

/** A class of ten decorated methods, each with a type of its own. Stock tsc accepts it too. */
function source(number) {
  const indexes = [0, 1, 2, 3, 4];
  const types = indexes.map(
    (n) => `export interface Order${n} {
  /** As printed on the receipt. */
  id${number}: string;
  status: "open" | "paid";
  lines: { item: string; count: number; due?: Date }[];
}`,
  );
  const methods = indexes.map(
    (n) => `  /** Price an order. */
  @tool() price${n}(order: Order${n}, discount = 0): number { return order.lines.length - discount; }
  /** Read an order from an email. */
  @llm() read${n}(email: string): Promise<Order${n}> { return llm.body(email); }`,
  );
  return `import { llm, tool } from "llmethod";\n${types.join("\n")}\nexport class Shop {\n${methods.join("\n")}\n}\nnew Shop();\n`;
}

const tsc = [path.join(repository, "node_modules/typescript/bin/tsc"), "-p"];
const tspc = [path.join(repository, "node_modules/ts-patch/bin/tspc.js"), "-p"];

function project(folder, type, classes) {
  write(`${folder}/package.json`, { type });
  write(`${folder}/tsconfig.json`, {
    compilerOptions: {
      target: "es2022",
      module: "node16",
      strict: true,
      skipLibCheck: true,
      types: ["node"],
      typeRoots: [path.join(repository, "node_modules/@types")],
      outDir: "out",
      plugins: [{ transform: "llmethod/transformer", transformProgram: true }],
    },
  });
  for (let number = 0; number < classes; number++) write(`${folder}/shop${number}.ts`, source(number));
}

/** The least that any loader costs: a package whose hooks do nothing. Before Node 22.15 they need a thread. */
function emptyHooks() {
  write("node_modules/empty-hooks/package.json", { exports: "./register.js" });
  write(
    "node_modules/empty-hooks/hooks.mjs",
    "export const load = (url, context, next) => next(url, context);",
  );
  write(
    "node_modules/empty-hooks/register.js",
    `const { register, registerHooks } = require("node:module");
    if (registerHooks) registerHooks({ load: (url, context, next) => next(url, context) });
    else register("./hooks.mjs", require("node:url").pathToFileURL(__filename));`,
  );
}

function warmStart(type) {
  project(type, type, 1);
  time([...tspc, type]);
  const [plain, floor, loader] = medians(
    21,
    [`${type}/out/shop0.js`],
    ["--import", "empty-hooks", `${type}/out/shop0.js`],
    ["--import", "llmethod/register", `${type}/shop0.ts`],
  );
  return { plain, loader, over: loader - plain, floor: floor - plain };
}

function compile() {
  project("large", "commonjs", 20);
  const patched = [...tspc, "large"];
  const uncached = () => {
    // An edit to the tsconfig voids every analysis.
    fs.appendFileSync(path.join(root, "large/tsconfig.json"), "\n");
    return patched;
  };
  write("large/bare.json", { extends: "./tsconfig.json", compilerOptions: { plugins: [] } });
  const [plain, cold, warm, bare] = medians(7, [...tsc, "large"], uncached, patched, [
    ...tspc,
    "large/bare.json",
  ]);
  const row = (ms) => ({ tsc: plain, tspc: ms, ratio: Number((ms / plain).toFixed(2)) });
  return { ...row(cold), cached: row(warm), floor: row(bare) };
}

const cli = path.join(repository, "dist/cli/main.js");
const esbuild = JSON.stringify(path.join(repository, "node_modules/esbuild"));

/** Each host and command on one project: with no cache of analyses, and then with it. */
function commands(classes) {
  const folder = `size${classes}`;
  project(folder, "commonjs", classes);
  const imports = Array.from({ length: classes }, (_, number) => `import "./shop${number}";\n`).join("");
  write(`${folder}/main.ts`, imports);
  write(`${folder}/main.test.js`, `test("loads", () => void require("./main"));`);
  write("jest.config.json", {
    roots: [folder],
    preset: "llmethod/jest",
    cacheDirectory: "node_modules/.cache/jest",
  });
  write(
    `${folder}/bundle.js`,
    `require(${esbuild}).build({ entryPoints: ["${folder}/main.ts"], outfile: "${folder}/out/all.js", bundle: true,
      platform: "node", packages: "external", logLevel: "error", plugins: [require("llmethod/unplugin").esbuild()] });`,
  );
  const jest = path.join(repository, "node_modules/jest/bin/jest.js");
  const all = {
    "llmethod run": [cli, "run", `${folder}/main.ts`],
    "llmethod build": [cli, "build", "-p", folder],
    "llmethod check": [cli, "check", "-p", folder],
    "llmethod schema": [cli, "schema", `${folder}/shop0.ts`],
    esbuild: [`${folder}/bundle.js`],
    jest: [jest],
  };
  return Object.entries(all).map(([name, args]) => {
    // An edit to the tsconfig voids every analysis.
    fs.appendFileSync(path.join(root, folder, "tsconfig.json"), "\n");
    return { name, methods: classes * 10, cold: Math.round(time(args)), warm: medians(3, args)[0] };
  });
}

try {
  write("package.json", {});
  fs.mkdirSync(path.join(root, "node_modules"));
  fs.symlinkSync(repository, path.join(root, "node_modules/llmethod"), "junction");
  emptyHooks();
  const results = {
    node: process.version,
    module: warmStart("module"),
    commonjs: warmStart("commonjs"),
    compile: compile(),
    commands: [2, 20].flatMap(commands),
  };
  if (process.argv.includes("--json")) console.log(JSON.stringify(results));
  else {
    console.log(`Node ${results.node}, ${os.availableParallelism()} cores; medians in ms`);
    console.log("Warm start (target: at most 40 over plain JavaScript; floor: what empty hooks add)");
    console.table({ module: results.module, commonjs: results.commonjs });
    console.log("Compiling (target: a ratio of at most 1.5)");
    const { cached, floor, ...cold } = results.compile;
    console.table({ "200 methods": cold, "again, with the cache": cached, "ts-patch with no plugin": floor });
    console.table(results.commands);
  }
} finally {
  fs.rmSync(root, { recursive: true });
}
