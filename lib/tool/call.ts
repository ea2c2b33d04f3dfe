// The steps of a tool call that need no run: checking what goes in, and wording what comes out.
import { accepted } from "../accepted";
import { detailsOf, LlmethodError, messageOf, ToolError } from "../errors";
import { formatIssues, Media } from "../schema";
import { forBrowser } from "../schema/codec/revive";
import { withOrdersOf } from "../schema/key-order";
import type { Encoded, JsonObject } from "../schema/types";
import { encodeAnything, type Tool } from "./tool";

/** A call that was found and checked. `values` is the list of arguments that the tool gets. */
export interface CheckedCall {
  tool: Tool;
  args: JsonObject;
  values: unknown[];
}

export function noSuchTool(name: string, offered: readonly string[]): ToolError {
  const others = offered.length > 0 ? `The tools are: ${offered.join(", ")}.` : "There are no tools.";
  return new ToolError(`There is no tool "${name}". ${others}`);
}

/** Reads arguments as a model writes them. It throws a `ToolError` if they do not fit. */
export async function checkCall(tool: Tool, text: string): Promise<CheckedCall> {
  const read = await tool.parts.arguments.read(text);
  if (!read.ok)
    throw new ToolError(
      `The tool did not run. Call it again with these mended:\n${formatIssues(read.issues)}`,
    );
  const { json } = accepted(tool.parts.arguments.encode(read.value), `the arguments of "${tool.name}"`);
  return { tool, args: json as JsonObject, values: read.value };
}

/**
 * Refuses an `inject` that lacks a property. A tool that got `undefined` for a user's id might give every user's
 * data.
 */
export function checkInject({ name, parts }: Tool, inject: unknown): void {
  const missing =
    inject === undefined ? [] : (parts.injects?.filter((key) => !(key in Object(inject))) ?? []);
  if (missing.length === 0) return;
  const needed = missing.map((key) => `"${key}"`).join(" and ");
  throw new LlmethodError(
    "setup",
    `the tool "${name}" needs ${needed} in the "inject" option, which lacks that.`,
  );
}

/** What a tool returned, with only its declared properties. */
export function encodeResult(tool: Tool, value: unknown): Encoded {
  const encoded = tool.fullResult.encode(value);
  if (encoded.ok) return encoded.value;
  throw new Error(`its result does not fit the declared type:\n${formatIssues(encoded.issues)}`);
}

/** A result without the excluded fields that a hand-off keeps for the run's answer. The same object if it can have none. */
export function sentResult(tool: Tool | undefined, result: Encoded): Encoded {
  const outline = tool?.parts.full?.outline;
  const json = outline ? forBrowser(result.json, outline).value : result.json;
  return json === result.json ? result : { ...result, json };
}

/**
 * What the `tool` hooks resolved to. If they changed the tool's own result, it keeps the attachments that it
 * still mentions.
 */
export function encodeHookValue(value: unknown, own: Encoded | undefined): Encoded {
  if (own && own.json === (value ?? null)) return own;
  const encoded = accepted(encodeAnything(value), "the value of a middleware's tool hook");
  withOrdersOf(value, encoded.json);
  const mentioned = own?.media?.every((_, index) =>
    JSON.stringify(encoded.json).includes(Media.mention(index)),
  );
  return mentioned && !encoded.media ? { ...encoded, media: own!.media } : encoded;
}

/**
 * The error for a tool that threw something other than a `ToolError`. It ends the run, since a model that must
 * give a value would make one up.
 */
export function toolFailure({ name, parts }: Tool, error: unknown, inject: unknown): LlmethodError {
  const message = `the tool "${name}" failed: ${messageOf(error)}`;
  if (error instanceof LlmethodError)
    return new LlmethodError(error.code, message, { ...detailsOf(error), cause: error });
  const lacksInject = inject === undefined && /of undefined|as it is undefined/.test(message);
  const fix = lacksInject
    ? 'If it reads ToolContext.inject, pass the "inject" option: this run has none.'
    : "To let the model hear of it and go on, throw a ToolError.";
  const code = lacksInject && parts.injects?.length ? "setup" : "tool";
  return new LlmethodError(code, `${message}\n${fix}`, { cause: error });
}
