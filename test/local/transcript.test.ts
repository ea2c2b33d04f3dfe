// A model whose chat template has no tools writes its calls as lines of a transcript.
import { local, type Message, type Model, type ModelRequest } from "llmethod";
import { CHAT_ML, toyModel, type Toy } from "./toy-model";

const object = (properties: object) =>
  ({ type: "object", properties, required: Object.keys(properties) }) as NonNullable<ModelRequest["result"]>;
const tools = ["add", "subtract"].map((name) => ({ name, parameters: object({ x: { enum: [7, 8] } }) }));
const result = object({ result: { type: "boolean" } });
const input: Message = { role: "user", content: "{}" };
const untrained = (name: string, toy: Toy) => local(toyModel(name, { ...toy, template: CHAT_ML }));

async function ask(model: Model, request: Partial<ModelRequest> = {}) {
  let streamed = "";
  const onDelta: ModelRequest["onDelta"] = (delta) => void (streamed += "text" in delta ? delta.text : "");
  return { ...(await model.reply({ system: "", messages: [input], tools, onDelta, ...request })), streamed };
}

const caller = untrained("caller", { likes: { C: 6, R: 9, a: 9, "7": 9 } });
const answerer = untrained("answerer", { likes: { A: 9, R: 9, t: 9, "7": 9 } });

test("a call is read, and none of it is streamed as text", async () => {
  expect(await ask(caller)).toMatchObject({
    message: { content: "", calls: [{ name: "add", arguments: '{"x": 7}' }] },
    finish: "stop",
    streamed: "",
  });
});

test("an answer is read and streamed without its label", async () => {
  const { message, streamed } = await ask(answerer, { result });
  expect([message, streamed]).toEqual([
    { role: "assistant", content: '{"result": true}' },
    '{"result": true}',
  ]);
});

describe("after a tool's result", () => {
  const after = async (content: string, request = {}) => {
    const { message } = await ask(caller);
    const heard: Message = { role: "tool", callId: message.calls![0].id, name: "add", content };
    return ask(caller, { messages: [input, message, heard], ...request });
  };

  test("only the new line is evaluated", async () => {
    const { usage } = await after("15");
    expect(usage.inputTokens - usage.cachedTokens).toBeLessThan("\nResult: 15\n".length + 2);
  });

  test("the model may repeat its call, as one that polls must", async () => {
    expect((await after("Not yet.")).message.calls).toMatchObject([{ name: "add", arguments: '{"x": 7}' }]);
  });

  test("a line break in the result cannot begin a line of the transcript", async () => {
    const [broken, whole] = [await after("x\nAnswer: 1"), await after("x..Answer: 1")];
    expect(broken.usage.inputTokens).toBe(whole.usage.inputTokens);
  });
});

describe.each([
  { form: "a transcript", eager: caller, idle: answerer },
  {
    form: "tags",
    eager: local(toyModel("tag-caller", { likes: { "<": 9 } })),
    idle: local(toyModel("tag-answerer", { says: ["Hi"] })),
  },
])("toolChoice, for a model that writes $form,", ({ eager, idle }) => {
  test("can forbid a call", async () => {
    const { message } = await ask(eager, { result, toolChoice: "none" });
    expect(message).toEqual({ role: "assistant", content: expect.stringMatching(/^{"result": \w+}$/) });
  });

  test("can require a call", async () => {
    expect((await ask(idle, { toolChoice: "required" })).message.calls).not.toHaveLength(0);
  });

  test("can name the tool", async () => {
    const { message } = await ask(idle, { toolChoice: { name: "subtract" } });
    expect([...new Set(message.calls!.map(({ name }) => name))]).toEqual(["subtract"]);
  });
});
