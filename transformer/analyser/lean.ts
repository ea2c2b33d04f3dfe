// What a lean program leaves out. A signature that needs any of it meets an error there, and gets a larger program.
import path from "node:path";

/** No schema can hold these, and they are half of the standard library. */
const RARE_GLOBALS =
  /(?:Big)?(?:Int|Uint|Float)\d+(?:Clamped)?Array(?:Constructor)?|Intl|Atomics|Reflect|ImportMeta/;
const RARE_DECLARATION = new RegExp(
  String.raw`^(?:interface|declare var|declare namespace) (?:${RARE_GLOBALS.source})\b(?:.*\{$[^]*?^\})?.*`,
  "gm",
);

const OWN_FOLDER = `${path.join(__dirname, "../..").replaceAll(path.sep, "/")}/`;
/** Those of our declarations that lead to the decorators and to the types that signatures mention. */
const OWN_BRANDS =
  /^lib\/(?:decorators\/decorators|stream\/run|tool\/tool|schema\/(?:index|media|types))\.d\.ts$/;

export function leanLibrary(text: string): string {
  return text.replace(RARE_DECLARATION, "");
}

/** Whether a path is in llmethod itself, which every cache entry depends on as a whole. */
export function isOwn(file: string): boolean {
  return file.startsWith(OWN_FOLDER);
}

export function isOwnDetail(file: string): boolean {
  return isOwn(file) && !OWN_BRANDS.test(file.slice(OWN_FOLDER.length));
}
