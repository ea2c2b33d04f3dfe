import { canonical, isPlainData } from "../schema/json";
import type { StandardSchema } from "../schema/types";
import type { Merged } from "./options";
import { pick } from "./table";

const MAX_DEPTH = 32;

/** A value as data. Code stands for itself by its source, and an object with behaviour by its class and name. */
function described(value: unknown, outer: unknown[]): unknown {
  if (Object(value) !== value) return value;
  if (outer.includes(value) || outer.length > MAX_DEPTH) return null;
  const inner = (part: unknown): unknown => described(part, [...outer, value]);
  const object = value as { toJSON?(): unknown; name?: unknown } & Partial<StandardSchema>;
  if (object["~standard"]?.jsonSchema)
    return object["~standard"].jsonSchema.input({ target: "draft-2020-12" });
  if (typeof value === "function") return String(value);
  if (typeof object.toJSON === "function") return inner(object.toJSON());
  if (Array.isArray(value)) return value.map(inner);
  if (!isPlainData(object)) return [object.constructor.name, inner(object.name)];
  return Object.fromEntries(Object.entries(object).map(([key, part]) => [key, inner(part)]));
}

/** Text that is the same for two sets of options only if an answer under one will do for the other. */
export function answerKey({ model, use = [], ...options }: Merged): string {
  const deciding = pick(options, ({ incidental }) => !incidental);
  const modelId = typeof model === "object" ? ("id" in model ? model.id : model.modelId) : model;
  const middleware = use.flatMap(({ name }) => name ?? []);
  return canonical([modelId, middleware, described(deciding, [])]);
}
