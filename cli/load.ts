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

/** What a loaded file exports. The exports of a CommonJS file arrive as its default export. */
export function exportsOf(loaded: Record<string, unknown>): Record<string, unknown> {
  const { default: first } = loaded;
  const commonJs = Object(first) === first && Object.getPrototypeOf(first) === Object.prototype;
  return commonJs ? { ...loaded, ...(first as object) } : loaded;
}

export function isClass(value: unknown): value is new () => object {
  return typeof value === "function" && /^class\b/.test(Function.prototype.toString.call(value));
}
