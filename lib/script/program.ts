import type { LlmethodError, Tool } from "../index";
import type { ScriptTool } from "./directives";
import { scriptError } from "./errors";
import type { Checkout } from "./github";
import type { Reference } from "./reference";

/** A file, or the tools given to `evaluate`. */
export interface ScriptSource {
  /** For messages. */
  label: string;
  /** Where its references start. */
  folder: string;
  /** Set when it came from another's repository, and so is not trusted. */
  remote?: Checkout & { repository: string };
}

export const linkFields = [
  "tools",
  "export",
  "agents",
  "context",
  "exportContext",
  "inputFilters",
  "exportInputFilters",
  "outputFilters",
  "exportOutputFilters",
  "credentials",
  "exportCredentials",
] as const;

export type LinkField = (typeof linkFields)[number];

export type Body =
  | { kind: "prompt"; text: string }
  | { kind: "command"; line: string; script: string }
  | { kind: "echo"; text: string }
  /** Hands its input to another tool. */
  | { kind: "forward"; to: string; link?: Link }
  | { kind: "builtin"; name: string }
  | { kind: "supplied"; tool: Tool }
  /** Only shares other tools. */
  | { kind: "bundle" };

/** A tool with its references resolved. */
export interface Unit {
  tool: ScriptTool;
  body: Body;
  source: ScriptSource;
  /** As in `Block`. Empty for a tool that was not parsed from text. */
  lineOf: ReadonlyMap<string, number>;
  links: Partial<Record<LinkField, Link[]>>;
}

export interface Link extends Pick<Reference, "alias" | "args"> {
  unit: Unit;
  /** The alias, else the tool's name, else the reference. */
  name: string;
  /** Where the reference is written. A shared tool's is not that of the tool that receives it. */
  from: ScriptSource;
}

export function newUnit(
  tool: ScriptTool,
  body: Body,
  source: ScriptSource,
  lineOf: Unit["lineOf"] = new Map(),
): Unit {
  return { tool, body, source, lineOf, links: {} };
}

/** Whether the tool's body prints its result, and involves no model or other tool. */
export function isCommand({ body }: Unit): boolean {
  return body.kind === "command" || body.kind === "echo";
}

/** An error at the line of a unit's directive, list item or instructions. */
export function unitError({ source, lineOf, tool }: Unit, key: string, problem: string): LlmethodError {
  const line = lineOf.get(key) ?? tool.source?.lineNo;
  return scriptError(line ? source.label : `${source.label}, tool "${tool.name ?? ""}"`, line, problem);
}

export function parameterNames({ tool }: Unit): string[] {
  return Object.keys(tool.arguments?.properties ?? {});
}

/** For each role: the directive that names it, the one that shares it, and the `Type`s that play it. */
const roles = {
  tools: [undefined, undefined, ["", "tool", "agent"]],
  context: ["context", "exportContext", ["context"]],
  inputFilters: ["inputFilters", "exportInputFilters", ["input"]],
  outputFilters: ["outputFilters", "exportOutputFilters", ["output"]],
  credentials: ["credentials", "exportCredentials", ["credential"]],
} satisfies Record<string, [LinkField | undefined, LinkField | undefined, string[]]>;

type Role = keyof typeof roles;

const receiving: LinkField[] = ["tools", "context", "credentials", "inputFilters", "outputFilters"];
const sharing = linkFields.filter((field) => field.startsWith("export"));

/** Whether a model, or `#!sys.call` if there is no `field`, writes the arguments of the tool that is listed there. */
export function isCalled({ unit }: Link, field: LinkField | undefined): boolean {
  if (field === "tools" || field === "export") return roles.tools[2].includes(unit.tool.type ?? "");
  return field === undefined || field === "agents";
}

/** The tools that play a role for `unit`: its own, then those that its references share, however indirectly. */
export function linksFor(unit: Unit, role: Role): Link[] {
  const [own, shared, types] = roles[role];
  const listed = ({ links }: Unit, direct: LinkField | undefined, typed: LinkField): Link[] => [
    ...((direct && links[direct]) ?? []),
    ...(links[typed] ?? []).filter((link) => types.includes(link.unit.tool.type ?? "")),
  ];
  const sharers = new Set<Unit>();
  const visit = ({ links }: Unit, fields: LinkField[]): void => {
    for (const link of fields.flatMap((field) => links[field] ?? [])) {
      if (sharers.has(link.unit)) continue;
      sharers.add(link.unit);
      visit(link.unit, sharing);
    }
  };
  visit(unit, receiving);
  const received = [...sharers].flatMap((each) => listed(each, shared, "export"));
  const all = [...listed(unit, own, "tools"), ...received];
  // Global tools reach the very tool that they name, which cannot be its own context or filter.
  return distinct(all).filter(
    (link) => link.unit.body.kind !== "bundle" && (role === "tools" || link.unit !== unit),
  );
}

export function distinct(links: Link[]): Link[] {
  const seen = new Map<Unit, Set<string>>();
  return links.filter(({ unit, alias, args }) => {
    const forms = seen.get(unit) ?? new Set();
    const form = JSON.stringify([alias, args]);
    return !forms.has(form) && seen.set(unit, forms.add(form));
  });
}
