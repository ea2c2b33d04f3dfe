import { basename, join, resolve } from "node:path";
import { LlmethodError, type Tool } from "../index";
import { messageOf, resolveTools, type ToolSource } from "../internal";
import { confine } from "../tools/files/roots";
import { bind } from "./arguments";
import { builtinNames } from "./builtins";
import { setupError } from "./errors";
import { checkOut, readGitHubReference } from "./github";
import { fitsPattern } from "./metadata";
import { isCalled, isCommand, linkFields, linksFor, newUnit, unitError } from "./program";
import type { Body, Link, LinkField, ScriptSource, Unit } from "./program";
import { readReference, type Reference } from "./reference";
import { fileAt, unitsInFile } from "./source";
import { refuseUnsupported } from "./unsupported";

interface LoadOptions {
  /** What a script may name beside its own tools. */
  tools?: Iterable<ToolSource>;
  /** Ask the repository where its branches point. */
  fresh: boolean;
  signal: AbortSignal;
}

interface Program {
  entry: Unit;
  /** Set when the entry is the first of a list of agents: that list. */
  siblings?: Link[];
  units: Unit[];
  /** All its tools as JSON. This changes whenever what the program would do changes. */
  json: string;
  /** The label of its first remote part. */
  remote: string | undefined;
}

/** Reads all that the entry can reach, so that a fault shows before anything has run. */
export class Loader {
  readonly #files = new Map<string, Unit[]>();
  readonly #named = new Map<ScriptSource, Map<string, Unit>>();
  readonly #provided = new Map<string | Tool, Unit>();

  constructor(private readonly options: LoadOptions) {}

  async load(script: string | Unit[], subTool: string | undefined): Promise<Program> {
    let units: Unit[];
    try {
      units = typeof script === "string" ? await this.#read(script, undefined) : this.#register(script);
    } catch (error) {
      throw error instanceof LlmethodError ? error : setupError(`${messageOf(error)}.`);
    }
    const first = entryOf(units, subTool);
    const reached = new Set([first]);
    for (const unit of reached) {
      refuseUnsupported(unit);
      await this.#link(unit);
      for (const link of Object.values(unit.links).flat()) reached.add(link.unit);
      if (unit.body.kind === "forward") reached.add(unit.body.link!.unit);
    }
    for (const unit of reached) {
      const unfit = linksFor(unit, "credentials").find((link) => !isCommand(link.unit));
      if (unfit)
        throw unitError(unit, "credentials", `the credential tool "${unfit.name}" must be a #! command.`);
    }
    const parts = [...reached].map(({ tool, source }) => [
      { ...tool, source: undefined },
      source.remote?.commit,
    ]);
    const remote = [...reached].find(({ source }) => source.remote)?.source.label;
    return { ...startOf(first), units: [...reached], json: JSON.stringify(parts), remote };
  }

  async #link(unit: Unit): Promise<void> {
    const follow = async (text: string, field?: LinkField): Promise<Link[]> => {
      try {
        const links = await this.#resolve(text, unit);
        if (links.some((link) => link.args !== undefined && isCalled(link, field))) {
          throw new Error(
            '"with" is only for context, filter and credential tools. Pass a value that the model must not choose in `env` or `inject`',
          );
        }
        // A credential tool need not declare what it is given.
        if (!/credentials$/i.test(field ?? "")) for (const link of links) bind(link, "");
        return links;
      } catch (error) {
        if (error instanceof LlmethodError) throw error;
        throw unitError(unit, field ? `item:${text}` : "instructions", `"${text}": ${messageOf(error)}.`);
      }
    };
    for (const field of linkFields) {
      for (const text of unit.tool[field] ?? []) {
        if (text) (unit.links[field] ??= []).push(...(await follow(text, field)));
      }
    }
    if (unit.body.kind === "forward") [unit.body.link] = await follow(unit.body.to);
  }

  async #resolve(text: string, from: Unit): Promise<Link[]> {
    const neighbours = this.#named.get(from.source);
    // A tool's own name may hold "from", "as" or "with".
    const reference: Reference = neighbours?.has(text.toLowerCase()) ? { target: text } : readReference(text);
    const { target, sub, args } = reference;
    const near = sub === undefined ? neighbours?.get(target.toLowerCase()) : undefined;
    let units = near ? [near] : this.#provide(target);
    if (!units) {
      const inFile = await this.#read(target, from.source);
      units = sub === undefined ? inFile.slice(0, 1) : inFile;
    }
    if (sub !== undefined) units = select(units, sub);
    if (units.length === 0) throw new Error("that file has no tools");
    const alias = args === undefined ? reference.alias : undefined;
    if (alias && units.length > 1) throw new Error('"as" cannot rename several tools');
    const { source } = from;
    return units.map((unit) => ({
      unit,
      alias,
      args,
      name: alias ?? unit.tool.name ?? target,
      from: source,
    }));
  }

  /** A built-in, a tool of the caller's by its name, or all of an object's by the name of its class. */
  #provide(target: string): Unit[] | undefined {
    const unitFor = (key: string | Tool, name: string, body: Body): Unit => {
      if (!this.#provided.has(key))
        this.#provided.set(key, newUnit({ name }, body, { label: name, folder: "" }));
      return this.#provided.get(key)!;
    };
    const wanted = target.toLowerCase();
    if (wanted.startsWith("sys.")) {
      const name = wanted.replace(/\?$/, "");
      if (builtinNames.includes(name)) return [unitFor(name, name, { kind: "builtin", name })];
      if (name === "sys.model.provider.credential") {
        throw new Error("provider tools are not supported. Give the command a key of its own through `env`");
      }
      throw new Error(`there is no such built-in. They are: ${builtinNames.join(", ")}`);
    }
    const sources = [this.options.tools ?? []].flatMap((given) =>
      Symbol.iterator in given ? [...given] : given,
    );
    const all = resolveTools(sources).tools;
    const named =
      all.find(({ name }) => name === target) ?? all.find(({ name }) => name.toLowerCase() === wanted);
    const owners = sources.filter((source) => source.constructor?.name.toLowerCase() === wanted);
    const tools = named ? [named] : resolveTools(owners).tools;
    if (tools.length === 0) return undefined;
    return tools.map((tool) => unitFor(tool, tool.name, { kind: "supplied", tool }));
  }

  async #read(target: string, from: ScriptSource | undefined): Promise<Unit[]> {
    if (/^https?:\/\//i.test(target)) {
      throw new Error("URLs are not supported. Use github.com/OWNER/REPO/PATH, or download the file");
    }
    const github = readGitHubReference(target);
    const remote = github
      ? { ...(await checkOut(github, this.options)), repository: github.repository }
      : from?.remote;
    const path = github ? join(remote!.root, github.path) : resolve(from?.folder ?? ".", target);
    const found = fileAt(remote ? withinRepository(remote.root, path) : path);
    if (!found) {
      const what = from && !github ? "no tool has this name, and there is no" : "there is no";
      throw new Error(
        `${what} file ${github ? target : path}, nor such a folder with an agent.gpt or tool.gpt`,
      );
    }
    const file = remote ? withinRepository(remote.root, found) : found;
    const units = this.#files.get(file) ?? this.#register(unitsInFile(file, remote, !from));
    this.#files.set(file, units);
    return units;
  }

  #register(units: Unit[]): Unit[] {
    const named = new Map(units.map((unit) => [unit.tool.name?.toLowerCase() ?? "", unit]));
    if (units[0]) this.#named.set(units[0].source, named);
    return units;
  }
}

function withinRepository(root: string, path: string): string {
  try {
    return confine([root], path);
  } catch {
    throw new Error(`a remote script cannot refer to ${basename(path)}, which is outside its repository`);
  }
}

function namesOf(units: Unit[]): string {
  return units.flatMap(({ tool }) => tool.name ?? []).join(", ") || "none";
}

function select(units: Unit[], sub: string): Unit[] {
  const patterns = sub.toLowerCase().split("|");
  const found = units.filter(({ tool }) =>
    patterns.some((pattern) => fitsPattern(tool.name?.toLowerCase() ?? "", pattern.trim())),
  );
  if (found.length === 0) throw new Error(`it has no tool "${sub}". Its named tools: ${namesOf(units)}`);
  return found;
}

export function entryOf(units: Unit[], subTool: string | undefined): Unit {
  const entry = subTool
    ? units.find(({ tool }) => tool.name?.toLowerCase() === subTool.toLowerCase())
    : units[0];
  if (entry) return entry;
  const problem = subTool
    ? `the script has no tool "${subTool}". Its named tools: ${namesOf(units)}.`
    : "the script has no tools.";
  throw setupError(problem);
}

/** An entry with agents, and neither body nor context, starts as its first agent. */
function startOf(unit: Unit): Pick<Program, "entry" | "siblings"> {
  const { agents = [] } = unit.links;
  const [agent] = agents;
  const guided = unit.tool.instructions || linksFor(unit, "context").length > 0;
  if (agent && !guided) return { entry: agent.unit, siblings: agents };
  if (unit.body.kind !== "bundle") return { entry: unit };
  if (guided) return { entry: { ...unit, body: { kind: "prompt", text: "" } } };
  const problem = "this tool has no instructions to run. Add some, or choose another with subTool.";
  throw unitError(unit, "name", problem);
}
