import { defineTool, ToolError, type Tool } from "../../index";
import {
  callTool,
  checkSettings,
  currentFrame,
  messageOf,
  optionsOf,
  parseObject,
  recallText,
  resolveTools,
  startNested,
  type ActiveRun,
  type ToolOptions,
  type ToolSet,
  type ToolSource,
} from "../../internal";
import { describeFailures, describeSandbox } from "./description";
import { execute, type Execution, type Limits } from "./thread";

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

/** The text goes only to the code, and was reported when its tool ran, so this is no tool call of the run. */
function recall(run: ActiveRun, args: string): string {
  const handle = parseObject(args)?.handle;
  if (typeof handle !== "string")
    return JSON.stringify({ error: 'Call it as tools.recall({ handle: "r2" }).' });
  try {
    return JSON.stringify({ value: recallText(run, handle) });
  } catch (error) {
    return JSON.stringify({ error: messageOf(error) });
  }
}

function perform(run: ActiveRun, code: string, tools: ToolSet, limits: Limits): Promise<Execution> {
  let count = 0;
  return execute({
    ...limits,
    code,
    toolNames: [...new Set([...tools.names, "recall"])],
    signal: run.signal,
    async call(name, args) {
      if (++count > MAX_CALLS)
        return JSON.stringify({ error: `The code may make at most ${MAX_CALLS} tool calls.` });
      if (name === "recall" && !tools.get(name)) return recall(run.parent!, args);
      const id = String(count);
      const { isError, content, json } = await callTool(run, tools, { id, name, arguments: args }, id);
      return JSON.stringify(isError ? { error: content } : { value: json });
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
      const { inject, confirm, prompt, canDecline } = optionsOf(currentFrame()!.run);
      const execution = (await startNested({
        kind: "sandbox",
        name: "sandbox",
        args: { json: { code } },
        layers: [{ inject, confirm, prompt, canDecline }],
        perform: (run) => perform(run, code, tools, { timeoutMs, memoryMb, maxOutputChars }),
      })) as Execution;
      const { output, value = "", error } = execution;
      const failures = describeFailures(execution);
      if (error !== undefined) throw new ToolError(output + error + failures);
      const silent = "The code printed nothing, and its last expression had no value.";
      return ((output + value).trimEnd() || silent) + failures;
    },
  });
}
