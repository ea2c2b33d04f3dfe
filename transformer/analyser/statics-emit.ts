import type { ts as TypeScript } from "../compiler";
import type { Analysis } from "./analysis";

/** The insertion that gives a class a static property of ours. */
export const staticText = (name: string, json: string): string => `static "${name}" = ${json};`;

const STATIC_TEXT = /^static "(.+?)" = (.*);$/;

/** Applies those insertions to the syntax tree of the user's own compiler. */
export function staticsInserter(
  ts: typeof TypeScript,
  analysisOf: (file: TypeScript.SourceFile) => Analysis | undefined,
): TypeScript.TransformerFactory<TypeScript.SourceFile> {
  return (context) => (file) => {
    const insertions = analysisOf(file)?.insertions.filter(({ text }) => STATIC_TEXT.test(text)) ?? [];
    if (insertions.length === 0) return file;
    const { factory } = context;

    const visit = (original: TypeScript.Node): TypeScript.Node => {
      const node = ts.visitEachChild(original, visit, context);
      if (!ts.isClassLike(node)) return node;
      const { members: written } = ts.getOriginalNode(node) as TypeScript.ClassLikeDeclaration;
      const properties = insertions
        .filter(({ position }) => position === written.pos)
        .map(({ text }) => STATIC_TEXT.exec(text)!)
        .map(([, name, json]) =>
          factory.createPropertyDeclaration(
            [factory.createModifier(ts.SyntaxKind.StaticKeyword)],
            factory.createStringLiteral(name!),
            undefined,
            undefined,
            // An identifier is printed as it is, whatever its text.
            factory.createIdentifier(json!),
          ),
        );
      if (properties.length === 0) return node;
      const members = ts.setTextRange(factory.createNodeArray([...properties, ...node.members]), written);
      const { modifiers, name, typeParameters, heritageClauses } = node;
      return ts.isClassDeclaration(node)
        ? factory.updateClassDeclaration(node, modifiers, name, typeParameters, heritageClauses, members)
        : factory.updateClassExpression(node, modifiers, name, typeParameters, heritageClauses, members);
    };
    return ts.visitEachChild(file, visit, context);
  };
}
