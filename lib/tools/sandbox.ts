import { resolveTools } from "../decorators";
import { ToolError } from "../errors";
import { currentFrame } from "../run/ambient";
import { callToolForValue } from "../run/calls";
import type { ToolSource } from "../run/options";
import { startJob } from "../run/run";
import type { Scope } from "../run/scope";
import { defineTool, type Tool, type ToolOptions } from "../run/tool";
import type { ToolSet } from "../run/toolset";
import { describeFailures, describeSandbox } from "./sandbox-text";
import { execute, type Execution, type Limits } from "./sandbox-thread";
import { checkSettings } from "../settings";

const MAX_CALLS = 1_000;

export interface SandboxOptions extends Pick<ToolOptions<[args: { code: string }]>, "name" | "confirm"> {
  /** What the code may call, as `tools.NAME(args)`, through the same checks and confirmation as the model. */
  tools?: Iterable<ToolSource> & object;
  /** The code's own running time; time in tools does not count. Default 5,000. */
  timeoutMs?: number;
  /** Default 64. */
  memoryMb?: number;
  /** What the code prints and returns. Default 20,000. */
  maxOutputChars?: number;
}

function perform(scope: Scope, code: string, tools: ToolSet, limits: Limits): Promise<Execution> {
  let count = 0;
  return execute({
    ...limits,
    code,
    toolNames: tools.tools.map(({ name }) => name),
    signal: scope.lifetime.signal,
    async call(name, args) {
      if (++count > MAX_CALLS)
        return JSON.stringify({ error: `The code may make at most ${MAX_CALLS} tool calls.` });
      const id = String(count);
      return JSON.stringify(await callToolForValue(scope, tools, { id, name, arguments: args }, id));
    },
  });
}

/** A tool with which the model writes JavaScript and runs it in QuickJS, with no access to the host. */
export function sandbox(options: SandboxOptions = {}): Tool {
  checkSettings("sandbox", options, ["name", "confirm", "tools", "timeoutMs", "memoryMb", "maxOutputChars"]);
  const { tools: sources = [], timeoutMs = 5_000, memoryMb = 64, maxOutputChars = 20_000, ...rest } = options;
  const tools = resolveTools(sources);
  return defineTool<{ code: string }>({
    name: "javascript",
    description: describeSandbox(tools.tools),
    ...rest,
    parameters: {
      type: "object",
      properties: { code: { type: "string" } },
      required: ["code"],
      additionalProperties: false,
    },
    async run({ code }) {
      // The code's calls stand in for the model's own, so they get the same options.
      const { inject, confirm, prompt, canDecline } = currentFrame()?.scope.options ?? {};
      const execution = (await startJob({
        kind: "sandbox",
        name: "sandbox",
        signature: "",
        args: { json: { code } },
        layers: [{ inject, confirm, prompt, canDecline }],
        perform: (scope) => perform(scope, code, tools, { timeoutMs, memoryMb, maxOutputChars }),
      })) as Execution;
      const { output, value = "", error } = execution;
      const failures = describeFailures(execution);
      if (error !== undefined) throw new ToolError(output + error + failures);
      const silent = "The code printed nothing, and its last expression had no value.";
      return ((output + value).trimEnd() || silent) + failures;
    },
  });
}
