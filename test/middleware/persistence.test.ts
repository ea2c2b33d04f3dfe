import { Chat, defineTool, human, llm, resume, task, tool, withOptions } from "llmethod";
import type { ConfirmRequest, Options, PausedError, Run, Store } from "llmethod";
import { memoryStore } from "llmethod/store";
import { scripted } from "llmethod/testing";
import { call, failure, never, stored, tick, toolResults } from "../support/runs";

class Shop {
  charges = 0;
  hangs = false;

  @tool({ confirm: true })
  async charge(): Promise<string> {
    this.charges++;
    await (this.hangs ? never() : tick(5));
    return "receipt 77";
  }
  @llm()
  go(): Run<{ on: Date }> {}
}

const done = { on: new Date(0) };
const charging = () =>
  scripted(({ messages }) => (messages.at(-1)!.role === "tool" ? { result: done } : call("charge")));
const shop = (options: Options = {}) => withOptions(new Shop(), { model: charging(), ...options });
const paused = (run: Promise<unknown>) => failure<PausedError>(run);

/** A store as one process sees it. After `die`, nothing that the process does arrives, and its claims lapse. */
function processOn(store: Store) {
  const held: [string, string][] = [];
  let dead = false;
  const own = new Proxy(store, {
    get:
      (_, name: keyof Store) =>
      (key: string, second: string, ...rest: unknown[]) => {
        if (name === "claim") held.push([key, second]);
        return dead ? never() : (store[name] as (...args: unknown[]) => unknown)(key, second, ...rest);
      },
  });
  return {
    store: own,
    die: () => ((dead = true), Promise.all(held.map(([key, owner]) => store.claim(key, owner, 0)))),
  };
}

describe.each<[string, () => Options]>([
  ["by default", () => ({})],
  ["with a store", () => ({ store: memoryStore() })],
])("a state is claimed once %s", (_, options) => {
  test("a double click charges once, and both get the typed value", async () => {
    const view = shop(options());
    const { state, pending } = await paused(view.go());
    const approve = () => resume(view, stored(state), { [pending[0].id]: true });
    expect([await Promise.all([approve(), approve()]), await approve(), view.charges]).toEqual([
      [done, done],
      done,
      1,
    ]);
  });

  test("a denial is not undone by a later approval", async () => {
    const model = scripted([call("charge"), new Error("down"), { result: done }]);
    const view = shop({ ...options(), model });
    const { state, pending } = await paused(view.go());
    await failure(resume(view, state, { [pending[0].id]: false }));
    await resume(view, state, { [pending[0].id]: true });
    expect([view.charges, toolResults(model.requests[2])]).toEqual([0, [expect.stringContaining("denied")]]);
  });

  test("a refused resume claims nothing, and joining passes the same checks", async () => {
    const view = shop(options());
    const { state, pending } = await paused(withOptions(view, { inject: "ann" }).go());
    await expect(resume(view, state, { [pending[0].id]: false })).rejects.toThrow(/"inject"/);
    await resume(view, state, { [pending[0].id]: true }, { inject: "ann" });
    await expect(resume(view, state)).rejects.toThrow(/"inject"/);
    await expect(resume(view, state, {}, { inject: "ann", tools: [] })).rejects.toThrow(
      /had a tool "charge"/,
    );
    expect(view.charges).toBe(1);
  });

  test("an approved call whose end is unknown is asked about again", async () => {
    const view = shop(options());
    const { state, pending } = await paused(view.go());
    const answers = { [pending[0].id]: true };
    view.hangs = true;
    expect((await failure(resume(view, state, answers, { timeoutMs: 30 }))).code).toBe("timeout");
    const again = await paused(resume(view, state, answers, { timeoutMs: 9000 }));
    expect([again.pending, view.charges]).toMatchObject([[{ name: "charge", mayHaveRun: true }], 1]);
  });
});

test("a run is resumed by its id after its process has died, and says that its tool may have run", async () => {
  const store = memoryStore();
  const first = processOn(store);
  const view = shop({ store: first.store, confirm: () => true });
  view.hangs = true;
  const run = view.go();
  while (view.charges === 0) await tick();
  await first.die();
  const [model, asked] = [charging(), [] as ConfirmRequest[]];
  const other = shop({ store, model, confirm: (request) => (asked.push(request), false) });
  expect(await resume(other, run.id)).toEqual(done);
  expect([asked, other.charges, model.requests.length]).toMatchObject([[{ mayHaveRun: true }], 0, 1]);
  expect(toolResults(model.requests[0])).toEqual([expect.stringContaining("may have had its effect")]);
  expect(await resume(other, run.id)).toEqual(done);
  await expect(resume(other, "unknown")).rejects.toThrow(/no run with this id/);
  await expect(resume(shop(), run.id)).rejects.toThrow(/pass the "store"/);
});

test("saving costs as much as the run has added", async () => {
  async function written(rounds: number) {
    const store = memoryStore();
    const append = jest.spyOn(store, "append");
    const model = scripted((_, n) => (n < rounds ? call("page") : { result: { result: 1, message: "" } }));
    await task("Read.", {
      model,
      store,
      maxSteps: 999,
      tools: [defineTool({ name: "page", run: () => "x".repeat(500) })],
    });
    return append.mock.calls.reduce((sum, [, line]) => sum + line.length, 0);
  }
  expect(await written(100)).toBeLessThan(11 * (await written(10)));
});

test("a run stops if it cannot be saved, before its approved tool runs", async () => {
  const store = memoryStore();
  const view = shop({
    store,
    confirm: () => (jest.spyOn(store, "append").mockRejectedValue(new Error("disk full")), true),
  });
  expect([(await failure(view.go())).message, view.charges]).toEqual([
    expect.stringContaining("disk full"),
    0,
  ]);
});

test("a paused run survives a change of types that keeps its stored values valid", async () => {
  const model = scripted([call("pay", { amount: 5 }), "done"]);
  const before = () => {
    class Till {
      @tool({ confirm: true })
      pay(amount: number): void {}
      @llm()
      async go(order: { id: number; note: string }): Promise<string> {}
    }
    return new Till();
  };
  class Till {
    @tool({ confirm: true })
    pay(amount: number, reason?: string): void {}
    @llm()
    async go(order: { note: string; id: number }, urgent?: boolean): Promise<string> {}
  }
  const { state, pending } = await paused(withOptions(before(), { model }).go({ id: 1, note: "" }));
  expect(await resume(new Till(), stored(state), { [pending[0].id]: true }, { model })).toBe("done");
});

test("each of two resumptions adds the finished turn to its own copy of the chat", async () => {
  const [view, chat] = [shop(), new Chat()];
  const { state, pending } = await paused(withOptions(view, { chat }).go());
  const copies = [Chat.from(stored(chat)), Chat.from(stored(chat))];
  await Promise.all(copies.map((copy) => resume(view, state, { [pending[0].id]: true }, { chat: copy })));
  expect([view.charges, copies[1].messages[2].content]).toEqual([1, "receipt 77"]);
  expect(copies[1].messages).toEqual(copies[0].messages);
});

test("a process that stalled stops if another has carried its run on meanwhile", async () => {
  const [store, mail] = [memoryStore(), jest.fn()];
  const model = scripted(
    ({ messages }) => [call("stall"), call("mail")][(messages.length - 1) / 2] ?? { result: done },
  );
  const tools = (stall: () => unknown) => [
    defineTool({ name: "stall", run: stall }),
    defineTool({ name: "mail", run: mail }),
  ];
  const later = Date.now() + 60_000;
  const run: Run<unknown> = shop({
    store,
    model,
    tools: tools(
      () => (
        jest.spyOn(Date, "now").mockReturnValue(later),
        resume(new Shop(), run.id, {}, { store, model, tools: tools(() => 1) })
      ),
    ),
  }).go();
  const error = await failure(run);
  jest.restoreAllMocks();
  expect([error.code, mail.mock.calls.length]).toEqual(["aborted", 1]);
});

test("a tool that finished does not run again because a hook failed after it", async () => {
  let down = true;
  const confirm = jest.fn(() => true);
  const view = shop({
    store: memoryStore(),
    confirm,
    use: [
      {
        tool: (given, next) =>
          next(given).then((value) => (down ? Promise.reject(new Error("outage")) : value)),
      },
    ],
  });
  const run = view.go();
  await failure(run);
  down = false;
  expect([await resume(view, run.id), view.charges, confirm.mock.calls.length]).toEqual([done, 1, 1]);
});

test("a sensitive answer that goes to no model is not stored", async () => {
  class Bank {
    @human({ sensitive: true })
    async pin(): Promise<string> {}
  }
  const store = memoryStore();
  const writes = [jest.spyOn(store, "append"), jest.spyOn(store, "set")];
  const { state, pending } = await paused(withOptions(new Bank(), { store }).pin());
  expect(await resume(new Bank(), state, { [pending[0].id]: "hunter2" }, { store })).toBe("hunter2");
  expect(JSON.stringify(writes.map(({ mock }) => mock.calls))).not.toContain("hunter2");
});

test("a message that is sent just before a pause is kept for the resumed run", async () => {
  const model = scripted([call("charge"), { result: done }]);
  const run: Run<unknown> = shop({
    model,
    onEvent: ({ type }) => type === "confirm" && run.send("Hurry."),
  }).go();
  const { state, pending } = await paused(run);
  await resume(shop({ model }), state, { [pending[0].id]: true });
  expect(model.requests[1].messages.at(-1)!.content).toBe("Hurry.");
});

test("a run does not resume without the providerOptions that its caller gave", async () => {
  const view = shop();
  const { state } = await paused(withOptions(view, { providerOptions: { openai: { store: false } } }).go());
  await expect(resume(view, state)).rejects.toThrow(/had the option "providerOptions"/);
});

describe("after a week", () => {
  const weekLater = () => jest.spyOn(Date, "now").mockReturnValue(Date.now() + 7 * 24 * 60 * 60_000 + 1000);
  afterEach(() => jest.restoreAllMocks());

  test.each([
    { began: "with", saved: true },
    { began: "without", saved: false },
  ])(
    "a finished run that began $began the store is gone, and its old state repeats nothing",
    async ({ saved }) => {
      const [view, store] = [shop(), memoryStore()];
      const { state, pending } = await paused(withOptions(view, saved ? { store } : {}).go());
      const approve = () => resume(view, state, { [pending[0].id]: true }, { store });
      await approve();
      weekLater();
      expect(await store.get(`run/${state.id}/result`)).toBeUndefined();
      await expect(approve()).rejects.toThrow("no longer has this run");
      expect(view.charges).toBe(1);
    },
  );

  test.each([true, false])(
    "with no store, a state that was answered %s is not approved again",
    async (first) => {
      const view = shop();
      const { state, pending } = await paused(view.go());
      await resume(view, state, { [pending[0].id]: first });
      weekLater();
      await expect(resume(view, state, { [pending[0].id]: true })).rejects.toThrow("has been resumed");
      expect(view.charges).toBe(Number(first));
    },
  );

  test("with no store, only the newest state of a run that paused twice goes on", async () => {
    const view = shop({ model: scripted([call("charge"), call("charge"), { result: done }]) });
    const approve = ({ state, pending }: PausedError) => resume(view, state, { [pending[0].id]: true });
    const first = await paused(view.go());
    const second = await paused(approve(first));
    weekLater();
    await expect(approve(first)).rejects.toThrow("has been resumed");
    expect([await approve(second), view.charges]).toEqual([done, 2]);
  });

  test("with no store, a turn that was rewound is not resumed", async () => {
    const chat = new Chat();
    const view = shop();
    const { state, pending } = await paused(withOptions(view, { chat }).go());
    await chat.rewind(state.id);
    weekLater();
    await expect(resume(view, state, { [pending[0].id]: true })).rejects.toThrow("rewound");
    expect(view.charges).toBe(0);
  });

  test("a run that failed before it called a tool is gone", async () => {
    const store = memoryStore();
    const { state } = await failure(shop({ store, model: scripted([new Error("down")]) }).go());
    weekLater();
    expect(await store.read(`run/${state!.id}/steps`)).toEqual([]);
  });

  test("a paused run can still be resumed, also if it had failed before", async () => {
    const view = shop({ store: memoryStore() });
    const { state } = await failure(withOptions(view, { model: scripted([new Error("down")]) }).go());
    const { pending } = await paused(resume(view, state));
    weekLater();
    expect(await resume(view, state!.id, { [pending[0].id]: true })).toEqual(done);
  });
});

describe.each<[string, () => Options]>([
  ["in this process", () => ({})],
  ["with a store", () => ({ store: memoryStore() })],
])("a turn that is resumed without its chat %s", (_, options) => {
  async function pausedTurn() {
    const [view, chat] = [shop(options()), new Chat()];
    const { state, pending } = await paused(withOptions(view, { chat }).go());
    async function nextTurn() {
      const model = scripted([{ result: done }]);
      await withOptions(view, { chat, model }).go();
      return toolResults(model.requests[0]);
    }
    return { chat, nextTurn, approve: () => resume(view, state, { [pending[0].id]: true }) };
  }

  test("shows the next turn what its tool did", async () => {
    const { nextTurn, approve } = await pausedTurn();
    await approve();
    expect(await nextTurn()).toEqual(["receipt 77"]);
  });

  test("does so even after another message has overtaken it", async () => {
    const { nextTurn, approve } = await pausedTurn();
    expect(await nextTurn()).toEqual([expect.stringContaining("only if they approved it afterwards")]);
    await approve();
    expect(await nextTurn()).toEqual(["receipt 77"]);
  });
});

test("rewinding a turn that was resumed without its chat keeps its effect", async () => {
  const [view, chat] = [shop(), new Chat()];
  const { state, pending } = await paused(withOptions(view, { chat }).go());
  await resume(view, state, { [pending[0].id]: true });
  expect(await chat.rewind(state.id)).toMatchObject([{ name: "charge" }]);
});

describe("a tool that has returned does not run again on resume", () => {
  test("if the store failed to save its result", async () => {
    const store = memoryStore();
    const run = jest.fn(
      () => (jest.spyOn(store, "append").mockRejectedValueOnce(new Error("disk full")), "Paid."),
    );
    const model = scripted([call("pay"), { result: { result: "Paid.", message: "" } }]);
    const options = { model, store, tools: [defineTool({ name: "pay", run })] };
    const { state } = await failure(task("Pay.", options));
    expect([await resume(null, state, {}, options), run.mock.calls.length]).toMatchObject([
      { result: "Paid." },
      1,
    ]);
  });

  test("if its result did not fit its type", async () => {
    class Till {
      payments = 0;
      @tool()
      pay(): { receipt: string } {
        this.payments++;
        return JSON.parse('{"receipt":null}');
      }
      @llm()
      async go(): Promise<string> {}
    }
    const till = withOptions(new Till(), {
      model: scripted((request) => toolResults(request)[0] ?? call("pay")),
    });
    const { state } = await failure(till.go());
    expect([await resume(till, state), till.payments]).toEqual([
      "This call ran, but its result could not be read.",
      1,
    ]);
  });
});
