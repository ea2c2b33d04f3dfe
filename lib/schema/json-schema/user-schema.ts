import { messageOf } from "../../errors";
import { memo } from "../../memo";
import { joinPath, show, type Key } from "../codec/issues";
import { isObject } from "../json";
import { badSchema } from "./bad-schema";
import { checkHasKeyword, Normaliser } from "./normalise";
import { pointerSteps } from "./references";
import { mapSubschemas } from "./subschemas";
import type { Checked, Issue, JsonType, Schema, StandardSchema, UserSchema } from "../types";

/** A schema that a user gave at run time. */
export interface UserType {
  /** As JSON Schema, in the user's own words. */
  source: Schema;
  normal: Schema;
  /** Applies what the normal form could not say to JSON that fits it. A Standard Schema may change the value. */
  verify(json: unknown): Promise<Checked>;
}

function isStandard(schema: UserSchema): schema is StandardSchema {
  return (isObject(schema) || typeof schema === "function") && "~standard" in schema;
}

/** Standard Schemas are immutable, and converting one is slow. */
const jsonSchemaOf = memo((schema: StandardSchema): Schema => {
  const { jsonSchema } = schema["~standard"];
  if (!jsonSchema) {
    throw badSchema(
      "",
      "its library cannot write it as JSON Schema. Use one that can, such as Zod 4.2 or later",
    );
  }
  try {
    return jsonSchema.input({ target: "draft-2020-12" });
  } catch (cause) {
    throw badSchema("", `it cannot be written as JSON Schema (${messageOf(cause)})`, cause);
  }
});

/** Such libraries silently strip undeclared keys, which would hide a misspelt optional one. */
function closeObjects(schema: Schema): Schema {
  if (schema.allOf) return schema;
  const copy = mapSubschemas(schema, closeObjects);
  return copy.properties ? { ...copy, additionalProperties: copy.additionalProperties ?? false } : copy;
}

interface UserTypeOptions {
  /** The type of a root that names none. */
  type?: JsonType;
  /** The declared type that it narrows, which may have properties and definitions of its own. */
  narrows?: Schema;
}

export function userType(schema: UserSchema, { type, narrows }: UserTypeOptions): UserType {
  const standard = isStandard(schema) ? schema : undefined;
  const given = standard ? jsonSchemaOf(standard) : schema === true ? {} : schema;
  if (!isObject(given))
    throw badSchema("", `expected a JSON Schema or a Standard Schema, got ${show(given)}`);
  const { $schema, ...own } = standard && !narrows ? closeObjects(given) : given;
  checkHasKeyword(own);
  const source: Schema = type ? { type, ...own } : own;
  const { schema: normal, isLoose } = new Normaliser(source, narrows?.$defs);
  let library: ((json: unknown) => Issue[]) | undefined;
  return {
    source,
    normal,
    async verify(json) {
      if (standard) return verifyStandard(standard, json);
      const issues = isLoose ? (library ??= libraryCheck(source, normal.$defs !== undefined))(json) : [];
      return issues.length === 0 ? { ok: true, value: json } : { ok: false, issues, value: json };
    },
  };
}

async function verifyStandard(schema: StandardSchema, json: unknown): Promise<Checked> {
  const result = await schema["~standard"].validate(json);
  if (!result.issues) return { ok: true, value: result.value };
  const issues = result.issues.map(({ message, path = [] }) => {
    const keys = path.map((step) => (typeof step === "object" ? step.key : step));
    return issueAt(json, keys.map(String), message);
  });
  return { ok: false, issues, value: json };
}

function issueAt(json: unknown, steps: string[], message: string): Issue {
  let path = "";
  for (const step of steps) {
    const key: Key = Array.isArray(json) ? Number(step) : step;
    path = joinPath(path, key);
    json = (json as Record<Key, unknown> | undefined)?.[key];
  }
  return { path, message: `${message.replace(/\.$/, "")}, got ${show(json)}` };
}

/** A copy without OpenAPI's and draft 4's own spellings. The library writes into the schema that it is given. */
function modernise(source: Schema, isDynamic: boolean): Schema {
  const { nullable, ...schema } = mapSubschemas(source, (child) => modernise(child, isDynamic));
  if (isDynamic && (schema.$recursiveRef || schema.dependencies || Array.isArray(schema.items)))
    throw new Error("it mixes $dynamicRef with keywords of earlier drafts");
  for (const [exclusive, inclusive] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (schema[exclusive] === true) schema[exclusive] = schema[inclusive];
    else if (schema[exclusive] === false) delete schema[exclusive];
  }
  // The walker has a safer test for this one.
  if (schema.format === "url") delete schema.format;
  return nullable === true ? { anyOf: [schema, { type: "null" }] } : schema;
}

/** Errors that only say that a part has an error of its own. */
const SUMMARIES = new Set(["properties", "items", "prefixItems", "$ref", "allOf", "patternProperties"]);

/** Under a recursive union, looking for every error takes the library exponential time. */
function libraryCheck(source: Schema, shortCircuit: boolean): (json: unknown) => Issue[] {
  const { Validator } = require("./library") as typeof import("./library");
  // With no draft named, the library takes the keywords of every draft, except for this one.
  const isDynamic = JSON.stringify(source).includes('"$dynamicRef":');
  let validator: InstanceType<typeof Validator> | undefined;
  return (json) => {
    try {
      validator ??= new Validator(modernise(source, isDynamic) as object, {
        shortCircuit,
        ...(isDynamic && { draft: "2020-12" }),
      });
      const { errors } = validator.validate(json);
      const specific = errors.filter(({ keyword }) => !SUMMARIES.has(keyword));
      return (specific.length > 0 ? specific : errors).map(({ instanceLocation, error }) =>
        issueAt(json, pointerSteps(instanceLocation), error),
      );
    } catch (cause) {
      // A key with half a surrogate pair is the value's fault: the library cannot write its path.
      if ((cause as Error).name === "URIError") return [{ path: "", message: "a key is not valid Unicode" }];
      throw badSchema("", messageOf(cause), cause);
    }
  };
}
