import Bottleneck from "bottleneck";
import fc from "fast-check";
import pLimit from "p-limit";
import PQueue from "p-queue";
import { Chat, configure, defineTool, llm, openai, resume, task, tool, withOptions } from "llmethod";
import type { Model, PausedError, RunEvent, ToolContext } from "llmethod";
import { scripted } from "llmethod/testing";
import { call, failure, tick, toolResults } from "../support/runs";

type Limit = <T>(job: () => Promise<T>) => Promise<T>;

const queues: Record<string, (concurrency: number) => Limit> = {
  "p-queue": (concurrency) => {
    const queue = new PQueue({ concurrency });
    return (job) => queue.add(job);
  },
  "p-limit": (concurrency) => pLimit(concurrency),
  Bottleneck: (maxConcurrent) => {
    const limiter = new Bottleneck({ maxConcurrent });
    return (job) => limiter.schedule(job);
  },
};

class Helper {
  @llm({ tools: [] })
  async ask(question: string): Promise<string> {}
}

class Desk {
  helper = new Helper();
  #mark = "";

  constructor(readonly limit: Limit) {}

  @llm({ tools: [] })
  async ask(question: string): Promise<string> {}
  @llm()
  async viaTool(question: string): Promise<string> {}
  @tool()
  lookUp(question: string, { inject }: ToolContext<string>): Promise<string> {
    return this.limit(async () => `${inject} ${await this.helper.ask(question)}`);
  }

  viaMethod(question: string) {
    return this.limit(() => this.ask(question));
  }
  viaArrow = (question: string) => this.limit(() => this.#privately(question));
  #privately(question: string) {
    return this.ask(question + this.#mark);
  }
}

/** Answers with its tenant's name, after one call of `lookUp` if that is on offer. */
const modelOf = (tenant: string) =>
  scripted(async ({ tools, messages }) => {
    const last = messages.at(-1)!;
    await Promise.resolve();
    if (last.role === "tool") return last.content;
    return tools.length > 0 ? call("lookUp", JSON.parse(last.content)) : tenant;
  });

afterEach(() => configure({ model: undefined, apiKey: undefined, baseURL: undefined }));

test.each(Object.keys(queues))(
  "tenants that share a %s keep their model, chat, inject and events",
  async (name) => {
    const platform = modelOf("platform");
    configure({ model: platform });
    const calls = fc.array(
      fc.record({ tenant: fc.nat(3), way: fc.constantFrom("viaMethod", "viaArrow", "viaTool") }),
      {
        minLength: 2,
        maxLength: 10,
      },
    );
    await fc.assert(
      fc.asyncProperty(calls, fc.integer({ min: 1, max: 3 }), async (plan, concurrency) => {
        const desk = new Desk(queues[name](concurrency));
        const tenants = [0, 1, 2, 3].map((index) => {
          const events: RunEvent[] = [];
          const options = {
            model: modelOf(`t${index}`),
            inject: `t${index}`,
            onEvent: (event: RunEvent) => events.push(event),
          };
          return { options, events, chats: [] as Chat[] };
        });
        const answers = await Promise.all(
          plan.map(({ tenant, way }) => {
            const chat = new Chat();
            tenants[tenant].chats.push(chat);
            return withOptions(desk, { ...tenants[tenant].options, chat })[way](`secret-${tenant}`);
          }),
        );
        expect(answers).toEqual(
          plan.map(({ tenant, way }) => (way === "viaTool" ? `t${tenant} t${tenant}` : `t${tenant}`)),
        );
        for (const [index, { options, events, chats }] of tenants.entries())
          expect(JSON.stringify([options.model.requests, events, chats])).not.toMatch(
            new RegExp(`secret-[^${index}]`),
          );
      }),
      { seed: 15, numRuns: 12 },
    );
    expect(platform.requests).toEqual([]);
  },
);

describe("a call that seems to be inside a tool", () => {
  const inside = (work: (context: ToolContext) => unknown) => [
    defineTool({ name: "work", run: (_, context) => work(context) }),
  ];
  const outer = () =>
    scripted(({ tools, messages }) =>
      messages.at(-1)!.role === "tool" ? messages.at(-1)!.content : tools.length ? call("work") : "outer's",
    );
  const own = () => scripted(() => "own");
  const run = (work: (context: ToolContext) => unknown, options = {}) =>
    withOptions(new Desk(pLimit(1)), { model: outer(), tools: inside(work), ...options }).viaTool("?");

  test("is nested if neither it nor the run has a view", async () => {
    class Plain {
      @tool()
      work() {
        return new Helper().ask("?");
      }
      @llm({ model: outer() })
      async go(): Promise<string> {}
    }
    expect(await new Plain().go()).toBe("outer's");
  });

  test("is refused if only the run has a view", async () => {
    configure({ model: own() });
    const error = await failure(run(() => new Helper().ask("?")));
    expect(error).toMatchObject({ code: "setup", message: expect.stringMatching(/nest[^]*detached: true/) });
  });

  test("is refused if its view names no model and the run's does", async () => {
    configure({ model: own() });
    expect((await failure(run(() => withOptions(new Helper(), { temperature: 0 }).ask("?")))).code).toBe(
      "setup",
    );
  });

  test("is a run of its own if it names a model or is detached", async () => {
    const events: RunEvent[] = [];
    const onEvent = (event: RunEvent) => events.push(event);
    expect(await run(() => withOptions(new Helper(), { model: own() }).ask("?"), { onEvent })).toBe("own");
    configure({ model: own() });
    expect(await run(() => withOptions(new Helper(), { detached: true }).ask("?"), { onEvent })).toBe("own");
    expect(events.filter(({ method }) => method === "Helper.ask")).toEqual([]);
  });

  test("joins the run through context.nest, as a task does", async () => {
    expect(await run(({ nest }) => nest(new Helper()).ask("?"))).toBe("outer's");
    const model = scripted([call("work"), { result: { result: 7, message: "" } }, "done"]);
    await run(async ({ nest }) => (await nest(task)("Count.")).result, { model });
    expect(toolResults(model.requests[2])).toEqual(["7"]);
  });
});

test("a run paused under a tenant's key does not resume under the process's", async () => {
  const keys: string[] = [];
  const fetch = async (_url: unknown, init: RequestInit | undefined) => {
    keys.push(new Headers(init!.headers).get("authorization")!);
    const pay = { id: "c", type: "function", function: { name: "pay", arguments: "{}" } };
    const message = String(init!.body).includes('"role":"tool"')
      ? { content: "done" }
      : { tool_calls: [pay] };
    return Response.json({
      choices: [{ message: { role: "assistant", ...message }, finish_reason: "stop" }],
    });
  };
  const model = (apiKey: string): Model => openai("m", { baseURL: "http://127.0.0.1/v1", apiKey, fetch });
  configure({ model: model("platform") });
  const desk = withOptions(new Desk(pLimit(1)), {
    tools: [defineTool({ name: "pay", confirm: true, run() {} })],
  });
  for (const options of [{ apiKey: "tenant" }, { model: model("tenant") }]) {
    const { state, pending } = await failure<PausedError>(withOptions(desk, options).viaTool("?"));
    const answers = { [pending[0].id]: true };
    await expect(resume(desk, state, answers)).rejects.toThrow(/had the option "apiKey"/);
    expect(await resume(desk, state, answers, { apiKey: "rotated" })).toBe("done");
  }
  expect(keys).toEqual(["Bearer tenant", "Bearer rotated", "Bearer tenant", "Bearer rotated"]);
});

test("an inject that lacks a required property is refused before any request", async () => {
  class Orders {
    @tool()
    mine({ inject }: ToolContext<{ user: string }>): string {
      return inject.user ?? "everyone's";
    }
    @llm()
    async go(): Promise<string> {}
  }
  const model = scripted([]);
  await expect(withOptions(new Orders(), { model, inject: { userId: "ann" } }).go()).rejects.toThrow(
    /needs "user"/,
  );
  expect(model.requests).toEqual([]);
});

test("a run is not stopped by the abort of another whose tool shares its queue", async () => {
  const limit = pLimit(1);
  const stop = new AbortController();
  const tools = [defineTool({ name: "wait", run: () => limit(() => tick(20)).then(() => tick(50)) })];
  const first = failure(task("Wait.", { model: scripted([call("wait")]), tools, signal: stop.signal }));
  await tick(5);
  const model = scripted(async () => (stop.abort(), await tick(5), "mine"));
  expect(await limit(() => withOptions(new Helper(), { model }).ask("?"))).toBe("mine");
  expect((await first).code).toBe("aborted");
});

test("a sub-agent that names another model keeps the tenant's key", async () => {
  class Team {
    @tool()
    @llm({ model: "openai:small", tools: [] })
    async helper(): Promise<string> {}
    @llm()
    async lead(): Promise<string> {}
  }
  const identities: string[] = [];
  const answers = scripted([call("helper"), "inner", "outer"]);
  configure({ model: "openai:large", apiKey: "platform" });
  await withOptions(new Team(), {
    apiKey: "tenant",
    use: [
      {
        request: (request) => (
          identities.push(JSON.stringify([request.model.id, request.model.identity!()])),
          answers.reply(request)
        ),
      },
    ],
  }).lead();
  expect(identities[1]).toMatch(/openai:small.*tenant/);
});
