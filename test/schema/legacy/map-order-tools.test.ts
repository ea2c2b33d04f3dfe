import { FewShot, llm, resume, tool, withOptions, type Middleware, type Ref, type Run } from "llmethod";
import { scripted } from "llmethod/testing";
import { failure, stored } from "../../support/runs";

type Ranking = Map<string, number>;
const ranking = (): Ranking => new Map(Object.entries({ a: 0 })).set("9", 1).set("2", 2);
const WRITTEN = '{"a":0,"9":1,"2":2}';
const KEYS = ["a", "9", "2"];

class Shop {
  saved: string[][] = [];

  @tool()
  top(): Ranking {
    return ranking();
  }

  @tool()
  save(ranks: Ranking, note: string): void {
    this.saved.push([...ranks.keys()]);
  }

  @tool({ confirm: true })
  publish(ranks: Ranking, note: string): void {
    this.saved.push([...ranks.keys()]);
  }

  @llm()
  rerank(ranks: Ranking): Run<Ranking> {}

  @llm()
  pick(): Run<Ref<{ id: string }> | null> {}
}

const calling = (name) => ({
  calls: [{ name, args: name === "top" ? {} : `{"ranks":${WRITTEN},"note":""}` }],
});
const ANSWER = `{"result":${WRITTEN}}`;
const timesWritten = (messages) =>
  messages
    .flatMap(({ content, calls = [] }) => [content, ...calls.map((call) => call.arguments)])
    .filter((text) => text.includes(WRITTEN)).length;

describe("a Map whose keys are integers keeps its order", () => {
  const examples = {
    written: async () =>
      new FewShot(new Shop())
        .llmCall("rerank", ranking())
        .toolResult("top", [], ranking())
        .toolResult("save", [ranking(), ""], undefined)
        .llmReturn("rerank", ranking()),
    run: async () => {
      const shop = new Shop();
      const shots = new FewShot(shop).llmCall("rerank", ranking());
      await shots.toolCall("top");
      await shots.toolCall("save", ranking(), "");
      expect(shop.saved).toEqual([KEYS]);
      return shots.llmReturn("rerank", ranking());
    },
    recorded: async () => {
      const model = scripted([calling("top"), calling("save"), ANSWER]);
      const shots = new FewShot(withOptions(new Shop(), { model }));
      await shots.record((live) => live.rerank(ranking()));
      return shots;
    },
  };

  test.each(Object.keys(examples))("in an example that was %s, and in its file", async (kind) => {
    const shots = await examples[kind]();
    expect(timesWritten(shots.messages)).toBe(4);
    expect(FewShot.from(new Shop(), JSON.stringify(shots)).messages).toEqual(shots.messages);
  });

  const edits = [
    { edit: "passes them on", change: (args) => args, keys: KEYS },
    { edit: "changes another one", change: (args) => ({ ...args, note: "!" }), keys: KEYS },
    {
      edit: "puts another Map there",
      change: (args) => ({ ...args, ranks: new Map().set("7", 1).set("3", 2) }),
      keys: ["7", "3"],
    },
    {
      edit: "sorts the Map",
      change: (args) => ({ ...args, ranks: new Map().set("2", 2).set("9", 1) }),
      keys: ["2", "9"],
    },
    { edit: "sends them through JSON", change: (args) => ({ ...stored(args), note: "!" }), keys: KEYS },
    {
      edit: "deletes a key and freezes the rest",
      change: (args) => (delete args.ranks[2], Object.freeze(args.ranks), args),
      keys: ["a", "9"],
    },
  ];

  test.each(edits)("in a tool's arguments, when a hook $edit", async ({ change, keys }) => {
    const shop = new Shop();
    const use: Middleware[] = [{ tool: (call, next) => next({ ...call, args: change(call.args) }) }];
    await withOptions(shop, { model: scripted([calling("save"), ANSWER]), use }).rerank(ranking());
    expect(shop.saved).toEqual([keys]);
  });

  test("in a tool's arguments, when a person approves the call after a pause", async () => {
    const shop = new Shop();
    const view = withOptions(shop, { model: scripted([calling("publish"), ANSWER]) });
    const { state, pending } = await view.rerank(ranking()).catch((error) => error);
    await resume(view, stored(state), { [pending[0].id]: true });
    expect(shop.saved).toEqual([KEYS]);
  });

  test.each(edits)("in a tool's arguments, when a person $edit", async ({ change, keys }) => {
    const shop = new Shop();
    const confirm = ({ args }) => ({ accept: true, args: change(args) });
    await withOptions(shop, { model: scripted([calling("publish"), ANSWER]), confirm }).rerank(ranking());
    expect(shop.saved).toEqual([keys]);
  });

  test("in the arguments that a check gets after a resume", async () => {
    let seen;
    const check = (_, ranks) => Boolean((seen = [...ranks.keys()]));
    const view = withOptions(new Shop(), { model: scripted([new Error("down"), ANSWER]), check });
    await resume(view, stored((await failure(view.rerank(ranking()))).state));
    expect(seen).toEqual(KEYS);
  });

  test.each([
    { method: "rerank", answer: ANSWER },
    { method: "pick", answer: '{"result":null}' },
  ])("in a tool's result that was saved before a hook failed, in $method", async ({ method, answer }) => {
    let fails = true;
    const flaky: Middleware = {
      async tool(call, next) {
        const result = await next(call);
        if (fails) throw new Error("down");
        return result;
      },
    };
    const model = scripted([calling("top"), answer]);
    const view = withOptions(new Shop(), { model, use: [flaky] });
    const run = method === "pick" ? view.pick() : view.rerank(ranking());
    await expect(run).rejects.toThrow("down");
    fails = false;
    await resume(view, stored(run.state));
    expect(model.requests[1].messages.at(-1).content).toBe(WRITTEN);
  });
});
