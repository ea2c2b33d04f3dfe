// The fields of a model's value decide which class is made of it, so two members of a union must differ in more than their classes.
import { resolve } from "../../lib/schema/codec/shape";
import { canonical } from "../../lib/schema/json";
import { mapSubschemas } from "../../lib/schema/json-schema/subschemas";
import type { Schema } from "../../lib/schema/types";
import { SignatureError } from "./signature-error";

/** Refuses a union such as `Cat | Dog` or `Cat[] | Dog[]`, at any depth, if the classes have the same fields. */
export function refuseRivalClasses(root: Schema, $defs: Schema["$defs"]): void {
  const outlines = new Map<Schema, Outline>();
  const outline = (schema: Schema): Outline =>
    outlines.get(schema) ?? outlines.set(schema, outlineOf(resolve(schema, $defs))).get(schema)!;
  const reached = new Set([root]);
  for (const schema of reached) {
    for (const child of outline(schema).children) reached.add(child);
    const { anyOf = [] } = resolve(schema, $defs);
    for (const [index, member] of anyOf.entries())
      for (const other of anyOf.slice(index + 1)) refuseIfAlike(member, other, outline);
  }
}

interface Outline {
  /** What the schema itself accepts, without its children. */
  rules: string;
  children: Schema[];
  className: string | undefined;
}

function outlineOf({ description: _, default: __, "x-class": className, ...schema }: Schema): Outline {
  delete schema["x-excluded"];
  const children: Schema[] = [];
  const properties = Object.entries(schema.properties ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
  const sorted = { required: schema.required?.toSorted(), enum: schema.enum?.toSorted() };
  const own = mapSubschemas(
    { ...schema, ...sorted, properties: Object.fromEntries(properties) },
    (child) => (children.push(child), {}),
  );
  return { rules: canonical(own), children, className };
}

function refuseIfAlike(first: Schema, second: Schema, outline: (schema: Schema) => Outline): void {
  let rivals: string | undefined;
  const compared = new Map<Schema, Schema[]>();
  const pairs: [Schema, Schema][] = [[first, second]];
  for (const [left, right] of pairs) {
    const partners = compared.get(left) ?? [];
    if (left === right || partners.includes(right)) continue;
    compared.set(left, [...partners, right]);
    const [a, b] = [outline(left), outline(right)];
    if (a.rules !== b.rules) return;
    if (a.className && b.className && a.className !== b.className)
      rivals ??= `${a.className} and ${b.className}`;
    a.children.forEach((child, index) => pairs.push([child, b.children[index]!]));
  }
  if (!rivals) return;
  throw new SignatureError(
    `has a choice between the classes ${rivals}, which have the same fields, so a model cannot say which it means`,
    'Give each a literal field that tells them apart, such as `readonly kind = "…"`',
  );
}
