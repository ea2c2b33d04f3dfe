import { builtinName, isObject } from "../json";
import type { Shape } from "./shape";
import type { Checked, Issue, Schema } from "../types";

export type Key = string | number;

const MOST_LINES = 200;
const MOST_CHOICES = 50;

/** Writes the value that came: `show` quotes it, and `showType` does not. */
type ShowValue = (value: unknown) => string;

/**
 * What encoding or decoding returns in place of a value that does not fit. Its messages are made on demand,
 * because most failures belong to a branch of a union that is then discarded.
 */
export class IssueTree {
  private readonly children: [key: Key, child: IssueTree, isData: boolean][] = [];

  /** `distance` grows with each failing path, and ranks the branches of a union by how near they came. */
  constructor(
    readonly message?: (quote: ShowValue) => string,
    public distance = message ? 1 : 0,
  ) {}

  /** `isData` says that the key is part of the value, as in a dictionary, and not a name from the type. */
  add(key: Key, child: IssueTree, isData = false): this {
    this.children.push([key, child, isData]);
    this.distance += child.distance;
    return this;
  }

  /** For the model or person who wrote the value. The messages quote it. */
  issues(): Issue[] {
    return this.collect(show, "", []);
  }

  /** For errors that a program may log. They name the type of each value, and write a dictionary's key as `[*]`. */
  redactedIssues(): Issue[] {
    return this.collect(showType, "", []);
  }

  private collect(quote: ShowValue, path: string, into: Issue[]): Issue[] {
    if (this.message) into.push({ path, message: this.message(quote) });
    for (const [key, child, isData] of this.children)
      child.collect(quote, isData && quote === showType ? `${path}[*]` : joinPath(path, key), into);
    return into;
  }
}

export function mismatch(expected: Shape | string, actual: unknown): IssueTree {
  return new IssueTree(
    (quote) =>
      `expected ${typeof expected === "string" ? expected : describe(expected)}, got ${quote(actual)}`,
  );
}

/** Takes the quoted values out of the issues of `decode` or `read`, for an error that a program may log. */
export function withoutValues(issues: readonly Issue[]): Issue[] {
  return issues.map(({ path, message }) => ({ path, message: message.replace(/, got .*/s, "") }));
}

/** A path for an error that a program may log. A key that the schema does not name is data, and becomes `*`. */
export function withoutData(path: string, schema: Schema): string {
  const declared = JSON.stringify(schema);
  return path.replace(/"(?:[^"\\]|\\.)*"|[\p{L}_$][\p{L}\p{N}_$]*/gu, (key) =>
    declared.includes(key.startsWith('"') ? `${key}:` : `"${key}":`) ? key : "*",
  );
}

export function rejected(message: string, value?: unknown): Checked<never> {
  return { ok: false, issues: [{ path: "", message }], value };
}

export function notAnAnswer(message: string, reply: string): Checked<never> {
  return { ok: false, issues: [{ path: "", message }], value: reply, notAnAnswer: true };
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

function showType(value: unknown): string {
  const isData = ["string", "boolean", "bigint", "symbol"].includes(typeof value) || Number.isFinite(value);
  return isData ? `a ${typeof value}` : show(value);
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
    case "reference":
      return shape.lookUp!.expected;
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
