import { withOptions, type RunEvent } from "llmethod";
import { webSearch } from "llmethod/tools";
import { Reader, useServer } from "../providers/fixtures";
import { call, failure, gather } from "../support/runs";

const server = useServer();
const search = { narration: "I will look.", url: "https://example.com/ann" };
const tools = [webSearch({ allowedDomains: ["example.com"], maxUses: 2 })];

test.each([
  {
    api: "responses",
    body: {
      tools: [{ type: "web_search", filters: { allowed_domains: ["example.com"] } }],
      max_tool_calls: 2,
    },
  },
  {
    api: "anthropic",
    body: { tools: [{ name: "web_search", allowed_domains: ["example.com"], max_uses: 2 }] },
  },
] as const)("a search on $api gives a typed result and its sources", async ({ api, body }) => {
  server().play({ search, text: '{"name":"Ann"}' });
  const events: RunEvent[] = [];
  const model = server().model(api, { vendor: true });
  const run = withOptions(new Reader(), { model, tools, onEvent: (event) => void events.push(event) }).person(
    "?",
  );
  expect(await run).toEqual({ name: "Ann" });
  expect(run.sources).toEqual([{ url: search.url, title: "A page" }]);
  expect(events.filter(({ type }) => type === "source")).toHaveLength(1);
  expect(server().requests.map((request) => request.body)).toMatchObject([body]);
});

describe.each(["responses", "anthropic"] as const)("a stream of text on %s", (api) => {
  async function written(narration: string, narrationCites = false): Promise<string> {
    server().play({ search: { ...search, narration, narrationCites }, text: "At six." });
    return (await gather(withOptions(new Reader(), { model: server().model(api), tools }).write("?"))).join(
      "",
    );
  }

  test("leaves out a remark before the search", async () => {
    expect(await written("I will look.")).toBe("At six.");
  });

  test("keeps a short finding that cites a page, though another search follows it", async () => {
    expect(await written("Low tide is at noon.", true)).toBe("Low tide is at noon.\n\nAt six.");
  });

  test("keeps a part of the answer that came before the search", async () => {
    const part = "The tide turns twice a day.".repeat(12);
    expect(await written(part)).toBe(`${part}\n\nAt six.`);
  });
});

test.each(["responses", "anthropic"] as const)("a search on %s costs a cent", async (api) => {
  server().play({ search, text: '{"name":"Ann"}' });
  const run = withOptions(new Reader(), {
    model: server().model(api),
    tools,
    price: { input: 0, output: 0 },
  }).person("?");
  await run;
  expect(run.usage).toMatchObject({ webSearches: 1, cost: 0.01 });
});

test("a model that calls the search as an ordinary tool ends the run with the cause", async () => {
  server().play(call("web_search"));
  const reader = withOptions(new Reader(), { model: server().model("anthropic"), tools });
  expect((await failure(reader.say("?"))).message).toContain("no hosted search");
});

test.each([{ allowedDomains: [] }, { allowedDomains: ["https://example.com"] }, { maxUses: 0 }])(
  "the options %j are refused",
  (options) => expect(() => webSearch(options)).toThrow(/webSearch: "/),
);
