import { Chat, defineTool, human, llm, PausedError, resume, task, tool, withOptions } from "llmethod";
import type { ConfirmAnswer, Model, Options, RunEvent, ToolContext } from "llmethod";
import { scripted } from "llmethod/testing";
import { sandbox } from "llmethod/tools";
import { call, failure, stored, tick, toolNames, toolResults } from "../support/runs";

class Shop {
  done: string[] = [];
  ids: string[] = [];

  @tool()
  read(): string {
    this.done.push("read");
    return "order 1";
  }
  @tool({ confirm: (amount) => amount > 10 })
  refund(amount: number, on: Date, context: ToolContext): { paid: number } {
    this.done.push(`refund ${amount} ${on.getUTCFullYear()}`);
    this.ids.push(context.callId);
    return { paid: amount };
  }
  /** What is your PIN? */
  @tool()
  @human({ sensitive: true })
  async pin(): Promise<string> {}
  /** How many? */
  @human()
  async count(item: string): Promise<number> {}
  @tool()
  @llm({ tools: ["read", "refund"] })
  async support(): Promise<string> {}
  @tool()
  async byHand(): Promise<string> {
    return this.support().catch(() => "swallowed");
  }
  @llm()
  async handle(ticket: string): Promise<string> {}
}

const refund = (amount: number | string) => ({
  name: "refund",
  args: { amount, on: "2027-01-02T00:00:00.000Z" },
});
const shop = (model: Model, options: Options = {}) => withOptions(new Shop(), { model, ...options });
const paused = (promise: Promise<unknown>) => failure<PausedError>(promise);

describe("confirm", () => {
  async function answered(answer: ConfirmAnswer) {
    const model = scripted([{ calls: [refund("50"), refund(5)] }, "ok"]);
    const confirm = jest.fn(() => answer);
    const view = shop(model, { confirm });
    await view.handle("t");
    expect(confirm.mock.calls).toEqual([[{ id: expect.any(String), ...refund(50) }]]);
    return [view.done.filter((line) => line !== "refund 5 2027"), toolResults(model.requests[1])[0]];
  }

  test("accepts, denies, edits or supplies the result", async () => {
    expect(await answered(true)).toEqual([["refund 50 2027"], '{"paid":50}']);
    expect(await answered({ accept: false, message: "Too much." })).toEqual([
      [],
      expect.stringMatching(/denied.*Too much/),
    ]);
    expect(await answered({ accept: true, args: { amount: 20, on: new Date("2030-01-01") } })).toEqual([
      ["refund 20 2030"],
      expect.stringMatching(/changed the arguments.*\n\{"paid":20\}/),
    ]);
    expect(await answered({ accept: true, result: { paid: 0 } })).toEqual([[], '{"paid":0}']);
  });

  test.each([undefined, "yes", { accept: true, args: { amount: "lots" } }, { accept: true, result: "fine" }])(
    "%j runs nothing",
    async (answer) => {
      const view = shop(scripted([{ calls: [refund(50)] }]), { confirm: () => answer as ConfirmAnswer });
      expect((await failure(view.handle("t"))).code).toBe("setup");
      expect(view.done).toEqual([]);
    },
  );

  test("a handler's error passes through a tool that would swallow it", async () => {
    const stop = new Error("stop");
    const view = shop(scripted([call("byHand"), { calls: [refund(50)] }]), {
      confirm: () => Promise.reject(stop),
    });
    expect(await failure(view.handle("t"))).toBe(stop);
  });
});

describe("pause and resume", () => {
  test("runs each call once, and a stored decision is final", async () => {
    const model = scripted([{ calls: [{ name: "read" }, refund(50), refund(60)] }, "done"]);
    const view = shop(model);
    const first = await paused(view.handle("t"));
    expect(first).toBeInstanceOf(PausedError);
    expect(first.pending).toEqual(
      [50, 60].map((amount) => ({ type: "confirm", id: expect.any(String), ...refund(amount) })),
    );
    const [a, b] = first.pending.map(({ id }) => id);
    const second = await paused(resume(view, stored(first.state), { [a]: false }));
    expect(second.pending.map(({ id }) => id)).toEqual([b]);
    expect(await resume(view, stored(second.state), { [a]: true, [b]: true })).toBe("done");
    expect([view.done, view.ids]).toEqual([["read", "refund 60 2027"], [b]]);
    expect(toolResults(model.requests[1])).toEqual([
      "order 1",
      expect.stringContaining("denied"),
      '{"paid":60}',
    ]);
  });

  test("travels through a sub-agent", async () => {
    const model = scripted([call("support"), call("read"), { calls: [refund(50)] }, "refunded", "done"]);
    const { state, pending } = await paused(shop(model).handle("t"));
    const other = new Shop();
    expect(await resume(other, stored(state), { [pending[0].id]: true }, { model })).toBe("done");
    expect(other.done).toEqual(["refund 50 2027"]);
    expect(toolResults(model.requests[4])).toEqual(["refunded"]);
  });

  test("beneath a hand-written tool, it ends the whole run", async () => {
    const error = await failure(shop(scripted([call("byHand"), { calls: [refund(50)] }])).handle("t"));
    expect(error).toMatchObject({ code: "setup", message: expect.stringContaining("hand-written") });
  });

  test("an outage after a side effect does not repeat it", async () => {
    const view = shop(scripted([{ calls: [refund(5)] }, new Error("down"), "done"]));
    const error = await failure(view.handle("t"));
    expect(await resume(view, stored(error.state))).toBe("done");
    expect(view.done).toEqual(["refund 5 2027"]);
  });

  test("a call that outlasts its failed sibling is kept", async () => {
    let runs = 0;
    const slow = defineTool({ name: "slow", run: async () => (await tick(10), ++runs) });
    const flaky = defineTool({
      name: "flaky",
      run: () => (runs ? "fine" : Promise.reject(new Error("down"))),
    });
    const view = shop(scripted([{ calls: [{ name: "slow" }, { name: "flaky" }] }, "done"]), {
      tools: [slow, flaky],
    });
    expect(await resume(view, (await failure(view.handle("t"))).state)).toBe("done");
    expect(runs).toBe(1);
  });

  test("keeps the run's tools and limits, and never its inject", async () => {
    const model = scripted([{ calls: [refund(50)] }, "done"]);
    const options = { tools: ["refund"], inject: "api-secret", temperature: 0.3 };
    const { state, pending } = await paused(shop(model, options).handle("t"));
    expect(JSON.stringify(state)).not.toContain("api-secret");
    const answers = { [pending[0].id]: true };
    await expect(resume(new Shop(), state, answers, { model })).rejects.toThrow(/had the option "inject"/);
    await resume(new Shop(), state, answers, { model, inject: "again" });
    expect([toolNames(model.requests[1]), model.requests[1].temperature]).toEqual([["refund"], 0.3]);
  });

  test("refuses what does not belong together", async () => {
    const model = scripted([{ calls: [refund(50)] }]);
    const { state } = await paused(shop(model).handle("t"));
    const Changed = (() => {
      class Shop {
        @llm()
        async handle(ticket: number): Promise<string> {}
      }
      return Shop;
    })();
    await expect(resume(new Changed(), state, {}, { model })).rejects.toThrow(/signature has changed/);
    await expect(resume(new Shop(), { ...state, version: 9 as 1 })).rejects.toThrow(/version 9/);
    await expect(resume(new Shop(), JSON.stringify(state) as never)).rejects.toThrow(/not a run's state/);
    await expect(resume({}, state)).rejects.toThrow(/state is of Shop\.handle/);
    await expect(resume(new Shop(), state, { wrong: true })).rejects.toThrow(/"wrong" is not an id/);
    process.env.LLMETHOD_MODEL = "local";
    await expect(resume(new Shop(), state)).rejects.toThrow(/saved with scripted, and would now go to local/);
    delete process.env.LLMETHOD_MODEL;
  });
});

describe("questions", () => {
  test("@human asks the handler, checks the answer, or pauses", async () => {
    const prompt = jest.fn(() => "3");
    expect(await withOptions(new Shop(), { prompt }).count("hats")).toBe(3);
    expect(prompt.mock.calls).toEqual([
      [
        {
          id: expect.any(String),
          message: "How many?\nitem: hats",
          schema: { type: "number" },
          sensitive: false,
        },
      ],
    ]);
    const { state, pending } = await paused(new Shop().count("hats"));
    await expect(resume(new Shop(), state, { [pending[0].id]: "some" })).rejects.toThrow(/answer must fit/);
    expect(await resume(new Shop(), state, { [pending[0].id]: 4 })).toBe(4);
  });

  test("a sensitive answer reaches the model and no event, across resumes", async () => {
    const events: RunEvent[] = [];
    const model = scripted([call("pin"), { calls: [refund(50)] }, "Your PIN is sesame-42."]);
    const view = shop(model, { onEvent: (event) => events.push(event) });
    const asked = await paused(view.handle("t"));
    const gated = await paused(resume(view, stored(asked.state), { [asked.pending[0].id]: "sesame-42" }));
    expect(await resume(view, stored(gated.state), { [gated.pending[0].id]: true })).toContain("sesame-42");
    expect(toolResults(model.requests[1])).toEqual(["sesame-42"]);
    expect(JSON.stringify(events)).not.toMatch(/sesa|e-42/);
  });
});

describe("a chat", () => {
  const said = (messages: readonly { content: string }[]) =>
    messages.map(({ content }) => content.replace(/\W|ticket/g, "")).join();

  test("carries turns, one at a time, through storage and past a failure", async () => {
    const chat = new Chat();
    const model = scripted([() => tick(10).then(() => "A"), new Error("down"), "C", "D"]);
    const view = shop(model, { chat });
    await Promise.allSettled([view.handle("a"), view.handle("b"), view.handle("c")]);
    await shop(model, { chat: Chat.from(stored(chat)) }).handle("d");
    expect(said(model.requests[3].messages)).toBe("a,A,c,C,d");
    expect(() => Chat.from({ version: 2, turns: [] })).toThrow(/version 2/);
  });

  test("takes a paused turn when it completes", async () => {
    const chat = new Chat();
    const view = shop(scripted([{ calls: [refund(50)] }, "done"]), { chat });
    const { state, pending } = await paused(view.handle("t"));
    expect(chat.messages).toEqual([]);
    await resume(view, state, { [pending[0].id]: true });
    expect(chat.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant"]);
  });

  test("sends thinking data only with an unchanged prefix, and only the newest turns past its budget", async () => {
    const inner = scripted(() => "R");
    const model: Model = {
      id: "thinker",
      reply: async (request) => {
        const reply = await inner.reply(request);
        return { ...reply, message: { ...reply.message, opaque: { owner: "thinker", data: "signed" } } };
      },
    };
    const chat = new Chat({ maxChars: 35 });
    for (const ticket of "abcd") await shop(model, { chat }).handle(ticket);
    const thinking = (index: number) => JSON.stringify(inner.requests[index].messages).includes("signed");
    expect([said(inner.requests[3].messages), thinking(2), thinking(3)]).toEqual(["c,R,d", true, false]);
    expect(said(chat.messages)).toBe("a,R,b,R,c,R,d,R");

    const other = new Chat();
    for (const system of ["one", "two"]) await shop(model, { chat: other, system }).handle("x");
    expect(thinking(5)).toBe(false);
  });
});

describe("a task", () => {
  const finish = { result: { result: 1, message: "Done." } };

  test("gives a checked result and the model's thoughts, or says that it cannot", async () => {
    const thoughts: string[] = [];
    const model = scripted([
      { ...call("read"), text: "First I read." },
      { result: { result: "many", message: "?" } },
      { result: { result: "7", message: "Counted." } },
    ]);
    const onEvent = (event: RunEvent) => event.type === "thought" && thoughts.push(event.text);
    const outcome = await task("Count.", {
      model,
      tools: [new Shop()],
      returns: { type: "number" },
      onEvent,
    });
    expect([outcome, thoughts]).toEqual([{ result: 7, message: "Counted." }, ["First I read."]]);
    expect(await task("Fly.", { model: scripted([call("decline", { reason: "No wings." })]) })).toEqual({
      error: true,
      message: "No wings.",
    });
  });

  test("pauses and resumes", async () => {
    const options = { model: scripted([{ calls: [refund(50)] }, finish]), tools: [new Shop()] };
    const { state, pending } = await paused(task("Refund.", options));
    expect(await resume(null, stored(state), { [pending[0].id]: true }, options)).toEqual(finish.result);
  });

  async function evaluated(codes: string[], settings = {}, options: Options = {}) {
    const model = scripted([
      { calls: codes.map((code) => ({ name: "javascript", args: { code } })) },
      finish,
    ]);
    await task("Compute.", { model, tools: [sandbox(settings)], ...options });
    return toolResults(model.requests[1]);
  }

  test("runs code in a sandbox that has no host", async () => {
    expect(
      await evaluated([
        "console.log('a', { b: 1n }); await 1; 6 * 7",
        "return [typeof process, typeof require, typeof fetch, console.log.constructor('return typeof process')()]",
        "null.x",
      ]),
    ).toEqual([
      'a {"b":"1"}\n42',
      JSON.stringify(Array(4).fill("undefined")),
      expect.stringContaining("TypeError"),
    ]);
  });

  test("the sandbox limits time, memory, stack and output", async () => {
    expect(await evaluated(["for (;;);"], { timeoutMs: 50 })).toEqual(["The code ran for more than 50 ms."]);
    const hogs = [
      "const a = []; for (;;) a.push(new ArrayBuffer(1e6))",
      "(function f() { f() })()",
      "for (;;) console.log('x'.repeat(99))",
    ];
    expect(await evaluated(hogs, { memoryMb: 8, timeoutMs: 20_000 })).toEqual([
      expect.stringMatching(/memory/),
      expect.stringMatching(/stack/),
      expect.stringMatching(/more than 20000 characters/),
    ]);
  });

  test("sandboxed code calls tools through the same checks and confirmation", async () => {
    const own = new Shop();
    const code = `const on = new Date(0); [20, 99, "x"].map((amount) => { try { return tools.refund({ amount, on }).paid } catch (e) { return e.message } })`;
    const [result] = await evaluated([code], { tools: [own] }, { confirm: ({ args }) => args.amount === 20 });
    expect(JSON.parse(result.split("\n")[0])).toEqual([
      20,
      expect.stringContaining("denied"),
      expect.stringContaining("did not run"),
    ]);
    expect((await failure(evaluated([code], { tools: [own] }))).code).toBe("setup");
    expect(own.done).toEqual(["refund 20 1970"]);
  });
});
