import type { Progress } from "@modelcontextprotocol/server";
import type { Json } from "../index";
import { isObject } from "../internal";

/**
 * What a tool gave to `ToolContext.progress`, as an MCP notification. `{ progress, total?, message? }` is kept, and
 * other data becomes the message. The protocol wants a number that rises, so where there is none, we count.
 */
export function progressNotification(data: Json, previous: number | undefined): Progress {
  const counted = (previous ?? 0) + 1;
  if (!isObject(data) || typeof data.progress !== "number") {
    return { progress: counted, message: typeof data === "string" ? data : JSON.stringify(data) };
  }
  const message = typeof data.message === "string" ? data.message : undefined;
  if (previous !== undefined && data.progress <= previous) return { progress: counted, message };
  return { progress: data.progress, total: typeof data.total === "number" ? data.total : undefined, message };
}
