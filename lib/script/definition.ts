import type { LlmethodError } from "../index";
import { isObject } from "../internal";
import { directives, parametersOf, type ValueKind, type ScriptNode, type ScriptTool } from "./directives";
import { setupError } from "./errors";
import type { ScriptSource, Unit } from "./program";
import { dedent, unitsInText, unitsOf } from "./source";

/** A tool written in code. It takes every field that `parse` gives, and two shorter names. */
export interface InlineTool extends Omit<ScriptTool, "arguments"> {
  /** The same as `modelName`. */
  model?: string;
  /** Each parameter's description by its name, or the schema that `parse` gives. */
  arguments?: Record<string, string> | ScriptTool["arguments"];
  /** The same as `arguments`. */
  args?: InlineTool["arguments"];
}

/** One tool, several, the nodes of `parse`, or the text of a script. */
export type ScriptDefinition = string | InlineTool | readonly (InlineTool | ScriptNode)[];

const isText = (value: unknown): value is string => typeof value === "string";
const texts = ["a list of strings", (value: unknown) => Array.isArray(value) && value.every(isText)] as const;
const boolean = ["true or false", (value: unknown) => typeof value === "boolean"] as const;

const expectations: Record<ValueKind, readonly [string, (value: unknown) => boolean]> = {
  text: ["a string", isText],
  prose: ["a string", isText],
  list: texts,
  lines: texts,
  flag: boolean,
  boolean,
  integer: ["a whole number", Number.isInteger],
  number: ["a number", Number.isFinite],
  pairs: ["an object", isObject],
};

const kinds = new Map<string, ValueKind>([
  ...directives.map(({ field, kind }) => [field, kind] as const),
  ["model", "text"],
  ["args", "pairs"],
  ["instructions", "text"],
  ["source", "pairs"],
]);

export function unitsDefinedBy(definition: ScriptDefinition, folder: string): Unit[] {
  const source: ScriptSource = { label: "evaluate", folder };
  if (isText(definition)) return unitsInText(unindent(definition), source);
  const tools = ([definition].flat() as (InlineTool | ScriptNode)[]).flatMap((item) => {
    if (isObject(item) && "text" in item && item.type === "text") return [];
    return [isObject(item) && "tool" in item && item.type === "tool" ? item.tool : item];
  });
  return unitsOf(
    tools.map((tool, index) => ({ tool: toolOf(tool as InlineTool, index), lineOf: new Map() })),
    source,
  );
}

/** A template string is indented with the code round it, except for a first line that follows the backtick. */
function unindent(text: string): string {
  const lines = text.replace(/\r\n/g, "\n");
  return /^\s/.test(lines) ? dedent(lines) : lines;
}

function toolOf(definition: InlineTool, index: number): ScriptTool {
  const fault = (problem: string): LlmethodError => setupError(`tool ${index + 1} ${problem}.`);
  if (!isObject(definition as unknown)) throw fault("must be an object such as { instructions: … }");
  const given = Object.entries(definition).filter(([, value]) => value !== undefined && value !== null);
  for (const [field, value] of given) {
    const kind = kinds.get(field);
    if (!kind) throw fault(`has an unknown field "${field}". The fields are ${[...kinds.keys()].join(", ")}`);
    const [expected, fits] = expectations[kind];
    if (!fits(value)) throw fault(`must have ${expected} as "${field}"`);
  }
  const { model, args, arguments: parameters, source, ...tool } = Object.fromEntries(given) as InlineTool;
  if (args && parameters) throw fault('has both "args" and "arguments". Keep one');
  if (model && tool.modelName) throw fault('has both "model" and "modelName". Keep one');

  const declared = args ?? parameters ?? {};
  const isSchema = declared.type === "object" && isObject(declared.properties);
  const descriptions = Object.entries(isSchema ? declared.properties! : declared).map(([name, value]) => {
    const description: unknown = isSchema && isObject(value) ? (value.description ?? "") : value;
    if (!isText(description)) throw fault(`must describe its parameter "${name}" with a string`);
    return [name, description] as [string, string];
  });
  return {
    ...tool,
    type: tool.type?.toLowerCase(),
    modelName: model || tool.modelName || undefined,
    maxTokens: tool.maxTokens || undefined,
    arguments: parametersOf(descriptions),
    instructions: unindent(tool.instructions ?? "").trim(),
  };
}
