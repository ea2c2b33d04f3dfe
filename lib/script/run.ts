import { basename, dirname, resolve } from "node:path";
import { LlmethodError, type Options, type Run, type Tool } from "../index";
import { checkOptions, checkSettings, failedJob, revivers, startRun } from "../internal";
import { requestRules } from "../tools/http";
import { inputOf } from "./arguments";
import { unitsDefinedBy, type ScriptDefinition } from "./definition";
import { scriptJob, type Order } from "./job";
import { entryOf } from "./load";
import { parametersOf, subAgent } from "./offer";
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
  return start("runScript", () => {
    const { order, layers } = split(options, "runScript");
    return startRun(scriptJob({ ...order, path: locate(path) }, undefined, layers));
  });
}

/** Runs tools that are written in code. The first is the entry, and only it may be unnamed. */
export function evaluate(tools: ScriptDefinition, options: ScriptOptions = {}): Run<string> {
  return start("evaluate", () => {
    const { order, layers } = split(options, "evaluate");
    return startRun(scriptJob(order, tools, layers));
  });
}

/** A script as a tool for any `@llm` method or `task`. A string is a path, as for `runScript`. */
export function scriptTool(
  script: string | URL | Exclude<ScriptDefinition, string>,
  options: ScriptToolOptions = {},
): Tool {
  const { name, description, ...rest } = options;
  const { order, layers } = split(rest, "scriptTool");
  const isPath = typeof script === "string" || "href" in script;
  const path = isPath ? locate(script as string | URL) : undefined;
  const definition = isPath ? undefined : (script as ScriptDefinition);
  const entry = path
    ? entryAt(path, order.subTool)
    : entryOf(unitsDefinedBy(definition!, order.cwd), order.subTool);
  return subAgent(
    {
      name:
        name ??
        modelFacingName(
          entry.tool.name ?? (path ? `${basename(dirname(path))}/${basename(path)}` : "script"),
        ),
      description: description ?? entry.tool.description,
      arguments: parametersOf(entry),
    },
    (args) => scriptJob({ ...order, path, input: inputOf(args) }, definition, layers),
  );
}

function entryAt(path: string, subTool: string | undefined): Pick<Unit, "tool" | "body"> {
  // It is not fetched until it is called, so it takes plain text.
  if (path.startsWith("github.com/")) return { tool: {}, body: { kind: "prompt", text: "" } };
  return entryOf(unitsInFile(fileAt(path) ?? path, undefined, true), subTool);
}

/** What is wrong with the arguments is the run's failure, where the caller looks for errors. */
function start(name: string, begin: () => Run<string>): Run<string> {
  try {
    return begin();
  } catch (error) {
    return startRun(failedJob(name, error));
  }
}

function locate(path: string | URL): string {
  const text = typeof path === "string" ? path : path?.href;
  if (!text)
    throw new LlmethodError(
      "setup",
      "give a path or a file URL. To run tools written in code, use evaluate.",
    );
  return /^(github\.com\/|https?:)/.test(text) ? text : resolve(pathOf(text));
}

function split(options: ScriptOptions, place: string): { order: Order; layers: Options[] } {
  const { input, subTool, workspace, cwd = ".", confirmAll, commands, http, ...general } = options;
  const fault = (problem: string): LlmethodError => new LlmethodError("setup", `${place}: ${problem}.`);
  for (const [key, value] of Object.entries({ subTool, workspace, cwd })) {
    if (value !== undefined && typeof value !== "string") throw fault(`the option "${key}" must be a string`);
  }
  if ("returns" in general)
    throw fault('a script returns text, so it takes no "returns". Use "JSON Response" and "check"');
  checkSettings(`${place}: commands`, commands ?? {}, ["timeoutMs", "maxBytes"]);
  if (http) requestRules(http);
  return {
    order: {
      input,
      subTool,
      workspace: workspace && resolve(workspace),
      cwd: resolve(cwd),
      confirmAll,
      commands,
      http,
    },
    layers: [checkOptions(general, place)],
  };
}

revivers.set("script", (target, state, layers) => {
  const order = state.args.json as unknown as Order;
  if (!order.path && !target) {
    throw new LlmethodError(
      "setup",
      "state holds no code, so pass the tools that you gave to evaluate as the first argument.",
    );
  }
  return scriptJob(order, (target ?? undefined) as ScriptDefinition | undefined, layers);
});
