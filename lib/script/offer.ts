import { ToolError } from "../index";
import {
  currentFrame,
  startNested,
  Tool,
  userArgumentsCodec,
  type ArgumentsCodec,
  type Job,
  type JsonObject,
  type ToolParts,
  type ToolSet,
} from "../internal";
import { noteIfGarbled, stringParameters } from "../tools/define";
import { Keys, withoutSecrets } from "../tools/keys";
import { commandFailure } from "../tools/shell";
import { argumentsOf, DEFAULT_PARAMETER, inputOf } from "./arguments";
import { builtin } from "./builtins";
import { approvalOf, runCommand } from "./command";
import { ScriptToolSet } from "./conversation";
import { distinct, isCommand, linksFor, type Link, type Unit } from "./program";
import { modelFacingName } from "./reference";
import { finishChat, innerJob, type ToolInvocation, type Session } from "./session";

const CHAT_FINISH = "CHAT FINISH: ";

/** The tools that a prompt tool's model may call. */
export function offeredTools(caller: ToolInvocation): ToolSet {
  const { unit, siblings = [] } = caller;
  const own = unit.links.agents ?? [];
  const group = distinct([...own, ...(unit.tool.chat ? siblings : [])]);
  const agents = group.filter((link) => link.unit.tool !== unit.tool && link.unit.body.kind !== "bundle");
  const taken = new Set<string>();
  const tools = distinct([...linksFor(unit, "tools"), ...agents]).map((link) => {
    const isAgent = agents.includes(link);
    const shortName = link.name.replace(/(?<=.)\s*(Agent|Assistant)$/, "");
    let name = nameOf(isAgent ? { ...link, name: shortName } : link);
    while (taken.has(name.toLowerCase())) name = `${name.length < 64 ? name : name.slice(1)}0`;
    taken.add(name.toLowerCase());
    // An agent's siblings are the agents on the list that names it, and never those of an outer list.
    const listed = own.includes(link) ? own : siblings;
    const { parts } = toolFor(link, caller, { purpose: "call", siblings: isAgent ? listed : undefined });
    return new Tool({ ...parts, name });
  });
  return new ScriptToolSet(tools);
}

function nameOf({ unit, name, alias }: Link): string {
  return unit.body.kind === "supplied" && !alias ? unit.body.tool.name : modelFacingName(name);
}

interface Use extends Pick<ToolInvocation, "purpose" | "siblings" | "granted"> {
  /** Set when the script, and no model, makes the call. */
  input?: string;
}

/** Makes a `Tool`, which the run loop can call, of a script's tool. */
export function toolFor(link: Link, caller: ToolInvocation, { input, ...use }: Use): Tool {
  const { unit } = link;
  const { session, env } = caller;
  if (unit.body.kind === "builtin")
    return hidingCredentials(session, builtin(unit.body.name, link.from, caller).parts);
  if (unit.body.kind === "supplied") return hidingCredentials(session, unit.body.tool.parts);

  const invocation = { session, unit, env, ...use };
  const name = nameOf(link);
  const roles = ["inputFilters", "credentials", "context", "outputFilters"] as const;
  const isBare = roles.every((role) => linksFor(unit, role).length === 0);
  if (isBare && isCommand(unit)) return new Tool({ ...commandTool(invocation, input).parts, name });
  const parts = { name, description: unit.tool.description, arguments: argumentsCodecOf(unit, input) };
  return subAgent(parts, (args) => {
    const text = inputFrom(args, input);
    return innerJob(name, text, (run) => session.invoke(run, invocation, text));
  });
}

/** A tool that does nothing but start a job, which may therefore pause. */
export function subAgent(parts: Omit<ToolParts, "run">, jobFor: (args: JsonObject) => Job): Tool {
  return new Tool({
    ...parts,
    delegate: (job) => job.kind === "script",
    run: ([args]) => startNested(jobFor(args as JsonObject)),
  });
}

/** Runs the command of a `#!` tool, without its filters, credentials and context. */
export function commandTool(
  invocation: ToolInvocation,
  input?: string,
  onOutput?: (stdout: string) => void,
): Tool {
  const { unit, session, granted = [] } = invocation;
  // Plain text goes by the name `input`.
  const withInput = input === undefined ? invocation : { ...invocation, granted: [...granted, "input"] };
  return hidingCredentials(session, {
    name: modelFacingName(unit.tool.name ?? "command"),
    description: unit.tool.description,
    arguments: argumentsCodecOf(unit, input),
    ...approvalOf(invocation),
    async run([args], { signal }) {
      const finished = await runCommand(withInput, inputFrom(args as JsonObject, input), signal);
      const keys = new Keys(invocation.env);
      if (finished.failure) throw commandFailure(finished, keys);
      const garbled = finished.garbled?.stdout;
      // A model can be told that text is garbled, but the program that ran the script would take it as it is.
      if (garbled && (invocation.purpose === "entry" || invocation.purpose === "support"))
        throw new ToolError(
          "The command ran, but what it printed is not UTF-8 text. Convert it, as with iconv.",
        );
      const ends = finished.stdout.startsWith(CHAT_FINISH);
      const output = ends ? finished.stdout.slice(CHAT_FINISH.length).trim() : finished.stdout;
      if (ends) finishChat(currentFrame()!.run, session, withoutSecrets(keys.hide(output), session.hidden));
      onOutput?.(output);
      return noteIfGarbled(keys.hide(output), garbled);
    },
  });
}

/** A model is held to the declared parameters. The script's own calls are not. */
export function argumentsCodecOf(
  { tool, body }: Pick<Unit, "tool" | "body">,
  input?: string,
): ArgumentsCodec {
  if (input !== undefined) return userArgumentsCodec({ type: "object" });
  const declared = Object.entries(tool.arguments?.properties ?? {});
  const parameters = declared.map(([name, { description }]) => [`${name}?`, description]);
  if (declared.length === 0 && body.kind === "prompt")
    parameters.push([`${DEFAULT_PARAMETER}?`, "What to tell the tool"]);
  return userArgumentsCodec(stringParameters(Object.fromEntries(parameters) as Record<string, string>));
}

/** The script's own input goes on as it was written, unless a person has edited the arguments. */
function inputFrom(args: JsonObject, given: string | undefined): string {
  const isUnchanged = given !== undefined && JSON.stringify(args) === JSON.stringify(argumentsOf(given));
  return isUnchanged ? given : inputOf(args);
}

/** Takes credentials out of a result, so that they reach no model, state or chat. */
function hidingCredentials({ hidden }: Session, parts: ToolParts): Tool {
  return new Tool({
    ...parts,
    async run(args, context) {
      try {
        const output = await parts.run(args, context);
        return typeof output === "string" ? withoutSecrets(output, hidden) : output;
      } catch (error) {
        throw error instanceof ToolError ? new ToolError(withoutSecrets(error.message, hidden)) : error;
      }
    },
  });
}
