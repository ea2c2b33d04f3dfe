import type { Schema } from "../schema/types";
import { memo } from "../memo";

/** Tells a model the shape of its answer. A server that enforces a grammar does not show it the schema. */
export const describeResult = memo(
  (schema: Schema): string =>
    `Give your final answer as JSON only, fitting this schema:\n${JSON.stringify(schema)}`,
);

export function withResult(system: string, schema: Schema): string {
  return system ? `${system}\n\n${describeResult(schema)}` : describeResult(schema);
}

/** Tells a model that it stands in for a method. */
export function callingConvention(name: string, parameters: string[]): string {
  return `Act as the function ${name}(${parameters.join(", ")}). The user sends its arguments as JSON. Reply with only its result.`;
}

/**
 * A system prompt with only the method's name in place of "Act as the function…". For a model that is told in
 * another way how arguments arrive: a small one takes "reply with only its result" as an order to skip its tools.
 */
export function withoutCallingConvention(system: string): string {
  return system.replace(/\n*^Act as the function (.*?)\(.* Reply with only its result\.$/m, " ($1)").trim();
}
