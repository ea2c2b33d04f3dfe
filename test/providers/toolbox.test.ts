import Anthropic from "@anthropic-ai/sdk";
import { human, PausedError, resume, tool, Toolbox, type RunEvent, type ToolContext } from "llmethod";
import OpenAI from "openai";
import { call, failure, stored } from "../support/runs";
import { Shop, useServer } from "./fixtures";

const server = useServer();
const model = "test-model";
const openai = () => new OpenAI({ baseURL: `${server().origin}/v1`, apiKey: "key" });
type CallOptions = Parameters<Toolbox["call"]>[1];

// These loops have no casts, so type-checking this file shows that the SDKs accept our types.
const loops = {
  async chat(toolbox: Toolbox, options?: CallOptions) {
    const messages: OpenAI.ChatCompletionMessageParam[] = [{ role: "user", content: "?" }];
    for (;;) {
      const response = await openai().chat.completions.create({
        model,
        messages,
        tools: toolbox.definitions("openai-chat"),
      });
      if (!toolbox.wantsTools(response)) return;
      messages.push(...(await toolbox.call(response, options)));
    }
  },
  async responses(toolbox: Toolbox, options?: CallOptions) {
    const input: OpenAI.Responses.ResponseInput = [{ role: "user", content: "?" }];
    for (;;) {
      const response = await openai().responses.create({
        model,
        input,
        store: false,
        tools: toolbox.definitions("openai-responses"),
      });
      if (!toolbox.wantsTools(response)) return;
      input.push(...(await toolbox.call(response, options)));
    }
  },
  async anthropic(toolbox: Toolbox, options?: CallOptions) {
    const client = new Anthropic({ baseURL: server().origin, apiKey: "key" });
    const messages: Anthropic.MessageParam[] = [{ role: "user", content: "?" }];
    for (;;) {
      const response = await client.messages.create({
        model,
        max_tokens: 99,
        messages,
        tools: toolbox.definitions("anthropic"),
      });
      if (!toolbox.wantsTools(response)) return;
      messages.push(...(await toolbox.call(response, options)));
    }
  },
};

class Till {
  refunds: string[] = [];

  @tool({ confirm: true })
  refund(order: string, context: ToolContext<string>): string {
    this.refunds.push(`${order} by ${context.inject}`);
    return "Refunded.";
  }

  empty(): void {
    this.refunds.push("everything");
  }
}

class Vault {
  /** What is your password? */
  @tool()
  @human({ sensitive: true })
  async password(): Promise<string> {}

  @tool()
  unlock(password: string): string {
    return `Opened with ${password}.`;
  }

  @tool()
  jam(password: string): string {
    throw new Error(`Jammed by ${password}.`);
  }

  @tool({ confirm: true })
  wipe(): void {}
}

const PASSWORD = 'tulip"4711';

describe.each(Object.entries(loops))("a Toolbox on %s", (_, loop) => {
  const calls = [{ name: "now" }, { name: "refund", args: { order: "A1" } }];

  test("checks and runs each call, and reaches only tools", async () => {
    const [shop, till] = [new Shop(), new Till()];
    const mixed = [
      { name: "add", args: { x: 1, y: "2" } },
      { name: "search", args: { query: "tea", cursor: null }, id: "" },
      { name: "add", args: { x: 1 } },
      ...["empty", "total", "constructor"].map((name) => ({ name })),
    ];
    server().play({ thought: "Hm.", text: "Wait.", calls: mixed }, "Done.");
    await loop(new Toolbox(shop, till));
    expect([...shop.ran, ...till.refunds]).toEqual([
      ["add", 1, 2],
      ["search", "tea", undefined],
    ]);
    const unknown = expect.stringContaining("There is no tool");
    expect(server().requests[1].results).toEqual([
      "3",
      "found",
      expect.stringContaining("did not run"),
      unknown,
      unknown,
      unknown,
    ]);
  });

  test.each([true, false])("honours confirm (%s) and inject", async (accept) => {
    const till = new Till();
    server().play({ calls }, "Done.");
    await loop(new Toolbox(new Shop(), till), { confirm: () => accept, inject: "Ann" });
    expect(till.refunds).toEqual(accept ? ["A1 by Ann"] : []);
    expect(server().requests[1].results).toEqual([
      "noon",
      expect.stringContaining(accept ? "Refunded." : "denied"),
    ]);
  });

  test("pauses without a handler, and resumes with each tool run once", async () => {
    const [shop, till] = [new Shop(), new Till()];
    server().play({ calls });
    const { state, pending } = await failure<PausedError>(loop(new Toolbox(shop, till), { inject: "Ann" }));
    expect(till.refunds).toEqual([]);
    const appended = await resume(
      new Toolbox(shop, till),
      stored(state),
      { [pending[0].id]: true },
      { inject: "Bo" },
    );
    expect([shop.ran, till.refunds]).toEqual([[["now"]], ["A1 by Bo"]]);
    expect(JSON.stringify(appended)).toMatch(/"refund".*"noon".*"Refunded\."/);
  });

  test("keeps the model's reasoning out of events", async () => {
    const events: RunEvent[] = [];
    server().play({ thought: "Private.", ...call("now") }, "Done.");
    await loop(new Toolbox(new Shop()), { onEvent: (event) => events.push(event) });
    expect(events.at(-1)).toMatchObject({ type: "runEnd", value: [{ name: "now", result: "noon" }] });
    expect(JSON.stringify(events)).not.toContain("Private.");
    expect(JSON.stringify(server().requests[1].body)).toContain("Private.");
  });

  test("hides an earlier call's sensitive answer in events and errors, but not from tools", async () => {
    const events: RunEvent[] = [];
    const args = { password: PASSWORD };
    server().play(call("password"), call("unlock", args), call("jam", args));
    const error = await failure(
      loop(new Toolbox(new Vault()), { prompt: () => PASSWORD, onEvent: (event) => events.push(event) }),
    );
    expect(events).toContainEqual(
      expect.objectContaining({ name: "unlock", args: { password: "[hidden]" } }),
    );
    expect(JSON.stringify(events)).not.toContain("4711");
    expect(error.message).toContain("Jammed by [hidden].");
    expect(server().requests[2].results.at(-1)).toBe(`Opened with ${PASSWORD}.`);
  });

  test("runs nothing from a reply that was cut off", async () => {
    const shop = new Shop();
    server().play({ ...call("now"), finish: "length" });
    expect([(await failure(loop(new Toolbox(shop)))).code, shop.ran]).toEqual(["truncated", []]);
  });
});

test("a Toolbox sends back none of the fields that the SDK's helpers add", async () => {
  const toolbox = new Toolbox(new Shop());
  const request = { model, store: false, tools: toolbox.definitions("openai-responses") };
  server().play({ text: "Wait.", ...call("now") }, "Done.");
  const input = await toolbox.call(await openai().responses.parse({ ...request, input: [] }));
  await openai().responses.create({ ...request, input });
  expect(server().requests[1].results).toEqual(["noon"]);
});

test("a Toolbox names what it was given wrongly", () => {
  const toolbox = new Toolbox(new Shop());
  // @ts-expect-error -- not an API
  expect(() => toolbox.definitions("openai")).toThrow(/openai-chat, openai-responses, anthropic/);
  // @ts-expect-error -- not awaited
  expect(() => toolbox.wantsTools(Promise.resolve({ choices: [] }))).toThrow(/Await it/);
  expect(() => new Toolbox(Shop)).toThrow(/Pass an instance/);
});

describe("a Toolbox that several conversations share", () => {
  const responseWith = (...calls: [name: string, input: object][]) => ({
    content: calls.map(([name, input], index) => ({ type: "tool_use", id: `c${index}`, name, input })),
    stop_reason: "tool_use",
  });
  const answer = (toolbox: Toolbox, text: string) =>
    toolbox.call(responseWith(["password", {}]), { prompt: () => text });

  test.each([
    { passes: "another text", password: "other" },
    { passes: "the same text", password: PASSWORD },
  ])("adds no earlier answer to the state of a call that passes $passes", async ({ password }) => {
    const toolbox = new Toolbox(new Vault());
    await answer(toolbox, PASSWORD);
    const { code, state } = await failure(toolbox.call(responseWith(["unlock", { password }], ["wipe", {}])));
    expect(code).toBe("paused");
    expect(JSON.stringify(state!.memory)).not.toContain("4711");
    expect(JSON.stringify(state).includes("4711")).toBe(password === PASSWORD);
  });

  test.each([
    { limit: "1,000 answers", count: 999, chars: 8 },
    { limit: "a million characters", count: 1, chars: 999_980 },
  ])("forgets the answer that was used longest ago, beyond $limit", async ({ count, chars }) => {
    const toolbox = new Toolbox(new Vault());
    const isShown = async (password: string) => {
      const events: RunEvent[] = [];
      await toolbox.call(responseWith(["unlock", { password }]), { onEvent: (event) => events.push(event) });
      return JSON.stringify(events).includes(password);
    };
    await answer(toolbox, "first-in-use");
    await answer(toolbox, "second-is-idle");
    expect(await isShown("first-in-use")).toBe(false);
    for (let index = 0; index < count; index++) await answer(toolbox, String(index).padEnd(chars, "x"));
    expect([await isShown("first-in-use"), await isShown("second-is-idle")]).toEqual([false, true]);
  });
});
