import { Tool, valueCodec } from "../internal";

/** Says so if text is not what its bytes meant, so that a model does not pass it on as exact. */
export function noteIfGarbled(text: string, garbled: boolean | undefined): string {
  return garbled ? `${text}\n[Some bytes could not be read as text, and are shown as \uFFFD.]` : text;
}

/** Declares that these tools return a string, so that the sandbox can tell the model so. */
export function returningText(tools: Tool[]): Tool[] {
  const result = valueCodec({ schema: { type: "string" } });
  return tools.map(({ parts }) => new Tool({ ...parts, result }));
}
