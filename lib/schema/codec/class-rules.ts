import type { MetadataStorage, ValidationError } from "class-validator";
import { joinPath, show } from "./issues";
import { builtinName, type Fields } from "../json";
import type { Shape } from "./shape";
import type { Issue, Schema } from "../types";

type ClassRule = ReturnType<MetadataStorage["getTargetValidationMetadatas"]>[number];

/** class-validator keeps its rules in a global, so a program that has none never pays for loading it. */
function storage(): MetadataStorage | undefined {
  return (globalThis as { classValidatorMetadataStorage?: MetadataStorage }).classValidatorMetadataStorage;
}

function rulesOf(type: object): ClassRule[] {
  return storage()?.getTargetValidationMetadatas(type as () => void, "", false, false) ?? [];
}

/** Applies class-validator to every instance in a decoded value, whether or not `@ValidateNested` leads to it. */
export async function checkRules(root: unknown, instances: Map<object, Shape>): Promise<Issue[]> {
  const types = new Set([...instances.keys()].map((instance) => instance.constructor));
  const rules = new Map([...types].map((type) => [type, rulesOf(type)]));
  if ([...rules.values()].every((list) => list.length === 0)) return [];
  // The package's index would add 500 KB of built-in rules to every bundle, even one that uses none.
  const { Validator } =
    require("class-validator/cjs/validation/Validator.js") as typeof import("class-validator");
  const validator = new Validator();
  const checks: Promise<Issue[]>[] = [];
  const seen = new Set<unknown>();

  /** `covered` says that class-validator reaches this value from its parent. */
  function visit(value: unknown, path: string, covered: boolean): void {
    if (typeof value !== "object" || value === null || seen.has(value)) return;
    seen.add(value);
    const shape = instances.get(value);
    const own = (shape && rules.get(value.constructor)) ?? [];
    if (own.length > 0 && !covered) {
      checks.push(
        validator.validate(value, { forbidUnknownValues: false }).then((errors) => issuesOf(errors, path)),
      );
    }
    const name = builtinName(value);
    if (name === "Array" || name === "Set") {
      [...(value as unknown[])].forEach((item, index) => visit(item, joinPath(path, index), covered));
    } else if (name === "Map") {
      (value as Map<string, unknown>).forEach((item, key) => visit(item, joinPath(path, key), covered));
    } else {
      for (const key of shape && !shape.rest ? shape.properties.keys() : Object.keys(value)) {
        const nested = own.some((rule) => rule.propertyName === key && rule.type === "nestedValidation");
        visit((value as Fields)[key], joinPath(path, key), nested);
      }
    }
  }

  visit(root, "", false);
  return (await Promise.all(checks)).flat();
}

function issuesOf(errors: ValidationError[], parent: string): Issue[] {
  return errors.flatMap(({ target, property, value, constraints = {}, children = [] }) => {
    const path = joinPath(
      parent,
      Array.isArray(target) || builtinName(target) === "Set" ? Number(property) : property,
    );
    const broken = Object.entries(constraints).map(([name, message]) => message || `breaks the rule ${name}`);
    const own = broken.length > 0 ? [{ path, message: `${broken.join("; ")}, got ${show(value)}` }] : [];
    return [...own, ...issuesOf(children, path)];
  });
}

const numeric = (keywords: Schema): Schema => ({ type: "number", ...keywords });
const textual = (keywords: Schema): Schema => ({ type: "string", ...keywords });
const listed = (keywords: Schema): Schema => ({ type: "array", ...keywords });

/** The rules that JSON Schema can state, by their names in class-validator. */
const KEYWORDS: Record<string, (...settings: never[]) => Schema | undefined> = {
  min: (minimum: number) => numeric({ minimum }),
  max: (maximum: number) => numeric({ maximum }),
  isPositive: () => numeric({ exclusiveMinimum: 0 }),
  isNegative: () => numeric({ exclusiveMaximum: 0 }),
  isDivisibleBy: (multipleOf: number) => numeric({ multipleOf }),
  isInt: () => ({ type: "integer" }),
  minLength: (minLength: number) => textual({ minLength }),
  maxLength: (maxLength: number) => textual({ maxLength }),
  isLength: (minLength: number, maxLength?: number) =>
    textual({ minLength, ...(maxLength && { maxLength }) }),
  isNotEmpty: () => textual({ minLength: 1 }),
  matches(source: RegExp | string, flags?: string) {
    const pattern = new RegExp(source, flags);
    return /[ims]/.test(pattern.flags) ? undefined : textual({ pattern: pattern.source });
  },
  isEmail: () => textual({ format: "email" }),
  isUrl: () => textual({ format: "uri" }),
  isUuid: () => textual({ format: "uuid" }),
  isIn: (values: string[]) => ({ enum: values }),
  isEnum: (_entity: object, values: string[]) => ({ enum: values }),
  equals: (value: string) => ({ enum: [value] }),
  arrayMinSize: (minItems: number) => listed({ minItems }),
  arrayMaxSize: (maxItems: number) => listed({ maxItems }),
  arrayNotEmpty: () => listed({ minItems: 1 }),
};

/** What a class's rules say of each property, for the model to read. The check itself is `checkRules`. */
export function ruleSchemas(getClass: () => new () => object): [key: string, schema: Schema][] {
  if (!storage()) return [];
  // Under standard decorators a class has no rules until its first instance.
  const rules = rulesOf(new (getClass())().constructor);
  const conditional = new Set(
    rules
      .filter(({ type, name }) => type === "conditionalValidation" && name !== "isOptional")
      .map((rule) => rule.propertyName),
  );
  return rules.flatMap(({ name = "", propertyName, constraints, each, validateIf }) => {
    if (!Object.hasOwn(KEYWORDS, name) || validateIf || conditional.has(propertyName)) return [];
    const schema = KEYWORDS[name]!(...((constraints ?? []) as never[]));
    return schema ? [[propertyName, each ? listed({ items: schema }) : schema]] : [];
  });
}
