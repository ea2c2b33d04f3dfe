/** Jest ignores `import type` when it picks the tests that an edit affects, but here types are behaviour. */
export function extract(
  code: string,
  _file: string,
  defaultExtract: (code: string) => Set<string>,
): Set<string> {
  return defaultExtract(code.replace(/\b(import|export)\s+type\s/g, "$1 "));
}
