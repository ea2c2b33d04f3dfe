import type { Schema } from "../../schema/types";
import { memo } from "../../models/memo";
import type { ModelRequest, ToolDefinition } from "../../models/model";
import { jsonArray, placeResult, type Target } from "../http/api";
import { looseParameters } from "../http/loose";
import { rooted, strictForOpenAI } from "../http/strict";

/** Where one of OpenAI's two APIs puts the same facts. */
interface Layout {
  tool(definition: ToolDefinition & { strict: boolean }): object;
  format(format: { name: string; strict: boolean; schema: Schema }): object;
}

interface Schemas {
  tools(tools: readonly ToolDefinition[]): string;
  write(
    request: ModelRequest,
    target: Target,
  ): { system: string; tools?: string; format?: string; unconstrained: boolean };
}

/** Serialises tools and result schemas, once each. `strict` is always explicit: the APIs' defaults differ. */
export function openaiSchemas(layout: Layout): Schemas {
  const [preferred, loose] = [serialiser(layout, true), serialiser(layout, false)];
  return {
    tools: preferred.tools,
    write(request, target) {
      const { tools, format } = target.concessions.includes("no-strict") ? loose : preferred;
      const result = request.result && format(request.result);
      const { system, send, unconstrained } = placeResult(request, target, result?.schema);
      return {
        system,
        tools: request.tools.length > 0 ? tools(request.tools) : undefined,
        format: send ? result?.json : undefined,
        unconstrained,
      };
    },
  };
}

function serialiser(
  layout: Layout,
  tryStrict: boolean,
): { tools: Schemas["tools"]; format(result: Schema): { schema: Schema; json: string } } {
  const choose = (
    schema: Schema,
    loosen: (schema: Schema) => Schema,
  ): { strict: boolean; schema: Schema } => {
    const strict = tryStrict ? strictForOpenAI(schema) : undefined;
    return { strict: strict !== undefined, schema: strict?.schema ?? loosen(schema) };
  };
  const tool = memo(({ name, description, parameters }: ToolDefinition) => {
    const { strict, schema } = choose(parameters, looseParameters);
    return JSON.stringify(layout.tool({ name, description, parameters: schema, strict }));
  });
  return {
    tools: memo((tools) => jsonArray(tools.map(tool))),
    format: memo((result) => {
      const chosen = choose(result, rooted);
      return { schema: chosen.schema, json: JSON.stringify(layout.format({ name: "result", ...chosen })) };
    }),
  };
}
