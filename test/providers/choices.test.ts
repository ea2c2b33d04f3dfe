import { openai } from "llmethod";

const calls = [{ index: 0, id: "c", type: "function", function: { name: "look", arguments: "{}" } }];
const tools = [{ name: "look", parameters: { type: "object" as const } }];

async function callsIn(stream: boolean, finish_reason: string) {
  const parts = [{ content: "One moment." }, { tool_calls: calls }];
  const choices = parts.map((part, index) => ({
    index,
    [stream ? "delta" : "message"]: part,
    finish_reason,
  }));
  const events = [...choices.map((choice) => JSON.stringify({ choices: [choice] })), "[DONE]"];
  const fetch = async () =>
    stream
      ? new Response(events.map((data) => `data: ${data}\n\n`).join(""), {
          headers: { "content-type": "text/event-stream" },
        })
      : Response.json({ choices });
  const model = openai("m", { baseURL: "http://127.0.0.1/v1", fetch });
  const messages = [{ role: "user" as const, content: "?" }];
  const { message } = await model.reply({
    system: "",
    messages,
    tools,
    onDelta: stream ? () => {} : undefined,
  });
  return message.calls?.map(({ name }) => name);
}

describe.each([false, true])("with streaming %s", (stream) => {
  test("calls that the first choice announces are taken from the second", async () => {
    expect(await callsIn(stream, "tool_calls")).toEqual(["look"]);
  });

  test("the calls of an alternative choice are not taken", async () => {
    expect(await callsIn(stream, "stop")).toBeUndefined();
  });
});
