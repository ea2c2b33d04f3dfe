import type { Schema } from "../../schema/types";
import { memo } from "../../memo";
import type { HostedTool, ModelRequest, ToolDefinition } from "../../models/model";
import { placeResult, type Target } from "../http/api";
import { looseParameters } from "../http/loose";
import { reusable, reusableGroup } from "../http/serialise";
import { rooted, strictForOpenAI } from "../http/strict";

/** Where one of OpenAI's two APIs puts the same facts. */
interface Layout {
  tool(definition: ToolDefinition & { strict?: boolean }): object;
  hostedTool(tool: HostedTool): object;
  format(format: { name: string; strict?: boolean; schema: Schema }): object;
}

interface Schemas {
  tools(tools: readonly ToolDefinition[]): object[];
  write(
    request: ModelRequest,
    target: Target,
  ): { system: string; tools?: object[]; format?: object; unconstrained: boolean };
}

/** Converts tools and result schemas, once each. `strict` is explicit where it may be: the APIs' defaults differ. */
export function openaiSchemas(layout: Layout): Schemas {
  const [preferred, loose, unlabelled] = [true, false, undefined].map((strict) => converter(layout, strict));
  return {
    tools: preferred!.tools,
    write(request, target) {
      const { quirks } = target;
      const chosen = quirks.has("no-strict-field") ? unlabelled : quirks.has("no-strict") ? loose : preferred;
      const result = request.result && chosen!.format(request.result);
      const { system, send, unconstrained } = placeResult(request, target, result?.schema);
      return {
        system,
        tools: request.tools.length > 0 ? chosen!.tools(request.tools) : undefined,
        format: send ? result?.format : undefined,
        unconstrained,
      };
    },
  };
}

/** @param mode True to be strict where that is exact, false never to be, and undefined to leave the field out. */
function converter(
  layout: Layout,
  mode: boolean | undefined,
): { tools: Schemas["tools"]; format(result: Schema): { schema: Schema; format: object } } {
  const choose = (
    schema: Schema,
    loosen: (schema: Schema) => Schema,
  ): { strict?: boolean; schema: Schema } => {
    const exact = mode ? strictForOpenAI(schema) : undefined;
    return { strict: mode && exact !== undefined, schema: exact?.schema ?? loosen(schema) };
  };
  const tool = memo(({ name, description, parameters, hosted }: ToolDefinition) => {
    if (hosted) return layout.hostedTool(hosted);
    const { strict, schema } = choose(parameters, looseParameters);
    return reusable(layout.tool({ name, description, parameters: schema, strict }));
  });
  return {
    tools: memo((tools) => reusableGroup(tools.map(tool))),
    format: memo((result) => {
      const chosen = choose(result, rooted);
      return { schema: chosen.schema, format: reusable(layout.format({ name: "result", ...chosen })) };
    }),
  };
}
