import { basename, dirname, resolve } from "node:path";
import type { Options, Run, Tool } from "../index";
import { checkOptions, checkSettings, failedJob, refuse, revivers, startRun, type Job } from "../internal";
import { requestRules } from "../tools/http";
import { inputOf } from "./arguments";
import { unitsDefinedBy, type ScriptDefinition } from "./definition";
import { setupError } from "./errors";
import { scriptJob, type ScriptRequest } from "./job";
import { entryOf } from "./load";
import { argumentsCodecOf, subAgent } from "./offer";
import { pathOf } from "./parse";
import type { Unit } from "./program";
import { modelFacingName } from "./reference";
import type { ScriptSettings } from "./session";
import { fileAt, unitsInFile } from "./source";

/** `model` is the default for tools without a `Model` line, and `tools` are what the script may name. */
export interface ScriptOptions extends Omit<Options, "returns">, ScriptSettings {}

export interface ScriptToolOptions extends Omit<ScriptOptions, "input" | "chat"> {
  /** Default: those of the script's entry. */
  name?: string;
  description?: string;
}

/** Runs a `.gpt` file, a folder's `agent.gpt` or `tool.gpt`, or `github.com/OWNER/REPO[/PATH][@REF]`. */
export function runScript(path: string | URL, options: ScriptOptions = {}): Run<string> {
  return start("runScript", options, (request, layers) =>
    scriptJob({ ...request, path: locate(path) }, undefined, layers),
  );
}

/** Runs tools that are written in code. The first is the entry, and only it may be unnamed. */
export function evaluate(tools: ScriptDefinition, options: ScriptOptions = {}): Run<string> {
  return start("evaluate", options, (request, layers) => scriptJob(request, tools, layers));
}

/** A script as a tool for any `@llm` method or `task`. A string is a path, as for `runScript`. */
export function scriptTool(
  script: string | URL | Exclude<ScriptDefinition, string>,
  options: ScriptToolOptions = {},
): Tool {
  const { name, description, ...rest } = options;
  const { request, layers } = splitOptions(rest, "scriptTool");
  const isPath = typeof script === "string" || "href" in script;
  const path = isPath ? locate(script as string | URL) : undefined;
  const definition = isPath ? undefined : (script as ScriptDefinition);
  const entry = path
    ? entryAt(path, request.subTool)
    : entryOf(unitsDefinedBy(definition!, request.cwd), request.subTool);
  const ownName = entry.tool.name ?? (path ? `${basename(dirname(path))}/${basename(path)}` : "script");
  const parts = {
    name: name ?? modelFacingName(ownName),
    description: description ?? entry.tool.description,
    arguments: argumentsCodecOf(entry),
  };
  return subAgent(parts, (args) => scriptJob({ ...request, path, input: inputOf(args) }, definition, layers));
}

function entryAt(path: string, subTool: string | undefined): Pick<Unit, "tool" | "body"> {
  // It is not fetched until it is called, so it takes plain text.
  if (path.startsWith("github.com/")) return { tool: {}, body: { kind: "prompt", text: "" } };
  return entryOf(unitsInFile(fileAt(path) ?? path, undefined, true), subTool);
}

/** Bad arguments fail the run and are not thrown, since the run is where the caller looks for errors. */
function start(
  name: string,
  options: ScriptOptions,
  jobFor: (request: ScriptRequest, layers: Options[]) => Job,
): Run<string> {
  try {
    const { request, layers } = splitOptions(options, name);
    return startRun(jobFor(request, layers));
  } catch (error) {
    return startRun(failedJob(name, error));
  }
}

function locate(path: string | URL): string {
  const text = typeof path === "string" ? path : path?.href;
  if (!text) throw setupError("give a path or a file URL. To run tools written in code, use evaluate.");
  return /^(github\.com\/|https?:)/.test(text) ? text : resolve(pathOf(text));
}

/** Separates a script's own settings from the options that any run takes. */
function splitOptions(options: ScriptOptions, place: string): { request: ScriptRequest; layers: Options[] } {
  const { input, subTool, workspace, cwd = ".", confirmAll, commands, http, ...general } = options;
  for (const [key, value] of Object.entries({ subTool, workspace, cwd })) {
    if (value !== undefined && typeof value !== "string")
      refuse(place, `the option "${key}" must be a string.`);
  }
  if ("returns" in general)
    refuse(place, 'a script returns text, so it takes no "returns". Use "JSON Response" and "check".');
  checkSettings(`${place}: commands`, commands ?? {}, ["timeoutMs", "maxBytes"]);
  if (http) requestRules(http);
  const folders = { workspace: workspace && resolve(workspace), cwd: resolve(cwd) };
  const request = { input, subTool, ...folders, confirmAll, commands, http };
  return { request, layers: [checkOptions(general, place)] };
}

revivers.set("script", (target, state, layers) => {
  const request = state.args.json as unknown as ScriptRequest;
  if (!request.path && !target)
    throw setupError(
      "state holds no code, so pass the tools that you gave to evaluate as the first argument.",
    );
  return scriptJob(request, (target ?? undefined) as ScriptDefinition | undefined, layers);
});
