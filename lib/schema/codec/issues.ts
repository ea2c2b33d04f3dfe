import { builtinName, isObject } from "../json";
import type { Shape } from "./shape";
import type { Checked, Issue } from "../types";

export type Key = string | number;

const MOST_LINES = 200;
const MOST_CHOICES = 50;

/**
 * What a walk returns in place of a value. It is a tree of relative paths with messages made on demand,
 * because most failures belong to a branch of a union that is then discarded.
 */
export class Failure {
  private readonly children: [Key, Failure][] = [];

  /** `distance` grows with each failing path, and ranks the branches of a union by how near they came. */
  constructor(
    private readonly message?: () => string,
    public distance = message ? 1 : 0,
  ) {}

  add(key: Key, failure: Failure): this {
    this.children.push([key, failure]);
    this.distance += failure.distance;
    return this;
  }

  issues(path = "", into: Issue[] = []): Issue[] {
    if (this.message) into.push({ path, message: this.message() });
    for (const [key, child] of this.children) child.issues(joinPath(path, key), into);
    return into;
  }
}

export function mismatch(expected: Shape | string, actual: unknown): Failure {
  return new Failure(
    () => `expected ${typeof expected === "string" ? expected : describe(expected)}, got ${show(actual)}`,
  );
}

export function rejected(message: string, value?: unknown): Checked<never> {
  return { ok: false, issues: [{ path: "", message }], value };
}

export function joinPath(path: string, key: Key): string {
  if (typeof key === "number") return `${path}[${key}]`;
  if (!/^[\p{L}_$][\p{L}\p{N}_$]{0,99}$/u.test(key)) return `${path}[${show(key)}]`;
  return path ? `${path}.${key}` : key;
}

/** A value in a few words. It does not look inside containers, which may be large, cyclic or private. */
export function show(value: unknown): string {
  if (value === undefined) return "nothing";
  if (typeof value === "string") return JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);
  if (typeof value === "function") return "a function";
  if (Array.isArray(value)) return `an array of ${plural(value.length, "item")}`;
  if (!isObject(value)) return String(value);
  const name = builtinName(value);
  if (name === "Date" && Number.isNaN(Number(value))) return "an invalid Date";
  return name === "Object" ? "an object" : `a ${name}`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function showChoices(values: Iterable<unknown>): string {
  const all = [...values];
  const more = all.length > MOST_CHOICES ? ` and ${all.length - MOST_CHOICES} more` : "";
  return all.slice(0, MOST_CHOICES).map(show).join(", ") + more;
}

export function describe(shape: Shape): string {
  switch (shape.kind) {
    case "unknown":
      return "a JSON value";
    case "never":
      return "no value";
    case "undefined":
    case "null":
      return "null";
    case "boolean":
      return "true or false";
    case "number":
      return shape.schema.type === "integer" ? "an integer" : "a number";
    case "string":
      return "a string";
    case "literal":
      return (shape.literals!.size === 1 ? "" : "one of ") + showChoices(shape.literals!);
    case "date":
      if (shape.schema.format === "date") return 'a real date in ISO 8601 form, such as "2030-12-31"';
      return 'a real date in ISO 8601 form with a time zone, such as "2030-12-31T09:00:00Z"';
    case "bigint":
      if (shape.schema.const !== undefined) return show(shape.schema.const);
      return 'an integer as a string of digits, such as "123"';
    case "media":
      return "a Media";
    case "array":
      return "an array";
    case "object":
      return shape.properties.size > 0
        ? `an object with ${showChoices(shape.properties.keys())}`
        : "an object";
    case "union":
      return [...new Set(shape.branches.map(describe))].join(" or ");
  }
}

/** One line for each failing path. */
export function formatIssues(issues: readonly Issue[]): string {
  const lines = issues.slice(0, MOST_LINES).map(({ path, message }) => {
    const place = path.length > 200 ? `${path.slice(0, 100)}…${path.slice(-100)}` : path;
    return `- ${place && `${place}: `}${message}`;
  });
  if (issues.length > MOST_LINES) lines.push(`- and ${issues.length - MOST_LINES} more`);
  return lines.join("\n");
}
