import { Intersection } from "./intersect";
import { ruleSchemas } from "../codec/class-rules";
import { definitionName, resolve } from "../codec/shape";
import { expand, mapSubschemas } from "./subschemas";
import type { Schema, Type } from "../types";

/** Keeps the definitions that are used more than once, and writes the others in place. */
function compact({ $defs = {}, ...root }: Schema): Schema {
  const uses = new Map<string, number>();
  function count(schema: Schema): Schema {
    const name = schema.$ref && definitionName(schema.$ref);
    if (name && uses.set(name, (uses.get(name) ?? 0) + 1).get(name) === 1) count($defs[name]!);
    return mapSubschemas(schema, count);
  }
  function inline(schema: Schema): Schema {
    const name = schema.$ref && definitionName(schema.$ref);
    if (!name || uses.get(name)! > 1) return mapSubschemas(schema, inline);
    return inline(expand(schema, { [name]: $defs[name]! }));
  }
  // Providers want to see the type at the root, even of a recursive one.
  while (root.$ref) root = expand(root, $defs);
  count(root);
  const shared = [...uses].filter(([, times]) => times > 1).map(([name]) => [name, inline($defs[name]!)]);
  return shared.length > 0 ? { ...inline(root), $defs: Object.fromEntries(shared) } : inline(root);
}

function without(keywords: string[], schema: Schema): Schema {
  const copy = mapSubschemas(schema, (child) => without(keywords, child));
  return Object.fromEntries(Object.entries(copy).filter(([keyword]) => !keywords.includes(keyword)));
}

function withRules(schema: Schema, type: Type): Schema {
  const copy = mapSubschemas(schema, (child) => withRules(child, type));
  const getClass = copy["x-class"] === undefined ? undefined : type.classes?.[copy["x-class"]];
  for (const [key, rule] of getClass ? ruleSchemas(getClass) : []) {
    if (copy.properties?.[key]) copy.properties[key] = tighten(copy.properties[key], rule, type.schema.$defs);
  }
  return copy;
}

/** Adds a rule to the branches that it can apply to. A null stays allowed. */
function tighten(schema: Schema, rule: Schema, defs: Schema["$defs"]): Schema {
  const target = resolve(schema, defs);
  if (target.anyOf) return { ...target, anyOf: target.anyOf.map((branch) => tighten(branch, rule, defs)) };
  const isOther =
    !target.type ||
    target.type === "null" ||
    target.type === "object" ||
    (target["x-type"] ?? "set") !== "set";
  return (!isOther && new Intersection(defs).of(schema, rule)) || schema;
}

/** The JSON side of a type, with none of our own keywords. */
export function plainSchema(schema: Schema): Schema {
  return without(
    ["x-type", "x-class", "x-excluded", "x-to-json", "x-param", "x-ref", "x-quote", "x-look-up"],
    schema,
  );
}

/** The schema as a model sees it. Make it late: a class may be declared after the method that uses it. */
export function wireSchema(type: Type): Schema {
  const schema = compact(type.schema);
  return plainSchema(type.classes ? compact(withRules(schema, { ...type, schema })) : schema);
}

/** Leaves out the fields that a model may fill, but that are never sent on. */
export function withoutExcluded(schema: Schema): Schema {
  const copy = mapSubschemas(schema, withoutExcluded);
  for (const key of copy["x-excluded"] ?? []) {
    delete copy.properties?.[key];
    copy.required &&= copy.required.filter((each) => each !== key);
  }
  return copy;
}

/** Only an excluded field that a model may fill can be in its reply. */
function withFilledExclusions(schema: Schema): Schema {
  const { "x-excluded": excluded = [], ...copy } = mapSubschemas(schema, withFilledExclusions);
  const filled = excluded.filter((key) => Object.hasOwn(schema.properties ?? {}, key));
  return filled.length > 0 ? { ...copy, "x-excluded": filled } : copy;
}

/** The schema as a browser sees it: the types, and none of the prompt. */
export function outlineSchema(schema: Schema): Schema {
  return without(
    ["description", "title", "examples", "default", "x-class"],
    withoutExcluded(withFilledExclusions(compact(schema))),
  );
}
