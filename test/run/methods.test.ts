import { inspect } from "node:util";
import { configure, defineTool, llm, task, tool, ToolError, withOptions, type ToolContext } from "llmethod";
import { scripted } from "llmethod/testing";
import { call, failure, gather, tick, toolNames, toolResults } from "../support/runs";

/** You do arithmetic. */
class Calculator {
  #count = 0;

  get count() {
    return this.#count;
  }

  /**
   * Add two numbers.
   * @param y Ten, if left out.
   */
  @tool()
  add(x: number, y = 10): number {
    this.#count++;
    return x + y;
  }

  @tool()
  divide(x: number, y: number): number {
    if (y === 0) throw new ToolError("Cannot divide by zero.");
    if (y < 0) throw new Error("the database is down");
    return x / y;
  }

  hidden() {
    return "secret";
  }

  /**
   * Give a lucky sum.
   * @param x The first term.
   */
  @llm()
  async luckySum(x: number, y: number): Promise<number> {}

  /** Name a number. */
  @llm({ tools: [], temperature: 0.5 })
  spell(x: number): Promise<string> {
    return llm.body(x);
  }

  async twice(x: number) {
    await tick();
    return [await this.spell(x), await this.spell(x)];
  }

  async *each(xs: number[]) {
    for (const x of xs) yield await this.spell(x);
  }
}

afterEach(() => configure({ model: undefined, temperature: undefined, system: undefined }));

describe("a call", () => {
  test("runs tools and returns the typed value", async () => {
    const model = scripted([
      {
        calls: [
          { name: "add", args: { x: 8, y: 5 } },
          { name: "add", args: { x: 1 } },
        ],
      },
      { result: 14 },
    ]);
    const calc = withOptions(new Calculator(), { model });
    expect(await calc.luckySum(8, 5)).toBe(14);
    expect(calc.count).toBe(2);
    expect(toolResults(model.requests[1])).toEqual(["13", "11"]);
    expect(toolNames(model.requests[0])).toEqual(["add", "divide"]);
    expect(model.requests[0].onDelta).toBeUndefined();
  });

  test("puts doc comments in the system message and arguments in the user's", async () => {
    const model = scripted(() => ({ result: 1 }));
    const calc = withOptions(new Calculator(), { model, system: "Be brief." });
    await calc.luckySum(8, 5);
    await calc.luckySum(1, 2);
    const [first, second] = model.requests;
    expect(first.system).toMatch(
      /^You do arithmetic\.\n\nGive a lucky sum\.[^]*x: The first term\.\n\nBe brief\.$/,
    );
    expect(first.messages).toEqual([{ role: "user", content: '{"x":8,"y":5}' }]);
    expect(second.system).toBe(first.system);
    expect(second.tools).toBe(first.tools);
  });

  test("feeds the model's mistakes back, and runs no tool on them", async () => {
    const calls = [
      { name: "hidden" },
      { name: "add", args: { x: "many" } },
      { name: "divide", args: { x: 1, y: 0 } },
    ];
    const model = scripted([{ calls }, '{"result":"some"}', { result: 3 }]);
    const calc = withOptions(new Calculator(), { model });
    expect(await calc.luckySum(1, 2)).toBe(3);
    expect(calc.count).toBe(0);
    expect(toolResults(model.requests[1])).toEqual([
      'There is no tool "hidden". The tools are: add, divide.',
      expect.stringMatching(/did not run[^]*x/),
      "Cannot divide by zero.",
    ]);
    expect(model.requests[2].messages.at(-1)!.content).toMatch(/not accepted[^]*number/);
  });

  test("ends on any other error of a tool, unless the model can decline", async () => {
    const broken = call("divide", { x: 1, y: -1 });
    const error = await failure(withOptions(new Calculator(), { model: scripted([broken]) }).luckySum(1, 2));
    expect(error).toMatchObject({ code: "tool", cause: { message: "the database is down" } });
    expect(error.message).toMatch(/^Calculator\.luckySum: the tool "divide" failed/);

    const model = scripted([broken, call("decline", { reason: "No database." })]);
    const declined = await failure(withOptions(new Calculator(), { model, canDecline: true }).luckySum(1, 2));
    expect(declined).toMatchObject({ code: "declined", message: expect.stringContaining("No database.") });
    expect(toolResults(model.requests[1])).toEqual([
      "The tool failed unexpectedly. This call was interrupted, and may have had its effect.",
    ]);
  });

  test("gives up after maxRepairs, and logging the error shows no conversation", async () => {
    const model = scripted(() => '{"result":"private words"}');
    const error = await failure(withOptions(new Calculator(), { model }).luckySum(123456, 2));
    expect(model.requests).toHaveLength(3);
    expect(error.code).toBe("invalid_output");
    expect(error.issues).toHaveLength(1);
    expect(inspect(error, { depth: 9 }) + JSON.stringify(error)).not.toMatch(/private words|123456/);
  });

  test.each([
    ["length", "truncated"],
    ["refusal", "refused"],
  ] as const)("a reply that ends by %s is %s, is not retried and runs no call", async (finish, code) => {
    const model = scripted([{ ...call("add", { x: 1 }), finish }]);
    const calc = withOptions(new Calculator(), { model });
    expect((await failure(calc.luckySum(1, 2))).code).toBe(code);
    expect([model.requests.length, calc.count]).toEqual([1, 0]);
  });

  test("stops after 20 requests", async () => {
    const model = scripted(() => call("add", { x: 1 }));
    expect((await failure(withOptions(new Calculator(), { model }).luckySum(1, 2))).code).toBe("limit");
    expect(model.requests).toHaveLength(20);
  });

  test("rejects bad arguments and a lost instance before any request", async () => {
    const calc = new Calculator();
    expect((await failure(calc.luckySum(NaN, 2))).message).toMatch(
      /Calculator\.luckySum: the arguments[^]*x/,
    );
    const { luckySum } = calc;
    expect((await failure(luckySum(1, 2))).message).toMatch(/without its instance/);
  });

  test("cuts an oversized tool result and says so", async () => {
    const model = scripted([call("big"), { result: 1 }]);
    const big = defineTool({ name: "big", run: () => "x".repeat(300_000) });
    await withOptions(new Calculator(), { model, tools: [big] }).luckySum(1, 2);
    expect(toolResults(model.requests[1])[0]).toMatch(/^x{100000}\n\[Cut off.*300000/);
  });

  test("runs the calls of one reply together, and keeps their order", async () => {
    const started: number[] = [];
    const wait = defineTool<{ ms: number }>({
      name: "wait",
      parameters: { type: "object", properties: { ms: { type: "number" } }, required: ["ms"] },
      run: async ({ ms }) => (started.push(ms), await tick(ms), `${ms} of ${started.length}`),
    });
    const model = scripted([{ calls: [20, 1].map((ms) => ({ name: "wait", args: { ms } })) }, { result: 1 }]);
    await withOptions(new Calculator(), { model, tools: [wait] }).luckySum(1, 2);
    expect(toolResults(model.requests[1])).toEqual(["20 of 2", "1 of 2"]);
  });

  test("an untransformed decorator says how to set up", () => {
    const decorate = (tool as () => (...site: unknown[]) => unknown)();
    expect(() => decorate({}, "add", {})).toThrow(/@tool\(\) on add[^]*llmethod\/register/);
  });
});

describe("options", () => {
  test("a view beats the decorator, which beats configure", async () => {
    const model = scripted(() => "one");
    configure({ model, temperature: 0.1 });
    const calc = new Calculator();
    await calc.spell(1);
    await withOptions(calc, { temperature: 0.9 }).spell(1);
    await calc.luckySum(1, 1).catch(() => {});
    expect(model.requests.slice(0, 3).map((request) => request.temperature)).toEqual([0.5, 0.9, 0.1]);
  });

  test("a view reaches through methods and generators, and no other instance or call", async () => {
    const [general, a, b] = ["general", "a", "b"].map((text) => scripted(() => text));
    configure({ model: general });
    class Pair extends Calculator {
      async withOther(other: Calculator) {
        return [await this.spell(1), await other.spell(1)];
      }
    }
    const calc = new Pair();
    const results = await Promise.all([
      withOptions(calc, { model: a }).twice(1),
      gather(withOptions(calc, { model: b }).each([1, 2])),
      withOptions(calc, { model: a }).withOther(new Calculator()),
      calc.twice(1),
    ]);
    expect(results.map(String)).toEqual(["a,a", "b,b", "a,general", "general,general"]);
  });

  test("a misspelt or ill-typed option is refused", () => {
    expect(() => withOptions(new Calculator(), { timeout: 5 } as object)).toThrow(/no option "timeout"/);
    expect(() => configure({ maxSteps: NaN })).toThrow(/"maxSteps" must be a number/);
    expect(() => defineTool({ name: "a", run() {}, confrim: true } as never)).toThrow(/no option "confrim"/);
  });

  test("options may be functions of the instance and the arguments", async () => {
    class Shop {
      categories = ["food", "toys"];

      @llm({
        system: (self, item) => `There are ${self.categories.length} places for ${item.length} letters.`,
        returns: async (self) => ({ enum: self.categories }),
        check: (value, item) => value !== "toys" || item !== "apple" || "An apple is no toy.",
      })
      async sort(item: string): Promise<string> {}
    }
    const model = scripted([{ result: "cars" }, { result: "toys" }, { result: "food" }]);
    expect(await withOptions(new Shop(), { model }).sort("apple")).toBe("food");
    expect(model.requests[0].system).toContain("There are 2 places for 5 letters.");
    expect(JSON.stringify(model.requests[0].result)).toContain('["food","toys"]');
    expect(model.requests[2].messages.at(-1)!.content).toContain("An apple is no toy.");
  });

  test("`returns` narrows one property, and a schema that would narrow nothing is refused", async () => {
    class Shop {
      @llm()
      async sort(): Promise<{ title: string; category: string }> {}
    }
    const model = scripted(["cars", "food"].map((category) => ({ result: { title: "Pie", category } })));
    const sort = (returns: Record<string, unknown>) => withOptions(new Shop(), { model, returns }).sort();
    const only = { enum: ["food"] };
    await expect(sort({ category: only })).rejects.toThrow(/"category" is no JSON Schema keyword/);
    await expect(sort({ properties: { categry: only } })).rejects.toThrow(/names categry.*title, category/);
    expect(await sort({ properties: { category: only } })).toEqual({ title: "Pie", category: "food" });
  });

  test("`tools` takes own names, other objects and defined tools, and refuses the rest", async () => {
    class Clock {
      @tool({ name: "time_now" })
      now(): string {
        return "noon";
      }
    }
    const model = scripted(() => ({ result: 1 }));
    const run = (tools: (string | object)[]) =>
      withOptions(new Calculator(), { model, tools }).luckySum(1, 2);
    await run(["divide", new Clock(), [defineTool({ name: "noop", run() {} })]]);
    expect(toolNames(model.requests[0])).toEqual(["divide", "time_now", "noop"]);
    await expect(run(["hidden"])).rejects.toThrow(/"hidden", which is not a @tool method/);
    await expect(run([Clock])).rejects.toThrow(/Pass an instance/);
    await expect(run([new Clock(), new Clock()])).rejects.toThrow(/two tools are named "time_now"/);
  });
});

describe("classes", () => {
  function logged<T, A extends unknown[], R>(
    method: (this: T, ...args: A) => R,
    context: ClassMethodDecoratorContext,
  ) {
    return function (this: T, ...args: A): R {
      (this as { log: string[] }).log.push(String(context.name));
      return method.apply(this, args);
    };
  }

  test("inherit tools; an undecorated override keeps the signature and confirm", async () => {
    class Base {
      @tool({ confirm: true })
      pay(amount: number): string {
        return `base ${amount}`;
      }
      @llm()
      async run(): Promise<string> {}
    }
    class Derived extends Base {
      override pay(amount: number) {
        return `derived ${amount}`;
      }
      @tool()
      extra(): void {}
    }
    const model = scripted([
      { calls: [{ name: "pay", args: { amount: 5 } }, { name: "extra" }] },
      "ok",
      "ok",
    ]);
    const confirm = jest.fn(() => true);
    await withOptions(new Derived(), { model, confirm }).run();
    await withOptions(new Base(), { model }).run();
    expect(confirm).toHaveBeenCalledTimes(1);
    expect(toolResults(model.requests[1])).toEqual(["derived 5", "Done."]);
    expect(toolNames(model.requests[2])).toEqual(["pay"]);
  });

  test("have static methods, which see static tools", async () => {
    class Util {
      static #base = 40;
      @tool()
      static plus(x: number): number {
        return this.#base + x;
      }
      @tool()
      other(): void {}
      @llm()
      static async answer(): Promise<number> {}
    }
    const model = scripted([call("plus", { x: 2 }), { result: 42 }]);
    expect(await withOptions(Util, { model }).answer()).toBe(42);
    expect([toolNames(model.requests[0]), toolResults(model.requests[1])]).toEqual([["plus"], ["42"]]);
  });

  test("keep other decorators, above and below ours", async () => {
    class Audited {
      log: string[] = [];
      @tool()
      @logged
      look(): number {
        return 1;
      }
      @logged
      @llm()
      async above(): Promise<string> {}
      @llm()
      @logged
      async below(): Promise<string> {}
    }
    const audited = withOptions(new Audited(), { model: scripted([call("look"), "a", "b"]) });
    expect([await audited.above(), await audited.below()]).toEqual(["a", "b"]);
    expect(audited.log).toEqual(["above", "look", "below"]);
  });
});

describe("nested calls", () => {
  class Stranger {
    @tool()
    who(context: ToolContext<string>): string {
      return context.inject ?? "nobody";
    }
    @llm()
    async ask(): Promise<string> {}
  }

  class Team {
    @tool()
    who(context: ToolContext<string>): string {
      return context.inject;
    }
    @tool()
    async outsource(context: ToolContext): Promise<string> {
      return context.nest(new Stranger()).ask();
    }
    /** Research. */
    @tool()
    @llm()
    async research(topic: string): Promise<string> {}
    @llm()
    async lead(): Promise<string> {}
  }

  test("a sub-agent gets the model and inject, but not the prompt options or itself", async () => {
    const model = scripted([call("research", { topic: "t" }), call("who"), "found", "done"]);
    const team = withOptions(new Team(), { model, inject: "ann", system: "Lead only.", temperature: 1 });
    expect(await team.lead()).toBe("done");
    const [, inner, afterWho, outer] = model.requests;
    expect(toolNames(inner)).toEqual(["who", "outsource"]);
    expect(inner.tools[0].parameters.properties).toEqual({});
    expect([inner.system.includes("Lead only."), inner.temperature]).toEqual([false, undefined]);
    expect([toolResults(afterWho), toolResults(outer)]).toEqual([["ann"], ["found"]]);
  });

  test("another instance gets the model, but not inject", async () => {
    const model = scripted([call("outsource"), call("who"), "inner", "outer"]);
    await withOptions(new Team(), { model, inject: "ann" }).lead();
    expect(toolResults(model.requests[2])).toEqual(["nobody"]);
  });

  test("nesting has a limit", async () => {
    class Circle {
      @tool()
      again(): Promise<string> {
        return this.go().catch(() => "swallowed");
      }
      @llm()
      async go(): Promise<string> {}
    }
    const model = scripted(() => call("again"));
    const error = await failure(withOptions(new Circle(), { model }).go());
    expect(error).toMatchObject({ code: "limit", message: expect.stringContaining("nested more than 16") });
    expect(model.requests).toHaveLength(17);
  });
});

test("toolChoice holds for the first request though a message is sent before it", async () => {
  const model = scripted([{ result: { result: null, message: "" } }]);
  const run = task("Go.", { model, toolChoice: "none" });
  run.send("Hurry.");
  await run;
  expect(model.requests[0].toolChoice).toBe("none");
});
