import { newId, sha256 } from "../hash";
import { asJson, canonical, isObject as hasFields } from "../schema/json";
import { parseWhole } from "../schema/reply/scan";
import type { JsonObject } from "../schema/types";
import { LONG_NUMBER, markRounded } from "./long-numbers";
import type { Call, Message } from "./model";

/** The tool calls in a message of any role. */
export function callsOf(message: Message): readonly Call[] {
  return (message.role === "assistant" && message.calls) || [];
}

/** Keeps each id that is present and new to the conversation, and replaces the others. */
export function uniqueCalls(calls: readonly Call[], history: readonly Message[]): Call[] {
  const free = new Set(calls.map(({ id }) => id));
  free.delete("");
  for (const message of history) for (const { id } of callsOf(message)) free.delete(id);
  return calls.map((call) => ({
    ...call,
    id: free.delete(call.id) ? call.id : `call_${newId().replaceAll("-", "")}`,
  }));
}

/**
 * The parts of a response, without any call that repeats the id, name and arguments of an earlier one.
 * Some servers send a call twice. `read` gives the call in a part, if it is one.
 */
export function withoutRepeats<Part>(parts: readonly Part[], read: (part: Part) => Call | undefined): Part[] {
  const seen = new Set<string>();
  const calls = parts.map(read);
  const ids = calls.flatMap((call) => call?.id || []);
  if (new Set(ids).size === ids.length) return [...parts];
  return parts.filter((_, index) => {
    const call = calls[index];
    if (!call?.id) return true;
    const key = canonical([call.id, call.name, parseWhole(call.arguments || "{}") ?? call.arguments]);
    return !seen.has(key) && seen.add(key);
  });
}

/** An id or tool name from another model, or a mistaken one, in the form that every vendor accepts. */
export function portable(text: string, maxLength: number): string {
  if (text.length <= maxLength && /^[\w-]+$/.test(text)) return text;
  return `${text.replace(/[^\w-]/g, "_").slice(0, 20)}_${sha256(text).slice(0, 16)}`;
}

/** `isObject` of lib/schema, typed for parsed JSON. */
export const isObject = hasFields as (value: unknown) => value is JsonObject;

export function parseObject(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** As `parseObject`, but an integer that a number would round is given as a string. */
export function parseExactObject(text: string): JsonObject | undefined {
  const parsed = parseObject(text);
  const exact = parsed && LONG_NUMBER.test(text) && parseWhole(text);
  return exact ? (asJson(exact) as JsonObject) : parsed;
}

/** Servers parse the calls in a history, and refuse the whole request if one is not a JSON object. */
export function parseArguments(call: Call): JsonObject {
  // A model that saw a long integer rounded might copy that.
  return parseExactObject(call.arguments) ?? {};
}

/** As `parseArguments`, but the model's own text where that will do. */
export function argumentsText(call: Call): string {
  return parseObject(call.arguments) ? call.arguments : "{}";
}

/** A call from a server, which may have left out any part or sent the arguments as an object. */
export function callOf(id: unknown, name: unknown, args: unknown): Call {
  return {
    id: typeof id === "string" ? id.trim() : "",
    name: typeof name === "string" ? name : "",
    arguments: typeof args === "string" ? args : args == null ? "" : markRounded(JSON.stringify(args)),
  };
}
