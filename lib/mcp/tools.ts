import type { CallToolResult, Progress, Tool as ListedTool } from "@modelcontextprotocol/client";
import { ToolError, type Schema } from "../index";
import { digest, Tool, userArgumentsCodec, type JsonObject, type ToolParts } from "../internal";
import { ServerResult, serverResultCodec } from "./content";

export interface ConnectOptions {
  /** Goes before each tool's name, to tell two servers' tools apart. */
  prefix?: string;
  /**
   * Which calls a person must approve: all, none, or those for which the predicate says so. By default, the calls
   * of tools that the server's hints show to be destructive. `name` and `args` are as the server will get them.
   */
  confirm?:
    | boolean
    | ((name: string, args: JsonObject, hints: { destructive: boolean }) => boolean | Promise<boolean>);
  /** For each call. Default 60,000. */
  timeoutMs?: number;
}

export type CallServer = (
  tool: ListedTool,
  args: JsonObject,
  options: { signal: AbortSignal; onprogress(progress: Progress): void },
) => Promise<CallToolResult>;

const DEFAULT_TIMEOUT_MS = 60_000;
const MAX_NAME_CHARS = 64;
/** What providers reject in the name of a tool, and what Anthropic rejects in that of a parameter. */
const NOT_IN_TOOL_NAME = /[^\w-]/g;
const NOT_IN_PARAMETER_NAME = /[^\w.-]/g;

/** Our tools for those that a server lists. A run that is offered any of them reports the `warnings`. */
export function toolsOfServer(
  listed: ListedTool[],
  warnings: readonly string[],
  callServer: CallServer,
  options: ConnectOptions,
): Tool[] {
  const { prefix = "", confirm, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const taken = new Set(listed.map(({ name }) => prefix + name));
  return listed.map((tool) => {
    const { readOnlyHint: readOnly, destructiveHint } = tool.annotations ?? {};
    // By the specification, a tool that writes is destructive unless it says otherwise. Most servers give neither
    // hint, and asking before all of their calls would teach users to turn approval off.
    const destructive = !readOnly && (destructiveHint ?? readOnly === false);
    const { schema, restoreNames } = withSafeNames(tool.inputSchema as Schema);
    return new Tool({
      name: safeName(prefix + tool.name, NOT_IN_TOOL_NAME, taken),
      readOnly,
      timeoutMs,
      warnings,
      ...parametersOf(schema, tool.description),
      result: serverResultCodec(readOnly),
      confirm:
        typeof confirm === "function"
          ? ([args]) => confirm(tool.name, restoreNames(args as JsonObject), { destructive })
          : (confirm ?? destructive),
      async run([args], context) {
        const onprogress = (progress: Progress): void => context.progress(progress);
        const result = await callServer(tool, restoreNames(args as JsonObject), {
          signal: context.signal,
          onprogress,
        });
        const received = new ServerResult(result);
        if (result.isError) throw new ToolError(received.text);
        return received;
      },
    });
  });
}

/** A name that providers accept stays as it is. Others are renamed, with a digest if that is too long or taken. */
function safeName(name: string, rejected: RegExp, taken: Set<string>): string {
  const plain = name.replace(rejected, "_");
  const fits = plain !== "" && plain.length <= MAX_NAME_CHARS && (plain === name || !taken.has(plain));
  const safe = fits ? plain : `${plain.slice(0, MAX_NAME_CHARS - 9)}_${digest(name).slice(0, 8)}`;
  taken.add(safe);
  return safe;
}

/** Renames parameters such as `$top` for the model, and gives the way back to the server's names. */
function withSafeNames(schema: Schema): { schema: Schema; restoreNames(args: JsonObject): JsonObject } {
  const { properties = {}, required } = schema;
  const names = Object.keys(properties);
  const taken = new Set(names);
  const safe = new Map(names.map((name) => [name, safeName(name, NOT_IN_PARAMETER_NAME, taken)]));
  const original = new Map([...safe].map(([name, renamed]) => [renamed, name]));
  return {
    schema: {
      ...schema,
      properties: renameKeys(properties, safe),
      ...(required && { required: required.map((name) => safe.get(name) ?? name) }),
    },
    restoreNames: (args) => renameKeys(args, original),
  };
}

function renameKeys<T>(object: Record<string, T>, names: Map<string, string>): Record<string, T> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [names.get(key) ?? key, value]));
}

/** A schema that we cannot read goes to the model as text, and only the server checks the arguments. */
function parametersOf(schema: Schema, description = ""): Pick<ToolParts, "arguments" | "description"> {
  try {
    return { description, arguments: userArgumentsCodec(schema) };
  } catch {
    return {
      description: `${description}\nParameters: ${JSON.stringify(schema)}`.trim(),
      arguments: userArgumentsCodec({ type: "object" }),
    };
  }
}
