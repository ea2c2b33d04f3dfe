import { configure, defineTool, FewShot, llm, Media, tool, ToolError, withOptions } from "llmethod";
import type { Message, Model, RunEvent, ToolContext } from "llmethod";
import { scripted, type Scripted } from "llmethod/testing";
import { call } from "../support/runs";

class Calculator {
  runs = 0;

  @tool()
  add(x: number, y: number): number {
    this.runs++;
    return x + y;
  }

  @tool({ name: "quotient" })
  divide(x: number, context: ToolContext<{ digits: number }>, y: number = 2): string {
    if (y === 0) throw new ToolError("Cannot divide by zero.");
    if (y < 0) throw new Error("the fuse blew");
    return (x / y).toFixed(context.inject?.digits);
  }

  @tool()
  async wait(delay: { ms: number }): Promise<void> {
    await new Promise((resolve) => setTimeout(resolve, delay.ms));
  }

  @tool({ confirm: true })
  clear(): boolean {
    this.runs = 0;
    return true;
  }

  plain(): number {
    return 1;
  }

  @llm()
  async luckySum(x: number, y: number): Promise<number> {}

  @llm()
  async topic(text: string): Promise<string> {}

  @llm()
  async plan(from: Date, picture?: Media): Promise<{ at: Date; tags: Set<string> }> {}

  @llm()
  primes(count: number): AsyncIterable<number> {}
}

const calc = new Calculator();
const sum = (): FewShot<Calculator> => new FewShot(calc).llmCall("luckySum", 6, 7);

/** Each call id as its number in the conversation, since a live model makes up its own. */
function numbered(messages: readonly Message[]): unknown {
  const ids = messages.flatMap((message) => (message.role === "assistant" ? (message.calls ?? []) : []));
  return JSON.parse(
    ids.reduce((text, { id }, at) => text.replaceAll(id, `#${at}`), JSON.stringify(messages)),
  );
}

/** What a call of `topic` is sent before its own message. */
async function contextOf(context: FewShot<Calculator>, text: string): Promise<string[]> {
  const model = scripted(["done"]);
  await withOptions(calc, { model, context }).topic(text);
  return model.requests[0].messages
    .slice(0, -1)
    .flatMap((each) => (each.role === "assistant" ? each.content : []));
}

describe("building", () => {
  test("an example is the same as a live exchange", async () => {
    const inject = { digits: 1 };
    const model = scripted([
      {
        calls: [
          { name: "wait", args: { ms: 5 } },
          { name: "add", args: { x: 6, y: 7 } },
        ],
      },
      call("quotient", { x: 13, y: 0 }),
      call("quotient", { x: 13, y: 2 }),
      { result: 14 },
    ]);
    await withOptions(calc, { model, inject }).luckySum(6, 7);
    const live = [...model.requests[3].messages, { role: "assistant", content: '{"result":14}' } as const];

    const ran = new FewShot(withOptions(calc, { inject })).llmCall("luckySum", 6, 7).beginToolCalls();
    expect(await Promise.all([ran.toolCall("wait", { ms: 5 }), ran.toolCall("add", 6, 7)])).toEqual([
      undefined,
      13,
    ]);
    await ran.endToolCalls().toolCall("divide", 13, 0);
    await ran.toolCall("divide", 13, 2);
    expect(numbered(ran.llmReturn("luckySum", 14).messages)).toEqual(numbered(live));
  });

  test("toolResult runs nothing, and ids are stable and unique", async () => {
    const [ran, told] = [sum(), sum()];
    await ran.toolCall("add", 6, 7);
    const { runs } = calc;
    told.toolResult("add", [6, 7], 13).llmReturn("luckySum", 14);
    expect(told.messages).toEqual(ran.llmReturn("luckySum", 14).messages);
    expect(calc.runs).toBe(runs);
    told.llmCall("luckySum", 6, 7).toolResult("add", [6, 7], 13).llmReturn("luckySum", 14);
    expect(new Set(told.messages.flatMap((each) => (each.role === "tool" ? each.callId : []))).size).toBe(2);
  });

  test("results take the form of a reply", () => {
    const at = new Date(0);
    const shots = new FewShot(calc)
      .example("topic", ["42"], "numbers")
      .example("plan", [at], { at, tags: new Set(["a"]) })
      .example("primes", [2], [2, 3]);
    expect(shots.messages.map(({ content }) => content)).toEqual([
      '{"text":"42"}',
      "numbers",
      '{"from":"1970-01-01T00:00:00.000Z"}',
      '{"at":"1970-01-01T00:00:00.000Z","tags":["a"]}',
      '{"count":2}',
      '{"result":[2,3]}',
    ]);
  });

  test("a call gets the examples of its own method, as the same objects each time", async () => {
    const context = new FewShot(calc).example("topic", ["a"], "b").example("luckySum", [1, 2], 3);
    const model = scripted(() => ({ result: 1 }));
    for (const x of [1, 2]) await withOptions(calc, { model, context }).luckySum(x, 0);
    for (const { messages, stablePrefix } of model.requests) {
      expect(stablePrefix).toBe(2);
      expect(messages[0]).toBe(context.messages[2]);
      expect(messages[1]).toBe(context.messages[3]);
    }
  });

  test("under `returns`, examples follow the narrowed type", async () => {
    const context = new FewShot(calc).example("topic", ["a"], "old").example("topic", ["b"], "cats");
    const model = scripted([{ result: "dogs" }]);
    await withOptions(calc, { model, context, returns: { enum: ["cats", "dogs"] } }).topic("c");
    const { messages, result } = model.requests[0];
    expect(messages.map(({ content }) => content)).toEqual([
      '{"text":"b"}',
      result ? '{"result":"cats"}' : "cats",
      '{"text":"c"}',
    ]);
  });

  test("a gated tool runs only if approved, and a failed call leaves nothing", async () => {
    const shots = sum();
    await expect(shots.toolCall("clear")).rejects.toThrow(/toolCall\("clear"\).*needs a person.*toolResult/);
    await expect(shots.toolCall("divide", 1, -1)).rejects.toThrow(/toolCall\("divide"\).*the fuse blew/);
    expect(shots.llmReturn("luckySum", 14).messages).toHaveLength(2);
    const approved = new FewShot(withOptions(calc, { confirm: () => true })).llmCall("luckySum", 1, 1);
    expect(await approved.toolCall("clear")).toBe(true);
  });

  test.each<[RegExp, () => unknown]>([
    [/llmCall\("plain"\).*not a @llm\(\) method.*luckySum/, () => new FewShot(calc).llmCall("plain")],
    [/toolResult\("topic"\).*not a @tool\(\) method/, () => sum().toolResult("topic", ["a"], "b")],
    [/llmCall\("topic"\).*"luckySum" is still open/, () => sum().llmCall("topic", "a")],
    [/llmReturn\("topic"\).*is of "luckySum"/, () => sum().llmReturn("topic", "a")],
    [/llmReturn\("luckySum"\).*no example is open/, () => new FewShot(calc).llmReturn("luckySum", 1)],
    [/beginToolCalls.*no example is open/, () => new FewShot(calc).beginToolCalls()],
    [/beginToolCalls.*still open/, () => sum().beginToolCalls().beginToolCalls()],
    [/endToolCalls.*no group is open/, () => sum().endToolCalls()],
    [/endToolCalls.*empty/, () => sum().beginToolCalls().endToolCalls()],
    [/llmReturn.*endToolCalls/, () => sum().beginToolCalls().llmReturn("luckySum", 1)],
    [/messages.*endToolCalls/, () => sum().beginToolCalls().messages],
    [/messages.*llmReturn/, () => sum().messages],
    [/llmReturn\("luckySum"\): the result must fit/, () => sum().llmReturn("luckySum", NaN)],
    [/Pass an instance/, () => FewShot.from(Calculator, sum().llmReturn("luckySum", 1).toJSON())],
    [/nearest.*whole number/, () => new FewShot(calc).nearest(0)],
  ])("refuses %s", (message, misuse) => {
    expect(misuse).toThrow(message);
  });

  test("a toolCall that was not awaited is noticed", async () => {
    const shots = sum();
    const running = shots.toolCall("add", 1, 2);
    expect(() => shots.llmReturn("luckySum", 3)).toThrow(/still running. Await it/);
    await running;
  });

  // The type check of the tests proves that these do not compile.
  test("wrong names, arguments and values fail to compile, and throw in JavaScript", async () => {
    const shots = new FewShot(calc);
    // @ts-expect-error -- no such method
    expect(() => shots.llmCall("luckySun", 1, 2)).toThrow(/not a @llm/);
    // @ts-expect-error -- not a method
    expect(() => shots.llmCall("runs")).toThrow(/not a @llm/);
    // @ts-expect-error -- a string for a number
    expect(() => shots.llmCall("luckySum", 1, "2")).toThrow(/the arguments must fit[^]*y/);
    // @ts-expect-error -- too few arguments
    expect(() => shots.example("luckySum", [1], 2)).toThrow(/the arguments must fit/);
    // @ts-expect-error -- a string for a number
    expect(() => shots.example("luckySum", [1, 2], "3")).toThrow(/the result must fit/);
    // @ts-expect-error -- a stream's value is all of its items
    expect(() => shots.example("primes", [1], 2)).toThrow(/the result must fit/);
    // @ts-expect-error -- the result of another method
    expect(() => sum().llmReturn("luckySum", "3")).toThrow(/the result must fit/);
    // @ts-expect-error -- a number for a string
    expect(() => sum().toolResult("divide", [1], 0.5)).toThrow(/the result must fit/);
    // @ts-expect-error -- the ToolContext is left out
    await expect(sum().toolCall("divide", 1, {} as ToolContext<never>, 2)).rejects.toThrow(/3 arguments/);
  });
});

describe("record", () => {
  afterEach(() => configure({ onEvent: undefined }));

  const recording = (script: Scripted[]): FewShot<Calculator> => {
    const plain = scripted(script);
    const model: Model = {
      id: "private",
      async reply(request) {
        const reply = await plain.reply(request);
        return { ...reply, message: { ...reply.message, opaque: { owner: "private", data: "signed" } } };
      },
    };
    return new FewShot(
      withOptions(calc, { model, context: new FewShot(calc).example("luckySum", [0, 0], 0) }),
    );
  };

  test("keeps what worked, and neither failed attempts, earlier examples nor private data", async () => {
    const heard: RunEvent[] = [];
    configure({ onEvent: (event) => heard.push(event) });
    const shots = recording([
      call("sum", { x: 6 }),
      call("quotient", { x: 1, y: 0 }),
      {
        text: "Let me see.",
        calls: [
          { name: "add", args: { x: 6 } },
          { name: "add", args: '{"y":"7","x":6,}' },
        ],
      },
      call("quotient", { x: 26, y: 2 }),
      "I like fish.",
      '```json\n{"result": "14"}\n```',
    ]);
    expect(await shots.record((live) => live.luckySum(6, 7))).toBe(14);
    const wanted = sum()
      .toolResult("add", [6, 7], 13)
      .toolResult("divide", [26, 2], "13")
      .llmReturn("luckySum", 14);
    expect(shots.messages).toEqual(wanted.messages);
    expect(shots.toJSON()).toEqual(wanted.toJSON());
    expect(heard.at(-1)).toMatchObject({ type: "runEnd", value: 14 });
  });

  test("keeps an error that the answer rests on, and tools from elsewhere", async () => {
    const luck = defineTool({ name: "luck", run: () => ({ unlucky: [13] }) });
    const shots = recording([call("luck", {}), call("quotient", { x: 1, y: 0 }), { result: 0 }]);
    await shots.record((live) => withOptions(live, { tools: ["divide", luck] }).luckySum(1, 0));
    expect(shots.toJSON().examples[0].calls).toEqual([
      [{ tool: "luck", external: true, args: {}, text: '{"unlucky":[13]}' }],
      [{ tool: "quotient", args: { x: 1, y: 0 }, error: "Cannot divide by zero." }],
    ]);
    expect(FewShot.from(calc, shots.toJSON()).messages).toEqual(shots.messages);
  });

  test("keeps each call's own, whole result, though the run was compacted", async () => {
    class Library {
      @tool()
      page(number: number): string {
        return `Page ${number}. ${"word ".repeat(400)}`;
      }
      @llm({ compact: { atTokens: 1_800, keep: 1 }, maxToolResultChars: 2_000 })
      async read(): Promise<string> {}
    }
    const [library, numbers] = [new Library(), [1, 2, 3, 4, 5, 6]];
    const replies = [...numbers.map((number) => call("page", { number })), "Done."];
    const model = scripted(({ tools }) => (tools.length > 0 ? replies.shift()! : "A summary."));
    const events: string[] = [];
    const shots = new FewShot(withOptions(library, { model, onEvent: ({ type }) => events.push(type) }));
    await shots.record((live) => live.read());
    expect(events).toContain("compact");
    expect(shots.toJSON().examples[0].calls).toEqual(
      numbers.map((number) => [{ tool: "page", args: { number }, result: library.page(number) }]),
    );
  });

  test("takes each completed call, and refuses to take none", async () => {
    const shots = recording(["cats", new Error("down"), { result: [2, 3] }, new Error("down")]);
    await shots.record(async (live) => {
      await Promise.allSettled([live.topic("purr"), live.topic("woof")]);
      for await (const prime of live.primes(2)) expect(prime).toBeLessThan(4);
    });
    expect(shots.toJSON().examples.map(({ result }) => result)).toEqual(["cats", [2, 3]]);
    await expect(shots.record((live) => live.topic("moo"))).rejects.toThrow(/down/);
    await expect(shots.record((live) => live.add(1, 2))).rejects.toThrow(/no @llm call was completed/);
    expect(shots.size).toBe(2);
  });
});

describe("storing", () => {
  const stored = (): ReturnType<FewShot<Calculator>["toJSON"]> =>
    sum().toolResult("add", [6, 7], 13).llmReturn("luckySum", 14).example("topic", ["a"], "b").toJSON();

  test("is readable JSON", () => {
    expect(stored()).toEqual({
      version: 1,
      examples: [
        {
          method: "luckySum",
          args: { x: 6, y: 7 },
          calls: [[{ tool: "add", args: { x: 6, y: 7 }, result: 13 }]],
          result: 14,
        },
        { method: "topic", args: { text: "a" }, result: "b" },
      ],
    });
  });

  test("loads the same messages, from text as editors save it", () => {
    const picture = Media.fromUrl("https://example.com/cat.png");
    const shots = sum()
      .toolResult("wait", [{ ms: 1 }], undefined)
      .llmReturn("luckySum", 14)
      .example("plan", [new Date(1), picture], { at: new Date(2), tags: new Set(["a"]) });
    const text = `\uFEFF${JSON.stringify(shots, null, 2).replaceAll("\n", "\r\n")}\r\n`;
    expect(FewShot.from(calc, text).messages).toEqual(shots.messages);
    expect(shots.messages[4]).toMatchObject({ media: [{ url: "https://example.com/cat.png" }] });
  });

  test.each<[string, string, RegExp]>([
    ['"topic"', '"subject"', /example 2 \(subject\).*not a @llm/],
    ['"text":"a"', '"words":"a"', /example 2 \(topic\): the arguments must fit[^]*text/],
    ['"text":"a"', '"text":"a","tone":1', /example 2 \(topic\): the arguments must fit[^]*tone/],
    ['"result":14', '"result":"14"', /example 1 \(luckySum\): the result must fit/],
    ['"result":13', '"result":[]', /example 1 \(luckySum\): the result of "add" must fit/],
    ['"add"', '"plus"', /example 1 \(luckySum\): it calls "plus"/],
    [',"result":13', "", /example 1, the call of "add" needs exactly one/],
    ['"calls"', '"cals"', /examples\[0\].*cals/],
    ['"version":1', '"version":2', /version 2.*Upgrade/],
    ['"version":1,', "", /not stored examples/],
    ["]}", "", /not JSON/],
  ])("names what no longer fits when %s becomes %s", (before, after, message) => {
    expect(() => FewShot.from(calc, JSON.stringify(stored()).replace(before, after))).toThrow(message);
  });
});

describe("nearest", () => {
  const pets = (): FewShot<Calculator> =>
    new FewShot(calc)
      .example("luckySum", [1, 2], 3)
      .example("topic", ["the dog barks at the postman"], "dog")
      .example("topic", ["the cat purrs"], "cat")
      .example("topic", ["the cat chases the goldfish"], "chase")
      .example("topic", ["我的账户被冻结了"], "frozen");

  test("picks k by words in common, the closest last", async () => {
    const shots = pets();
    const context = shots.nearest(2);
    expect(await contextOf(context, "Why does the CAT want a goldfish?")).toEqual(["cat", "chase"]);
    expect((await contextOf(context, "账户冻结")).at(-1)).toBe("frozen");
    expect(await contextOf(context, "")).toHaveLength(2);
    expect(await contextOf(shots.nearest(9), "cat")).toHaveLength(4);
    shots.example("topic", ["a parrot talks"], "parrot");
    expect((await contextOf(context, "parrot")).at(-1)).toBe("parrot");
    expect(await contextOf(FewShot.from(calc, context.toJSON()), "purrs parrot talks")).toEqual([
      "cat",
      "parrot",
    ]);
  });

  test("picks by cosine, embeds each example once, and gets past a failure", async () => {
    const embed = jest.fn(async (texts: string[]) =>
      texts.map((text) => (/dog|puppy/.test(text) ? [1, 0] : [9, 9])),
    );
    const context = pets().nearest(1, { embed });
    embed.mockRejectedValueOnce(new Error("offline"));
    await expect(contextOf(context, "puppy")).rejects.toThrow("offline");
    expect(await Promise.all([contextOf(context, "puppy"), contextOf(context, "kitten")])).toEqual([
      ["dog"],
      ["cat"],
    ]);
    expect(embed.mock.calls.map(([texts]) => texts.length)).toEqual([4, 4, 1, 1]);
    expect(() => FewShot.from(calc, context.toJSON())).toThrow(/Pass { embed }/);
    await expect(contextOf(pets().nearest(1, { embed: () => [[1]] }), "a")).rejects.toThrow(
      /each of its 4 texts/,
    );
  });
});
