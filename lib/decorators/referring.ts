import { wholeEarlier } from "../middleware/timeline";
import type { ReferringCall, References } from "../references";
import type { ActiveRun } from "../run/context";
import { ownObjects } from "../own-objects";
import type { State } from "../run/state";
import type { Signature } from "../schema/signature";
import type { Tool } from "../tool/tool";
import { ToolSet } from "../tool/toolset";
import { compiled } from "./compiled";

const MEMORY = "llmethod.references";
const ARGUMENTS = "arguments";

type MethodCall = Pick<ReferringCall, "signature" | "args" | "encoded">;

/** The handles and quotations of a call, if its result or one of its tools has a type parameter, `Ref` or `Quote`. */
export function referencesFor(
  call: MethodCall,
  tools: readonly Tool[],
  messages: ReferringCall["messages"],
  run?: ActiveRun,
): References | undefined {
  if (!call.signature?.refers?.result && !tools.some(({ parts }) => parts.refers)) return undefined;
  const { References, newMemory } = require("../references") as typeof import("../references");
  const memory = run ? (run.liveState.memory[MEMORY] ??= newMemory(wholeEarlier(run))) : newMemory();
  const ownValues = run && keepOwnValues(run);
  return new References({ ...call, tools, messages, memory: memory as ReferringCall["memory"], ownValues });
}

/** Keeps a run's arguments and its tools' records with the outermost state, which is the one that is resumed. */
function keepOwnValues({ root, liveState: { id }, job }: ActiveRun): ReferringCall["ownValues"] {
  const objects = ownObjects.get(root.liveState) ?? new Map<string, unknown>();
  ownObjects.set(root.liveState, objects);
  objects.set(`${id} ${ARGUMENTS}`, job.input?.values);
  return {
    get: (handle) => objects.get(`${id} ${handle}`),
    set: (handle, value) => void objects.set(`${id} ${handle}`, value),
  };
}

/** The caller's own arguments of a saved call, if its state has stayed in this process and they have not changed. */
export function ownArguments(state: State, signature: Signature): unknown[] | undefined {
  const args = ownObjects.get(state)?.get(`${state.id} ${ARGUMENTS}`) as unknown[] | undefined;
  const encoded = args && compiled(signature).callArguments.encode(args);
  return encoded?.ok && JSON.stringify(encoded.value.json) === JSON.stringify(state.args.json)
    ? args
    : undefined;
}

/** `referencesFor` a run, and the run's tools as they are to be offered. */
export function referencesOf(
  run: ActiveRun,
  call: MethodCall,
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
