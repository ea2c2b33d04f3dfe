import type { Schema } from "../../schema/types";
import { isObject } from "../../models/calls";
import { rooted } from "./strict";

const COMBINATORS = ["anyOf", "oneOf", "allOf"];
/** One tool with any of these at its root makes a vendor refuse the whole request, strict or not. */
const BARRED = [...COMBINATORS, "not", "enum"];

/** A tool's parameters when not strict. A barred rule is told in words, and checked like any other on arrival. */
export function looseParameters(parameters: Schema): Schema {
  const root = rooted(parameters);
  const rules = Object.entries(root).filter(([keyword]) => BARRED.includes(keyword));
  if (rules.length === 0) return root;

  const members = COMBINATORS.flatMap((keyword) => (root[keyword] ?? []) as Schema[]).filter(isObject);
  const forms = new Map<string, Schema[]>();
  for (const member of members) {
    const { properties = {} } = rooted({ $defs: root.$defs, ...(member as Schema) });
    for (const [name, form] of Object.entries(properties))
      forms.set(name, [...(forms.get(name) ?? []), form]);
  }
  const lifted = [...forms].map(([name, anyOf]) => [name, anyOf.length > 1 ? { anyOf } : anyOf[0]]);
  const told = `The arguments must also fit this schema: ${JSON.stringify(Object.fromEntries(rules))}`;
  return {
    ...Object.fromEntries(Object.entries(root).filter(([keyword]) => !BARRED.includes(keyword))),
    description: root.description ? `${root.description}\n${told}` : told,
    properties: { ...Object.fromEntries(lifted), ...root.properties },
  };
}
