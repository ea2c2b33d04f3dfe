import {
  Chat,
  llm,
  LlmethodError,
  resume,
  tool,
  withOptions,
  type Middleware,
  type Model,
  type ModelRequest,
  type Run,
} from "llmethod";
import { map, type MapOptions, type MapProgress } from "llmethod/bulk";
import { memoryStore } from "llmethod/store";
import { scripted } from "llmethod/testing";
import { z } from "zod";
import { call, failure, gather, never, tick } from "../support/runs";

class Numbers {
  /** Double it. */
  @llm()
  async double(n: number): Promise<number> {
    return llm.body(n);
  }

  /** The day after. */
  @llm()
  async next(day: Date, note?: string): Promise<Date> {
    return llm.body(day, note);
  }

  /** Choose the best. */
  @llm()
  async choose<T extends { name: string }>(items: T[]): Promise<T> {
    return llm.body(items);
  }

  /** Count to it. */
  @llm()
  count(n: number): AsyncIterable<number> {
    return llm.body(n);
  }
}

const upTo = (count: number) => Array.from({ length: count }, (_, n) => [n]);
const nOf = ({ messages }: ModelRequest): number => JSON.parse(messages[0].content).n;

/** Doubles numbers, after `before`, which may wait or throw. Each reply costs a dollar at `price`. */
function doubler(before: (n: number) => unknown = () => undefined) {
  const asked: number[] = [];
  const model: Model = {
    id: "doubler",
    async reply(request) {
      const n = nOf(request);
      asked.push(n);
      const content = (await before(n)) === "wrong" ? "no" : `{"result":${2 * n}}`;
      const usage = {
        inputTokens: 10,
        outputTokens: 0,
        totalTokens: 10,
        cachedTokens: 0,
        reasoningTokens: 0,
      };
      return { message: { role: "assistant", content }, finish: "stop", usage };
    },
  };
  return { asked, model };
}
const price = { input: 100_000, output: 0 };
const httpError = (status: number, transient = false) =>
  new LlmethodError("model", `HTTP ${status}`, { status, transient });
const doubled = (inputs: Iterable<number[]> | AsyncIterable<number[]>, options: MapOptions) =>
  gather(map(new Numbers(), "double", inputs, options));

test("results come in input order, whenever they finish", async () => {
  const { model } = doubler((n) => tick(n === 0 ? 20 : 0));
  expect(await doubled(upTo(3), { model })).toEqual(
    [0, 1, 2].map((n) => ({ index: n, args: [n], value: 2 * n })),
  );
});

test("one row's failure, or wrong arguments, is that row's result", async () => {
  const { model } = doubler((n) => n === 1 && "wrong");
  const results = await doubled([[0], [1], ["x" as never], [3, 4], [4]], { model, maxRepairs: 0 });
  expect(results.map(({ value, error }) => value ?? (error as LlmethodError).code)).toEqual([
    0,
    "invalid_output",
    "setup",
    "setup",
    8,
  ]);
});

test("an endless input is read only a little ahead, and leaving the loop stops the job", async () => {
  let [read, closed, active, most] = [0, false, 0, 0];
  async function* endless() {
    try {
      for (;;) yield [read++];
    } finally {
      closed = true;
    }
  }
  const { model } = doubler(async (n) => {
    most = Math.max(most, ++active);
    await tick(n === 0 ? 50 : 0);
    active--;
  });
  for await (const { index } of map(new Numbers(), "double", endless(), { model, concurrency: 2 }))
    if (index === 0) break;
  await tick();
  expect([read <= 23, closed, most]).toEqual([true, true, 2]);
});

test("rows are matched to parameters by name, and a stream is gathered", async () => {
  const days = await gather(
    map(new Numbers(), "next", [{ id: 1, Day: "2027-01-04" }], {
      model: scripted([{ result: "2027-01-05" }]),
    }),
  );
  expect(days).toEqual([{ index: 0, args: [new Date("2027-01-04")], value: new Date("2027-01-05") }]);
  const [{ value }] = await gather(
    map(new Numbers(), "count", [[2]], { model: scripted([{ result: [1, 2] }]) }),
  );
  expect(value).toEqual([1, 2]);
});

test.each([
  { fault: "a wrong key", error: httpError(401), calls: 6 },
  { fault: "a spent quota", error: httpError(429), calls: 6 },
  { fault: "an outage of 50 rows", error: httpError(503, true), calls: 55 },
])("$fault stops the job, after the results so far", async ({ error, calls }) => {
  const { model, asked } = doubler((n) => n >= 5 && Promise.reject(error));
  const values: unknown[] = [];
  const job = async () => {
    for await (const { value } of map(new Numbers(), "double", upTo(1000), { model, concurrency: 1 }))
      if (value !== undefined) values.push(value);
  };
  expect(await failure(job())).toMatchObject({ code: "model", status: error.status });
  expect([values, asked.length]).toEqual([[0, 2, 4, 6, 8], calls]);
});

test("maxCost limits the whole job, over all its starts", async () => {
  const { model, asked } = doubler(() => tick());
  const options = { model, price, store: memoryStore(), id: "job" };
  expect((await failure(doubled(upTo(50), { ...options, maxCost: 10 }))).message).toContain(
    "the job has cost $10.00",
  );
  expect((await failure(doubled(upTo(50), { ...options, maxCost: 12 }))).code).toBe("limit");
  expect(asked).toHaveLength(12);
});

test("the signal stops the job, and the calls in flight", async () => {
  const controller = new AbortController();
  const { model } = doubler(() => (controller.abort(), never()));
  expect((await failure(doubled(upTo(3), { model, signal: controller.signal }))).code).toBe("aborted");
});

test("progress and usage count the rows and their cost", async () => {
  let last: MapProgress | undefined;
  const { model } = doubler((n) => n === 1 && "wrong");
  const job = map(new Numbers(), "double", upTo(3), {
    model,
    price,
    maxRepairs: 0,
    progress: (progress) => (last = progress),
  });
  await gather(job);
  expect(last).toMatchObject({ done: 3, failed: 1, total: 3, usage: { totalTokens: 30, cost: 3 } });
  expect(job.usage.cost).toBe(3);
});

describe("with a store and an id", () => {
  test("a second start pays only for what is unfinished, even if later rows were done", async () => {
    const saved = { store: memoryStore(), id: "job", maxRepairs: 0 };
    await doubled(upTo(4), {
      ...saved,
      model: doubler((n) => (n === 1 ? Promise.reject(httpError(503, true)) : n === 2 && "wrong")).model,
    });
    const { model, asked } = doubler();
    const results = await doubled(upTo(5), { ...saved, model });
    expect(results.map(({ value, error }) => value ?? (error as LlmethodError).code)).toEqual([
      0,
      2,
      "invalid_output",
      6,
      8,
    ]);
    await doubled(upTo(5), { ...saved, model, retryFailed: true });
    expect(asked).toEqual([1, 4, 2]);
  });

  test("a saved value has its type again", async () => {
    const options = { store: memoryStore(), id: "job", model: scripted([{ result: "2027-01-05" }]) };
    const start = () => gather(map(new Numbers(), "next", [[new Date(0)]], options));
    expect(await start()).toEqual(await start());
  });

  test("a saved value is transformed again, as is that of a run that is resumed by its id", async () => {
    const returns = z.object({ when: z.string().transform((text) => new Date(text)) });
    class Diary {
      @llm({ returns })
      read(text: string): Run<unknown> {
        return llm.body(text);
      }
    }
    const model = scripted(() => '{"when":"2027-01-04"}');
    const diary = withOptions(new Diary(), { model, store: memoryStore() });
    const start = async () => (await gather(map(diary, "read", [["x"]], { id: "job" })))[0].value;
    const run = diary.read("x");
    const values = [await start(), await start(), await run, await resume(diary, run.id)];
    expect([values, model.requests.length]).toEqual([Array(4).fill({ when: new Date("2027-01-04") }), 2]);
  });

  test("a saved choice is the caller's own object again", async () => {
    const model = scripted(({ result }) => ({
      result: (result!.properties!.result as { enum: string[] }).enum[1],
    }));
    const options = { store: memoryStore(), id: "job", model };
    for (let start = 0; start < 2; start++) {
      const items = [{ name: "a" }, { name: "b" }];
      expect((await gather(map(new Numbers(), "choose", [[items]], options)))[0].value).toBe(items[1]);
    }
    expect(model.requests).toHaveLength(1);
  });

  test.each([
    { change: "other inputs", inputs: [[0], [7]], options: {}, says: "row 2 has other arguments" },
    {
      change: "another prompt",
      inputs: upTo(2),
      options: { system: "Be brief." },
      says: 'the option "system" has changed',
    },
    {
      change: "another model",
      inputs: upTo(2),
      options: { model: scripted([{ result: 0 }, { result: 2 }]) },
      says: 'the option "model" has changed',
    },
  ])("$change is refused until the job is restarted", async ({ inputs, options, says }) => {
    const saved = { store: memoryStore(), id: "job", model: doubler().model };
    await doubled(upTo(2), saved);
    expect((await failure(doubled(inputs, { ...saved, ...options }))).message).toContain(says);
    expect(
      (await doubled(inputs, { ...saved, ...options, restart: true })).map(({ value }) => value),
    ).toEqual(inputs.map(([n]) => 2 * n));
  });

  class Tenant {
    constructor(readonly id: number) {}
  }
  class Database {
    static count = 0;
    readonly queries = ++Database.count;
    readonly connectionId = `connection ${this.queries}`;
    readonly status = `busy ${this.queries}`;
    readonly correlationId = `call ${this.queries}`;
    readonly usage = { user: this.queries };
    constructor(
      readonly fields: object = {},
      readonly file = "",
    ) {}
  }
  class Session {
    #user: number;
    constructor(user: number) {
      this.#user = user;
    }
    get userId() {
      return this.#user;
    }
  }

  test.each([
    { field: "inject.db.file", of: (n: number) => ({ db: new Database({}, `${n}.sqlite`) }) },
    { field: "inject.fields.database", of: (n: number) => new Database({ database: `shop${n}` }) },
    { field: "inject.who.id", of: (n: number) => ({ db: new Database(), who: new Tenant(n) }) },
    { field: "inject.userId", of: (n: number) => new Session(n) },
  ])("a job goes on with an equal inject, and is refused if $field differs", async ({ field, of }) => {
    const { model, asked } = doubler();
    const saved = { store: memoryStore(), id: "job", model };
    for (const count of [1, 2]) await doubled(upTo(count), { ...saved, inject: of(1) });
    expect(asked).toEqual([0, 1]);
    const { message } = await failure(doubled(upTo(2), { ...saved, inject: of(2) }));
    expect(message).toContain(`${field} has changed`);
  });

  let payments: number;
  beforeEach(() => void (payments = 0));

  class Till {
    @tool()
    pay(): number {
      return ++payments;
    }

    /** Pay once. */
    @llm()
    async settle(bill: number): Promise<number> {
      return llm.body(bill);
    }
  }

  test("a row that was stopped after its tool carries on, and does not run the tool again", async () => {
    let down = true;
    const model = scripted(({ messages }) =>
      messages.length === 1 ? call("pay") : down ? Promise.reject(httpError(401)) : { result: 1 },
    );
    const start = () => gather(map(withOptions(new Till(), { model }), "settle", [[1]], options));
    const options = { store: memoryStore(), id: "job" };
    await failure(start());
    down = false;
    expect([await start(), payments]).toEqual([[{ index: 0, args: [1], value: 1 }], 1]);
  });

  test.each([
    { how: "its model failed", bad: 2 },
    { how: "its argument did not fit", bad: "two" as never },
  ])("a row that was removed because $how is missed before the next runs again", async ({ bad }) => {
    const { asked, model } = doubler((n) => n === 2 && Promise.reject(httpError(400)));
    const saved = { store: memoryStore(), id: "job", model };
    await doubled([[1], [bad], [3], [4]], saved);
    asked.length = 0;
    expect((await failure(doubled([[1], [3], [4]], saved))).message).toContain("row 3 has moved to row 2");
    expect((await doubled([[1], [4], [3], [4]], saved)).map(({ value }) => value)).toEqual([2, 8, 6, 8]);
    expect(asked).toEqual([4]);
  });

  test("rows that only met an outage do not keep the options from changing", async () => {
    const saved = { store: memoryStore(), id: "job" };
    await doubled([[1]], { ...saved, model: doubler(() => Promise.reject(httpError(400))).model });
    expect(await doubled([[1]], { ...saved, model: doubler().model, system: "Be exact." })).toMatchObject([
      { value: 2 },
    ]);
  });

  test("a row that was stopped before its run had saved anything is called again", async () => {
    const model = scripted([call("pay"), { result: 1 }]);
    const start = (options: MapOptions) => gather(map(new Till(), "settle", [[1]], { ...saved, ...options }));
    const saved = { store: memoryStore(), id: "job", model };
    const stop = new AbortController();
    const stopper: Middleware = {
      outermost: true,
      run: () => (stop.abort(), Promise.reject(new LlmethodError("aborted", "Stopped."))),
    };
    await failure(start({ use: [stopper], signal: stop.signal }));
    expect([await start({ use: [{ outermost: true, run: (args, next) => next(args) }] }), payments]).toEqual([
      [{ index: 0, args: [1], value: 1 }],
      1,
    ]);
  });

  test("a write that the store fails is not kept as the row's error", async () => {
    const store = memoryStore();
    const { append } = store;
    let isFull = true;
    store.append = (key, ...rest) =>
      isFull && /\/0$/.test(key)
        ? ((isFull = false), Promise.reject(new Error("ENOSPC")))
        : append.call(store, key, ...rest);
    const start = () =>
      gather(map(new Till(), "settle", [[1]], { store, id: "job", model: scripted([{ result: 1 }]) }));
    expect((await failure(start())).message).toContain("the store failed (ENOSPC)");
    expect(await start()).toMatchObject([{ value: 1 }]);
  });

  test("an override's calls carry on at a second start, and their tools do not run again", async () => {
    class TwiceTill extends Till {
      override async settle(bill: number): Promise<number> {
        return 10 * (await super.settle(bill)) + (await super.settle(bill));
      }
    }
    const down = () => Promise.reject(httpError(401));
    const model = scripted([call("pay"), { result: 1 }, call("pay"), down, { result: 2 }]);
    const options = { store: memoryStore(), id: "job", model };
    const start = () => gather(map(new TwiceTill(), "settle", [[1]], options));
    await failure(start());
    expect([await start(), payments]).toEqual([[{ index: 0, args: [1], value: 12 }], 2]);
  });

  test("a row that was too long is called again once compaction is set, and the others are kept", async () => {
    const saved = { store: memoryStore(), id: "job" };
    const tooLong = doubler((n) => n === 1 && Promise.reject(new LlmethodError("context", "Too long.")));
    await doubled(upTo(3), { ...saved, model: tooLong.model, compact: false });
    const { model, asked } = doubler();
    await doubled(upTo(3), { ...saved, model, compact: true });
    expect(asked).toEqual([1]);
  });

  test("a second start waits for the first, and pays for nothing", async () => {
    const { model, asked } = doubler(() => tick(5));
    const options = { store: memoryStore(), id: "job", model };
    const [first, second] = await Promise.all([doubled(upTo(3), options), doubled(upTo(3), options)]);
    expect([second, asked]).toEqual([first, [0, 1, 2]]);
  });
});

test("a store without an id draws a warning only if it is passed to map itself", async () => {
  const [{ model }, store] = [doubler(), memoryStore()];
  const warnings: string[] = [];
  const { warn } = console;
  console.warn = (message) => warnings.push(message);
  try {
    await gather(map(withOptions(new Numbers(), { store }), "double", upTo(2), { model }));
    await doubled(upTo(2), { model, store, id: "job" });
    expect(warnings).toEqual([]);
    expect((await doubled(upTo(2), { model, store })).map(({ value }) => value)).toEqual([0, 2]);
    expect(warnings).toEqual([expect.stringContaining('a "store" but no "id"')]);
  } finally {
    console.warn = warn;
  }
});

test.each([
  { mistake: "an id with no store", options: { id: "job" }, says: 'needs a "store"' },
  { mistake: "a shared chat", options: { chat: new Chat() }, says: "cannot share" },
  { mistake: "a misspelt option", options: { concurency: 1 }, says: 'no option "concurency"' },
  { mistake: "bare values", inputs: [1], says: "must be a list of arguments" },
  {
    mistake: "a batch on a model with no batch API",
    options: { batch: true },
    says: "needs a plain openai() or anthropic() model",
  },
])("$mistake is refused", async ({ options, inputs = upTo(1), says }) => {
  expect((await failure(doubled(inputs as never, { model: doubler().model, ...options }))).message).toContain(
    says,
  );
});
