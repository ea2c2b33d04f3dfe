// Marks the places that a model may fill only with what it was given. lib/references acts on the marks.
import { definitionName } from "../../lib/schema/codec/shape";
import { mapSubschemas } from "../../lib/schema/json-schema/subschemas";
import type { Signature } from "../../lib/schema/signature";
import type { Schema } from "../../lib/schema/types";
import { ts } from "../compiler";
import { SignatureError } from "./signature-error";

const INDEX: Schema = { type: "integer" };

export const QUOTE: Schema = {
  type: "object",
  properties: { text: { type: "string" }, start: INDEX, end: INDEX, source: { type: "string" } },
  required: ["text", "start", "end", "source"],
  additionalProperties: false,
  "x-quote": true,
};

/**
 * The type parameters whose values the caller of an `@llm` method passes in. A model that calls it as a tool may
 * choose those of the method, but not those of the class, which were settled when the instance was made.
 */
export function passedTypeParameters(
  method: ts.MethodDeclaration,
  decorators: string[],
  checker: ts.TypeChecker,
): ts.Type[] {
  if (!decorators.includes("llm")) return [];
  const ofClass =
    ts.isClassLike(method.parent) && !decorators.includes("tool") && method.parent.typeParameters;
  return [...(method.typeParameters ?? []), ...(ofClass || [])].map((node) =>
    checker.getTypeAtLocation(node),
  );
}

/** The marks in these schemas and in the definitions that they lead to: names of type parameters, or "" for the others. */
function marksIn(schemas: Schema[], $defs: Record<string, Schema>): Set<string> {
  const marks = new Set<string>();
  const reached = new Set(schemas);
  for (const schema of reached) {
    if (schema["x-param"]) marks.add(schema["x-param"]);
    else if (schema["x-ref"] || schema["x-quote"]) marks.add("");
    if (schema.$ref) reached.add($defs[definitionName(schema.$ref)]!);
    mapSubschemas(schema, (child) => (reached.add(child), child));
  }
  return marks;
}

/** `Signature.refers`, for a method that is a tool, is answered by a model, or both. */
export function referringParts(
  { parameters, result, $defs }: { parameters: Schema[]; result: Schema; $defs: Record<string, Schema> },
  decorators: string[],
): Signature["refers"] {
  const given = marksIn(parameters, $defs);
  const wanted = decorators.includes("llm") ? marksIn([result], $defs) : new Set<string>();
  const unknown = [...wanted].find((name) => name !== "" && !given.has(name));
  if (unknown) {
    throw new SignatureError(
      `has the open type ${unknown}, but no parameter passes one in`,
      `Take the candidates as a parameter, such as \`items: ${unknown}[]\`, or use \`unknown\` with the \`returns\` option`,
    );
  }
  const inParameters = decorators.includes("tool") && given.has("");
  if (!inParameters && wanted.size === 0) return undefined;
  return { ...(inParameters && { parameters: true }), ...(wanted.size > 0 && { result: true }) };
}
