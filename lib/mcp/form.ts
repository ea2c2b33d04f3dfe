import type { ElicitRequestFormParams } from "@modelcontextprotocol/server";
import type { Schema } from "../index";

/** How a question is put to a client's user, and how the filled-in fields become its answer. */
interface FormLayout {
  requestedSchema: ElicitRequestFormParams["requestedSchema"];
  /** Throws a `SyntaxError` if a field that must hold JSON does not. */
  read(fields: Record<string, unknown>): unknown;
}

const FORMATS = ["email", "uri", "date", "date-time"];

/** An object of simple properties gets a field for each. Any other type gets one field, named `answer`. */
export function formFor(schema: Schema): FormLayout {
  const resolve = (part: Schema): Schema => ({
    ...schema.$defs?.[part.$ref?.split("/").at(-1) ?? ""],
    ...part,
  });
  const root = resolve(schema);
  const layout = (properties: object, required: string[] = []): FormLayout["requestedSchema"] =>
    ({ type: "object", properties, required }) as FormLayout["requestedSchema"];

  const fields = Object.entries(root.properties ?? {}).map(([name, part]) => [name, fieldFor(part, resolve)]);
  if (root.type === "object" && fields.length > 0 && fields.every(([, field]) => field)) {
    const requestedSchema = layout(Object.fromEntries(fields) as object, root.required);
    return { requestedSchema, read: (filled) => filled };
  }
  const field = fieldFor(root, resolve);
  const answer = field ?? { type: "string", description: `JSON that fits ${JSON.stringify(schema)}` };
  return {
    requestedSchema: layout({ answer }, ["answer"]),
    read: (filled) => (field ? filled.answer : JSON.parse(String(filled.answer))),
  };
}

/** A field holds a string, a number, a boolean, or one or several choices among strings. Undefined for the rest. */
function fieldFor(given: Schema, resolve: (part: Schema) => Schema): object | undefined {
  const schema = resolve(given);
  const { type, title, description } = schema;
  const common = { title, description, default: schema.default ?? undefined };
  const single = choicesOf(schema);
  if (single) return { ...common, ...single };
  if (type === "boolean") return { ...common, type };
  if (type === "number" || type === "integer")
    return { ...common, type, minimum: schema.minimum, maximum: schema.maximum };
  if (type === "string") {
    const { minLength, maxLength } = schema;
    return { ...common, type, minLength, maxLength, format: FORMATS.find((name) => name === schema.format) };
  }
  const items = type === "array" && schema.items && choicesOf(resolve(schema.items as Schema));
  return items ? { ...common, type, items, minItems: schema.minItems, maxItems: schema.maxItems } : undefined;
}

/** The choices of a union of strings. */
function choicesOf({ enum: values }: Schema): object | undefined {
  return values?.every((value) => typeof value === "string") ? { type: "string", enum: values } : undefined;
}
