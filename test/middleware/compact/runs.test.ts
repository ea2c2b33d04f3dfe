import { defineTool, human, llm, Media, resume, tool, withOptions } from "llmethod";
import type { Middleware, ModelRequest, Options, PausedError, RunEvent } from "llmethod";
import { evaluate } from "llmethod/script";
import { scripted } from "llmethod/testing";
import { sandbox } from "llmethod/tools";
import { call, failure, stored, toolNames, toolResults } from "../../support/runs";
import { prefixChanges, strictModel, textOf } from "../../support/strict-model";

const pageText = (page: number, chars: number) =>
  `Page ${page}. `.padEnd(chars - 20, "lorem ipsum ") + ` code-${page}-end`.padStart(20);

class Reader {
  constructor(private readonly chars = 2_000) {}

  @tool()
  read(page: number): string {
    return pageText(page, this.chars);
  }
  @tool({ confirm: true })
  publish(): void {}
  /** What is your PIN? */
  @tool()
  @human({ sensitive: true })
  async pin(): Promise<string> {}
  @llm()
  async study(topic: string): Promise<string> {}
  @llm()
  async count(topic: string): Promise<number> {}
}

const reader = (options: Options, chars?: number) =>
  withOptions(new Reader(chars), { maxSteps: 1_000, ...options });

/** Reads `rounds` pages, then gives each of `then`, and then answers with the last result. */
const reading =
  (rounds: number, ...then: object[]) =>
  (request: ModelRequest, index: number) =>
    index < rounds
      ? call("read", { page: index })
      : (then[index - rounds] ?? request.messages.at(-1)!.content);

const handleOf = (page: number) => `r${2 * page + 2}`;

describe("a run that outgrows the window", () => {
  test.each([
    { tells: "model", overflows: 0 },
    { tells: "error", overflows: 1 },
    { tells: "never", overflows: 1 },
  ] as const)("finishes when the window is told by: $tells", async ({ tells, overflows }) => {
    const model = strictModel({ window: 8_000, tells, signs: true }, reading(60));
    expect(await reader({ model }).study("owls")).toBe(pageText(59, 2_000));
    expect(model.overflows).toHaveLength(overflows);
    for (const [index, { messages }] of model.steps.entries()) {
      expect(messages[0].content).toBe('{"topic":"owls"}');
      if (index > 1) expect(messages.at(-3)!.content).toBe(pageText(index - 2, 2_000));
    }
  });

  test("learns from usage that the provider counts more tokens than we do", async () => {
    const model = strictModel({ window: 16_000, charsPerToken: 1.5 }, reading(40));
    await reader({ model }).study("owls");
    expect(model.overflows).toEqual([]);
  });

  test("changes what it has sent only at a compact event", async () => {
    const events: RunEvent[] = [];
    const model = strictModel({ window: 16_000 }, reading(60));
    await reader({ model, onEvent: (event) => event.type === "compact" && events.push(event) }).study("owls");
    expect([prefixChanges(model.steps), events.length]).toEqual([2, 2]);
  });

  test("sends thinking data again once it is signed for the compacted request", async () => {
    const model = strictModel({ window: 8_000, signs: true }, reading(16));
    await reader({ model }).study("owls");
    expect(model.steps.at(-1)!.messages.at(-2)).toHaveProperty("opaque");
  });

  test("keeps its own record whole", async () => {
    const model = strictModel({ window: 4_000 }, reading(20, call("publish")));
    const { messages } = await failure(reader({ model }).study("owls"));
    expect(messages[2].content).toBe(pageText(0, 2_000));
  });

  test("stays within atTokens, and keeps as many rounds as keep says", async () => {
    const model = strictModel({ window: 100_000 }, reading(40));
    await reader({ model, compact: { atTokens: 5_000, keep: 4 } }).study("owls");
    const whole = model.steps
      .slice(4)
      .map((step) => toolResults(step).filter((text) => text.length === 2_000).length);
    expect(Math.min(...whole)).toBe(4);
    expect(Math.max(...model.steps.map(model.tokensOf))).toBeLessThan(5_100);
  });

  test("leaves only the handle of an old preview, once there are many", async () => {
    const model = strictModel({ window: 16_000 }, reading(60));
    await reader({ model }).study("owls");
    const results = toolResults(model.steps.at(-1)!);
    expect(results[0]).toBe("[Cut off: r2]");
    expect(results[40]).toMatch(/^Page 40\..*\n\[Cut off: 2000 characters/);
  });

  test.each([
    { when: "sooner after the first time", recalls: false, early: [false, true, true] },
    { when: "only at that size once the model has used recall", recalls: true, early: [false, false, false] },
  ])("with atTokens is compacted $when", async ({ recalls, early }) => {
    const sizes: number[] = [];
    const read = reading(60);
    const model = strictModel({ window: 100_000 }, (request, index) =>
      recalls && index === 20 ? call("recall", { handle: "r2" }) : read(request, index),
    );
    const onEvent = (event: RunEvent) => event.type === "compact" && sizes.push(event.tokensBefore);
    await reader({ model, onEvent, compact: { atTokens: 10_000 } }).study("owls");
    expect(sizes.slice(0, 3).map((size) => size < 10_000)).toEqual(early);
  });

  test("sends an earlier message as outermost middleware has changed it since", async () => {
    const redacting: Middleware = {
      outermost: true,
      request: (request, next, { step }) =>
        next({
          ...request,
          messages: request.messages.with(
            0,
            step < 18 ? request.messages[0] : { role: "user", content: "[Removed.]" },
          ),
        }),
    };
    const model = strictModel({ window: 8_000 }, reading(20));
    await reader({ model, use: [redacting] }).study("owls");
    expect(textOf(model.steps.at(-1)!)).not.toContain("owls");
  });

  test("cuts a single result that is larger than the window", async () => {
    const model = strictModel({ window: 4_000, tells: "never" }, reading(1));
    expect(await reader({ model }, 90_000).study("owls")).toMatch(
      /^Page 0\..*\n\[Cut off: 90000 characters.*"r2"/,
    );
  });

  test("compacts a context that is a long conversation, and never short examples", async () => {
    const exchange = (text: string) => [
      { role: "user" as const, content: text },
      { role: "assistant" as const, content: "Noted." },
    ];
    const model = strictModel({ window: 4_000 }, reading(60));
    await reader({ model, context: exchange("An example.") }).study("owls");
    expect(model.summaries.length).toBeGreaterThan(0);
    expect(model.steps.at(-1)!.messages[0].content).toBe("An example.");

    const context = Array.from({ length: 40 }, (_, index) => exchange(pageText(index, 500))).flat();
    expect(
      await reader({ model: strictModel({ window: 4_000 }, () => "Fine."), context }).study("owls"),
    ).toBe("Fine.");
  });

  test("fails with the code context when the job's own message cannot fit", async () => {
    const model = strictModel({ window: 1_000 }, reading(0));
    const { code } = await failure(reader({ model }).study("x".repeat(9_000)));
    expect([code, model.overflows.length]).toEqual(["context", 1]);
  });

  test("fails with the code context when compact is false", async () => {
    const model = strictModel({ window: 4_000 }, reading(20));
    expect((await failure(reader({ model, compact: false }).study("owls"))).code).toBe("context");
  });

  test("refuses a misspelt setting", () => {
    expect(() => reader({ compact: { at: 5 } as never })).toThrow(
      /"compact" must be a boolean or \{ atTokens, keep \}/,
    );
  });

  test("is compacted in a script too", async () => {
    const model = strictModel({ window: 100_000 }, reading(30, { text: "Read." }));
    const read = defineTool({ name: "read", parameters: { type: "object" }, run: () => pageText(0, 2_000) });
    const options = { model, tools: [read], maxSteps: 100, cache: false, compact: { atTokens: 4_000 } };
    expect(await evaluate([{ tools: ["read"], instructions: "Read every page." }], options)).toBe("Read.");
    expect(Math.max(...model.steps.map(model.tokensOf))).toBeLessThan(4_100);
  });
});

describe("a summary", () => {
  test("passes through the user's middleware, and counts towards usage", async () => {
    const purposes: unknown[] = [];
    const use: Middleware[] = [
      { request: (request, next) => (purposes.push(request.purpose), next(request)) },
    ];
    const model = strictModel({ window: 4_000 }, reading(100, call("publish")));
    const { usage } = await failure(reader({ model, use }).study("owls"));
    expect(purposes.filter(Boolean)).toEqual(model.summaries.map(() => "summary"));
    expect(model.summaries.length).toBeGreaterThan(1);
    const tokens = [...model.steps, ...model.summaries].reduce((sum, each) => sum + model.tokensOf(each), 0);
    expect(usage.inputTokens).toBe(tokens);
  });

  test("is not paid for again after a resume, when recall still reaches the first result", async () => {
    const model = strictModel(
      { window: 4_000, signs: true },
      reading(70, call("publish"), call("recall", { handle: "r2" })),
    );
    const { state, pending } = await failure<PausedError>(reader({ model }).study("owls"));
    const paid = model.summaries.length;
    expect(await resume(reader({ model }), stored(state), { [pending[0].id]: true })).toBe(
      pageText(0, 2_000),
    );
    expect([paid, model.summaries.length]).toEqual([1, 1]);
  });

  test("that comes back empty is reported, and the run goes on", async () => {
    const warnings: string[] = [];
    const model = strictModel({ window: 4_000, summary: () => "" }, reading(60));
    const onEvent = (event: RunEvent) => event.type === "warning" && warnings.push(event.message);
    expect(await reader({ model, onEvent }).study("owls")).toBe(pageText(59, 2_000));
    expect(warnings[0]).toMatch(/summary lacks/);
  });

  test("is written from the beginning of each result", async () => {
    const model = strictModel({ window: 4_000 }, reading(60));
    await reader({ model }).study("owls");
    expect(textOf(model.summaries[0])).toContain(`Result r2: ${pageText(0, 2_000).slice(0, 120)}…`);
  });

  test("does not repeat a sensitive answer", async () => {
    const read = reading(60);
    const first = [call("pin"), call("read", { page: 4711 })];
    const model = strictModel({ window: 4_000 }, (request, index) => first[index] ?? read(request, index));
    await reader({ model, prompt: () => "4711" }).study("owls");
    expect(textOf(model.summaries[0])).toContain("Result r2: [A sensitive answer");
    expect(textOf(model.summaries[0])).not.toContain("4711");
  });
});

describe("recall", () => {
  test("is offered only once there is a handle", async () => {
    const model = strictModel({ window: 8_000 }, reading(20));
    await reader({ model }).study("owls");
    const offered = model.steps.map((step) => toolNames(step).includes("recall"));
    expect(offered).toEqual(model.steps.map((step) => textOf(step).includes("Cut off")));
    expect([offered[0], offered.at(-1)]).toEqual([false, true]);
  });

  test("gives every character of a result over maxToolResultChars, page by page", async () => {
    const text = Array.from({ length: 9_000 }, (_, index) => `${index}😀`).join("");
    const pages: string[] = [];
    const model = scripted((request, index) => {
      if (index < 2) return index ? call("recall", { handle: "r2" }) : call("big");
      const [, page, offset] = /^(.*?)(?:\n\[Cut off.*offset (\d+)\.\])?$/s.exec(
        toolResults(request).at(-1)!,
      )!;
      pages.push(page);
      return offset ? call("recall", { handle: "r2", offset: Number(offset) }) : "Done.";
    });
    await reader({
      model,
      maxToolResultChars: 5_001,
      tools: [defineTool({ name: "big", run: () => text })],
    }).study("x");
    expect(pages.join("")).toBe(text);
    expect(pages.filter((page) => !page.isWellFormed())).toEqual([]);
  });

  test.each([
    { args: { query: "CODE-3-end" }, result: new RegExp(`^\\[${handleOf(3)}, offset 1840\\] .*code-3-end$`) },
    { args: { query: "the code-3-end." }, result: /^Nothing matches/ },
    { args: { query: "find code-3-end" }, result: /one of its words:\n\[r8, / },
    { args: { query: "lorem", handle: "r2" }, result: /^\[r2, offset 0\].*There are more matches/s },
    { args: { handle: "r999" }, result: /^Nothing has the handle "r999"/ },
    { args: { handle: "r2", offset: 5_000 }, result: /^It has only 2000 characters/ },
    { args: {}, result: /^Give a handle, a query, or both/ },
  ])("answers $args", async ({ args, result }) => {
    const model = strictModel({ window: 8_000 }, reading(16, call("recall", args)));
    expect(await reader({ model }).study("owls")).toMatch(result);
  });

  test("brings back an image that was left out", async () => {
    const png = Media.fromBytes(new Uint8Array([1]), "image/png");
    const tools = [defineTool({ name: "read", parameters: { type: "object" }, run: () => png })];
    const model = strictModel({ window: 100_000 }, reading(8, call("recall", { handle: "r2" })));
    await reader({ model, tools, compact: { atTokens: 8_000 } }).study("owls");
    const { messages } = model.steps.at(-1)!;
    expect(messages[2]).not.toHaveProperty("media");
    expect(messages.at(-1)).toHaveProperty("media.length", 1);
  });

  test("gives way to a user's tool of that name", async () => {
    const tools = [new Reader(), defineTool({ name: "recall", run: () => "The user's own." })];
    const model = scripted([
      call("read", { page: 0 }),
      call("recall"),
      call("recall_2", { handle: "r2", offset: 1_990 }),
      "Done.",
    ]);
    await reader({ model, tools, maxToolResultChars: 100 }).study("owls");
    const [cut, ...others] = toolResults(model.requests[3]);
    expect([cut.split("\n")[1], others]).toEqual([
      '[Cut off: 2000 characters in all. Use recall_2 with handle "r2".]',
      ["The user's own.", "code-0-end"],
    ]);
  });

  test("is left out of a repair that enforces the result's schema", async () => {
    const inner = scripted([call("read", { page: 0 }), { result: "many" }, { result: 1 }]);
    const model = {
      id: "m",
      reply: async (request: ModelRequest) => ({ ...(await inner.reply(request)), unconstrained: true }),
    };
    await reader({ model, maxToolResultChars: 100 }).count("owls");
    expect(inner.requests.map((request) => toolNames(request).at(-1))).toEqual(["pin", "recall", undefined]);
  });

  test("is not offered when compact is false", async () => {
    const model = scripted(reading(1));
    const answer = await reader({ model, compact: false, maxToolResultChars: 7 }).study("owls");
    expect(answer).toBe("Page 0.\n[Cut off: 2000 characters in all.]");
    expect(toolNames(model.requests[1])).not.toContain("recall");
  });

  test("is within reach of the sandbox's code", async () => {
    const code = `const text = tools.recall({ handle: "r2" }); [text.length, text.slice(-10)]`;
    const model = scripted(reading(1, call("javascript", { code })));
    const answer = await reader({ model, tools: [new Reader(300_000), sandbox()] }).study("owls");
    expect(answer).toBe('[300000,"code-0-end"]');
  });
});
