import { Chat, defineTool, llm, resume, tool, ToolError, withOptions } from "llmethod";
import type { Model, Options, PausedError, RunEvent } from "llmethod";
import { scripted } from "llmethod/testing";
import { call, failure, gather, stored, toolResults } from "../support/runs";
import { strictModel, textOf } from "../support/strict-model";

class Support {
  @tool()
  lookUp(): string {
    return "Order 7".padEnd(1_000, ".");
  }
  @tool({ confirm: true })
  refund(): void {}
  /** You handle bills. */
  @tool({ handoff: true })
  @llm({ tools: ["refund"] })
  async billing(): Promise<string> {}
  /** You handle faults. */
  @tool({ handoff: true })
  @llm({ tools: [] })
  async repairs(): Promise<string> {}
  /** You greet. */
  @llm()
  async reply(message: string): Promise<string> {}
  @llm()
  stream(message: string): AsyncIterable<string> {}
  @llm()
  async rate(message: string): Promise<number> {}
}

const support = (model: Model, options?: Options) => withOptions(new Support(), { model, ...options });

describe("a hand-off", () => {
  test("that is made again after a refusal shows the sub-agent the reason, and the calls that were made", async () => {
    const model = scripted([call("billing"), call("refund"), "Damn.", call("billing"), "Refunded."]);
    const check = (answer: unknown) => answer !== "Damn." || "Do not swear.";
    expect(await support(model, { check, confirm: () => true }).reply("Refund it.")).toBe("Refunded.");
    const { messages } = model.requests[4];
    expect(messages.slice(-4, -1)).toMatchObject([
      { role: "tool", name: "refund" },
      { role: "assistant", content: "Damn." },
      { role: "user", content: expect.stringContaining("Do not swear.") },
    ]);
  });

  test("to another sub-agent after a refusal shows it the first one's calls without their results", async () => {
    const model = scripted([call("billing"), call("refund"), "Damn.", call("repairs"), "Mended."]);
    await support(model, { check: (answer) => answer !== "Damn.", confirm: () => true }).reply("Refund it.");
    expect(toolResults(model.requests[4]).at(-1)).toBe("This call has run.");
  });

  test("whose approval a later message overtakes is not said to have had its effect", async () => {
    const model = scripted([call("billing"), call("refund"), "Fine."]);
    const view = support(model, { chat: new Chat() });
    await failure(view.reply("Refund it."));
    await view.reply("Wait.");
    expect(toolResults(model.requests[2])).toEqual([expect.stringMatching(/^The user had not approved/)]);
  });

  test("gives the sub-agent the conversation without the examples, and makes its answer the run's", async () => {
    const chat = new Chat();
    const model = scripted(["Hello.", call("lookUp"), call("billing"), "Refunded."]);
    const context = [
      { role: "user" as const, content: "An example." },
      { role: "assistant" as const, content: "Its answer." },
    ];
    await support(model, { chat }).reply("I am Ada.");
    expect(await support(model, { chat, context }).reply("My bill is wrong.")).toBe("Refunded.");
    expect(model.requests).toHaveLength(4);
    expect(model.requests[3].system).toContain("You handle bills.");
    expect(model.requests[3].messages.map(({ content }) => content.slice(0, 22))).toEqual([
      '{"message":"I am Ada."',
      "Hello.",
      '{"message":"My bill is',
      "",
      "Order 7...............",
      "{}",
    ]);
    expect(chat.messages.at(-1)).toEqual({ role: "assistant", content: "Refunded." });
  });

  test("is an event, and its answer is streamed", async () => {
    const events: RunEvent[] = [];
    const view = support(scripted([call("billing"), "Refunded."]), {
      onEvent: (event) => events.push(event),
    });
    expect(await gather(view.stream("Hi."))).toEqual(["Refunded."]);
    expect(events.filter(({ type }) => type === "handoff")).toMatchObject([
      { name: "billing", method: "Support.stream" },
    ]);
  });

  test("pauses and resumes inside the sub-agent", async () => {
    const model = scripted([call("billing"), call("refund"), "Refunded."]);
    const { state, pending } = await failure<PausedError>(support(model).reply("Hi."));
    expect(await resume(support(model), stored(state), { [pending[0].id]: true })).toBe("Refunded.");
  });

  test("survives a pause of another call in the same reply", async () => {
    const model = scripted([{ calls: [{ name: "billing" }, { name: "refund" }] }, "Refunded."]);
    const { state, pending } = await failure<PausedError>(support(model).reply("Hi."));
    expect(await resume(support(model), stored(state), { [pending[0].id]: true })).toBe("Refunded.");
  });

  test("goes only to the first of two in one reply", async () => {
    const model = scripted([{ calls: [{ name: "repairs" }, { name: "billing" }] }, "Mended."]);
    expect([await support(model).reply("Hi."), model.requests.length]).toEqual(["Mended.", 2]);
  });

  test("has its answer judged by the run's check", async () => {
    const model = scripted([call("billing"), "No.", "I am sorry, no."]);
    expect(await support(model, { check: (text) => text.includes("sorry") }).reply("Hi.")).toBe(
      "I am sorry, no.",
    );
  });

  test("leaves the answer to the run's model, with a warning, if the result is of another type", async () => {
    const types: string[] = [];
    const model = scripted([call("billing"), "Refunded.", { result: 5 }]);
    expect(await support(model, { onEvent: ({ type }) => types.push(type) }).rate("Hi.")).toBe(5);
    expect([types.includes("warning"), types.includes("handoff")]).toEqual([true, false]);
  });

  test("of a plain tool ends the run with its result, unless it fails", async () => {
    const run = ({ stars }: { stars: number }) => {
      if (stars > 5) throw new ToolError("Too many.");
      return stars;
    };
    const tools = [defineTool({ name: "give", handoff: true, parameters: { type: "object" }, run })];
    const model = scripted([call("give", { stars: 9 }), call("give", { stars: 4 })]);
    expect(await support(model, { tools }).rate("Hi.")).toBe(4);
    expect(toolResults(model.requests[1])).toEqual(["Too many."]);
  });

  test("passes on a compacted conversation as it is, with its handles", async () => {
    const last = [call("billing"), call("recall", { handle: "r2" })];
    const model = strictModel({ window: 3_000, signs: true }, ({ messages }, index) =>
      index < 50 ? call("lookUp") : (last[index - 50] ?? messages.at(-1)!.content),
    );
    expect(await support(model, { maxSteps: 99 }).reply("Hi.")).toBe(new Support().lookUp());
    expect(textOf(model.steps[51])).toMatch(/^\{"message":"Hi."\}\n\[Earlier messages.*\nA summary\./);
  });
});
