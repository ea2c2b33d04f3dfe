import { Chat, defineTool, llm, resume, tool, withOptions } from "llmethod";
import type { Middleware, Options, PausedError } from "llmethod";
import { scripted } from "llmethod/testing";
import { webSearch } from "llmethod/tools";
import { call, failure, stored, toolNames, toolResults } from "../support/runs";
import { strictModel } from "../support/strict-model";

const made = (name: string, description: string, confirm = false) =>
  defineTool({ name, description, confirm, run: () => `${name} ran` });
const fillers = (count: number, words = "") =>
  Array.from({ length: count }, (_, index) => made(`gadget_${index}`, `Turns knob ${index}. ${words}`));
const CATALOGUE = [
  ...fillers(200),
  made("getWeatherForecast", "Tells whether it will rain."),
  made("raise_invoice", "Bills a customer.", true),
  defineTool({
    name: "convert",
    parameters: { type: "object", properties: { unit: { enum: ["celsius", "kelvin"] } } },
    run: () => 0,
  }),
];

class Desk {
  @tool()
  note(): void {}
  @llm()
  async help(question: string): Promise<string> {}
}

function desk(options: Options, tools: object[] = CATALOGUE) {
  const instance = new Desk();
  return withOptions(instance, { tools: [instance, ...tools], ...options });
}

async function firstTools(question: string, options: Options = {}, tools?: object[]) {
  const model = scripted(["Done."]);
  await desk({ model, ...options }, tools).help(question);
  return toolNames(model.requests[0]);
}

describe("tool search", () => {
  test.each([
    { question: "Any forecasts for Oslo?", found: "getWeatherForecast" },
    { question: "Is rain likely?", found: "getWeatherForecast" },
    { question: "As Kelvin, please", found: "convert" },
  ])(
    "begins with the instance's own tools, find_tools and $found for: $question",
    async ({ question, found }) => {
      expect(await firstTools(question)).toEqual(["note", "find_tools", found]);
    },
  );

  test("sends a tool that the question names, among many that match as well", async () => {
    const names = await firstTools("Turn a knob with gadget_177");
    expect([names.length, names.includes("gadget_177")]).toEqual([32, true]);
  });

  test.each([
    { what: "128 tools", tools: fillers(127), options: {}, searches: false },
    { what: "129 tools", tools: fillers(128), options: {}, searches: true },
    { what: "a few very long tools", tools: fillers(10, "word ".repeat(2_000)), options: {}, searches: true },
    { what: "toolSearch: true", tools: fillers(3), options: { toolSearch: true }, searches: true },
    { what: "toolSearch: false", tools: fillers(200), options: { toolSearch: false }, searches: false },
  ])("with $what is on: $searches", async ({ tools, options, searches }) => {
    expect((await firstTools("Hello", options, tools)).includes("find_tools")).toBe(searches);
  });

  test("never hides a hosted tool, one of other middleware or the one that toolChoice names", async () => {
    const options = { canDecline: true, toolChoice: { name: "gadget_5" } };
    const search = webSearch();
    const names = await firstTools("Hello", options, [...CATALOGUE, search]);
    expect(names).toEqual(["note", "gadget_5", search.name, "decline", "find_tools"]);
  });

  test("lets a tool run only once it is found, with valid thinking data throughout", async () => {
    const replies = [
      call("getWeatherForecast"),
      call("find_tools", { query: "rain" }),
      call("getWeatherForecast"),
      "Done.",
    ];
    const model = strictModel({ window: 2_000, signs: true }, (_, index) => replies[index]);
    await desk({ model }).help("Hello");
    expect(toolResults(model.steps[3])).toEqual([
      'There is no tool "getWeatherForecast". The tools are: note, find_tools.',
      "You can now call: getWeatherForecast.",
      "getWeatherForecast ran",
    ]);
    expect(model.steps[3].tools).toBe(model.steps[2].tools);
  });

  test("asks approval for a found tool, which middleware sees and a resume still has", async () => {
    const seen: string[] = [];
    const use: Middleware[] = [{ tool: (each, next) => (seen.push(each.name), next(each)) }];
    const model = scripted([call("find_tools", { query: "bill" }), call("raise_invoice"), "Done."]);
    const { state, pending } = await failure<PausedError>(desk({ model, use }).help("Hello"));
    await resume(desk({ model, use }), stored(state), { [pending[0].id]: true });
    expect(toolResults(model.requests[2]).at(-1)).toBe("raise_invoice ran");
    expect(toolNames(model.requests[2])).toEqual(["note", "find_tools", "raise_invoice"]);
    expect(new Set(seen)).toEqual(new Set(["find_tools", "raise_invoice"]));
  });

  test("never sends more than 128 tools, however many are found", async () => {
    const queries = Array.from({ length: 25 }, (_, round) =>
      Array.from({ length: 8 }, (_, at) => `gadget_${8 * round + at}`),
    );
    const model = scripted([
      ...queries.map((names) => call("find_tools", { query: names.join(" ") })),
      "Done.",
    ]);
    await desk({ model, maxSteps: 30 }).help("Hello");
    expect(Math.max(...model.requests.map(({ tools }) => tools.length))).toBeLessThanOrEqual(128);
    expect(toolNames(model.requests[25]).at(-1)).toBe("gadget_199");
  });

  test("keeps the tools that were found within a quarter of the window", async () => {
    const searches = Array.from({ length: 12 }, (_, round) =>
      call("find_tools", { query: `gadget_${round}` }),
    );
    const model = strictModel({ window: 8_000 }, (_, index) => searches[index] ?? "Done.");
    await desk({ model }, fillers(200, "word ".repeat(200))).help("Hello");
    expect(JSON.stringify(model.steps[12].tools.slice(2)).length / 4).toBeLessThan(2_000);
    expect(toolNames(model.steps[12])).toContain("gadget_11");
  });

  test("shows the model some names when its words match no tool", async () => {
    const model = scripted([call("find_tools", { query: "Wettervorhersage" }), "Done."]);
    await desk({ model, toolSearch: true }, CATALOGUE.slice(-3)).help("Hallo");
    expect(toolResults(model.requests[1])[0]).toMatch(/^No tool matches.*getWeatherForecast/);
  });

  test("gives way to a user's tool named find_tools", async () => {
    expect(await firstTools("find_tools", {}, [...fillers(200), made("find_tools", "Mine.")])).toEqual([
      "note",
      "find_tools_2",
      "find_tools",
    ]);
  });

  test("keeps a chat's tools until a turn needs others, and then keeps those that were called", async () => {
    const model = scripted([call("getWeatherForecast"), "Wet.", "Still wet.", "293."]);
    const view = desk({ model, chat: new Chat() });
    for (const question of ["Is rain likely?", "And now?", "As Kelvin, please"]) await view.help(question);
    expect(model.requests.slice(2).map((request) => toolNames(request).slice(2))).toEqual([
      ["getWeatherForecast"],
      ["convert", "getWeatherForecast"],
    ]);
  });

  test("works together with compaction in a window that is smaller than the catalogue", async () => {
    const big = defineTool({ name: "dump", run: () => "x".repeat(2_000) });
    const model = strictModel({ window: 3_000, signs: true }, (_, index) =>
      index < 12 ? call("dump") : "Done.",
    );
    expect(await desk({ model }, [...CATALOGUE, big]).help("dump")).toBe("Done.");
    expect([toolNames(model.steps[12]), model.overflows]).toEqual([
      ["note", "recall", "find_tools", "dump"],
      [],
    ]);
  });
});

describe("128 tools and one that middleware adds", () => {
  const tools = [...fillers(126), defineTool({ name: "dump", run: () => "x".repeat(500) })];
  const extra = { name: "extra", parameters: { type: "object" as const } };
  const adding: Middleware = {
    request: (request, next) => next({ ...request, tools: [...request.tools, extra] }),
  };

  async function lastTools(options: Options) {
    const model = strictModel({ window: 100_000, signs: true }, (_, index) =>
      index ? "Done." : call("dump"),
    );
    await desk({ model, ...options }, tools).help("dump");
    expect(Math.max(...model.steps.map((step) => step.tools.length))).toBeLessThanOrEqual(128);
    return toolNames(model.steps[1]);
  }

  test.each([
    { added: "recall", options: { maxToolResultChars: 100 } },
    { added: "decline", options: { canDecline: true } },
    { added: "extra", options: { use: [adding] } },
  ])("begin a search to make room for $added", async ({ added, options }) => {
    expect((await lastTools(options)).sort()).toEqual([added, "dump", "find_tools", "note"].sort());
  });

  test("stay as they are, without recall, if toolSearch is false", async () => {
    expect(await lastTools({ maxToolResultChars: 100, toolSearch: false })).not.toContain("recall");
  });
});
