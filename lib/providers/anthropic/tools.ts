import { memo } from "../../memo";
import type { HostedTool, ToolDefinition } from "../../models/model";
import type { Target } from "../http/api";
import { looseParameters } from "../http/loose";
import { reusable } from "../http/serialise";
import { strictForAnthropic, type Strict } from "../http/strict";

/** For all the strict schemas of one request together. */
const STRICT_BUDGET = { tools: 20, optionals: 24, unions: 16 };

const looseTool = memo(({ name, description, parameters }: ToolDefinition) =>
  reusable({ name, description, input_schema: looseParameters(parameters), strict: false }),
);

const strictTool = memo(({ name, description, parameters }: ToolDefinition) =>
  reusable({ name, description, input_schema: strictForAnthropic(parameters)?.schema, strict: true }),
);

/** `direct` keeps the search out of a code container, which not every model has. */
function hostedTool({ allowedDomains, maxUses }: HostedTool): object {
  return {
    type: "web_search_20260318",
    name: "web_search",
    allowed_callers: ["direct"],
    allowed_domains: allowedDomains,
    max_uses: maxUses,
  };
}

/** Makes as many tools strict as the budget allows. The result has first call on it, and then the tools in order. */
export function toolsFor(
  tools: readonly ToolDefinition[],
  result: Strict | undefined,
  quirks?: Target["quirks"],
): object[] {
  const spent = { tools: 0, optionals: result?.optionals ?? 0, unions: result?.unions ?? 0 };
  const maxStrict = quirks?.has("no-strict") ? 0 : STRICT_BUDGET.tools;
  return tools.map((tool) => {
    if (tool.hosted) return hostedTool(tool.hosted);
    if (quirks?.has("no-strict-field")) return { ...looseTool(tool), strict: undefined };
    const strict = spent.tools < maxStrict ? strictForAnthropic(tool.parameters) : undefined;
    if (!strict) return looseTool(tool);
    const [optionals, unions] = [spent.optionals + strict.optionals, spent.unions + strict.unions];
    if (optionals > STRICT_BUDGET.optionals || unions > STRICT_BUDGET.unions) return looseTool(tool);
    Object.assign(spent, { tools: spent.tools + 1, optionals, unions });
    return strictTool(tool);
  });
}
