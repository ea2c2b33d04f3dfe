/** The JSON text of a tool's result, without the handles that were put on its records. */
export function withoutHandles(text: string): string {
  return text.replace(/(?<=\{)"_*handle":"@\d+",?/g, "");
}
