const CALLED_DECORATOR = /@[\w$.\u0080-\uffff]*\s*[(<]/;
const BARE_DECORATOR = /@(?:[\w$]+\.)?(?:tool|llm|human)\b/;

/** False when a file cannot use our decorators, under any name. It needs no compiler. */
export function mightHaveDecorators(text: string): boolean {
  return /\bclass\b/.test(text) && (CALLED_DECORATOR.test(text) || BARE_DECORATOR.test(text));
}

export function augmentsModules(text: string): boolean {
  return /\bdeclare\s+module\s*["']/.test(text);
}

/** True of a script, all of whose names are global, and of a module with a `declare global`. */
export function declaresGlobals(text: string): boolean {
  return !/^\s*(import|export)\b/m.test(text) || /\bdeclare\s+global\b/.test(text);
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
