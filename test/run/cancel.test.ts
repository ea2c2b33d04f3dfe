import { llm, tool, withOptions, type Model, type Options } from "llmethod";
import { scripted } from "llmethod/testing";
import { call, failure, never, tick } from "../support/runs";

class Desk {
  @tool()
  async ask(): Promise<string> {
    return this.inner();
  }
  @tool()
  forget(): void {
    this.roundabout().catch(() => undefined);
  }
  @llm({ tools: [] })
  async inner(): Promise<string> {}
  @llm({ tools: [], system: () => tick(20).then(() => "Go.") })
  async roundabout(): Promise<string> {}
  @llm()
  async outer(): Promise<string> {}
}

const refuseText: Options["onEvent"] = ({ type }) => {
  if (type === "text") throw new Error("Enough.");
};

test.each<[string, string | undefined, Options]>([
  ["its time is up", undefined, { timeoutMs: 20 }],
  ["a listener throws", undefined, { onEvent: refuseText }],
  ["the time of the run round it is up", "ask", { timeoutMs: 50 }],
  ["a nested run that nobody awaits spends its budget", "forget", { maxSteps: 2 }],
])("a request is cancelled when %s", async (_, firstCall, options) => {
  const opening = scripted(firstCall ? [call(firstCall)] : []);
  let signal: AbortSignal | undefined;
  const model: Model = {
    id: "stalls",
    reply(request) {
      if (firstCall && opening.requests.length === 0) return opening.reply(request);
      signal = request.signal;
      request.onDelta?.({ type: "text", text: "Well" });
      return never();
    },
  };
  await failure(withOptions(new Desk(), { model, ...options }).outer());
  expect(signal?.aborted).toBe(true);
});
