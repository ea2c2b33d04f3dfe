// The MCP SDK rejects a whole response if any part of it breaks the specification. These functions run before
// it checks, so that one odd tool or block of content costs only itself.

import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import type { Schema } from "../index";
import { isObject, parseObject, type Fields } from "../internal";
import { mendSchema } from "./mend-schema";
import { loadClient } from "./peers";

const withoutNulls = (fields: Fields): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));

/** Some servers write a boolean as a string. Anything else counts as absent. */
const booleanOf = (value: unknown): boolean | undefined =>
  /^(true|false)$/.test(String(value)) ? String(value) === "true" : undefined;

/** Mends one page of `tools/list`. `leaveOut` hears of each tool that cannot be used, and why. */
export function mendList(page: Fields, leaveOut: (name: string, reason: string) => void): Fields {
  const { tools = [], nextCursor, ...rest } = withoutNulls(page);
  if (!Array.isArray(tools)) return page;
  const mended = tools.flatMap((tool: unknown) => {
    const fields = withoutNulls(Object(tool) as Fields);
    const outcome = mendTool(fields);
    if (typeof outcome !== "string") return [outcome];
    leaveOut(String(fields.name ?? ""), outcome);
    return [];
  });
  return {
    ...rest,
    tools: mended,
    ...(nextCursor !== undefined && nextCursor !== "" && { nextCursor: String(nextCursor) }),
  };
}

/**
 * The parts of a tool that we use, or the reason why it cannot be used. `outputSchema` is not among them: the SDK
 * would throw away a result that does not fit it, after the tool has run.
 */
function mendTool(fields: Fields): ListedTool | string {
  const { name, title, description = title, inputSchema = {}, annotations, execution } = fields;
  if (typeof name !== "string" || name === "") return "it has no name";
  if ((execution as ListedTool["execution"])?.taskSupport === "required")
    return "it runs only as an MCP task";
  const given = typeof inputSchema === "string" ? parseObject(inputSchema) : inputSchema;
  const isEmpty = given === true || (Array.isArray(given) && given.length === 0);
  if (!isEmpty && !isObject(given)) return "its inputSchema is not a schema";
  let schema: Schema;
  try {
    schema = mendSchema(isEmpty ? {} : (given as Schema));
  } catch {
    return "its inputSchema is nested too deeply";
  }
  if (![schema.type ?? "object"].flat().includes("object")) return "its inputSchema is not that of an object";
  const { readOnlyHint, destructiveHint, idempotentHint } = Object(annotations) as Fields;
  const tool = {
    name,
    ...(typeof description === "string" && { description }),
    inputSchema: { ...schema, type: "object" },
    annotations: {
      readOnlyHint: booleanOf(readOnlyHint),
      destructiveHint: booleanOf(destructiveHint),
      idempotentHint: booleanOf(idempotentHint),
    },
  };
  return loadClient().isSpecType.Tool(tool) ? (tool as ListedTool) : "its inputSchema is malformed";
}

/** Mends the result of `tools/call`. */
export function mendCallResult(result: Fields): Fields {
  if (result.resultType === "input_required") return result;
  const { content = [], isError, ...rest } = withoutNulls(result);
  return { ...rest, content: [content].flat().map(mendBlock), isError: booleanOf(isError) ?? false };
}

function mendBlock(given: unknown): unknown {
  if (!isObject(given))
    return { type: "text", text: typeof given === "string" ? given : JSON.stringify(given) };
  const { annotations, _meta, ...block } = withoutNulls(given);
  if (isObject(block.resource)) block.resource = withoutNulls(block.resource);
  if (loadClient().isSpecType.ContentBlock(block)) return block;
  if (block.type === "text")
    return { type: "text", text: block.text === undefined ? "" : JSON.stringify(block.text) };
  // The model can read a block of an unknown kind as JSON, but not its bytes.
  const text = JSON.stringify(block, (key, value: unknown) =>
    (key === "data" || key === "blob") && typeof value === "string" ? "(left out)" : value,
  );
  return { type: "text", text };
}
