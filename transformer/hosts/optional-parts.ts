// Some of llmethod's code is reached only through an option or a kind of signature, so a bundler cannot tell that a
// program never runs it. The esbuild plugin reads the program's files first, and leaves out what none of them names.
import fs from "node:fs";

interface Part {
  /** What an error calls it. */
  name: string;
  /** The modules through which all of its code is reached, under dist/lib. */
  modules: string[];
  /** Matches the compiled files, or the imports, of any program that could need it. A false match only makes the bundle larger. */
  sign: RegExp;
}

/** A key of a signature, which may be written inside a string, or have lost its quotation marks. */
const key = (name: string): string => String.raw`\b${name}\\?["']?\s*:`;
/** The name as an option, and not as a doc comment's tag or a string's method. */
const option = (name: string): string => String.raw`(?<!@)\b${name}\b["'\]]*\s*[:,}=]|(?<!\.)\b${name}\(`;
const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join("|"));

/** A saved run may bring options with it. */
const RESUME = String.raw`\bresume\b`;

const PARTS: Part[] = [
  { name: "class rules", modules: ["schema/codec/class-rules"], sign: anyOf(key("x-class")) },
  { name: "@Exclude", modules: ["schema/codec/transformer-builds"], sign: /class-transformer/ },
  { name: "Ref, Quote and type parameters", modules: ["references/index"], sign: anyOf(key("refers")) },
  { name: 'the option "split"', modules: ["decorators/split/index"], sign: anyOf(option("split"), RESUME) },
  { name: 'the option "returns"', modules: ["schema/codec/narrow"], sign: anyOf(option("returns"), RESUME) },
  {
    name: "formats and run-time schemas",
    modules: ["schema/json-schema/library"],
    sign: anyOf(key("format"), option("returns"), RESUME, String.raw`\b(?:defineTool|terminal)\b`),
  },
  // The rest need an object, which no file of options can supply.
  { name: "chats", modules: ["middleware/chat/turns"], sign: anyOf("[Cc]hat", RESUME) },
  { name: "saved runs", modules: ["middleware/persistence"], sign: anyOf("[Ss]tore", RESUME) },
  {
    name: "AI SDK models",
    modules: ["providers/ai-sdk/reply"],
    sign: /[Mm]odel|fallback|promptedTools|configure|withOptions/,
  },
];

const modulesOf = (parts: Part[]): string => parts.flatMap(({ modules }) => modules).join("|");
const pathsOf = (parts: Part[]): RegExp =>
  new RegExp(`llmethod/dist/lib/(?:${modulesOf(parts)})\\.mjs$`.replaceAll("/", String.raw`[\\/]`));

export const OPTIONAL_MODULE = pathsOf(PARTS);

/** The code to bundle in place of an `OPTIONAL_MODULE`, or undefined if the program may need it. */
export function withoutUnusedPart(file: string, program: readonly string[]): string | undefined {
  const { name, sign } = PARTS.find((part) => pathsOf([part]).test(file))!;
  if (program.some((code) => sign.test(code))) return undefined;
  const message =
    `This bundle lacks the code for ${name}, which none of the program's files seemed to use. ` +
    "Build it with llmethod.esbuild({ trim: false }).";
  const errors = file.replace(OPTIONAL_MODULE, "llmethod/dist/lib/errors.mjs");
  return `import { LlmethodError } from ${JSON.stringify(errors)};
    function fail() { throw new LlmethodError("setup", ${JSON.stringify(message)}); }
    const missing = new Proxy(fail, { get: fail });
    export { ${exportsOf(file).map((each) => `missing as ${each}`)} };`;
}

function exportsOf(file: string): string[] {
  const declarations = /^export (?:\{([^}]*)\}|(?:async )?(?:function\*?|class|const) (\w+))/gm;
  const found = [...fs.readFileSync(file, "utf8").matchAll(declarations)];
  return found.flatMap(([, list, name]) => name ?? list!.match(/\w+(?=\s*(?:,|$))/g) ?? []);
}
