import type { Schema } from "../../index";
import { docComment, EFFECTS_STAND, memberName, TypeScriptWriter } from "../../internal";

const MAX_FAILURES_SHOWN = 5;
const MAX_FAILURE_CHARS = 300;
const MAX_EFFECTS_CHARS = 4_000;

const PURPOSE =
  "Runs JavaScript, and gives what it printed with console.log and the value of its last expression. There are no files, network, timers or modules, and nothing is kept between runs.";
const RECALL = "tools.recall({ handle }) gives the whole text of an earlier result that was cut off.";

/** A tool's description ends with the comments of its result's properties, which its declared type already has. */
const RESULT_NOTES = /(^|\n\n)result[.[][^]*/;

interface Callable {
  definition: { name: string; description?: string; parameters: Schema };
  result: { schema: Schema };
}

/** The sandbox's description for the model, with the tools that its code may call as TypeScript declarations. */
export function describeSandbox(tools: readonly Callable[]): string {
  const recalls = !tools.some(({ definition }) => definition.name === "recall");
  const purpose = recalls ? `${PURPOSE} ${RECALL}` : PURPOSE;
  if (tools.length === 0) return purpose;
  const writer = new TypeScriptWriter();
  const methods = tools.map(({ definition: { name, description, parameters }, result }) => {
    const args = writer.type(parameters);
    const signature = `(${args === "{}" ? "" : `args: ${args}`}): ${writer.type(result.schema)}`;
    return `  ${docComment(description?.replace(RESULT_NOTES, ""))}${memberName(name)}${signature};`;
  });
  return [
    purpose,
    "The code can call these synchronous functions, which throw if they fail. Write JavaScript, without types.",
    ...writer.declarations,
    "declare const tools: {",
    ...methods,
    "};",
  ].join("\n");
}

export interface FailedCall {
  tool: string;
  message: string;
}

/**
 * Lists the tool calls that failed, apart from the one that ended the code. Without this, an empty `catch` or a
 * promise that nothing awaits would let the model believe that they had worked.
 */
export function describeFailures(failures: readonly FailedCall[], error: string | undefined): string {
  const last = failures.at(-1);
  const unreported = last && error?.includes(last.message) ? failures.slice(0, -1) : failures;
  if (unreported.length === 0) return "";
  const distinct = new Set(unreported.map(({ tool, message }) => `tools.${tool}: ${message}`));
  const shown = [...distinct].slice(0, MAX_FAILURES_SHOWN).map((line) => line.slice(0, MAX_FAILURE_CHARS));
  const count = unreported.length === 1 ? "1 tool call" : `${unreported.length} tool calls`;
  return `\n[${count} failed while the code ran:\n${shown.join("\n")}]`;
}

/** Lists the calls that had changed something when the code failed. Otherwise the model would run all of it again. */
export function describeEffects(calls: readonly string[]): string {
  if (calls.length === 0) return "";
  const lines = calls.map((line) => line.slice(0, MAX_FAILURE_CHARS).replace(/[\ud800-\udbff]$/, ""));
  let chars = 0;
  const shown = lines.filter((line) => (chars += line.length) <= MAX_EFFECTS_CHARS);
  // The last one shows how far a loop had got.
  if (shown.length < lines.length - 1)
    shown.push(`… ${lines.length - shown.length - 1} more, and last:`, lines.at(-1)!);
  else if (shown.length < lines.length) shown.push(lines.at(-1)!);
  return `\n[These tool calls had succeeded before the error. ${EFFECTS_STAND}:\n${shown.join("\n")}]`;
}
