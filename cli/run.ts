import fs from "node:fs";
import { pathToFileURL } from "node:url";
import { loadEnvFile } from "./env";
import { existingFile, loadFile } from "./load";

/** Only scripts have flags before the file, and only they may be a folder or live on GitHub. */
function isScript(file: string): boolean {
  if (/^-|^github\.com\/|\.gpt$/i.test(file)) return true;
  return fs.statSync(file, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

/** Runs a file as `node --import llmethod/register file` would, but in this process. */
export async function run(file: string, args: string[]): Promise<void> {
  loadEnvFile();
  if (isScript(file)) return require("./run-script").runScriptCommand([file, ...args]);
  process.argv.splice(1, Infinity, existingFile(file), ...args);
  process.execArgv.push("--import", pathToFileURL(require.resolve("../transformer/hosts/register")).href);
  // Not awaited: the file's own errors are for Node to report, with their stacks.
  void loadFile(file);
}
