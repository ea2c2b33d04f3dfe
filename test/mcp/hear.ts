import { llm, withOptions, type Options, type ToolMessage } from "llmethod";
import type { Connection } from "llmethod/mcp";
import { scripted } from "llmethod/testing";

class Agent {
  @llm()
  async act(): Promise<string> {
    return llm.body();
  }
}

/** What a model hears when it makes these calls. */
export async function hear(
  server: Connection,
  calls: { name: string; args?: object }[],
  options: Options = {},
): Promise<ToolMessage[]> {
  const model = scripted([{ calls }, "done"]);
  await withOptions(new Agent(), { model, tools: [server], ...options }).act();
  return model.requests[1].messages.filter((message) => message.role === "tool");
}
