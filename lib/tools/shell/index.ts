import { ToolError, type Tool } from "../../index";
import { checkSettings, configured, currentFrame, mergeOptions, optionsOf } from "../../internal";
import { resolve } from "node:path";
import { Keys } from "../keys";
import { minimalEnvironment, runProcess } from "./process";
import type { Environment, ProcessResult, ProcessLimits } from "./process";
import { exists } from "../files/roots";
import { builtInTool, noteIfGarbled, stringParameters } from "../define";
import { rememberFileRead } from "../outbound";

export interface ShellOptions extends ProcessLimits {
  /** Where commands start. Default: the working folder. */
  cwd?: string;
  /** Added to the minimal environment and the run's `env`. */
  env?: Environment;
}

/**
 * The variables for a command. `env` from `configure` takes the place of the process's, and that of each run
 * is added. Of the process's own, a command that is not `trusted` gets only the essentials.
 */
export function commandEnvironment(trusted: boolean): Environment {
  const general = mergeOptions(configured()).env;
  const runs = currentFrame()?.run.lineage.reverse() ?? [];
  const added = runs.map((run) => optionsOf(run).env).filter((env) => env !== general);
  const inherited = general ?? (trusted ? process.env : minimalEnvironment());
  return Object.assign({}, inherited, ...added) as Environment;
}

export function commandFailure({ failure, output }: ProcessResult, keys: Keys): ToolError {
  return new ToolError(keys.hide(`ERROR: the command ${failure}.${output && ` Its output:\n${output}`}`));
}

/** `exec`, which runs a command that the model wrote. Every call needs confirmation. */
export function shell(options: ShellOptions = {}): Tool[] {
  checkSettings("shell", options, ["cwd", "env", "timeoutMs", "maxBytes"]);
  const { cwd = ".", env, ...limits } = options;
  const interpreter = process.platform === "win32" ? ["cmd.exe", "/d", "/s", "/c"] : ["/bin/sh", "-c"];
  const exec = builtInTool<{ command: string; directory?: string }>({
    name: "exec",
    description: `Runs a command with ${interpreter[0]}, and gives its output.`,
    parameters: stringParameters({
      command: "The command line",
      "directory?": "Where to run it. Default: .",
    }),
    confirm: true,
    async run({ command, directory = "" }, { signal }) {
      const folder = resolve(cwd, directory);
      if (!exists(folder)) throw new ToolError(`There is no folder ${directory || cwd}.`);
      const variables = { ...commandEnvironment(false), ...env };
      const settings = { ...limits, cwd: folder, env: variables, signal };
      const finished = await runProcess([...interpreter, command], settings);
      rememberFileRead();
      const keys = new Keys(variables);
      if (finished.failure) throw commandFailure(finished, keys);
      if (!finished.output) return "The command succeeded, with no output.";
      return noteIfGarbled(keys.hide(finished.output), finished.garbled?.output);
    },
  });
  return [exec];
}
