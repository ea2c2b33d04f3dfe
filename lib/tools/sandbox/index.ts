import { ToolError, type Tool } from "../../index";
import {
  callTool,
  checkSettings,
  currentFrame,
  messageOf,
  optionsOf,
  parseObject,
  recallText,
  resolveTools,
  secretsOf,
  startNested,
  type ActiveRun,
  type ToolOptions,
  type ToolSet,
  type ToolSource,
} from "../../internal";
import { builtInTool, stringParameters } from "../define";
import { describeEffects, describeFailures, describeSandbox, type FailedCall } from "./description";
import { execute, type Limits } from "./thread";

const MAX_CALLS = 1_000;
const NO_OUTPUT = "The code printed nothing, and its last expression had no value.";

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

interface Outcome {
  text: string;
  isError: boolean;
}

/** What the code gets from one call of `tools.NAME`. */
type Answer = { value: unknown } | { error: string };

/** The text goes only to the code, and was reported when its tool ran, so this is no tool call of the run. */
function recall(run: ActiveRun, args: string): Answer {
  const handle = parseObject(args)?.handle;
  if (typeof handle !== "string") return { error: 'Call it as tools.recall({ handle: "r2" }).' };
  try {
    return { value: recallText(run, handle) };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

/** Runs the code, and gives what the model is told. */
async function runCode(run: ActiveRun, code: string, tools: ToolSet, limits: Limits): Promise<Outcome> {
  const failedCalls: FailedCall[] = [];
  const effects: string[] = [];
  let count = 0;
  const answerTo = async (name: string, args: string): Promise<Answer> => {
    if (++count > MAX_CALLS) return { error: `The code may make at most ${MAX_CALLS} tool calls.` };
    if (name === "recall" && !tools.get(name)) return recall(run.parent!, args);
    const id = String(count);
    const { isError, content, json } = await callTool(run, tools, { id, name, arguments: args }, id);
    if (!isError && !tools.get(name)?.parts.readOnly)
      effects.push(secretsOf(run).redact(`tools.${name}(${args}) gave: ${content}`));
    return isError ? { error: content } : { value: json };
  };
  const execution = await execute({
    ...limits,
    code,
    toolNames: [...new Set([...tools.names, "recall"])],
    signal: run.signal,
    async call(tool, args) {
      const answer = await answerTo(tool, args);
      if ("error" in answer) failedCalls.push({ tool, message: answer.error });
      return JSON.stringify(answer);
    },
  });
  const { output, value = "", error } = execution;
  const text =
    error === undefined ? (output + value).trimEnd() || NO_OUTPUT : output + error + describeEffects(effects);
  return { text: text + describeFailures(failedCalls, error), isError: error !== undefined };
}

/** A tool with which the model writes JavaScript and runs it in QuickJS, with no access to the host. */
export function sandbox(options: SandboxOptions = {}): Tool {
  checkSettings("sandbox", options, ["name", "confirm", "tools", "timeoutMs", "memoryMb", "maxOutputChars"]);
  const { tools: sources = [], timeoutMs = 5_000, memoryMb = 64, maxOutputChars = 20_000, ...rest } = options;
  const tools = resolveTools(sources);
  return builtInTool<{ code: string }>({
    name: "javascript",
    description: describeSandbox(tools.tools),
    ...rest,
    parameters: stringParameters({ code: "" }),
    async run({ code }) {
      // The code's calls stand in for the model's own, so they get the same options.
      const { inject, confirm, prompt, canDecline } = optionsOf(currentFrame()!.run);
      const { text, isError } = (await startNested({
        kind: "sandbox",
        name: "sandbox",
        args: { json: { code } },
        layers: [{ inject, confirm, prompt, canDecline }],
        perform: (run) => runCode(run, code, tools, { timeoutMs, memoryMb, maxOutputChars }),
      })) as Outcome;
      if (isError) throw new ToolError(text);
      return text;
    },
  });
}
