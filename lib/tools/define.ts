import { defineTool } from "../index";
import { Tool, valueCodec, type ToolParts, type ToolSpec } from "../internal";

/** The schema of string parameters, from their descriptions. A name that ends in `?` is optional. */
export function stringParameters(descriptions: Record<string, string | undefined>): Record<string, unknown> {
  const entries = Object.entries(descriptions);
  return {
    type: "object",
    properties: Object.fromEntries(
      entries.map(([name, description]) => [
        name.replace(/\?$/, ""),
        { type: "string", ...(description && { description }) },
      ]),
    ),
    required: entries.map(([name]) => name).filter((name) => !name.endsWith("?")),
    additionalProperties: false,
  };
}

/** `defineTool` for a built-in tool. It declares a string result, so that the sandbox can tell the model so. */
export function builtInTool<Args>({ detail, ...spec }: ToolSpec<Args, unknown> & { detail?: string }): Tool {
  const result = valueCodec({ schema: { type: "string" } });
  return new Tool({ ...defineTool(spec).parts, detail, result, builtIn: true } as ToolParts);
}

export function isBuiltIn({ parts }: Tool): boolean {
  return "builtIn" in parts;
}

/** Says so if text is not what its bytes meant, so that a model does not pass it on as exact. */
export function noteIfGarbled(text: string, garbled: boolean | undefined): string {
  return garbled ? `${text}\n[Some bytes could not be read as text, and are shown as \uFFFD.]` : text;
}
