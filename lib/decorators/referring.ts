import { wholeEarlier } from "../middleware/timeline";
import type { ReferringCall, References } from "../references";
import type { ActiveRun } from "../run/context";
import type { Tool } from "../tool/tool";
import { ToolSet } from "../tool/toolset";

const MEMORY = "llmethod.references";

type Call = Pick<ReferringCall, "signature" | "args" | "encoded">;

/** The handles and quotations of a call, if its result or one of its tools has a type parameter, `Ref` or `Quote`. */
export function referencesFor(
  call: Call,
  tools: readonly Tool[],
  messages: ReferringCall["messages"],
  run?: ActiveRun,
): References | undefined {
  if (!call.signature?.refers?.result && !tools.some(({ parts }) => parts.refers)) return undefined;
  const { References, newMemory } = require("../references") as typeof import("../references");
  const memory = run ? (run.liveState.memory[MEMORY] ??= newMemory(wholeEarlier(run))) : newMemory();
  return new References({ ...call, tools, messages, memory: memory as ReferringCall["memory"] });
}

/** The same for a run, with its tools as they are to be offered. */
export function referencesOf(
  run: ActiveRun,
  call: Call,
  tools: ToolSet,
): { references?: References; tools: ToolSet } {
  const references = referencesFor(
    call,
    tools.tools,
    () => run.liveState.messages.slice(run.liveState.start),
    run,
  );
  return {
    references,
    tools: references ? new ToolSet(tools.tools.map((tool) => references.tool(tool))) : tools,
  };
}
