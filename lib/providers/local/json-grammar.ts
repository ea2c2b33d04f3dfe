import { memo } from "../../memo";
import { spaced } from "../../models/tool-tags";
import { followPointer } from "../../schema/json-schema/references";
import type { Json, JsonType, Schema } from "../../schema/types";
import { choice, type Item, optional, repeat, type Rule, sequence } from "./grammar";
import { patternGrammar, stringCharacter } from "./pattern";

const DATE = String.raw`\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2\d)|(0[13-9]|1[0-2])-30|(0[13578]|1[02])-31)`;
const TIME = String.raw`([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)`;
const LABEL = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?";
const ATOM = "[a-zA-Z0-9_%+'-]{1,64}";
const OCTET = String.raw`(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const HEX = "[0-9a-fA-F]";
const FORMATS = new Map([
  ["date", DATE],
  ["time", TIME],
  ["date-time", `${DATE}T${TIME}`],
  ["email", `${ATOM}(\\.${ATOM})*@${LABEL}(\\.${LABEL})+`],
  ["hostname", `${LABEL}(\\.${LABEL})*`],
  ["ipv4", `${OCTET}(\\.${OCTET}){3}`],
  ["uri", String.raw`[a-z][a-z0-9+.-]*:[\w.~:/?#@!$&'()*+,;=%-]+`],
  ["uuid", `${HEX}{8}(-${HEX}{4}){3}-${HEX}{12}`],
]);

const TYPES: JsonType[] = ["object", "array", "string", "number", "boolean", "null"];
const MOST_LISTED_INTEGERS = 200;

// A small model can write digits for ever. But a bound that a real number reached would cut it into another one.
const NATURAL = patternGrammar(String.raw`^(0|[1-9]\d{0,39})$`)!;
const FRACTION = patternGrammar(String.raw`^(\.\d{1,40})?([eE][+-]?\d{1,3})?$`)!;
const CHARACTER = choice(stringCharacter(), sequence("\\u", patternGrammar(`^${HEX}{4}$`)!));

/**
 * The JSON texts that fit a schema, with properties in their declared order. Keywords that a grammar
 * cannot say (`multipleOf`, `uniqueItems`, `not` and the like) are left to the check of the finished value.
 */
export const jsonGrammar = memo((root: Schema): Rule => {
  const anything: Schema = {};
  const rules = new Map<Schema, Rule>();

  function value(given: Schema | boolean | undefined): Rule {
    const schema = typeof given === "object" ? given : anything;
    let rule = rules.get(schema);
    if (!rule) {
      // Stored before it is filled, so that a recursive type finds itself.
      rules.set(schema, (rule = { options: [] }));
      rule.options = choice(...forms(schema)).options;
    }
    return rule;
  }

  function forms(schema: Schema): Item[] {
    const literals = schema.const !== undefined ? [schema.const] : schema.enum;
    if (literals?.length) return literals.map(literal);
    if (schema.$ref !== undefined) return [value(resolve(root, schema.$ref))];
    const { anyOf, oneOf, allOf, ...shared } = schema as Schema & { oneOf?: Schema[]; allOf?: Schema[] };
    const members = anyOf ?? oneOf;
    if (members?.length) return members.map((member) => value(merge(shared, member)));
    if (allOf?.length) {
      const parts = allOf.map((part) => (part.$ref === undefined ? part : (resolve(root, part.$ref) ?? {})));
      return forms(parts.reduce(merge, shared));
    }
    const types = schema.type ?? (schema.properties ? "object" : TYPES);
    return [types].flat().map((type) => {
      if (type === "object") return object(schema);
      if (type === "array") return array(schema);
      if (type === "string") return string(schema);
      if (type === "boolean") return choice("true", "false");
      return type === "null" ? "null" : number(schema, type);
    });
  }

  function object(type: Schema): Item {
    const {
      properties = {},
      required = [],
      patternProperties = {},
      additionalProperties,
      propertyNames,
    } = type;
    const declared = new Map<string, Schema | boolean | undefined>(Object.entries(properties));
    for (const name of required) if (!declared.has(name)) declared.set(name, additionalProperties);
    // What may follow: `first` if no property has been written yet, and `later` if one has.
    let [first, later] = [sequence(), sequence()];
    const entryOf = (key: Schema | undefined, schema: Schema | boolean | undefined): Rule =>
      sequence(value({ type: "string", ...key }), ": ", value(schema));
    const others = Object.entries(patternProperties).map(([pattern, schema]) => entryOf({ pattern }, schema));
    if (additionalProperties ?? declared.size + others.length === 0)
      others.push(entryOf(propertyNames, additionalProperties));
    if (others.length > 0) {
      const entry = choice(...others);
      later = repeat(sequence(", ", entry));
      first = optional(entry, later);
    }
    for (const [name, schema] of [...declared].reverse()) {
      if (schema === false) continue;
      const entry = sequence(`${JSON.stringify(name)}: `, value(schema), later);
      [first, later] = required.includes(name)
        ? [entry, sequence(", ", entry)]
        : [choice(entry, first), choice(sequence(", ", entry), later)];
    }
    return sequence("{", first, "}");
  }

  function array({ prefixItems = [], items, minItems = 0, maxItems = Infinity }: Schema): Item {
    const most = items === false ? Math.min(maxItems, prefixItems.length) : maxItems;
    const heads = (prefixItems.length > 0 ? prefixItems : [items]).slice(0, most);
    let rest = repeat(
      sequence(", ", value(items)),
      Math.max(0, minItems - heads.length),
      most - heads.length,
    );
    for (let index = heads.length - 1; index >= 0; index--) {
      rest = (index < minItems ? sequence : optional)(index > 0 ? ", " : "", value(heads[index]), rest);
    }
    return sequence("[", rest, "]");
  }

  return value(root);
});

function literal(json: Json): string {
  return spaced(JSON.stringify(json));
}

function string({ pattern, format = "", minLength, maxLength }: Schema): Item {
  const source = FORMATS.has(format) ? `^${FORMATS.get(format)}$` : pattern;
  const inside = source === undefined ? undefined : patternGrammar(source);
  return sequence('"', inside ?? repeat(CHARACTER, minLength, maxLength), '"');
}

function number(schema: Schema, type: "number" | "integer"): Item {
  const { minimum = -Infinity, maximum = Infinity } = schema;
  const { exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity } = schema as Record<string, number>;
  const low = Math.max(Math.ceil(minimum), Math.floor(exclusiveMinimum) + 1);
  const count = Math.min(Math.floor(maximum), Math.ceil(exclusiveMaximum) - 1) - low + 1;
  if (type === "integer" && count > 0 && count <= MOST_LISTED_INTEGERS) {
    return choice(...Array.from({ length: count }, (_, index) => String(low + index)));
  }
  const sign = Math.max(minimum, exclusiveMinimum) >= 0 ? "" : optional("-");
  return sequence(sign, NATURAL, type === "integer" ? "" : FRACTION);
}

/** Keywords beside `anyOf` or `allOf` hold for each member. */
function merge(outer: Schema, inner: Schema): Schema {
  const merged = { ...outer, ...inner };
  if (outer.properties) merged.properties = { ...outer.properties, ...inner.properties };
  if (outer.required) merged.required = [...outer.required, ...(inner.required ?? [])];
  return merged;
}

function resolve(root: Schema, reference: string): Schema | undefined {
  return followPointer(root, reference) as Schema | undefined;
}
