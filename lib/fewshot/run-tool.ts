import { unwrap } from "../options/with-options";
import { LlmethodError, PausedError } from "../errors";
import type { ToolMessage } from "../models/model";
import { callTool } from "../run/calls";
import { startJob } from "../start";
import { Tool } from "../tool/tool";
import { ToolSet } from "../tool/toolset";
import { stringifyInOrder } from "../schema/key-order";
import type { Json } from "../schema/types";

/** Runs one call as a model's call would run: with `confirm`, `inject`, time limits and `ToolError`. */
export async function runTool(
  target: object,
  tool: Tool,
  args: Json,
  place: string,
): Promise<{ heard: ToolMessage; value: unknown }> {
  const receiver = unwrap(target);
  const { instance, layers } = receiver;
  const call = { id: "example", name: tool.name, arguments: stringifyInOrder(args) };
  let value: unknown;
  const watched = new Tool({
    ...tool.parts,
    run: async (...given) => (value = await (tool.parts.refers ?? tool.parts).run(...given)),
  });
  try {
    const heard = (await startJob(
      {
        kind: "example",
        name: place,
        owner: instance,
        args: { json: args },
        layers,
        perform: (run) => callTool(run, new ToolSet([watched]), call, "0"),
      },
      receiver,
    )) as ToolMessage;
    return { heard, value };
  } catch (error) {
    if (!(error instanceof PausedError)) throw error;
    throw new LlmethodError(
      "setup",
      `${place}: the tool needs a person. Use toolResult, which runs nothing, or build the FewShot on a withOptions view that has a "confirm" or "prompt" handler.`,
    );
  }
}
