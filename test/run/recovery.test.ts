import { inspect } from "node:util";
import { z } from "zod";
import { Chat, configure, defineTool, human, llm, resume, task, tool, withOptions } from "llmethod";
import type { Middleware, PausedError, RunEvent, ToolContext } from "llmethod";
import { scripted } from "llmethod/testing";
import { sandbox } from "llmethod/tools";
import { call, failure, never, stored, tick, toolResults } from "../support/runs";

class Bank {
  paid: string[] = [];
  down = true;

  @tool()
  async pay(context: ToolContext<string>): Promise<string> {
    await tick(20);
    this.paid.push(context.callId);
    return context.inject ?? "paid";
  }
  @tool()
  async flaky(): Promise<void> {
    await tick(5);
    if (this.down) throw new Error("down");
  }
  @tool()
  @human({ sensitive: true })
  async pin(): Promise<string> {}
  @tool()
  async logIn(): Promise<void> {
    throw new Error(`bad PIN ${await this.pin()}`);
  }
  @tool()
  @llm({ inject: "default" })
  async clerk(): Promise<string> {}
  @tool()
  byHand(): Promise<string> {
    return this.clerk();
  }
  @llm()
  async serve(): Promise<string> {}
  @llm()
  talk(): AsyncIterable<string> {}
}

const finish = { result: { result: 1, message: "Done." } };

test("a denial stands even if the predicate would no longer ask", async () => {
  let cautious = true;
  const run = jest.fn();
  const tools = [defineTool({ name: "wipe", confirm: () => cautious, run })];
  const view = withOptions(new Bank(), { model: scripted([call("wipe"), "ok"]), tools });
  const { state, pending } = await failure<PausedError>(view.serve());
  cautious = false;
  await resume(view, stored(state), { [pending[0].id]: false });
  expect(run).not.toHaveBeenCalled();
  expect((await failure(resume(view, state, { wrong: true }))).state).toBeUndefined();
});

test("a person sees the default that will run", async () => {
  class Till {
    @tool({ confirm: true })
    pay(order: { amount?: number } = { amount: 500 }): void {}
  }
  const { pending } = await failure<PausedError>(
    task("Pay.", { model: scripted([call("pay")]), tools: [new Till()] }),
  );
  expect(pending).toMatchObject([{ args: { order: { amount: 500 } } }]);
});

test("a schema's transform applies once, whatever the handler hands back", async () => {
  const parameters = z.object({
    euros: z.number().transform((n) => n * 100),
    to: z.string().transform((s) => s.split(",")),
  });
  const run = jest.fn();
  const tools = [defineTool({ name: "send", confirm: true, parameters, run })];
  const model = scripted([call("send", { euros: 5, to: "a,b" }), finish]);
  await task("Send.", { model, tools, onEvent() {}, confirm: ({ args }) => ({ accept: true, args }) });
  expect(run.mock.calls[0][0]).toEqual({ euros: 500, to: ["a", "b"] });
});

test("a sub-agent's running tool is kept when a sibling fails", async () => {
  const model = scripted([{ calls: [{ name: "clerk" }, { name: "flaky" }] }, call("pay"), "inner", "outer"]);
  const view = withOptions(new Bank(), { model, inject: "ann" });
  const { state, code } = await failure(view.serve());
  view.down = false;
  expect([code, await resume(view, stored(state))]).toEqual(["tool", "outer"]);
  expect(view.paid).toHaveLength(1);
  expect(toolResults(model.requests[2])).toEqual(["ann"]);
});

test("a call that a hand-written tool repeats has the callId that it had", async () => {
  const model = scripted([call("byHand"), call("pay"), new Error("down"), call("pay"), "inner", "outer"]);
  const view = withOptions(new Bank(), { model });
  await resume(view, stored((await failure(view.serve())).state));
  expect(view.paid).toEqual([view.paid[0], view.paid[0]]);
});

test("sandboxed work that is not awaited still finishes", async () => {
  const run = jest.fn();
  const code = "(async () => { for (let i = 0; i < 9; i++) await tools.ping() })(); 'started'";
  const tools = [sandbox({ tools: [defineTool({ name: "ping", run })] })];
  await task("Ping.", { model: scripted([call("javascript", { code }), finish]), tools });
  expect(run).toHaveBeenCalledTimes(9);
});

test("a secret stays out of a chat's later events, and of a logged cause", async () => {
  const events: RunEvent[] = [];
  const options = { model: scripted([call("pin"), "ok", "sesame", call("logIn")]), prompt: () => "sesame" };
  const chat = new Chat();
  await withOptions(new Bank(), { ...options, chat }).serve();
  await withOptions(new Bank(), {
    ...options,
    chat: Chat.from(stored(chat)),
    onEvent: (e) => events.push(e),
  }).serve();
  const error = await failure(withOptions(new Bank(), options).serve());
  expect(JSON.stringify(events) + inspect(error)).not.toContain("sesame");
  expect((error.cause as Error).message).toBe("bad PIN sesame");
});

test("a question is withdrawn when its run stops", async () => {
  let signal: AbortSignal | undefined;
  const prompt = (question: { signal?: AbortSignal }) => ((signal = question.signal), never());
  expect((await failure(withOptions(new Bank(), { prompt, timeoutMs: 10 }).pin())).code).toBe("timeout");
  expect(signal!.aborted).toBe(true);
});

test("a handler that joins the chat that is waiting for it is refused, and does not hang", async () => {
  const view: Bank = withOptions(new Bank(), {
    model: scripted([call("pin")]),
    chat: new Chat(),
    prompt: () => view.serve(),
  });
  await expect(view.serve()).rejects.toThrow(/cannot join the chat/);
});

test("closing a stalled iterable cancels its request", async () => {
  const model = scripted(never);
  const stream = withOptions(new Bank(), { model }).talk()[Symbol.asyncIterator]();
  const next = stream.next();
  await tick();
  await stream.return!();
  expect([(await next).done, model.requests[0].signal!.aborted]).toEqual([true, true]);
});

describe("a run that reached its limit", () => {
  const stopped = async (options = {}) => {
    const model = scripted([call("pay"), call("pay"), "Done."]);
    configure({ maxSteps: 1 });
    const { state } = await failure(withOptions(new Bank(), { model, ...options }).serve());
    return { view: withOptions(new Bank(), { model }), state: stored(state) };
  };
  afterEach(() => configure({ maxSteps: undefined }));

  test("goes on once the program has raised that limit", async () => {
    const { view, state } = await stopped();
    configure({ maxSteps: 3 });
    expect(await resume(view, state)).toBe("Done.");
  });

  test("keeps the limit in a process that sets none", async () => {
    const { view, state } = await stopped();
    configure({ maxSteps: undefined });
    await expect(resume(view, state)).rejects.toMatchObject({ code: "limit" });
  });

  test("keeps a limit that its caller gave, whatever the process allows", async () => {
    const { view, state } = await stopped({ maxSteps: 2 });
    configure({ maxSteps: 3 });
    await expect(resume(view, state)).rejects.toMatchObject({ code: "limit" });
  });
});

test("a read-only tool's result is saved only as the hooks have left it", async () => {
  const saved: string[] = [];
  const card = defineTool({ name: "card", readOnly: true, run: () => "4111 1111" });
  const redact: Middleware = {
    tool: async (given, next) => String(await next(given)).replace(/\d/g, "*"),
    save: (run) => saved.push(JSON.stringify(run.state)),
  };
  const model = scripted([call("card"), "Done."]);
  await withOptions(new Bank(), { model, tools: [card], use: [redact] }).serve();
  expect(saved.join()).toContain("**** ****");
  expect(saved.join()).not.toContain("4111 1111");
});

test("a tool does not run without its required object, though all of that object's properties are optional", async () => {
  const removed: object[] = [];
  class Admin {
    @tool()
    remove(filter: { status?: string }, limit?: number): void {
      removed.push(filter);
    }
    @llm()
    async tidy(): Promise<string> {}
  }
  await withOptions(new Admin(), { model: scripted([call("remove"), "Done."]) }).tidy();
  expect(removed).toEqual([]);
});
