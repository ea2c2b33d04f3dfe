// This file runs before every request, so it only decides whether the rest of the folder needs to be loaded.
import { memo } from "../../models/memo";
import type { Middleware, RunContext } from "../../run/middleware";
import type { ToolSet } from "../../tool/toolset";
import { isTooMany } from "./limits";

export interface ToolSearchOption {
  /**
   * Sends only the tools that suit the call, and `find_tools` to get others. By default that happens past 128 tools
   * or about 20,000 tokens of definitions.
   */
  toolSearch?: boolean;
}

const load = (): typeof import("./offer") => require("./offer") as typeof import("./offer");

const isLarge = memo((tools: ToolSet) => isTooMany(tools.definitions));

function searches({ options, conversation: { tools } }: RunContext<ToolSearchOption>): boolean {
  return tools.names.length > 0 && (options.toolSearch ?? isLarge(tools));
}

export const toolSearch: Middleware<ToolSearchOption> = {
  request: (request, next, run) => next(searches(run) ? load().withFewerTools(request, run) : request),
  tools: (run) => (searches(run) ? [load().finderOf(run)] : []),
};
