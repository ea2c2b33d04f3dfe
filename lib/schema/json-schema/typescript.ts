import { isObject } from "../json";
import type { Schema } from "../types";
import { followPointer } from "./references";

/** Keywords that a TypeScript type cannot express. They are written as tags in its comment: `@minimum 1`. */
const TAGS = [
  ...["default", "format", "pattern", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
  ...["minProperties", "maxProperties", "propertyNames"],
];

/** The text of a type. `compound` marks a union or an intersection, which needs brackets inside another. */
interface Written {
  text: string;
  compound?: boolean;
}

const bracketed = ({ text, compound }: Written): string => (compound ? `(${text})` : text);

function combine(members: Written[], operator: "|" | "&"): Written {
  if (members.length <= 1) return members[0] ?? { text: operator === "|" ? "never" : "unknown" };
  const texts = members.map((member) => (operator === "&" ? bracketed(member) : member.text));
  return { text: [...new Set(texts)].join(` ${operator} `), compound: true };
}

/** A doc comment and a space, or nothing if there is no text. */
export function docComment(text: string | undefined): string {
  return text ? `/** ${text.replaceAll("*/", "*\\/")} */ ` : "";
}

/** The name of a property or method, in quotes if it needs them. */
export function memberName(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) && name !== "new" ? name : JSON.stringify(name);
}

function commentOf(schema: unknown): string {
  if (!isObject(schema)) return "";
  // A tuple's type shows its length.
  const shown = TAGS.filter((tag) => tag in schema && !(schema.prefixItems && /^(min|max)Items$/.test(tag)));
  const tags = shown.map((tag) => `@${tag} ${JSON.stringify(schema[tag])}`);
  if ([schema.type].flat().includes("integer")) tags.unshift("@integer");
  return docComment([schema.description, ...tags].filter(Boolean).join(" "));
}

/** What a `$ref` such as `#/$defs/Item` points at. */
function targetOf(ref: string, root: Schema): unknown {
  return /^#(\/|$)/.test(ref) ? followPointer(root, ref) : undefined;
}

/** Two references have the same identity if their targets, and all that those refer to, are the same. */
function identityOf(ref: string, root: Schema): string {
  const reached = new Set([ref]);
  let identity = ref;
  for (const each of reached) {
    identity += JSON.stringify(targetOf(each, root), (key, value: unknown) => {
      if (key === "$ref" && typeof value === "string") reached.add(value);
      return value;
    });
  }
  return identity;
}

/**
 * Writes JSON schemas as TypeScript types for a model to read, with descriptions and constraints in comments.
 * Each `$ref` becomes a named type, which all the schemas given to one writer share.
 */
export class TypeScriptWriter {
  /** `type Item = …;` for each named type that has been mentioned so far. */
  readonly declarations: string[] = [];
  readonly #nameByIdentity = new Map<string, string>();
  readonly #takenNames = new Set(["Array", "Record"]);

  /** For example `{ /** In cents. @integer *\/ total: number; tags?: string[] }`. */
  type(schema: Schema): string {
    return this.#commented(schema, schema).text;
  }

  #commented(schema: unknown, root: Schema): Written {
    const { text, compound } = this.#write(schema, root);
    const comment = commentOf(schema);
    return { text: comment + text, compound: compound || comment !== "" };
  }

  #write(given: unknown, root: Schema): Written {
    if (!isObject(given)) return { text: given === false ? "never" : "unknown" };
    const schema = given as Schema;
    const literals = "const" in schema ? [schema.const] : schema.enum;
    if (literals)
      return combine(
        literals.map((value) => ({ text: JSON.stringify(value) })),
        "|",
      );

    const members = (list: unknown): Written[] =>
      Array.isArray(list) ? list.map((member) => this.#commented(member, root)) : [];
    const implied = schema.properties ? "object" : schema.items || schema.prefixItems ? "array" : [];
    const types = [schema.type ?? implied].flat().map((type) => ({ text: this.#ofType(type, schema, root) }));
    const unions = [types, members(schema.anyOf), members(schema.oneOf)].filter(({ length }) => length > 0);
    const named = schema.$ref === undefined ? [] : [{ text: this.#named(schema.$ref, root) }];
    return combine([...named, ...unions.map((union) => combine(union, "|")), ...members(schema.allOf)], "&");
  }

  #ofType(type: string, schema: Schema, root: Schema): string {
    if (type === "object") return this.#object(schema, root);
    if (type === "array") return this.#array(schema, root);
    return type === "integer" ? "number" : type;
  }

  #object(schema: Schema, root: Schema): string {
    const { properties = {}, required = [], patternProperties = {}, additionalProperties } = schema;
    const members = Object.entries(properties).map(([name, property]) => {
      const optional = required.includes(name) ? "" : "?";
      return `${commentOf(property)}${memberName(name)}${optional}: ${this.#write(property, root).text}`;
    });
    // An object that lists its properties and says nothing of others is shown with those alone.
    const additional = additionalProperties ?? members.length === 0;
    const others = [...Object.values(patternProperties), ...(additional ? [additional] : [])];
    const values = others.map((other) => this.#commented(other, root));
    if (values.length > 0) members.push(`[key: string]: ${combine(values, "|").text}`);
    return members.length > 0 ? `{ ${members.join("; ")} }` : "{}";
  }

  #array({ prefixItems, items, minItems = 0, maxItems }: Schema, root: Schema): string {
    const list = (): string => `${bracketed(this.#commented(items, root))}[]`;
    if (!prefixItems) return list();
    const members = prefixItems.map((item, index) => {
      const written = this.#commented(item, root);
      return index < minItems ? written.text : `${bracketed(written)}?`;
    });
    if (items !== false && maxItems !== prefixItems.length) members.push(`...${list()}`);
    return `[${members.join(", ")}]`;
  }

  #named(ref: string, root: Schema): string {
    const identity = identityOf(ref, root);
    const known = this.#nameByIdentity.get(identity);
    if (known) return known;
    // A capital keeps the name apart from TypeScript's keywords.
    const word = ref.slice(ref.lastIndexOf("/") + 1).replace(/^[^A-Za-z]+|\W/g, "") || "Root";
    const base = word[0]!.toUpperCase() + word.slice(1);
    let name = base;
    for (let suffix = 2; this.#takenNames.has(name); suffix++) name = base + suffix;
    // The name is recorded before the type is written, since the type may refer to itself.
    this.#takenNames.add(name);
    this.#nameByIdentity.set(identity, name);
    const target = targetOf(ref, root);
    const { text } = this.#write(target, root);
    this.declarations.push(`${commentOf(target)}type ${name} = ${text};`);
    return name;
  }
}
