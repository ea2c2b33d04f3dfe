import { llm, promptedTools, tool, Toolbox, withOptions } from "llmethod";
import { fakeHost } from "./requests";

const ID = "1234567890123456789";

class Posts {
  ran: unknown[] = [];
  @tool() remove(id: number): void {
    this.ran.push(id);
  }
  @tool() pin(id: bigint): void {
    this.ran.push(id);
  }
  @llm() async tidy(): Promise<string> {}
}

/** A host whose first response is this one, with the bare digits of the id in place of "@". */
function sending(api: "chat" | "anthropic", response: object) {
  const body = JSON.stringify(response).replace('"@"', ID);
  return fakeHost({ api }, (_, count) => count === 1 && new Response(body));
}
const toolUse = (name: string, id: unknown) => ({
  content: [{ type: "tool_use", id: "a", name, input: { id } }],
  stop_reason: "tool_use",
});
const chat = (message: object) => sending("chat", { choices: [{ message, finish_reason: "stop" }] }).model;

function streaming(name: string) {
  const events = [
    { type: "content_block_start", index: 0, content_block: { type: "tool_use", id: "a", name, input: {} } },
    {
      type: "content_block_delta",
      index: 0,
      delta: { type: "input_json_delta", partial_json: `{"id":${ID}}` },
    },
    { type: "message_delta", delta: { stop_reason: "tool_use" } },
  ];
  const body = events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
  const headers = { "content-type": "text/event-stream" };
  return fakeHost({ api: "anthropic" }, (_, count) => count === 1 && new Response(body, { headers })).model;
}

describe("a 64-bit id in a call", () => {
  test.each([
    { from: "Anthropic", model: (name: string) => sending("anthropic", toolUse(name, "@")).model },
    { from: "Anthropic's stream", model: streaming },
    {
      from: "a server that sends arguments as an object",
      model: (name: string) => chat({ tool_calls: [{ function: { name, arguments: { id: "@" } } }] }),
    },
    {
      from: "promptedTools",
      model: (name: string) =>
        promptedTools(
          chat({ content: `<tool_call>{"name":"${name}","arguments":{"id":${ID}}}</tool_call>` }),
        ),
    },
  ])("from $from is exact as a bigint, and refused as a number", async ({ model }) => {
    const posts = new Posts();
    for (const name of ["remove", "pin"]) await withOptions(posts, { model: model(name) }).tidy();
    expect(posts.ran.map(String)).toEqual([ID]);
  });

  test("keeps its digits in the history", async () => {
    const { model, bodies } = sending("anthropic", toolUse("pin", "@"));
    await withOptions(new Posts(), { model }).tidy();
    expect(bodies[1].messages[1].content[0].input).toEqual({ id: ID });
  });

  test("goes back for repair if an SDK has parsed it", async () => {
    const posts = new Posts();
    const turn = await new Toolbox(posts).call(toolUse("remove", Number(ID)) as never);
    expect([posts.ran, JSON.stringify(turn)]).toEqual([[], expect.stringContaining("write it as a string")]);
  });

  test("goes back for repair if an AI SDK package has parsed it", async () => {
    const calls = [Number(ID), 5.972168494074286e24, 0.1234567890123456].map((id, index) => ({
      type: "tool-call",
      toolCallId: `c${index}`,
      toolName: "remove",
      input: JSON.stringify({ id }),
    }));
    const contents = [calls, [{ type: "text", text: "Hi." }]];
    const doGenerate = async () => ({ content: contents.shift(), finishReason: "stop" });
    const model = { specificationVersion: "v2", provider: "p", modelId: "m", doGenerate, doStream() {} };
    const posts = new Posts();
    await withOptions(posts, { model: model as never }).tidy();
    expect(posts.ran).toEqual([5.972168494074286e24, 0.1234567890123456]);
  });
});
