import { messageOf, refuse } from "../../errors";
import { isObject } from "../../models/calls";

/** The fields of a request body. One that is undefined is left out. */
export type Body = Record<string, unknown>;

const texts = new WeakMap<object, string>();

/**
 * Marks a part of a body, such as a message or a list of tools, that later requests will send again. It is
 * serialised now and never again, so it must not change.
 * @param write Pass `serialise` for a part that is itself made of reusable parts.
 */
export function reusable<T extends object>(part: T, write = stringify): T {
  texts.set(part, write(part));
  return part;
}

/** A body as JSON text. Its cost grows with what is new in it, since joining strings does not copy them. */
export function serialise(value: unknown): string {
  if (typeof value !== "object" || value === null) return stringify(value);
  const known = texts.get(value);
  if (known) return known;
  let text = "";
  if (Array.isArray(value)) {
    for (const item of value) text += (text && ",") + serialise(item);
    return `[${text}]`;
  }
  for (const name in value) {
    const field = (value as Body)[name];
    if (field !== undefined) text += `${text && ","}${JSON.stringify(name)}:${serialise(field)}`;
  }
  return `{${text}}`;
}

/** Replaces half a surrogate pair, as left by cutting a text inside an emoji. Servers reject it as invalid JSON. */
function stringify(value: unknown): string {
  const text = JSON.stringify(value);
  if (!text.includes("\\ud")) return text;
  return text.replace(/\\\\|\\ud[89a-f]../g, (escape) => (escape === "\\\\" ? escape : "\ufffd"));
}

/** Lays the user's own fields over ours: objects merge, arrays join, and anything else replaces. */
export function withFields(body: Body, fields: Body | undefined): Body {
  if (!fields) return body;
  for (const [name, value] of Object.entries(asJson(fields))) {
    const ours = body[name];
    if (Array.isArray(ours) && Array.isArray(value)) body[name] = [...ours, ...value];
    else body[name] = isObject(ours) && isObject(value) ? { ...ours, ...value } : value;
  }
  return body;
}

function asJson(fields: Body): Body {
  try {
    return JSON.parse(JSON.stringify(fields)) as Body;
  } catch (error) {
    return refuse("providerOptions", `it must be JSON (${messageOf(error)}).`);
  }
}
