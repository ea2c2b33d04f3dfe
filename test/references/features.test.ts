import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { anthropic, llm, openai, resume, tool, withOptions } from "llmethod";
import type { Model, Options, PausedError, Quote, Ref, Run } from "llmethod";
import { score } from "llmethod/evals";
import { memoryStore } from "llmethod/store";
import { replay, scripted } from "llmethod/testing";
import { call, failure } from "../support/runs";
import { startServer } from "../support/servers";

interface Product {
  name: string;
}
interface Payment {
  cents: number;
}

const items = ["Mug", "Cup", "Jug"].map((name, cost) => ({ name, cost }));
// A model cannot tell these apart, but for their handles.
const payments = ["first", "second"].map((reference) => ({ cents: 500, reference }));

class Shop {
  refunded: Payment[] = [];

  @tool()
  payments(): Payment[] {
    return payments;
  }
  @tool({ confirm: true })
  refund(payment: Ref<Payment>, note = ""): void {
    this.refunded.push(payment);
  }
  @llm()
  async exchange<T extends Product>(items: T[]): Promise<T> {}

  /** @returns The dearest first. */
  @llm({ tools: [] })
  async choose<T extends Product>(items: T[]): Promise<T[]> {}
  @llm({ tools: [] })
  explain<T extends Product>(
    items: T[],
    note: string,
  ): Run<{ choice: T | string; why: (Quote | string)[] }> {}
}

const shop = (model: Model, options: Options = {}) => withOptions(new Shop(), { model, ...options });
const refunding = () => scripted([call("payments"), call("refund", { payment: "@5" }), { result: "@2" }]);

describe("of two records that look alike, a tool gets the one that was named", () => {
  test.each<{ through: string; options: Options }>([
    { through: "an approval", options: {} },
    { through: "a tool hook", options: { use: [{ tool: (given, next) => next(given) }] } },
    {
      through: "a tool hook that edits another argument",
      options: {
        use: [
          {
            tool: (given, next) =>
              next(given.name === "refund" ? { ...given, args: { ...given.args, note: "Seen." } } : given),
          },
        ],
      },
    },
  ])("through $through", async ({ options }) => {
    const view = shop(refunding(), { confirm: () => true, ...options });
    await view.exchange(items);
    expect(view.refunded[0]).toBe(payments[1]);
  });
});

describe("a resumed run", () => {
  async function paused(given: Product[]) {
    const view = shop(refunding());
    const { state, pending } = await failure<PausedError>(view.exchange(given));
    return { view, state, answers: { [pending[0].id]: true } };
  }

  test("has the program's own objects if it is given the same state object", async () => {
    const { view, state, answers } = await paused(items);
    expect(await resume(view, state, answers)).toBe(items[1]);
    expect(view.refunded[0]).toBe(payments[1]);
    expect(JSON.stringify(state)).not.toMatch(/second|cost/);
  });

  test("has copies of the arguments as they were, if they have changed since", async () => {
    const given = [...items];
    const { view, state, answers } = await paused(given);
    given.shift();
    expect(await resume(view, state, answers)).toEqual({ name: "Cup" });
  });

  test.each([
    { choice: "@2", expected: { name: "Cup" } },
    { choice: '[null,{"name":"Vase"}]', expected: '[null,{"name":"Vase"}]' },
  ])(
    "that had finished gives the stored $choice, beside quotations and plain strings",
    async ({ choice, expected }) => {
      const view = shop(scripted([JSON.stringify({ choice, why: ["tea", "A guess."] })]), {
        store: memoryStore(),
      });
      const run = view.explain(items, "For tea.");
      await run;
      expect(await resume(view, run.id)).toEqual({
        choice: expected,
        why: [{ text: "tea", start: 4, end: 7, source: "note" }, "A guess."],
      });
    },
  );
});

test("score compares records by their declared properties", async () => {
  const cases = [items[0], items[1]].map((item) => ({ args: [items] as [Product[]], expected: [item] }));
  const report = await score(shop(scripted(() => ({ result: ["@2"] }))), "choose", cases);
  expect(report.results.map(({ score, value }) => [score, value])).toEqual([
    [0, [{ name: "Cup" }]],
    [1, [{ name: "Cup" }]],
  ]);
});

test("a recording plays handles back, whatever our own description of them was", async () => {
  const folder = mkdtempSync(join(tmpdir(), "references-"));
  const file = join(folder, "recording.json");
  try {
    await shop(replay(file, { record: true, model: scripted([{ result: ["@3"] }]) })).choose(items);
    const text = readFileSync(file, "utf8");
    expect(text).toContain("The handle of an item in the arguments.");
    writeFileSync(
      file,
      text.replace("an item in the arguments", "a record, from the arguments or a tool's result"),
    );
    expect((await shop(replay(file, { record: false })).choose(items))[0]).toBe(items[2]);
  } finally {
    rmSync(folder, { recursive: true });
  }
});

test("the providers' strict modes take the list of handles, and an empty one", async () => {
  const server = await startServer(({ format }) =>
    JSON.stringify({ result: format?.schema.properties.result.items.enum ?? [] }),
  );
  const settings = { apiKey: "key", baseURL: `${server.origin}/v1` };
  try {
    for (const model of [
      openai("test", { ...settings, api: "chat" }),
      openai("test", { ...settings, api: "responses" }),
      anthropic("test", { ...settings, baseURL: server.origin }),
    ])
      expect([await shop(model).choose(items), await shop(model).choose([])]).toEqual([items, []]);
    expect(server.rejections).toEqual([]);
  } finally {
    await server.close();
  }
});
