import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { Queue } from "bullmq";
import { Redis as Client } from "ioredis";
import {
  Chat,
  defineTool,
  FewShot,
  human,
  llm,
  resume,
  tool,
  withOptions,
  LlmethodError,
  type Options,
  type PausedError,
  type Run,
  type ToolContext,
} from "llmethod";
import { map } from "llmethod/bulk";
import { remote, work, type RemoteOptions, type Worker, type WorkOptions } from "llmethod/queue";
import { memoryStore } from "llmethod/store";
import { traced } from "llmethod/telemetry";
import { scripted, type Responder, type Scripted } from "llmethod/testing";
import { z } from "zod";
import { until } from "../mcp/until";
import { tick } from "../support/runs";
import { Redis } from "./redis";

class Receipt {
  paid!: Date;
  cents!: bigint;
}

class Shop {
  readonly log: string[] = [];
  /** Lets `wait` return. */
  release = (): void => undefined;

  @tool()
  stock(item: string): string {
    this.log.push(`stock ${item}`);
    return item.repeat(1000);
  }

  @tool({ confirm: true })
  refund(order: number): void {
    this.log.push(`refund ${order}`);
  }

  @tool({ confirm: true })
  transfer(context: ToolContext): Promise<void> {
    return this.wait(context);
  }

  @tool()
  wait({ signal }: ToolContext): Promise<void> {
    this.log.push("waiting");
    signal.addEventListener("abort", () => this.log.push("aborted"));
    return new Promise((resolve) => (this.release = resolve));
  }

  @tool()
  @human()
  async when(): Promise<Date> {
    return human.body();
  }

  @tool()
  @human({ sensitive: true })
  async pin(): Promise<string> {
    return human.body();
  }

  @tool()
  async signIn(): Promise<string> {
    return `Signed in with ${(await this.pin()).length} characters.`;
  }

  @tool()
  @llm({ tools: ["stock", "wait"] })
  async clerk(): Promise<string> {
    return llm.body();
  }

  @llm()
  help(request: string): Run<string> {
    return llm.body(request);
  }

  @llm()
  async receipt(day: Date): Promise<Receipt> {
    return llm.body(day);
  }

  @llm()
  async pick<T extends { name: string }>(items: T[]): Promise<(T | "none")[]> {
    return llm.body(items);
  }

  @llm()
  list(): AsyncIterable<number> {
    return llm.body();
  }

  @llm({ returns: z.object({ day: z.string().transform((text) => new Date(text)) }) })
  async due(): Promise<unknown> {
    return llm.body();
  }

  @llm()
  async rerank(scores: Map<string, number>): Promise<Map<string, number>> {
    return llm.body();
  }

  @llm({ timeoutMs: 500 })
  async hurried(): Promise<string> {
    return llm.body();
  }

  async shout(request: string): Promise<string> {
    return (await this.help(request)).toUpperCase();
  }
}

const redis = new Redis();
const workers: Worker[] = [];
let client: Client;
let queue: string;
let count = 0;
let shop: Shop;

beforeAll(async () => {
  await redis.start();
  client = new Client(redis.url, { maxRetriesPerRequest: null });
});
beforeEach(() => {
  queue = `test${count++}`;
  shop = new Shop();
});
afterEach(() => Promise.all(workers.splice(0).map((worker) => worker.close())));
afterAll(async () => {
  // Views keep their connections for a moment after their last calls.
  await until(
    async () =>
      String(await client.client("LIST"))
        .trim()
        .split("\n").length === 1,
  );
  client.disconnect();
  await redis.remove();
});

function worker(script: Scripted[] | Responder, options: Partial<WorkOptions> = {}, own: Options = {}) {
  const model = scripted(script);
  workers.push(work([withOptions(shop, { model, ...own })], { connection: redis.url, queue, ...options }));
  return model;
}

const view = (options: Partial<RemoteOptions> = {}) =>
  remote(new Shop(), { connection: redis.url, queue, ...options });
const call = (name: string, args = {}): Scripted => ({ calls: [{ name, args }], usage: { inputTokens: 5 } });
const failure = <T = LlmethodError>(run: Promise<unknown>) =>
  run.then(
    () => Promise.reject(new Error("It did not fail.")),
    (error: T) => error,
  );
const jobKeys = () => client.keys(`bull:${queue}:run-*`);

describe("calls", () => {
  test("a result is what the transform in returns makes of it", async () => {
    worker(['{"day":"2027-01-04"}']);
    expect(await view().due()).toEqual({ day: new Date("2027-01-04") });
  });

  test("a Map keeps its order both ways, though its keys are integers", async () => {
    const model = worker(['{"50":2,"907":1,"12":0}']);
    const ranks = await view().rerank(new Map().set("907", 9).set("12", 1));
    expect([...ranks.keys()]).toEqual(["50", "907", "12"]);
    expect(model.requests[0].messages[0].content).toBe('{"scores":{"907":9,"12":1}}');
  });

  test("arguments and results keep their types", async () => {
    const model = worker([{ result: { paid: new Date(5), cents: 2n ** 70n } }]);
    const receipt = await view().receipt(new Date(0));
    expect(receipt).toBeInstanceOf(Receipt);
    expect([receipt.paid.getTime(), receipt.cents]).toEqual([5, 2n ** 70n]);
    expect(model.requests[0].messages[0].content).toBe('{"day":"1970-01-01T00:00:00.000Z"}');
  });

  test("a type parameter gives back the caller's own object, though only its declared properties travel", async () => {
    const model = worker([{ result: ["@2", "none"] }]);
    const items = [1, 2].map((cost) => ({ name: "Mug", cost }));
    const [chosen, other] = await view().pick(items);
    expect(chosen).toBe(items[1]);
    expect(other).toBe("none");
    expect(model.requests[0].messages[0].content).not.toContain("cost");
  });

  test("a Run has its usage and messages, a stream its items, and a plain method reaches the workers", async () => {
    worker([call("stock", { item: "a" }), "yes", { result: [1, 2] }, "quiet"]);
    const far = view({ connection: client });
    const run = far.help("?");
    expect(await run).toBe("yes");
    expect(run.usage.inputTokens).toBe(5);
    expect(run.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant"]);
    const items: number[] = [];
    for await (const item of far.list()) items.push(item);
    expect(items).toEqual([1, 2]);
    expect(await far.shout("?")).toBe("QUIET");
  });

  test("plain options travel and beat the worker's, whose key stays out of Redis", async () => {
    const model = worker(["ok"], {}, { temperature: 1, maxTokens: 9, inject: "hunter2" });
    const context = [{ role: "user" as const, content: "earlier" }];
    await withOptions(view(), { temperature: 0, system: "Be brief.", context, tools: ["stock"] }).help("?");
    expect(model.requests[0]).toMatchObject({
      temperature: 0,
      maxTokens: 9,
      system: expect.stringContaining("Be brief."),
      messages: [context[0], {}],
      tools: [{ name: "stock" }],
    });
    const [job] = (await jobKeys()).sort();
    expect(
      JSON.stringify([await client.hgetall(job), await client.lrange(`${job}:logs`, 0, -1)]),
    ).not.toContain("hunter2");
  });

  test("a FewShot chooses its examples before it travels", async () => {
    const model = worker(["ok"]);
    const shots = new FewShot(new Shop());
    shots.llmCall("help", "an example");
    shots.llmReturn("help", "its answer");
    await withOptions(view(), { context: shots }).help("?");
    expect(model.requests[0].messages.slice(0, -1)).toEqual(shots.messages);
  });

  test.each<Options>([
    { apiKey: "sk-1" },
    { baseURL: "http://127.0.0.1:1" },
    { model: scripted([]) },
    { inject: { user: 1 } },
    { check: () => true },
    { tools: [new Shop()] },
    { chat: new Chat() },
  ])("an option that cannot travel is refused: %#", async (options) => {
    await expect(withOptions(view(), options).help("?")).rejects.toThrow(
      `"${Object.keys(options)[0]}" cannot travel`,
    );
    expect(await jobKeys()).toEqual([]);
  });

  test("an error has its code and details, and resuming it repeats no tool", async () => {
    worker([{ result: { paid: "never" } }, call("stock", { item: "a" }), new Error("outage"), "back"]);
    const far = view();
    const invalid = await failure(withOptions(far, { maxRepairs: 0 }).receipt(new Date()));
    expect(invalid).toMatchObject({ code: "invalid_output", value: { paid: "never" } });
    expect(invalid.issues?.map(({ path }) => path)).toContain("cents");
    const outage = await failure(far.help("?"));
    expect([outage.code, outage.message]).toEqual(["model", "Shop.help: scripted failed: outage"]);
    expect(await resume(far, outage.state)).toBe("back");
    expect(shop.log).toEqual(["stock a"]);
  });

  test("a method's timeoutMs does not count the wait in line", async () => {
    const waiting = view().hurried();
    await expect(withOptions(view(), { timeoutMs: 700 }).hurried()).rejects.toMatchObject({
      code: "timeout",
    });
    const model = worker(["in time", call("wait")]);
    expect(await waiting).toBe("in time");
    await expect(view().hurried()).rejects.toMatchObject({ code: "timeout" });
    expect(model.requests).toHaveLength(2);
  });

  test("a worker says that a run is resumed only once it has done something", async () => {
    const resumed: boolean[] = [];
    const onEvent: Options["onEvent"] = (event) => event.type === "runStart" && resumed.push(event.resumed);
    worker([call("refund", { order: 1 }), "done"], {}, { onEvent });
    await withOptions(view(), { confirm: () => true }).help("?");
    expect(resumed).toEqual([false, true]);
  });

  test("a producer and a worker in one process each get their span", async () => {
    const exporter = new InMemorySpanExporter();
    const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
    const onEvent = traced({ tracer: provider.getTracer("test") });
    worker(["yes"], {}, { onEvent });
    await withOptions(view(), { onEvent }).help("?");
    const [, inner, outer] = exporter.getFinishedSpans();
    expect([inner.name, outer.name]).toEqual(["invoke_agent Shop.help", "invoke_agent Shop.help"]);
    expect(inner.parentSpanContext?.spanId).toBe(outer.spanContext().spanId);
  });

  test("aborting reaches the worker's tool, and the state can be resumed", async () => {
    worker([call("stock", { item: "a" }), call("wait"), "done"]);
    const run = view().help("?");
    await until(() => shop.log.includes("waiting"));
    run.abort();
    const { code, state, usage } = await failure(run);
    expect([code, usage.inputTokens]).toEqual(["aborted", 10]);
    await until(() => shop.log.includes("aborted"));
    const resumed = resume(view(), state);
    await until(() => shop.log.length === 4);
    shop.release();
    expect(await resumed).toBe("done");
    expect(shop.log).toEqual(["stock a", "waiting", "aborted", "waiting"]);
  });
});

describe("people", () => {
  test("a pause holds no worker, and resuming it twice acts once", async () => {
    worker([call("refund", { order: 7 }), "other", "refunded"], { concurrency: 1 });
    const { state, pending } = await failure<PausedError>(view().help("refund"));
    expect(pending).toMatchObject([{ type: "confirm", name: "refund", args: { order: 7 } }]);
    expect(await view().help("other")).toBe("other");
    const again = () => resume(view(), JSON.parse(JSON.stringify(state)), { [pending[0].id]: true });
    expect(await Promise.all([again(), again()])).toEqual(["refunded", "refunded"]);
    expect(shop.log).toEqual(["refund 7"]);
  });

  test("with a store, a pause is resumed by its id, and only on the queue", async () => {
    worker([call("refund", { order: 7 }), "denied"]);
    const far = withOptions(view(), { store: memoryStore() });
    const { state, pending } = await failure<PausedError>(far.help("?"));
    expect(await resume(far, state!.id, { [pending[0].id]: false })).toBe("denied");
    expect(await resume(far, state!.id, { [pending[0].id]: true })).toBe("denied");
    const local = await failure(
      resume(shop, state, { [pending[0].id]: true }, { model: scripted(["done"]) }),
    );
    expect([local.message, shop.log]).toEqual([expect.stringContaining("remote view"), []]);
  });

  test("the producer's handlers answer, and a restarted producer is not asked again", async () => {
    const model = worker([{ calls: [{ name: "refund", args: { order: 7 } }, { name: "when" }] }, "done"]);
    const named = view({ jobId: () => "x" });
    expect(await withOptions(named, { confirm: () => true, prompt: () => new Date(0) }).help("?")).toBe(
      "done",
    );
    expect(model.requests[1].messages.at(-1)?.content).toBe("1970-01-01T00:00:00.000Z");
    expect(await named.help("?")).toBe("done");
    expect(shop.log).toEqual(["refund 7"]);
  });

  test("a remote sub-agent's pause travels up through its local parent", async () => {
    class Agent {
      @tool()
      @llm()
      async inquire(): Promise<string> {
        return llm.body();
      }
    }
    const model = scripted([
      { calls: [{ name: "refund", args: { order: 7 } }, { name: "inquire" }] },
      "done",
    ]);
    const far = remote(new Agent(), { connection: redis.url, queue: "agents" });
    const own = { model: scripted([call("when"), "asked"]), tools: [shop] };
    workers.push(work(withOptions(new Agent(), own), { connection: redis.url, queue: "agents" }));
    const near = withOptions(shop, { model, tools: ["refund", far] });
    const { state, pending } = await failure<PausedError>(near.help("?"));
    const run = resume(near, state, { [pending[0].id]: true, [pending[1].id]: new Date(0) });
    expect(await run).toBe("done");
    expect(run.messages.slice(2, 4).map(({ content }) => content)).toEqual(["Done.", "asked"]);
    expect(run.usage.inputTokens).toBe(5);
  });

  test("a restarted producer can answer a pause that the first one left", async () => {
    worker([call("refund", { order: 7 }), "done"]);
    const named = view({ jobId: () => 1 });
    await failure(named.help("?"));
    const { state, pending } = await failure<PausedError>(named.help("?"));
    expect(await resume(named, state, { [pending[0].id]: true })).toBe("done");
    expect(shop.log).toEqual(["refund 7"]);
  });
});

describe("jobId", () => {
  const jobId: RemoteOptions["jobId"] = (method, [request]) => `${method}:${request}`;

  test("a second producer collects the result, and carries a failed run on", async () => {
    const model = worker(["first", call("stock", { item: "b" }), new Error("outage"), "second"]);
    const twice = [view({ jobId }).help("a"), view({ jobId }).help("a")];
    expect(await Promise.all(twice)).toEqual(["first", "first"]);
    await expect(view({ jobId }).help("b")).rejects.toMatchObject({ code: "model" });
    for (let restart = 0; restart < 2; restart++) {
      expect([await view({ jobId }).help("a"), await view({ jobId }).help("b")]).toEqual(["first", "second"]);
    }
    expect([model.requests.length, shop.log]).toEqual([4, ["stock b"]]);
  });

  test("a call that was approved after its first job had expired can be collected", async () => {
    worker([call("stock", { item: "a" }), call("refund", { order: 7 }), "done"], { keepMs: 500 });
    const { state, pending } = await failure<PausedError>(view({ jobId }).help("a"));
    await until(async () => (await jobKeys()).length === 0);
    await resume(view({ jobId }), state, { [pending[0].id]: true });
    expect([await view({ jobId }).help("a"), shop.log]).toEqual(["done", ["stock a", "refund 7"]]);
    await until(async () => (await client.keys(`bull:${queue}:*run-*`)).length === 0);
  });

  test("a call that has paused does not start over after its job has expired", async () => {
    worker([call("stock", { item: "a" }), call("refund", { order: 7 }), "done"], { keepMs: 500 });
    const { state, pending } = await failure<PausedError>(view({ jobId }).help("a"));
    await until(async () => (await jobKeys()).length === 0);
    expect(await withOptions(view({ jobId }), { confirm: () => true }).help("a")).toBe("done");
    expect(await resume(view({ jobId }), state, { [pending[0].id]: true })).toBe("done");
    expect(shop.log).toEqual(["stock a", "refund 7"]);
  });

  test("a call that failed after a tool call carries on after its job has expired, and then leaves nothing", async () => {
    worker([call("stock", { item: "a" }), new Error("outage"), "done"], { keepMs: 500 });
    await failure(view({ jobId }).help("a"));
    await until(async () => (await jobKeys()).length === 0);
    expect([await view({ jobId }).help("a"), shop.log]).toEqual(["done", ["stock a"]]);
    await until(async () => (await client.keys(`bull:${queue}:*run-*`)).length === 0);
  });

  test("a call that failed after it had only read leaves nothing behind", async () => {
    const tools = [defineTool({ name: "look", readOnly: true, run: () => 1 })];
    worker([call("look"), new Error("outage")], { keepMs: 500 }, { tools });
    expect((await failure(view({ jobId }).help("a"))).code).toBe("model");
    await until(async () => (await client.keys(`bull:${queue}:*run-*`)).length === 0);
  });

  test("an id that is used again for other arguments gives no wrong result", async () => {
    worker(["for a"]);
    const far = view({ jobId: () => "same" });
    await far.help("a");
    await expect(far.help("b")).rejects.toThrow("other arguments");
    // Nor does it stop the call that has the id.
    expect(await far.help("a")).toBe("for a");
  });

  test.each<Options>([
    { system: "For Bob." },
    { temperature: 0 },
    { tools: ["stock"] },
    { context: [{ role: "user", content: "Bob" }] },
  ])("a call with the options %j gets an answer of its own", async (options) => {
    worker(["for Ann", "for Bob"]);
    const [ann, bob] = [
      withOptions(view({ jobId }), { system: "For Ann." }),
      withOptions(view({ jobId }), options),
    ];
    expect([await ann.help("a"), await bob.help("a")]).toEqual(["for Ann", "for Bob"]);
    expect([await withOptions(ann, { maxSteps: 9 }).help("a"), await bob.help("a")]).toEqual([
      "for Ann",
      "for Bob",
    ]);
  });

  test.each(["abort", "timeout"])(
    "one waiter's %s does not stop a job that another waits for",
    async (how) => {
      worker([call("wait"), "done"]);
      const leaving = withOptions(view({ jobId }), { timeoutMs: how === "timeout" ? 1500 : Infinity }).help(
        "a",
      );
      const left = failure(leaving);
      await until(() => shop.log.includes("waiting"));
      const staying = view({ jobId }).help("a");
      const [job] = (await jobKeys()).sort();
      await until(
        async () => (await client.hkeys(job)).filter((field) => field.includes("Waiter")).length === 2,
      );
      if (how === "abort") leaving.abort();
      await left;
      // A worker looks for an abort twice a second.
      await new Promise((resolve) => setTimeout(resolve, 700));
      shop.release();
      expect([await staying, shop.log]).toEqual(["done", ["waiting"]]);
    },
  );

  test("map names its jobs, so that a second start collects those that the first left", async () => {
    const model = worker(({ messages }) => JSON.parse(messages[0].content).request.toUpperCase());
    const store = memoryStore();
    const lossy = {
      ...store,
      append: async (key: string, entry: string) =>
        entry.includes("value") ? undefined : store.append(key, entry),
    };
    for (let start = 0; start < 2; start++) {
      const values = [];
      for await (const { value } of map(view(), "help", [["a"], ["b"]], { store: lossy, id: "job" }))
        values.push(value);
      expect(values).toEqual(["A", "B"]);
    }
    expect(model.requests).toHaveLength(2);
  });

  test("finished jobs expire, with all that they saved", async () => {
    worker(["once", new Error("outage")], { keepMs: 500 });
    await view().help("?");
    await failure(view().help("?"));
    await until(async () => (await jobKeys()).length === 0);
  });
});

describe("workers", () => {
  test("one that closes finishes its step, and another carries on", async () => {
    const first = worker([call("wait")]);
    const run = view().help("?");
    await until(() => shop.log.includes("waiting"));
    const closed = workers[0].close();
    await new Promise(setImmediate);
    shop.release();
    await closed;
    const second = worker(["done"]);
    expect(await run).toBe("done");
    expect([first.requests.length, second.requests.length, shop.log]).toEqual([1, 1, ["waiting"]]);
  });

  test("one that closes while a sub-agent waits out an outage lets the tool beside it finish", async () => {
    const outage = new LlmethodError("model", "Down.", { status: 503, transient: true });
    const first = worker([{ calls: [{ name: "wait" }, { name: "clerk" }] }, outage]);
    const run = view().help("?");
    await until(() => first.requests.length === 2);
    const closed = workers[0].close();
    await tick(100);
    shop.release();
    await closed;
    worker(["found", "done"]);
    expect([await run, shop.log]).toEqual(["done", ["waiting"]]);
  });

  test("one that has lost its job stops, and a sub-agent carries on where it was", async () => {
    worker([call("clerk"), call("stock", { item: "a" }), call("wait")], {
      concurrency: 1,
      stalledMs: 1000,
      onError() {},
    });
    const run = view().help("?");
    await until(() => shop.log.includes("waiting"));
    const stale = shop;
    shop = new Shop();
    const second = worker(["from the clerk", "done"], { stalledMs: 1000 });
    // As if the first had been cut off for longer than stalledMs.
    await client.del((await jobKeys()).filter((key) => key.endsWith(":lock")));
    await until(() => stale.log.includes("aborted") && shop.log.includes("waiting"));
    shop.release();
    expect(await run).toBe("done");
    expect([stale.log, shop.log]).toEqual([["stock a", "waiting", "aborted"], ["waiting"]]);
    expect(second.requests[0].messages).toHaveLength(5);
  });

  test("an approved tool that outlives its worker does not run again unasked", async () => {
    worker([call("transfer")], { concurrency: 1, stalledMs: 1000, onError() {} });
    const asked: unknown[] = [];
    const run = withOptions(view(), { confirm: ({ mayHaveRun }) => asked.push(mayHaveRun) === 1 }).help("?");
    await until(() => shop.log.includes("waiting"));
    shop = new Shop();
    worker(["left alone"], { stalledMs: 1000 });
    await client.del((await jobKeys()).filter((key) => key.endsWith(":lock")));
    expect([await run, asked, shop.log]).toEqual(["left alone", [undefined, true], []]);
  });

  test("a passing outage is waited out, and uses up no step", async () => {
    const outage = new LlmethodError("model", "down", { status: 503, transient: true });
    worker([call("stock", { item: "a" }), outage, "back"]);
    expect([await withOptions(view(), { maxSteps: 2 }).help("?"), shop.log]).toEqual(["back", ["stock a"]]);
  });

  test("an outage that outlasts outageMs fails the call", async () => {
    worker(() => Promise.reject(new LlmethodError("model", "down", { status: 503, transient: true })), {
      outageMs: 50,
    });
    expect(await failure(view().help("?"))).toMatchObject({ code: "model", status: 503, transient: true });
  });

  test.each(["work", "call"])("a limit on tokens that is given to the %s is shared", async (where) => {
    const rateLimit = { tokens: 2500, perMs: 400 };
    const times: number[] = [];
    const script: Responder = () => (times.push(Date.now()), { text: "done", usage: { inputTokens: 1000 } });
    for (let each = 0; each < 2; each++)
      worker(script, { concurrency: 1, ...(where === "work" && { rateLimit }) });
    const far = withOptions(view(), where === "call" ? { rateLimit } : {});
    const began = Date.now();
    await Promise.all([1, 2, 3, 4, 5, 6].map(() => far.help("?")));
    times.forEach((time, index) =>
      expect(time - began).toBeGreaterThanOrEqual(Math.floor(index / 2) * 400 - 5),
    );
  });

  test("a journal that has lost its end is written afresh", async () => {
    worker([call("stock", { item: "a" }), call("wait"), "done"]);
    const run = view().help("?");
    await until(() => shop.log.includes("waiting"));
    await client.rpop(
      (await jobKeys()).find((key) => key.endsWith(":logs"))!,
      2,
    );
    shop.release();
    await run;
    expect(run.messages.map((message) => message?.role).join()).toBe(
      "user,assistant,tool,assistant,tool,assistant",
    );
  });

  test("what a long run saves grows in step with it", async () => {
    let steps = 0;
    worker(({ messages }) => (messages.length > 2 * steps ? "done" : call("stock", { item: "a" })));
    const received = async () => Number(/total_net_input_bytes:(\d+)/.exec(await client.info("stats"))![1]);
    const far = withOptions(view(), { maxSteps: Infinity });
    const costs: number[] = [];
    for (steps of [1, 50, 200]) {
      const before = await received();
      await far.help("?");
      costs.push((await received()) - before);
    }
    expect(costs[2] / costs[1]).toBeLessThan(5);
  });

  test("a request that reaches the server late keeps its place in the rate limit for longer", async () => {
    const arrivals: number[] = [];
    const delays = [0, 150, 0];
    const arrive: Responder = async () => {
      await new Promise((resolve) => setTimeout(resolve, delays.shift()));
      arrivals.push(Date.now());
      return "done";
    };
    worker(arrive, { rateLimit: { requests: 1, perMs: 1000 } });
    const far = view();
    await Promise.all([1, 2, 3].map(() => far.help("?")));
    expect(arrivals[2] - arrivals[1]).toBeGreaterThanOrEqual(1000);
  });

  test("the rate limit on model requests is shared", async () => {
    const times: number[] = [];
    const script: Responder = ({ messages }) => {
      times.push(Date.now());
      return messages.length === 1 ? call("stock", { item: "a" }) : "done";
    };
    for (let each = 0; each < 2; each++)
      worker(script, { concurrency: 2, rateLimit: { requests: 3, perMs: 400 } });
    const began = Date.now();
    const far = view();
    await Promise.all([1, 2, 3, 4, 5, 6].map(() => far.help("?")));
    expect(times).toHaveLength(12);
    // A lower bound, which a slow machine cannot break.
    times.forEach((time, index) =>
      expect(time - began).toBeGreaterThanOrEqual(Math.floor(index / 3) * 400 - 5),
    );
  });
});

describe("a person's answers", () => {
  test("a sensitive one reaches the model through later pauses", async () => {
    const model = worker([call("pin"), call("refund", { order: 5 }), "Paid."]);
    const far = view();
    const asked = await failure<PausedError>(far.help("?"));
    const gated = await failure<PausedError>(
      resume(far, asked.state, { [asked.pending[0].id]: "sesame-42" }),
    );
    expect(await resume(far, gated.state, { [gated.pending[0].id]: true })).toBe("Paid.");
    expect(model.requests[2].messages[2].content).toBe("sesame-42");
  });

  test("a sensitive one that a remote sub-agent quotes stays out of its parent's events, after a pause too", async () => {
    class Agent {
      @tool()
      @llm()
      async inquire(): Promise<string> {
        return llm.body();
      }
    }
    const own = {
      model: scripted([call("pin"), "It is sesame-42."]),
      tools: [shop],
      prompt: () => "sesame-42",
    };
    workers.push(work(withOptions(new Agent(), own), { connection: redis.url, queue }));
    const far = remote(new Agent(), { connection: redis.url, queue });
    const model = scripted([call("inquire"), call("refund", { order: 7 }), "done"]);
    const events: unknown[] = [];
    const near = withOptions(shop, {
      model,
      tools: ["refund", far],
      onEvent: (event) => void events.push(event),
    });
    const { state, pending } = await failure<PausedError>(near.help("?"));
    const beforePause = JSON.stringify(events.splice(0));
    expect(await resume(near, JSON.parse(JSON.stringify(state)), { [pending[0].id]: true })).toBe("done");
    expect(model.requests[2].messages[2].content).toBe("It is sesame-42.");
    for (const shown of [beforePause, JSON.stringify(events)]) {
      expect(shown).toContain("It is [hidden].");
      expect(shown).not.toContain("sesame");
    }
  });

  test("a sensitive one that a worker's tool asks for does not reach Redis", async () => {
    worker([call("signIn"), "done"], {}, { prompt: () => "sesame-42" });
    await view().help("?");
    const kept = await Promise.all(
      (await jobKeys()).map((key) =>
        key.endsWith(":logs") ? client.lrange(key, 0, -1) : client.hgetall(key),
      ),
    );
    expect(JSON.stringify(kept)).toContain("Signed in with 9 characters.");
    expect(JSON.stringify(kept)).not.toContain("sesame");
  });

  test("an approval that is given again after its job has expired runs nothing", async () => {
    worker(({ messages }) => (messages.length === 1 ? call("refund", { order: 5 }) : "done"));
    const { state, pending } = await failure<PausedError>(view().help("?"));
    await resume(view(), state, { [pending[0].id]: true });
    await client.del(await jobKeys());
    await expect(resume(view(), state, { [pending[0].id]: true })).rejects.toThrow("was resumed before");
    expect(shop.log).toEqual(["refund 5"]);
  });
});

describe("set-up faults are named", () => {
  test("a worker without the method, a job of another version, a job that was removed", async () => {
    class Other {
      @llm()
      async think(): Promise<string> {
        return llm.body();
      }
    }
    const jobs = new Queue(queue, { connection: { url: redis.url } });
    const removed = failure(view().help("?"));
    await until(async () => (await jobKeys()).length > 0);
    await jobs.drain();
    expect((await removed).message).toContain("no longer in Redis");

    worker([]);
    await expect(remote(new Other(), { connection: redis.url, queue }).think()).rejects.toThrow(
      "no such method",
    );
    class DryRun extends Shop {
      override refund(): void {}
    }
    await expect(remote(new DryRun(), { connection: redis.url, queue }).help("?")).rejects.toThrow(
      'overrides the tool "refund"',
    );
    const { id } = await jobs.add("Shop.help", { version: 2 });
    await until(async () => (await jobs.getJobState(id!)) === "failed");
    expect((await jobs.getJob(id!))?.failedReason).toContain("version 2");
    await jobs.close();
  });

  test("a Redis that is not running", async () => {
    const stopped = new Redis();
    await stopped.start();
    await stopped.remove();
    await expect(view({ connection: stopped.url }).help("?")).rejects.toThrow("cannot reach Redis");
    await expect(work(shop, { connection: stopped.url }).ready).rejects.toThrow("cannot reach Redis");
  });

  test("bad options", () => {
    expect(() => view({ connection: undefined })).toThrow('"connection" must be');
    expect(() => remote(Shop, { connection: redis.url })).toThrow("no @llm methods");
    expect(() => worker([], { concurrency: 0 })).toThrow('"concurrency" must be');
    expect(() => worker([], { rateLimit: { max: 1 } as never })).toThrow('"rateLimit" must be');
    expect(() => work(view(), { connection: redis.url })).toThrow("remote view");
    expect(() => work([shop, new Shop()], { connection: redis.url })).toThrow("two instances");
  });
});
