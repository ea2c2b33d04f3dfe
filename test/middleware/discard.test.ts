import { llm, tool, ToolError, withOptions } from "llmethod";
import { scripted } from "llmethod/testing";
import { call, failure } from "../support/runs";

class Desk {
  @tool()
  find(): string {
    throw new ToolError("There is no such order.");
  }
  @llm()
  async answer(): Promise<string> {}
}

test("an answer that made a check throw is not served from the cache again", async () => {
  const desk = withOptions(new Desk(), {
    model: scripted(["not JSON", "{}"]),
    cache: new Map(),
    check: (answer) => JSON.parse(answer as string) !== null,
  });
  await expect(desk.answer()).rejects.toThrow(/JSON/);
  expect(await desk.answer()).toBe("{}");
});

test("an outage leaves a reply in the cache, though its tool told the model of an error", async () => {
  const model = scripted([call("find"), new Error("outage"), "Not found."]);
  const desk = withOptions(new Desk(), { model, cache: new Map() });
  expect((await failure(desk.answer())).code).toBe("model");
  expect(await desk.answer()).toBe("Not found.");
  expect(model.requests[2]!.messages.at(-1)!.content).toBe("There is no such order.");
});

test("the cache tells apart requests that differ only in an early message", async () => {
  const first = { role: "user" as const, content: "I am Ann." };
  const context = [first, { role: "assistant" as const, content: "Hello." }];
  const desk = withOptions(new Desk(), { model: scripted(["Ann", "Bob"]), cache: new Map(), context });
  const answers = [];
  for (const name of ["Ann", "Bob", "Ann"]) {
    first.content = `I am ${name}.`;
    answers.push(await desk.answer());
  }
  expect(answers).toEqual(["Ann", "Bob", "Ann"]);
});
