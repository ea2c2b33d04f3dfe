import fs from "node:fs";
import { pathToFileURL } from "node:url";

/** The real path of a file that was named on the command line. */
export function existingFile(file: string): string {
  const stats = fs.statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new Error(`${file} ${stats ? "is not a file" : "does not exist"}.`);
  return fs.realpathSync(file);
}

/** Runs a user's TypeScript or JavaScript file in this process, and gives its exports. */
export function loadFile(file: string): Promise<Record<string, unknown>> {
  const url = pathToFileURL(existingFile(file)).href;
  require("../transformer/hosts/register");
  return import(url);
}
