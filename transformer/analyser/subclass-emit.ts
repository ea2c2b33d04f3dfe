import { SUBCLASS_DOC } from "../../lib/schema/signature";
import type { ts as TypeScript } from "../compiler";
import type { Analysis } from "./analysis";

/** How the insertion for a subclass's doc comment starts. A string literal and a semicolon follow. */
export const SUBCLASS_DOC_PREFIX = `static ${JSON.stringify(SUBCLASS_DOC)} = `;

/** Applies those insertions to the syntax tree of the user's own compiler. */
export function subclassDocInserter(
  ts: typeof TypeScript,
  analysisOf: (file: TypeScript.SourceFile) => Analysis | undefined,
): TypeScript.TransformerFactory<TypeScript.SourceFile> {
  return (context) => (file) => {
    const insertions =
      analysisOf(file)?.insertions.filter(({ text }) => text.startsWith(SUBCLASS_DOC_PREFIX)) ?? [];
    if (insertions.length === 0) return file;
    const { factory } = context;

    const visit = (original: TypeScript.Node): TypeScript.Node => {
      const node = ts.visitEachChild(original, visit, context);
      if (!ts.isClassLike(node)) return node;
      const { members: written } = ts.getOriginalNode(node) as TypeScript.ClassLikeDeclaration;
      const text = insertions.find(({ position }) => position === written.pos)?.text;
      if (text === undefined) return node;
      const property = factory.createPropertyDeclaration(
        [factory.createModifier(ts.SyntaxKind.StaticKeyword)],
        factory.createStringLiteral(SUBCLASS_DOC),
        undefined,
        undefined,
        factory.createStringLiteral(JSON.parse(text.slice(SUBCLASS_DOC_PREFIX.length, -1)) as string),
      );
      const members = ts.setTextRange(factory.createNodeArray([property, ...node.members]), written);
      const { modifiers, name, typeParameters, heritageClauses } = node;
      return ts.isClassDeclaration(node)
        ? factory.updateClassDeclaration(node, modifiers, name, typeParameters, heritageClauses, members)
        : factory.updateClassExpression(node, modifiers, name, typeParameters, heritageClauses, members);
    };
    return ts.visitEachChild(file, visit, context);
  };
}
