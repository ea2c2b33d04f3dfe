import { Chat, FewShot, llm, resume, task, tool, Toolbox, withOptions } from "llmethod";
import type { Model, ModelRequest, Options, PausedError, Quote, Ref, Run } from "llmethod";
import { readRun } from "llmethod/client";
import { scripted } from "llmethod/testing";
import { call, failure, gather, stored, toolResults } from "../support/runs";

interface Product {
  id: string;
  price: number;
}
interface Order {
  number: number;
  placed: Date;
}

const orders = [5, 6].map((number) => ({ number, placed: new Date(0), card: "4111" }));

class Shop {
  refunded: Order[] = [];

  @llm({ tools: [] })
  async choose<T extends Product>(items: T[], wish: string): Promise<T[]> {}
  @llm({ tools: [] })
  async best<T>(choices: T[]): Promise<T | null> {}
  @llm({ tools: [] })
  async pair<A extends Product, B extends string>(
    left: Map<string, A>,
    right: Set<B>,
  ): Promise<{ a: A; b: B }> {}
  @llm({ tools: [] })
  each<T extends Product>(items: T[]): AsyncIterable<{ item: T; why: string }> {}
  @llm({ tools: [] })
  watch<T extends Order>(items: T[]): Run<{ items: T[]; why: string }> {}

  @tool()
  list(): { orders: Order[]; customer: { name: string } } {
    return { orders, customer: { name: "Ann" } };
  }
  @tool({ confirm: (order) => order.number === 6 })
  refund(order: Ref<Order>): string {
    this.refunded.push(order);
    return "Refunded.";
  }
  @llm()
  async find(message: string): Promise<Ref<Order> | null> {}

  @llm({ tools: [] })
  async cite(contract: string, notes: { body: string }[] = []): Promise<Quote[]> {}
}

const items = [1, 2, 3].map((n) => ({ id: `p${n}`, price: n, cost: "hidden" }));
const shop = (model: Model, options: Options = {}) => withOptions(new Shop(), { model, ...options });
const enums = ({ result }: ModelRequest) =>
  [...JSON.stringify(result).matchAll(/"enum":(\[.*?\])/g)].map(([, list]) => JSON.parse(list));

describe("a type parameter", () => {
  test("gives back the caller's own objects, of which the model sees what the constraint declares", async () => {
    const model = scripted([{ result: ["@3", "@1"] }]);
    const [first, second] = await shop(model).choose(items, "cheap");
    expect([first === items[2], second === items[0], first.cost]).toEqual([true, true, "hidden"]);
    expect(JSON.parse(model.requests[0].messages[0].content).items[0]).toEqual({
      handle: "@1",
      id: "p1",
      price: 1,
    });
    expect(enums(model.requests[0])).toEqual([["@1", "@2", "@3"]]);
  });

  test.each([["@9"], ["p1"], [1], [{ id: "p1", price: 1 }]])("sends %j back for repair", async (wrong) => {
    const model = scripted([JSON.stringify({ result: [wrong] }), { result: ["@2"] }]);
    expect(await shop(model).choose(items, "")).toEqual([items[1]]);
    expect(model.requests[1].messages.at(-1)!.content).toContain("handle");
  });

  test("gives no record a handle that is another's id, and keeps a record's own `handle`", async () => {
    const users = [
      { id: "@2", handle: "ann" },
      { id: "@1", handle: "bob" },
    ];
    const model = scripted([{ result: "@1" }, { result: "@4" }]);
    expect(await shop(model).best(users)).toBe(users[1]);
    expect(model.requests[0].messages[0].content).toContain('{"_handle":"@3","id":"@2","handle":"ann"}');
  });

  test("may be a scalar, and null stays null", async () => {
    const view = shop(scripted([{ result: "@2" }, { result: "@1" }, { result: null }]));
    expect([await view.best(["a", "b"]), await view.best([0, 1]), await view.best([])]).toEqual([
      "b",
      0,
      null,
    ]);
  });

  test("is named once under @uniqueItems", async () => {
    class Ranker {
      /** @returns @uniqueItems */
      @llm()
      async rank<T extends Product>(items: T[]): Promise<T[]> {}
    }
    const model = scripted([{ result: ["@1", "@1"] }, { result: ["@1", "@2"] }]);
    expect(await withOptions(new Ranker(), { model }).rank(items)).toEqual(items.slice(0, 2));
  });

  test("is not another type parameter", async () => {
    const model = scripted([{ result: { a: "@2", b: "@1" } }, { result: { a: "@1", b: "@2" } }]);
    const { a, b } = await shop(model).pair(new Map([["k", items[0]]]), new Set(["red"]));
    expect([a === items[0], b, enums(model.requests[0])]).toEqual([true, "red", [["@1"], ["@2"]]]);
  });

  test("lists no handles when there are many", async () => {
    const many = Array.from({ length: 10_000 }, (_, n) => ({ id: `p${n}`, price: n }));
    const model = scripted([{ result: ["@10000"] }]);
    expect((await shop(model).choose(many, ""))[0]).toBe(many[9999]);
    expect(enums(model.requests[0])).toEqual([]);
  });

  test("works in items, partials and a response", async () => {
    const [{ item }] = await gather(shop(scripted([{ result: [{ item: "@2", why: "w" }] }])).each(items));
    expect(item).toBe(items[1]);
    const view = shop(scripted(() => ({ result: { items: ["@2"], why: "It is the newer one." } })));
    expect((await gather(view.watch(orders).partials())).at(-2)!.items![0]).toBe(orders[1]);
    expect(await readRun(view.watch(orders).toResponse())).toMatchObject({
      items: [{ number: 6, placed: new Date(0) }],
    });
    expect(await view.watch(orders).toResponse().text()).not.toContain("4111");
  });

  test("gives a cached answer in the new caller's objects", async () => {
    const view = shop(scripted([{ result: ["@1"] }]), { cache: new Map() });
    await view.choose(items, "");
    const copies = items.map((item) => ({ ...item }));
    expect((await view.choose(copies, ""))[0]).toBe(copies[0]);
  });

  test("takes no handle from an earlier turn of a chat", async () => {
    const view = shop(scripted([{ result: ["@1"] }, { result: ["@1"] }, { result: ["@4"] }]), {
      chat: new Chat(),
    });
    await view.choose(items, "");
    expect(await view.choose([items[2]], "")).toEqual([items[2]]);
  });

  test("is written as a handle in a FewShot's examples, stored or recorded", async () => {
    const shots = new FewShot(shop(scripted([{ result: ["@3"] }]))).example(
      "choose",
      [items, "dear"],
      [items[1]],
    );
    await shots.record((live) => live.choose(items, "cheap"));
    const model = scripted([{ result: [] }]);
    await shop(model, { context: FewShot.from(new Shop(), stored(shots)) }).choose(items, "");
    const contents = model.requests[0].messages.map(({ content }) => content);
    expect([contents[0], contents[1], contents[3]]).toEqual([
      expect.stringContaining('"@2"'),
      '{"result":["@2"]}',
      '{"result":["@3"]}',
    ]);
  });
});

describe("a Ref", () => {
  test("is a record that a tool gave, in a result and in another tool's parameter", async () => {
    const model = scripted([
      call("refund", { order: "@1" }),
      call("list"),
      call("refund", { order: "@1" }),
      { result: "@2" },
    ]);
    const view = shop(model);
    expect([
      (await view.find("?")) === orders[1],
      view.refunded.length,
      view.refunded[0] === orders[0],
    ]).toEqual([true, 1, true]);
    expect(toolResults(model.requests[2])).toEqual([
      expect.stringContaining("did not run"),
      expect.stringMatching(/"handle":"@2".*"customer":\{"name":"Ann"\}/),
    ]);
    expect([enums(model.requests[0]), enums(model.requests[2])]).toEqual([[], [["@1", "@2"]]]);
  });

  test("is not a record that the model made up, or that middleware kept from it", async () => {
    const invented = call("refund", { order: { number: 7, placed: new Date(0) } });
    const model = scripted([call("list"), invented, { result: "@2" }, { result: "@1" }]);
    const view = shop(model, {
      use: [
        { tool: async (given, next) => ((await next(given)) as { orders: unknown[] }).orders.slice(0, 1) },
      ],
    });
    expect([await view.find("?"), view.refunded]).toEqual([orders[0], []]);
  });

  test("is shown whole to the person who approves, and survives the pause", async () => {
    const view = shop(scripted([call("list"), call("refund", { order: "@2" }), { result: "@1" }]));
    const { state, pending } = await failure<PausedError>(view.find("?"));
    expect(pending).toMatchObject([{ args: { number: 6 } }]);
    const again = () => resume(view, stored(state), { [pending[0].id]: true });
    expect([await again(), await again()]).toEqual(Array(2).fill({ number: 5, placed: new Date(0) }));
    expect(view.refunded).toEqual([{ number: 6, placed: new Date(0) }]);
  });

  test("is recorded by a FewShot with its tool calls", async () => {
    const script = [call("list"), call("refund", { order: "@1" }), { result: "@1" }];
    const shots = new FewShot(shop(scripted(script)));
    await shots.record((live) => live.find("?"));
    const text = JSON.stringify(FewShot.from(new Shop(), stored(shots)).messages);
    expect(text.replaceAll("\\", "")).toMatch(/"handle":"@1".*\{"order":"@1"\}.*\{"result":"@1"\}/);
  });

  test("is checked in a task, and refused where nothing could check it", async () => {
    const own = new Shop();
    const model = scripted([
      call("list"),
      call("refund", { order: "@1" }),
      { result: { result: 1, message: "" } },
    ]);
    await task("Refund.", { model, tools: [own] });
    expect(own.refunded[0]).toBe(orders[0]);
    const tool_calls = [
      {
        id: "c",
        type: "function",
        function: { name: "refund", arguments: JSON.stringify({ number: 7, placed: new Date(0) }) },
      },
    ];
    const response = {
      choices: [{ message: { role: "assistant", tool_calls }, finish_reason: "tool_calls" }],
    };
    await expect(new Toolbox(own).call(response as never)).rejects.toThrow(/Ref or Quote parameter/);
  });
});

describe("a Quote", () => {
  test("is found in the same place among hundreds as it is alone", async () => {
    const contract = Array.from(
      { length: 100 },
      (_, n) => `Clause ${n}:  İ pay “within” ${n % 7} days.`,
    ).join("\n");
    const passages = [11, 42, 99].flatMap((n) => [
      `${n}`,
      `Clause ${n}`,
      `CLAUSE ${n}: İ pay "within"`,
      `${n}:  İ`,
    ]);
    const cite = (result: string[]) => shop(scripted([{ result }])).cite(contract);
    const alone = await cite(passages);
    expect(alone[6].text).toBe("Clause 42:  İ pay “within”");
    expect((await cite(Array(20).fill(passages).flat())).slice(-passages.length)).toEqual(alone);
  });

  const contract = "Item 14 is İ “Net 30”:\r\n  payment is DUE in 4 weeks. 🙂 Done.";
  const cite = (...result: string[]) =>
    shop(scripted([{ result }]), { maxRepairs: 0 }).cite(contract, [{ body: "Late fees apply." }]);

  test.each([
    ["payment is DUE", "payment is DUE"],
    ['"net 30": Payment is due', "“Net 30”:\r\n  payment is DUE"],
    ["🙂  done", "🙂 Done"],
  ])("%j is the source's own %j", async (written, text) => {
    const start = contract.indexOf(text);
    expect(await cite(written)).toEqual([{ text, start, end: start + text.length, source: "contract" }]);
  });

  test("names the argument that it is from, and prefers a whole word", async () => {
    expect(await cite("fees", "4")).toMatchObject([
      { source: "notes[0].body", start: 5 },
      { start: contract.indexOf("4 weeks") },
    ]);
  });

  const citeIn = (source: string, written: string) =>
    shop(scripted([{ result: [written] }]), { maxRepairs: 0 }).cite(source);

  test.each([
    { written: "5 days", source: "Due in 45 days." },
    { written: "5%", source: "Interest is 2.5%." },
    { written: "5%", source: "Growth was -5%." },
    { written: "5%", source: "-5%" },
    { written: "5%", source: "|2020|−5%|" },
    { written: "5%", source: "A fee of .5%." },
    { written: "500 EUR", source: "Pay 1\u00a0500 EUR." },
    { written: "Pay 1", source: "Pay 1'500." },
    { written: "pay 1", source: "You pay 1,500." },
    { written: "None", source: "It is nonexclusive." },
    { written: "legal", source: "IT IS ILLEGAL." },
  ])("$written is not found in $source", async ({ written, source }) => {
    expect((await failure(citeIn(source, written))).code).toBe("invalid_output");
  });

  test.each([
    { written: "5%", source: "2.5% or 5%.", start: 8 },
    { written: "5%", source: "From 3-5%.", start: 7 },
    { written: "34", source: "id,age\n1,34\n2,45", start: 9 },
    { written: "in 2020.", source: "Up in 2020.3 Then", start: 3 },
    { written: "7", source: "At 7pm.", start: 3 },
    { written: "45", source: "Ann,12,45,Ayr", start: 7 },
    { written: "45天", source: "请在45天内付款", start: 2 },
    { written: "付款", source: "请在45天内付款。", start: 6 },
    { written: "서울", source: "서울에서", start: 0 },
  ])("$written is found in $source", async ({ written, source, start }) => {
    expect(await citeIn(source, written)).toMatchObject([{ text: written, start }]);
  });

  test.each(["payment is due in 5 weeks", "Item 14 … weeks", " "])(
    "%j goes back for repair",
    async (written) => {
      expect((await failure(cite(written))).code).toBe("invalid_output");
    },
  );
});

describe("a list that the caller changes after the call", () => {
  const products = () => ["mug", "hat"].map((id) => ({ id, price: 1, own: true }));
  const first = () => scripted([{ result: ["@1"] }]);

  test.each([
    { change: "reversed", apply: (list: unknown[]) => list.reverse() },
    { change: "emptied", apply: (list: unknown[]) => list.splice(0) },
  ])("still gives the record that the model saw, if it is $change", async ({ apply }) => {
    const items = products();
    const [mug] = items;
    const chosen = withOptions(new Shop(), { model: first(), check: () => true }).choose(items, "mug");
    apply(items);
    expect((await chosen)[0]).toBe(mug);
  });

  test("still gives the string that the model saw", async () => {
    const colours = ["red", "blue"];
    const chosen = withOptions(new Shop(), { model: scripted([{ result: "@1" }]) }).best(colours);
    colours.reverse();
    expect(await chosen).toBe("red");
  });
});

test("partials give a record whose undeclared property leads back to it", async () => {
  const order = { number: 1, placed: new Date(0), customer: { orders: [] as object[] } };
  order.customer.orders.push(order);
  const model = scripted([{ result: { items: ["@1"], why: "" } }]);
  const snapshots = await gather(withOptions(new Shop(), { model }).watch([order]).partials());
  expect(snapshots.at(-1)!.items![0]).toBe(order);
});
