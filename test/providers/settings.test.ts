import { withOptions, type Delta } from "llmethod";
import { call, failure } from "../support/runs";
import { APIS, type Wire } from "../support/servers";
import { Reader, Shop, useServer } from "./fixtures";
import { ask, NOW, SEARCH } from "./requests";

const server = useServer();
const sent = (): Wire => server().requests.at(-1)!.body;

describe.each(APIS)("%s", (api) => {
  const model = () => server().model(api, { vendor: true });

  test("asks for an effort, and for a summary where the API has them", async () => {
    server().play({ thought: "Hm.", text: "Hi." });
    expect((await ask(model(), { reasoning: "medium" })).thought).toBe("Hm.");
    expect(sent()).toMatchObject(
      {
        chat: { reasoning_effort: "medium" },
        responses: { reasoning: { effort: "medium", summary: "auto" } },
        anthropic: {
          thinking: { type: "adaptive", display: "summarized" },
          output_config: { effort: "medium" },
        },
      }[api],
    );
  });

  test("turns reasoning off", async () => {
    server().play("Hi.");
    await ask(model(), { reasoning: "none" });
    const { reasoning_effort, reasoning, thinking } = sent();
    expect(reasoning_effort ?? reasoning ?? thinking).toEqual(
      { chat: "none", responses: { effort: "none" }, anthropic: { type: "disabled" } }[api],
    );
  });

  test("sends each toolChoice in the API's own form", async () => {
    server().play("Hi.", call("now"));
    for (const toolChoice of ["none", "required", { name: "now" }] as const) {
      await ask(model(), { tools: [NOW], toolChoice });
    }
    expect(server().requests.map(({ body }) => body.tool_choice)).toEqual(
      {
        chat: ["none", "required", { type: "function", function: { name: "now" } }],
        responses: ["none", "required", { type: "function", name: "now" }],
        anthropic: [{ type: "none" }, { type: "any" }, { type: "tool", name: "now" }],
      }[api],
    );
  });

  test("refuses providerOptions that are not JSON", async () => {
    const providerOptions = { openai: { seed: 1n }, anthropic: { seed: 1n } };
    expect((await failure(ask(model(), { providerOptions }))).message).toMatch(/providerOptions.*BigInt/);
  });

  test("forces a tool in the first request of a run, and lets the model answer in the next", async () => {
    server().play(call("now"), '{"result":1}');
    const shop = withOptions(new Shop(), { model: model(), toolChoice: "required", reasoning: "low" });
    expect(await shop.total("?")).toBe(1);
    expect(server().requests.map(({ body }) => "tool_choice" in body)).toEqual([true, false]);
    expect(JSON.stringify(sent())).toContain('effort":"low"');
  });

  test("leaves toolChoice out when there are no tools", async () => {
    server().play("Hi.");
    expect((await ask(model(), { toolChoice: "required" })).message.content).toBe("Hi.");
  });

  test("asks again when the server ignores toolChoice, and counts both replies", async () => {
    server().play("I would rather not.", call("now"));
    const { message, usage } = await ask(model(), { tools: [NOW], toolChoice: { name: "now" } });
    expect([message.calls?.[0].name, usage.totalTokens]).toEqual(["now", 240]);
    expect(JSON.stringify(sent())).toContain("Call the tool now now.");
  });
});

describe("hosted search", () => {
  const search = { narration: "I will look.", url: "https://example.com/tides" };

  describe.each(["responses", "anthropic"] as const)("on %s", (api) => {
    test.each([false, true])(
      "gives sources, and keeps narration out of the answer (streamed: %s)",
      async (streamed) => {
        server().play({ search, text: "At six." });
        const reply = await ask(server().model(api), {
          tools: [SEARCH],
          onDelta: streamed ? () => {} : undefined,
        });
        expect(reply).toMatchObject({
          message: { content: "At six." },
          thought: "I will look.",
          sources: [{ url: search.url, title: "A page" }],
        });
      },
    );

    test("withdraws streamed narration when the answer is JSON", async () => {
      server().play({ search, text: "{}" });
      const deltas: Delta[] = [];
      const onDelta = (delta: Delta) => void deltas.push(delta);
      await ask(server().model(api), { tools: [SEARCH], result: NOW.parameters, onDelta });
      expect(deltas.slice(-2)).toEqual([{ type: "restart" }, { type: "text", text: "{}" }]);
    });
  });

  test("is refused on Chat Completions before anything is sent", async () => {
    server().play("Hi.");
    const error = await failure(ask(server().model("chat"), { tools: [SEARCH] }));
    expect([error.code, server().requests]).toEqual(["setup", []]);
  });
});

describe("Anthropic's token limit", () => {
  test("is reported as our default when it cuts a reply off", async () => {
    server().play({ text: "Once", finish: "length" });
    const reader = withOptions(new Reader(), { model: server().model("anthropic") });
    expect((await failure(reader.say("?"))).message).toContain("the default maxTokens (16384)");
  });
});
