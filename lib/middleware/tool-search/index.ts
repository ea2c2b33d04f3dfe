// This file runs before every request, so it only decides whether the rest of the folder needs to be loaded.
import { memo } from "../../memo";
import type { Middleware, Request, RunContext } from "../../run/middleware";
import type { ToolSet } from "../../tool/toolset";
import { CHANGED, isTooMany, MAX_TOOLS } from "./limits";

export interface ToolSearchOption {
  /**
   * Sends only the tools that suit the call, and `find_tools` to get others. By default that happens past 128 tools
   * or about 20,000 tokens of definitions.
   */
  toolSearch?: boolean;
}

const load = (): typeof import("./offer") => require("./offer") as typeof import("./offer");

const isLarge = memo((tools: ToolSet) => isTooMany(tools.definitions));

type ToolSearchRun = RunContext<ToolSearchOption>;

const hasBegun = ({ liveState }: ToolSearchRun): boolean => liveState.memory[CHANGED] !== undefined;

/** The request's tools count, and not only the run's own, since middleware adds some, such as `recall`. */
function searches(request: Request, run: ToolSearchRun): boolean {
  const { tools } = run.conversation;
  if (tools.names.length === 0) return false;
  return run.options.toolSearch ?? (request.tools.length > MAX_TOOLS || isLarge(tools) || hasBegun(run));
}

/** The tools that will be left in this request. Compaction comes first, and measures only these. */
export function toolsToSend(request: Request, run: ToolSearchRun): Request["tools"] {
  return searches(request, run) ? load().fewerTools(request, run) : request.tools;
}

/** Of a large set of tools, sends only those that suit the call, and a tool that finds more. */
export const toolSearch: Middleware<ToolSearchOption> = {
  request: (request, next, run) =>
    next(searches(request, run) ? load().withFewerTools(request, run) : request),
  tools: (run) => (hasBegun(run) ? [load().finderOf(run)] : []),
};

/** Stands inside the user's middleware, and makes room if the tools which that has added are too many. */
export const toolLimit: Middleware<ToolSearchOption> = {
  request(request, next, run) {
    if (request.tools.length <= MAX_TOOLS || !searches(request, run)) return next(request);
    const fewer = load().withFewerTools(request, run);
    // The next list will be made before that middleware adds its own, so it may be in another order than this one.
    run.liveState.memory[CHANGED] = run.liveState.messages.length + 1;
    return next(fewer);
  },
};
