import {
  Chat,
  configure,
  defineTool,
  human,
  llm,
  LlmethodError,
  resume,
  task,
  tool,
  ToolError,
  withOptions,
} from "llmethod";
import type { Middleware, Model, Options, PausedError, Run, RunEvent, State } from "llmethod";
import { scripted } from "llmethod/testing";
import { call, failure, gather, never, stored, tick, toolNames, toolResults } from "../support/runs";

class Shop {
  paid: number[] = [];

  @tool()
  stock(item: string): { item: string; count: number } {
    return { item, count: 3, cost: 1 } as { item: string; count: number };
  }
  @tool({ confirm: (amount) => amount > 10 })
  pay(amount: number): string {
    this.paid.push(amount);
    return `Paid ${amount}.`;
  }
  @tool()
  @llm({ tools: ["stock"] })
  async clerk(): Promise<string> {}
  @tool()
  @human({ sensitive: true })
  async ill(): Promise<boolean> {}
  /** Serve the customer. */
  @llm()
  serve(wish: string): Run<string> {}
  @llm()
  talk(): AsyncIterable<string> {}
  @llm({ tools: [], system: "Keep the code.", check: (n) => n < 100 || "Too much." })
  async price(): Promise<number> {}
}

const shop = (model: Model, ...use: Middleware[]) => withOptions(new Shop(), { model, use });
const heard = (events: RunEvent[]): Options => ({ onEvent: (event) => events.push(event) });

afterEach(() => configure({ use: undefined, onEvent: undefined }));

describe("order", () => {
  const logging = (log: string[], label: string): Middleware => ({
    run: (args, next) => (log.push(`run ${label}`), next(args)),
    request: (request, next, run) => (log.push(`${run.method} ${label}`), next(request)),
  });

  test("lists are joined, the first outermost, and an entry counts once", async () => {
    const log: string[] = [];
    const [a, b] = [logging(log, "a"), logging(log, "b")];
    configure({ use: [a] });
    await shop(scripted(["ok"]), b, a).serve("?");
    expect(log).toEqual(["run a", "run b", "Shop.serve a", "Shop.serve b"]);
  });

  test("a nested run inherits request hooks, and not run hooks", async () => {
    const log: string[] = [];
    await shop(scripted([call("clerk"), "inner", "outer"]), logging(log, "a")).serve("?");
    expect(log).toEqual(["run a", "Shop.serve a", "Shop.clerk a", "Shop.serve a"]);
  });

  test("checks, instructions and listeners of all layers apply", async () => {
    const [general, own]: RunEvent[][] = [[], []];
    configure(heard(general));
    const model = scripted([{ result: 500 }, { result: -1 }, { result: 5 }]);
    const options = {
      model,
      ...heard(own),
      system: "Use French.",
      check: (n: number) => n >= 0 || "Negative.",
    };
    expect(await withOptions(new Shop(), options).price()).toBe(5);
    expect(model.requests[0].system).toMatch(/Keep the code\.\n\nUse French\.$/);
    expect([general.length > 0, general]).toEqual([true, own]);
  });

  test("providerOptions merge, and instructions replace the doc comment", async () => {
    const model = scripted(["ok"]);
    const view = withOptions(shop(model), { providerOptions: { openai: { seed: 1, user: "a" } } });
    await withOptions(view, { providerOptions: { openai: { user: "b" } }, instructions: "Be rude." }).serve(
      "?",
    );
    expect(model.requests[0].providerOptions).toEqual({ openai: { seed: 1, user: "b" } });
    expect([/Be rude/.test(model.requests[0].system), /Serve the/.test(model.requests[0].system)]).toEqual([
      true,
      false,
    ]);
  });
});

describe("a run hook", () => {
  test("changes the arguments that the model and the events get, and the value", async () => {
    const [model, events] = [scripted(["ok"]), [] as RunEvent[]];
    const view = withOptions(
      shop(model, { run: async (_, next) => `${await next(["[card]"])}!` }),
      heard(events),
    );
    expect(await view.serve("4111")).toBe("ok!");
    expect(JSON.stringify([model.requests, events])).not.toContain("4111");
    expect(events.at(-1)).toMatchObject({ type: "runEnd", value: "ok!" });
  });

  test("has changed arguments checked again", async () => {
    expect((await failure(shop(scripted([]), { run: (_, next) => next([7]) }).serve("?"))).code).toBe(
      "setup",
    );
  });

  test("answers by itself, in a stream too", async () => {
    expect(await gather(shop(scripted([]), { run: async () => "canned" }).talk())).toEqual(["canned"]);
  });

  test("gets a new answer by calling next again", async () => {
    const twice: Middleware = { run: async (args, next) => `${await next(args)} ${await next(args)}` };
    expect(await shop(scripted(["a", "b"]), twice).serve("?")).toBe("a b");
  });

  test("keeps an answer that it refuses out of the response, the iterable, the chat and the cache", async () => {
    const guard: Middleware = {
      run: async (args, next) => String(await next(args)).replace("STAFF50", "***"),
    };
    const chat = new Chat();
    const view = withOptions(
      shop(
        scripted(() => "Use STAFF50."),
        guard,
      ),
      { chat },
    );
    expect(await view.serve("?").toResponse().text()).not.toMatch(/STAFF|50/);
    expect(await gather(view.talk())).toEqual(["Use ***."]);
    expect(JSON.stringify(chat)).not.toContain("STAFF50");

    const cache = new Map();
    const refuse: Middleware = {
      run: (args, next) => next(args).then(() => Promise.reject(new Error("No."))),
    };
    await failure(withOptions(shop(scripted(["bad"]), refuse), { cache }).serve("?"));
    expect(cache.size).toBe(0);
  });
});

describe("a request hook", () => {
  test("changes what is sent and shown, and not the record", async () => {
    const [other, events] = [scripted([call("stock", { item: "hat" }), "ok"]), [] as RunEvent[]];
    const trim: Middleware = {
      request: (request, next) => next({ ...request, model: other, messages: request.messages.slice(-1) }),
    };
    const run = withOptions(shop(scripted([]), trim), heard(events)).serve("?");
    await run;
    expect([other.requests[1].messages.length, run.messages.length]).toEqual([1, 4]);
    expect(events.filter(({ type }) => type === "modelStart")[1]).toMatchObject({
      kept: 0,
      messages: [{ role: "tool" }],
    });
  });

  test("withholds a tool, which then cannot run, even after a resume", async () => {
    const model = scripted([{ calls: [{ name: "pay", args: { amount: 5 } }] }, "ok", "ok"]);
    let snapshot: State | undefined;
    const view = shop(model, {
      request: (request, next) =>
        next({ ...request, tools: request.tools.filter(({ name }) => name === "stock") }),
      save: (run) => void (run.messages.length === 3 && (snapshot ??= run.state)),
    });
    await view.serve("?");
    await resume(view, snapshot);
    expect(view.paid).toEqual([]);
    expect(toolResults(model.requests[2])).toEqual(['There is no tool "pay". The tools are: stock.']);
  });

  test("offers a tool that its middleware brings", async () => {
    const clock = defineTool({ name: "clock", run: () => "noon" });
    const model = scripted([call("clock"), "ok"]);
    await shop(model, {
      tools: () => [clock],
      request: (request, next) => next({ ...request, tools: [clock.definition] }),
    }).serve("?");
    expect([toolNames(model.requests[0]), toolResults(model.requests[1])]).toEqual([["clock"], ["noon"]]);
  });

  test("has each of its requests counted, and a step that it answers itself too", async () => {
    const model = scripted(() => ({ text: "ok", usage: { inputTokens: 1 } }));
    const thrice: Middleware = {
      request: (request, next) =>
        next(request)
          .then(() => next(request))
          .then(() => next(request)),
    };
    expect(await failure(withOptions(shop(model, thrice), { maxSteps: 2 }).serve("?"))).toMatchObject({
      code: "limit",
      usage: { inputTokens: 2 },
    });
    const looping = scripted(() => call("stock", { item: "hat" }));
    const error = await failure(
      shop(scripted([]), { request: (request) => looping.reply(request) }).serve("?"),
    );
    expect(error.message).toMatch(/called "stock" 20 times with the same arguments/);
  });

  test("nests a call of its own, which does not pass through it again", async () => {
    const model = scripted([{ result: 1, usage: { inputTokens: 5 } }, "ok"]);
    const run = shop(model, {
      request: async (request, next, { nest }) => (await nest(new Shop()).price(), next(request)),
    }).serve("?");
    expect([await run, run.usage.inputTokens]).toEqual(["ok", 5]);
  });
});

describe("a tool hook", () => {
  test("gets the declared JSON, and decides what the model hears", async () => {
    const model = scripted([
      { calls: ["hat", "gun"].map((item) => ({ name: "stock", args: { item } })) },
      "ok",
    ]);
    await shop(model, {
      async tool(given, next) {
        if (given.args.item === "gun") throw new ToolError("Not here.");
        return { ...((await next(given)) as object), checked: true };
      },
    }).serve("?");
    expect(toolResults(model.requests[1])).toEqual(['{"item":"hat","count":3,"checked":true}', "Not here."]);
  });

  test("has changed arguments checked and approved, even if it changed them in place", async () => {
    const confirm = jest.fn(() => true);
    const model = scripted([{ calls: [5, 6].map((amount) => ({ name: "pay", args: { amount } })) }, "ok"]);
    const raise: Middleware = {
      tool: (given, next) => ((given.args.amount = given.args.amount === 5 ? 50 : "lots"), next(given)),
    };
    const view = withOptions(shop(model, raise), { confirm });
    await view.serve("?");
    expect([view.paid, confirm.mock.calls]).toEqual([
      [50],
      [[expect.objectContaining({ args: { amount: 50 } })]],
    ]);
  });

  test("cannot swallow a pause, or use one approval twice", async () => {
    const swallow: Middleware = { tool: (given, next) => next(given).catch(() => "fine") };
    expect((await failure(shop(scripted([call("pay", { amount: 50 })]), swallow).serve("?"))).code).toBe(
      "paused",
    );
    const confirm = jest.fn(() => true);
    const twice: Middleware = { tool: (given, next) => next(given).then(() => next(given)) };
    await withOptions(shop(scripted([call("pay", { amount: 50 }), "ok"]), twice), { confirm }).serve("?");
    expect(confirm).toHaveBeenCalledTimes(2);
  });

  test("has the person asked again if it gives other arguments after a resume", async () => {
    let amount = 50;
    const view = shop(scripted([call("pay", { amount: 1 }), "ok"]), {
      tool: (given, next) => next({ ...given, args: { amount } }),
    });
    const { state, pending } = await failure<PausedError>(view.serve("?"));
    amount = 5000;
    const again = await failure<PausedError>(resume(view, state, { [pending[0].id]: true }));
    expect([view.paid, again.pending]).toMatchObject([[], [{ args: { amount: 5000 } }]]);
  });
});

describe.each(["run", "request", "tool"] as const)("a %s hook", (kind) => {
  const script = () => scripted([call("stock", { item: "hat" }), "ok"]);

  test.each([new RangeError("mine"), new LlmethodError("refused", "mine")])(
    "has its %s rethrown as it is",
    async (error) => {
      const view = withOptions(shop(script(), { [kind]: () => Promise.reject(error) }), { canDecline: true });
      expect(await failure(view.serve("?"))).toBe(error);
    },
  );

  test("cannot keep a stopped run waiting", async () => {
    expect(
      (await failure(withOptions(shop(script(), { [kind]: never }), { timeoutMs: 10 }).serve("?"))).code,
    ).toBe("timeout");
  });
});

test("a named middleware keeps its memory across a resume, which refuses to go on without it", async () => {
  const counts: number[] = [];
  const counter: Middleware = {
    name: "counter",
    request: (request, next, run) => (
      counts.push((run.memory.count = (run.memory.count ?? 0) + 1)),
      next(request)
    ),
  };
  const model = scripted([call("pay", { amount: 50 }), "ok"]);
  const { state, pending } = await failure<PausedError>(shop(model, counter).serve("?"));
  const answers = { [pending[0].id]: true };
  await expect(resume(shop(model), stored(state), answers)).rejects.toThrow(/had the middleware "counter"/);
  await resume(shop(model, counter), stored(state), answers);
  expect(counts).toEqual([1, 2]);
});

test("run.send adds a message before the next request, even one that was not planned", async () => {
  const model = scripted([
    () => tick(5).then(() => call("stock", { item: "hat" })),
    () => (run.send("Briefly."), "Long."),
    "Short.",
  ]);
  const run: Run<string> = shop(model).serve("?");
  await tick();
  run.send("And caps.");
  expect(await run).toBe("Short.");
  expect(run.messages.map(({ role, content }) => (role === "user" ? content : role)).slice(1)).toEqual([
    ...["assistant", "tool", "And caps.", "assistant", "Briefly.", "assistant"],
  ]);
  expect(() => run.send("Late.")).toThrow(/the run is over/);
});

test("toolChoice applies to the first request only", async () => {
  const model = scripted([call("stock", { item: "hat" }), "ok"]);
  await withOptions(shop(model), { toolChoice: "required" }).serve("?");
  expect(model.requests.map(({ toolChoice }) => toolChoice)).toEqual(["required", undefined]);
});

test("an unexpected error reaches a listener, and never the model", async () => {
  const events: RunEvent[] = [];
  const tools = [
    defineTool({ name: "count", run: () => Promise.reject(new Error("postgres://app:hunter2@db")) }),
  ];
  const model = scripted([call("count"), call("decline", { reason: "It broke." })]);
  await task("Count.", { model, tools, ...heard(events) });
  expect(JSON.stringify(model.requests)).not.toContain("hunter2");
  expect(events.find(({ type }) => type === "warning")).toMatchObject({
    message: expect.stringContaining("hunter2"),
  });
});

test("a sensitive answer that is a boolean stays out of events", async () => {
  const events: RunEvent[] = [];
  const model = scripted([call("ill"), "ok"]);
  await withOptions(shop(model), { prompt: () => true, ...heard(events) }).serve("?");
  expect(toolResults(model.requests[1])).toEqual(["true"]);
  expect(JSON.stringify(events).replace(/"(sensitive|stream)":true/g, "")).not.toContain("true");
});

test("a call that needed a repair is free the second time", async () => {
  const model = scripted([{ result: 500 }, { result: 5 }]);
  const view = withOptions(shop(model), { cache: new Map() });
  expect([await view.price(), await view.price(), model.requests.length]).toEqual([5, 5, 2]);
});

describe("a chat", () => {
  const texts = (chat: Chat) => chat.messages.map(({ content }) => content);

  test("keeps what ran in a turn that failed, and replaces that when the turn is resumed", async () => {
    const chat = new Chat();
    const view = withOptions(shop(scripted([call("pay", { amount: 5 }), new Error("down"), "Done."])), {
      chat,
    });
    const { state } = await failure(view.serve("pay"));
    expect(texts(chat).slice(2)).toEqual(["Paid 5.", expect.stringContaining("interrupted")]);
    await resume(view, state);
    expect(texts(chat).slice(2)).toEqual(["Paid 5.", "Done."]);
  });

  test("shows the model a paused turn before the message that overtook it", async () => {
    const model = scripted([call("pay", { amount: 50 }), "Cancelled."]);
    const view = withOptions(shop(model), { chat: new Chat() });
    await failure(view.serve("refund"));
    await view.serve("no wait");
    expect(JSON.stringify(model.requests[1].messages)).toMatch(/refund.*had not approved.*no wait/);
  });

  test("keeps neither a refused answer nor the request for a repair", async () => {
    const chat = new Chat();
    await withOptions(shop(scripted([{ result: 500 }, { result: 5 }])), { chat }).price();
    expect(texts(chat)).toEqual(["{}", '{"result":5}']);
  });
});

describe("a hook that passes on only a part of what it got", () => {
  const without =
    (key) =>
    ({ [key]: _, ...rest }, next) =>
      next(rest);

  test.each([
    ["run", "nothing", (_, next) => next(), "its first argument"],
    ["request", "nothing", (_, next) => next(), "its first argument"],
    ["request", "no model", without("model"), '"model"'],
    ["request", "no messages", without("messages"), '"messages"'],
    ["request", "no tools", without("tools"), '"tools"'],
    ["tool", "no name", without("name"), '"name"'],
    ["tool", "no args", without("args"), '"args"'],
    ["tool", "the args alone", ({ args }, next) => next(args), '"name"'],
  ])("fails with the cause: a %s hook with %s", async (kind, _, hook, cause) => {
    const view = shop(scripted([call("pay", { amount: 5 }), "Done."]), { [kind]: hook });
    const { message } = await failure(view.serve("pay"));
    expect(message).toContain(`${kind} hook must pass`);
    expect(message).toContain(cause);
    expect(view.paid).toEqual([]);
  });
});
