import { Chat, defineTool, withOptions, type Message, type Options, type Usage } from "llmethod";
import { call } from "../support/runs";
import { APIS, type ApiName } from "../support/servers";
import { Reader, useServer } from "./fixtures";

const server = useServer();
/** About 2,000 tokens. */
const long = (word: string) => `${word} `.repeat(8000 / (word.length + 1));
const reader = (api: ApiName, options: Options, id = "gpt-6-luna") =>
  withOptions(new Reader(), { model: server().model(api, { vendor: true, id }), ...options });

async function usageOf(run: Promise<unknown> & { usage: Usage }): Promise<Usage> {
  await run;
  return run.usage;
}

describe.each(APIS)("prompt caching on %s", (api) => {
  test("separate calls share the system prompt, and their own input is not written", async () => {
    server().play("Hi.");
    server().cachePrompts();
    const view = reader(api, { system: long("rule") });
    const [first, second] = [await usageOf(view.say(long("one"))), await usageOf(view.say(long("two")))];
    expect(first.cacheWriteTokens).toBeCloseTo(2000, -2);
    expect([second.cachedTokens, second.cacheWriteTokens]).toEqual([first.cacheWriteTokens, undefined]);
  });

  test("separate calls share the examples", async () => {
    server().play("Hi.");
    server().cachePrompts();
    const context: Message[] = [
      { role: "user", content: long("example") },
      { role: "assistant", content: "Yes." },
    ];
    await reader(api, { context }).say("One.");
    expect((await usageOf(reader(api, { context }).say("Two."))).cachedTokens).toBeCloseTo(2000, -2);
  });

  test("a tool loop writes each token once, and reads it from then on", async () => {
    server().play(...Array(6).fill(call("page")), "Done.");
    server().cachePrompts();
    const tools = [defineTool({ name: "page", run: () => long("page") })];
    const usage = await usageOf(reader(api, { tools }).say(long("ask")));
    expect(usage.cacheWriteTokens).toBeCloseTo(7 * 2000, -3);
    expect(usage.cachedTokens + usage.cacheWriteTokens!).toBe(usage.inputTokens);
  });

  test("a chat reads all but its last two turns", async () => {
    server().play("Hi.");
    server().cachePrompts();
    const view = reader(api, { chat: new Chat() });
    for (const word of ["one", "two", "three", "four"]) await view.say(long(word));
    expect((await usageOf(view.say("Five."))).cachedTokens).toBeCloseTo(3 * 2000, -3);
  });
});

test("an OpenAI model from before breakpoints gets none", async () => {
  server().play("Hi.");
  await reader("responses", { system: "Be brief." }, "gpt-5.5").say("?");
  expect([server().rejections, server().requests[0].body.instructions]).toEqual([
    [],
    expect.stringContaining("Be brief."),
  ]);
});

test("our marks on Anthropic leave room for the user's own, and take on its lifetime", async () => {
  server().play(call("page"), call("page"), "Done.");
  const providerOptions = { anthropic: { cache_control: { type: "ephemeral", ttl: "1h" } } };
  const context: Message[] = [
    { role: "user", content: "?" },
    { role: "assistant", content: "Yes." },
  ];
  const tools = [defineTool({ name: "page", run: () => "Text." })];
  expect(await reader("anthropic", { providerOptions, context, tools, system: "Be brief." }).say("?")).toBe(
    "Done.",
  );
  expect(server().rejections).toEqual([]);
});
