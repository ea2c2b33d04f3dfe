const CALLED_DECORATOR = /@[\w$.\u0080-\uffff]*\s*[(<]/;
const BARE_DECORATOR = /@(?:[\w$]+\.)?(?:tool|llm|human)\b/;
/**
 * An empty body after a return type other than `void` or `Promise<void>`, as a method has that has lost its `@llm()`.
 * Of the type it matches only the end: that of its type arguments, or else its name.
 */
const UNANSWERED =
  /(?:(?<!=|<void)>|\)\s*:\s*(?!void\b)[\w$.]+)\s*\{(?:\s|;|\/\/.*$|\/\*(?:[^*]|\*(?!\/))*\*\/)*\}|\b(?:llm|human)\.body\(/m;
/** A subclass after a comment, which may add to the prompts of the methods that it inherits. */
const DOCUMENTED_SUBCLASS =
  /\*\/\s*(?:(?:export|default|abstract|const [\w$]+ =)\s+)*class\b[^{]*\bextends\b/;

/** False when a file can neither use our decorators, under any name, nor lack or inherit one. It needs no compiler. */
export function mightHaveDecorators(text: string): boolean {
  const signs = [CALLED_DECORATOR, BARE_DECORATOR, UNANSWERED, DOCUMENTED_SUBCLASS];
  return /\bclass\b/.test(text) && signs.some((sign) => sign.test(text));
}

export function augmentsModules(text: string): boolean {
  return /\bdeclare\s+module\s*["']/.test(text);
}

/** True of a script, all of whose names are global, and of a module with a `declare global`. */
export function declaresGlobals(text: string): boolean {
  return !/^\s*(import|export)\b/m.test(text) || /\bdeclare\s+global\b/.test(text);
}

/** The names of the declarations in a file that would merge with another of the same name. An empty one adds nothing. */
export function mergingNames(text: string): string[] {
  const declarations = [...text.matchAll(/\b(?:interface|namespace|enum)\s+([^\s<{.]+)(\s*\{\s*\})?/g)];
  return declarations.flatMap(([, name, emptyBody]) => (emptyBody ? [] : name!));
}

/** The packages that a file imports, any of which may add to the types of another. */
export function packagesImported(text: string): string[] {
  return [...text.matchAll(/\b(?:from|import|require|types=)[\s(]*["']([@\w][^"'\s]*)["']/g)].map(
    ([, name]) => name!,
  );
}

/** Whether a TypeScript file can change the types of a file that does not import it. */
export function addsTypes(file: string, text: string): boolean {
  return /\.d\.[cm]?ts$/.test(file) || augmentsModules(text) || declaresGlobals(text);
}
