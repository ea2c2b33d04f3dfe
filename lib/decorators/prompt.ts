import { callingConvention } from "../models/describe";
import type { UserMessage } from "../models/model";
import { definitionName } from "../schema/codec/shape";
import { stringifyInOrder } from "../schema/key-order";
import type { Signature } from "../schema/signature";
import type { Encoded, Schema } from "../schema/types";

/** In characters. More is the reference manual of a package's type, which every request would pay for. */
const MAX_RESULT_NOTES = 4000;
const TEXT_RULES = ["minLength", "maxLength", "pattern", "format"] as const;

/** The arguments go without their schema, so its descriptions are listed by path. */
function notes(
  path: string,
  schema: Schema | boolean | undefined,
  signature: Signature,
  seen: Set<string>,
): string[] {
  if (typeof schema !== "object") return [];
  const name = schema.$ref && definitionName(schema.$ref);
  const parts: [string, Schema | boolean | undefined][] = [
    [path, name === undefined || seen.has(name) ? undefined : signature.$defs?.[name]],
    [`${path}[]`, schema.items],
    [`${path}.*`, schema.additionalProperties],
    ...(schema.anyOf ?? []).map((member): [string, Schema] => [path, member]),
    ...(schema.prefixItems ?? []).map((item, index): [string, Schema] => [`${path}[${index}]`, item]),
    ...Object.entries(schema.properties ?? {}).map(([key, value]): [string, Schema] => [
      `${path}.${key}`,
      value,
    ]),
  ];
  if (name !== undefined) seen.add(name);
  const own = schema.description ? [`${path}: ${schema.description}`] : [];
  return [...own, ...parts.flatMap(([place, part]) => notes(place, part, signature, seen))];
}

/** A blank line would part a note from the name that it is about. */
const paragraphOf = (lines: string[]): string => lines.join("\n").replace(/\n{2,}/g, "\n");

/** A string result has no schema on the wire to carry its description and its rules. */
function textNotes(result: Schema): string[] {
  if (result.type !== "string" || result.enum) return [];
  const rules = TEXT_RULES.filter((rule) => rule in result).map((rule) => `${rule} ${result[rule]}`);
  const note = [result.description, rules.length > 0 && `(${rules.join(", ")})`].filter(Boolean).join(" ");
  return note ? [`The result: ${note}`] : [];
}

/** The instructions for an `@llm` method. They are the same for every call, so providers can cache them. */
export function systemPrompt(name: string, signature: Signature): string {
  const parameters = signature.parameters.filter(({ schema }) => schema);
  const seen = new Set<string>();
  const job = [
    callingConvention(
      name,
      parameters.map((each) => each.name),
    ),
    ...new Set(parameters.flatMap((each) => notes(each.name, each.schema, signature, seen))),
    ...textNotes(signature.result),
  ];
  return [signature.classDoc, signature.doc, paragraphOf(job)].filter(Boolean).join("\n\n");
}

export function toolDescription(signature: Signature): string {
  const { doc, result } = signature;
  const summary = [doc, result.description && `Returns: ${result.description}`].filter(Boolean).join("\n");
  return [summary, resultNotes(signature)].filter(Boolean).join("\n\n");
}

/** A tool's result goes without its schema too. A type that is also in the parameters has its comments there. */
function resultNotes(signature: Signature): string {
  const told = new Set<string>();
  const inParameters = signature.parameters.flatMap((each) => notes("", each.schema, signature, told));
  const textOf = (note: string): string => note.slice(note.indexOf(": "));
  const known = new Set(inParameters.map(textOf));
  const lines = notes("result", { ...signature.result, description: undefined }, signature, told);
  const text = paragraphOf(lines.filter((note) => !known.has(textOf(note))));
  return text.length <= MAX_RESULT_NOTES ? text : "";
}

/** The user message of a call. As JSON, an argument cannot pass for an instruction or for another argument. */
export function inputMessage({ json, media }: Encoded): UserMessage {
  const content = stringifyInOrder(json);
  return media?.length ? { role: "user", content, media } : { role: "user", content };
}
