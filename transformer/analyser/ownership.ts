import type { ts } from "../compiler";

/** How generators such as openapi-typescript, Prisma and protoc begin their files. */
const GENERATED = /@generated\b|\bauto-?generated\b|\bgenerated\b[^]{0,200}\bdo not (?:edit|modify)\b/i;

const answers = new WeakMap<ts.SourceFile, boolean>();

/** Whether the user wrote a declaration and can change it. An installed package or a generated file is not theirs. */
export function isUserCode(node: ts.Node): boolean {
  const file = node.getSourceFile();
  if (!answers.has(file)) answers.set(file, !file.fileName.includes("/node_modules/") && !isGenerated(file));
  return answers.get(file)!;
}

function isGenerated({ text, statements }: ts.SourceFile): boolean {
  // A comment that stands directly above the first statement describes that statement, not the file.
  const header = text
    .slice(0, statements[0]?.getStart() ?? 0)
    .replace(/\/\*\*(?:(?!\*\/)[^])*\*\/[ \t]*\r?\n?$/, "");
  return GENERATED.test(header);
}
