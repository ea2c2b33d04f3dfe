import { sync as spawnSync } from "cross-spawn";
import fs from "node:fs";
import path from "node:path";
import { ts } from "../transformer/compiler";
import { adviceFor, ESLINT_ADVICE } from "./advice";
import { EslintConfig } from "./eslint-config";
import { installed, upwards, type Installed } from "./installed";
import { JsonFile } from "./json-file";
import { keepsDecorators, readConfigs, type Config } from "./tsconfig";

type Plugin = Record<string, unknown>;

const TRANSFORMER: Plugin = { transform: "llmethod/transformer", transformProgram: true };
const EDITOR: Plugin = { name: "llmethod/editor" };
/** Version 4 needs Node 22 and TypeScript 6. */
const TS_PATCH = "ts-patch@^3.3.0";

const LOCKFILES = {
  "pnpm-lock.yaml": "pnpm",
  "yarn.lock": "yarn",
  "bun.lock": "bun",
  "package-lock.json": "npm",
};

/** What may come before a command: a variable, or a program that only runs it. */
const PREFIX = /(?:\w+=\S*|cross-env|npx|yarn|bunx|pnpm(?:\s+exec)?)\s+/.source;
/** The command tsc and its arguments, also within the quotes that a task runner takes. */
const TSC = new RegExp(
  String.raw`(?<=(?:^|[;&|(]|\b(?:concurrently|nodemon)\b[^;&|]*\s["'])\s*(?:${PREFIX})*)tsc((?:\s+[^\s;&|)"']+)*)(?![^\s;&|)"'])`,
  "g",
);

const NEW_TSCONFIG = `{
  "compilerOptions": {
    "target": "es2022",
    "module": "nodenext",
    "strict": true,
    "skipLibCheck": true,
    "rootDir": ".",
    "outDir": "dist"
  }
}
`;

/** Sets up the nearest package. It asks nothing, and changes only what is not yet in place. */
export async function init(options: { install: boolean }): Promise<void> {
  const root = upwards(process.cwd()).find((folder) => fs.existsSync(path.join(folder, "package.json")));
  if (!root) throw new Error("there is no package.json here or above. Run `npm init` first.");
  const manifest = new JsonFile(path.join(root, "package.json"));
  const eslint = EslintConfig.in(root);
  const typescript = installed("typescript", root);
  const patch = typescript?.major === 6 || typescript?.version.startsWith("5.9.") === true;
  const changes: string[] = [];

  const tsconfig = path.join(root, "tsconfig.json");
  if (!fs.existsSync(tsconfig)) {
    const created = new JsonFile(tsconfig, NEW_TSCONFIG);
    const types = typesFor(typescript, root);
    if (types) created.set(["compilerOptions", "types"], types);
    await created.save();
    changes.push(`${created.name}: created`);
  }
  // A referenced package that lacks llmethod could not load the plugins.
  const configs = readConfigs(ts, tsconfig).filter(
    ({ file }) => path.dirname(file) === root || installed("llmethod", path.dirname(file)),
  );
  const files = configs.map((config) => editTsconfig(config, patch ? typescript : undefined, changes));
  const notes = editScripts(manifest, patch, configs, changes);
  if (eslint && !eslint.hasOurEntry) {
    if (eslint.addOurEntry())
      changes.push(`${eslint.name}: added llmethod/eslint, which accepts empty bodies`);
    else notes.push(`In ${eslint.name}: ${ESLINT_ADVICE}`);
  }
  for (const file of [...files, manifest, eslint]) await file?.save();

  if (patch && !installed("ts-patch", root)) {
    const command = installCommand(root);
    if (!options.install) notes.push(`Install the compiler's plugin host: ${command.join(" ")}`);
    else if (succeeds(command, root)) changes.push(`${manifest.name}: installed ${TS_PATCH}`);
    else {
      notes.push(`This failed, and tspc needs it: ${command.join(" ")}`);
      process.exitCode = 1;
    }
  }

  const compiler = typescript ? `TypeScript ${typescript.version}` : "no TypeScript installed";
  const paragraphs = [
    `Found ${compiler}. ${changes.length > 0 ? "Changed:" : "Nothing to change."}${changes.map((change) => `\n  ${change}`).join("")}`,
    ...notes,
    `Run a file:  npx llmethod run app.ts\nCompile:     npx ${patch ? "tspc" : "llmethod build"}`,
    ...adviceFor(
      (name) => ["dependencies", "devDependencies"].some((list) => manifest.get(list, name)),
      patch,
    ),
  ];
  console.log(paragraphs.join("\n\n"));
}

/** Since version 6 the compiler loads no @types package unless asked. "*" takes them all, but 5.9 rejects it. */
function typesFor(typescript: Installed | undefined, root: string): string[] | undefined {
  if (typescript) return typescript.major >= 6 ? ["*"] : undefined;
  return installed("@types/node", root) ? ["node"] : undefined;
}

function editTsconfig(
  { file, options }: Config,
  patched: Installed | undefined,
  changes: string[],
): JsonFile {
  const json = new JsonFile(file);
  const keys = ["compilerOptions", "plugins"];
  const present = (options.plugins ?? []) as unknown as Plugin[];
  const missing = [...(patched ? [TRANSFORMER] : []), EDITOR].filter(({ name, transform }) =>
    present.every((plugin) => (name ? plugin.name !== name : plugin.transform !== transform)),
  );
  if (Array.isArray(json.get(...keys))) missing.forEach((plugin) => json.prepend(keys, plugin));
  // A list here replaces the one from `extends`, so it must repeat that.
  else if (missing.length > 0) json.set(keys, [...missing, ...present]);
  changes.push(
    ...missing.map(({ name, transform }) => `${json.name}: added the plugin ${name ?? transform}`),
  );

  if (patched && keepsDecorators(options, patched.version)) {
    json.set(["compilerOptions", "target"], "es2024");
    if (!options.lib)
      json.set(["compilerOptions", "lib"], ["esnext", "dom", "dom.iterable", "dom.asynciterable"]);
    changes.push(`${json.name}: target is es2024, since esnext leaves decorators that Node cannot run`);
  }
  return json;
}

/** Gives a note for each script that it must leave. */
function editScripts(manifest: JsonFile, patch: boolean, configs: Config[], changes: string[]): string[] {
  const notes: string[] = [];
  const emits = configs.some(({ options }) => !options.noEmit);
  for (const [name, script] of Object.entries(manifest.get("scripts") ?? {}) as [string, string][]) {
    const edited = script.replace(TSC, (command, flags: string) => {
      const replacement = patch ? `tspc${flags}` : ownCommand(flags, emits);
      if (!replacement) notes.push(`The script "${name}" still runs tsc, whose flags llmethod build lacks.`);
      return replacement ?? command;
    });
    if (edited === script) continue;
    manifest.set(["scripts", name], edited);
    changes.push(`${manifest.name}: the script "${name}" is now "${edited}"`);
  }
  return notes;
}

function ownCommand(flags: string, emits: boolean): string | undefined {
  const project = flags.replace(/\s+(?:--noEmit|-b|--build)(?!\S)/g, "");
  if (!/^(?:\s+(?:-p|--project)\s+\S+)?$/.test(project)) return undefined;
  return `llmethod ${flags.includes("--noEmit") || !(emits || project) ? "check" : "build"}${project}`;
}

function installCommand(root: string): string[] {
  const [manager = "npm"] = upwards(root).flatMap((folder) =>
    Object.entries(LOCKFILES).flatMap(([file, name]) => (fs.existsSync(path.join(folder, file)) ? name : [])),
  );
  return [manager, manager === "npm" ? "install" : "add", "-D", TS_PATCH];
}

function succeeds([command = "", ...args]: string[], cwd: string): boolean {
  return spawnSync(command, args, { cwd, stdio: ["ignore", "ignore", "inherit"] }).status === 0;
}
