import { Chat, defineTool, FewShot, llm, withOptions } from "llmethod";
import type { Middleware, Options, RunEvent } from "llmethod";
import { learn } from "llmethod/learn";
import { memoryStore } from "llmethod/store";
import { scripted } from "llmethod/testing";
import { failure } from "../support/runs";
import { Desk, inputOf, modelOf, pick, seedEachTest, send, teamOf, TEAMS, ticket } from "./tickets";

seedEachTest();

/** At this agreement a classifier passes within 150 calls, which keeps the tests short. */
const QUICK = { agreement: 0.8 };
const WARM_UP = 200;

async function trained(options: Options = {}, learning = learn<Desk>(QUICK)) {
  const model = modelOf();
  const desk = withOptions(new Desk(), { model, use: [learning], ...options });
  await send(desk, WARM_UP);
  return { model, desk, learning };
}

let sharedDesk: ReturnType<typeof trained> | undefined;
/** For tests that leave what it has learned as it is. */
const shared = () => (sharedDesk ??= trained());

/** How many of some further calls are answered without a request. */
async function localAnswers(desk: Desk, calls = 10): Promise<number> {
  const events: RunEvent[] = [];
  await send(
    withOptions(desk, { onEvent: (event) => events.push(event) }),
    calls,
    teamOf,
    () => "my refund please",
  );
  return events.filter(({ type }) => type === "learned").length;
}

describe("the promise", () => {
  test("most calls soon need no request, and the answers stay the model's", async () => {
    const [model, learning] = [modelOf(), learn()];
    expect(await send(withOptions(new Desk(), { model, use: [learning] }), 900)).toBe(1);
    const asked = model.requests.length;
    expect(asked).toBeLessThan(520);
    expect(learning.stats).toMatchObject({
      calls: 900,
      asked,
      local: 900 - asked,
      disagreed: 0,
      fallbacks: 0,
    });
    expect(learning.stats.audited).toBeGreaterThan(50);
  });

  test("nothing is answered until there are audits enough to show the agreement", async () => {
    const { learning } = await trained({}, learn({ agreement: 0.97 }));
    expect(learning.stats.local).toBe(0);
  });

  test("a model that answers at random is always asked", async () => {
    const learning = learn();
    await send(withOptions(new Desk(), { model: modelOf(() => pick(TEAMS)), use: [learning] }), 400);
    expect(learning.stats.local).toBe(0);
  });

  test("an input unlike any before goes to the model", async () => {
    const { desk, model } = await shared();
    const before = model.requests.length;
    await failure(withOptions(desk, { maxRepairs: 0 }).team("zzz qqq"));
    expect(model.requests.slice(before).map(inputOf)).toEqual(["zzz qqq"]);
  });

  test("when the model changes its mind, the audits stop local answers", async () => {
    let answer = teamOf;
    const warnings: string[] = [];
    const learning = learn(QUICK);
    const onEvent = (event: RunEvent) => event.type === "warning" && warnings.push(event.message);
    const desk = withOptions(new Desk(), {
      model: modelOf((text) => answer(text)),
      use: [learning],
      onEvent,
    });
    await send(desk, WARM_UP);
    answer = (text) => TEAMS[(TEAMS.indexOf(teamOf(text)) + 1) % 3];
    await send(desk, 100, answer);
    expect(learning.stats.fallbacks).toBe(1);
    expect(warnings).toEqual([expect.stringContaining("audits disagree")]);
    expect(await send(desk, 200, answer)).toBeGreaterThan(0.9);
  });
});

describe("a local answer", () => {
  test("shows in events, and costs no tokens", async () => {
    const { desk } = await shared();
    const runs: RunEvent[][] = [];
    const onEvent = (event: RunEvent) =>
      event.type === "runStart" ? runs.push([]) : runs.at(-1)!.push(event);
    await send(withOptions(desk, { onEvent }), 10, teamOf, () => "my refund please");
    expect(runs).toContainEqual([
      expect.objectContaining({ type: "learned", value: "billing" }),
      expect.objectContaining({
        type: "runEnd",
        value: "billing",
        usage: expect.objectContaining({ totalTokens: 0 }),
      }),
    ]);
  });

  test.each([0, 2])("that check refuses goes to the model, with maxRepairs at %i", async (maxRepairs) => {
    let answer = teamOf;
    const { desk } = await trained({ model: modelOf((text) => answer(text)) });
    answer = () => "account";
    const refused: string[] = [];
    const check = (team: string) => team === "account" || (refused.push(team), "Billing is closed.");
    expect(await send(withOptions(desk, { check, maxRepairs }), 5, answer, () => "my refund please")).toBe(1);
    expect(refused).toContain("billing");
  });

  test("passes through other middleware, wherever that is listed", async () => {
    const { desk } = await shared();
    const guard: Middleware = { request: () => Promise.reject(new Error("Blocked.")) };
    for (let call = 0; call < 5; call++)
      await expect(withOptions(desk, { use: [guard] }).team(ticket())).rejects.toThrow("Blocked.");
  });
});

describe("what is learned is not shared with a call that has", () => {
  const addPolicy: Middleware = {
    request: (request, next) => next({ ...request, system: "Acme's policy." }),
  };
  const rows: { name: string; options: Options }[] = [
    { name: "another system", options: { system: "You work for Acme." } },
    { name: "other instructions", options: { instructions: "Pick a team." } },
    { name: "other labels", options: { returns: { enum: ["billing", "account"] } } },
    { name: "another model of the same id", options: { model: modelOf() } },
    { name: "another inject", options: { inject: { tenant: "acme" } } },
    { name: "another store", options: { store: memoryStore() } },
    {
      name: "other examples",
      options: { context: new FewShot(new Desk()).example("team", ["hi"], "account") },
    },
    { name: "middleware that changes its instructions", options: { use: [addPolicy] } },
  ];

  test.each(rows)("$name", async ({ options }) => {
    const { desk } = await shared();
    expect(await localAnswers(withOptions(desk, options))).toBe(0);
    expect(await localAnswers(desk)).toBeGreaterThan(0);
  });
});

test("it learns although `nearest` gives each call other examples", async () => {
  const shots = new FewShot(new Desk());
  for (const text of ["invoice", "parcel", "login"]) shots.example("team", [text], teamOf(text));
  expect(await localAnswers((await trained({ context: shots.nearest(1) })).desk)).toBeGreaterThan(0);
});

test("`examples` is a FewShot of the model's answers", async () => {
  expect(learn().examples.size).toBe(0);
  const [model, learning] = [modelOf(), learn()];
  await send(withOptions(new Desk(), { model, use: [learning] }), 30);
  const byText = (a: { args: unknown }, b: { args: unknown }) =>
    JSON.stringify(a).localeCompare(JSON.stringify(b));
  const asked = model.requests
    .map(inputOf)
    .map((message) => ({ method: "team", args: { message }, result: teamOf(message) }));
  expect(learning.examples.toJSON().examples.sort(byText)).toEqual(asked.sort(byText));
});

test.each<{ how: string; run: Middleware["run"] }>([
  { how: "by an error", run: (args, next) => next(args).then(() => Promise.reject(new Error("No."))) },
  { how: "by asking again", run: (args, next) => next(args).then(() => next(args)) },
])("an answer that a run hook refuses $how is not learned", async ({ run }) => {
  const learning = learn();
  const desk = withOptions(new Desk(), { model: modelOf(), use: [learning] });
  await desk.team("my parcel");
  await withOptions(desk, { use: [{ run }] })
    .team("my refund")
    .catch(String);
  expect(learning.examples.toJSON().examples).toEqual([
    { method: "team", args: { message: "my parcel" }, result: "shipping" },
  ]);
});

describe("embed", () => {
  const meanings = new Map<string, string>();
  /** Words that never repeat, so that only their vectors can tell. */
  const opaque = () => {
    const text = String.fromCodePoint(0x4e00 + meanings.size);
    return (meanings.set(text, pick(TEAMS)), text);
  };
  const meaningOf = (text: string) => meanings.get(text);

  test("lets it learn what the words do not show", async () => {
    const embed = (texts: string[]) =>
      texts.map((text) => TEAMS.map((team) => Number(team === meaningOf(text))));
    const learning = learn({ ...QUICK, embed });
    const desk = withOptions(new Desk(), { model: modelOf(meaningOf), use: [learning] });
    expect(await send(desk, 300, meaningOf, opaque)).toBe(1);
    expect(learning.stats.local).toBeGreaterThan(100);
  });

  test("costs no answer when it fails, but is refused when it gives no vectors", async () => {
    const deskWith = (embed: () => Promise<number[][]>) =>
      withOptions(new Desk(), { model: modelOf(), use: [learn({ embed })] });
    expect(await deskWith(() => Promise.reject(new Error("down"))).team("refund")).toBe("billing");
    await expect(deskWith(async () => []).team("refund")).rejects.toThrow(
      /learn: "embed" must give a list of numbers/,
    );
  });
});

describe("which methods it takes", () => {
  class Kinds {
    @llm() async text(message: string): Promise<string> {}
    @llm() async count(message: string): Promise<number> {}
    @llm() async tags(message: string): Promise<("a" | "b")[]> {}
    @llm() async noted(message: string): Promise<{ urgent: boolean; note: string }> {}
    @llm() async flag(message: string): Promise<boolean> {}
    @llm() async triage(message: string): Promise<{ urgent: boolean; team?: "a" | "b" | null }> {}
  }
  const kindsWith = (result: unknown, options: Options = {}) =>
    withOptions(new Kinds(), { model: scripted(() => ({ result })), use: [learn()], ...options });

  test.each(["text", "count", "tags", "noted"] as const)("%s has an open-ended result", async (method) => {
    expect(await failure(kindsWith(null)[method]("hi"))).toMatchObject({
      code: "setup",
      message: expect.stringContaining("finite set"),
    });
  });

  test("a boolean, an object of labels, and a string or a number that `returns` narrows are finite", async () => {
    expect(await kindsWith(true).flag("hi")).toBe(true);
    expect(await kindsWith({ urgent: true, team: "a" }).triage("hi")).toEqual({ urgent: true, team: "a" });
    expect(await kindsWith("b", { returns: { enum: ["a", "b"] } }).text("hi")).toBe("b");
    expect(await kindsWith(2, { returns: { type: "integer", minimum: 1, maximum: 5 } }).count("hi")).toBe(2);
  });

  test.each([
    {
      name: "tools",
      options: { tools: [defineTool({ name: "look", run: () => "" })] },
      message: /such as "look"/,
    },
    { name: "a chat", options: { chat: new Chat() }, message: /in a "chat"/ },
    { name: "canDecline", options: { canDecline: true }, message: /in place of canDecline/ },
  ])("a call with $name is refused", async ({ options, message }) => {
    await expect(kindsWith(true, options).flag("hi")).rejects.toThrow(message);
  });

  test("a nested call, as from its `check`, is left alone", async () => {
    const model = scripted(({ result }) => ({ result: result ? true : "Fine." }));
    class Judged {
      @llm({ model, use: [learn()], check: async () => (await new Kinds().text("Is it?")) === "Fine." })
      async flag(message: string): Promise<boolean> {}
    }
    expect(await new Judged().flag("hi")).toBe(true);
    expect(model.requests).toHaveLength(2);
  });

  test.each([{ agreement: 95 }, { agreement: 1 }, { embed: "local" }, { agrement: 0.9 }])(
    "%j is refused",
    (options) => {
      expect(() => learn(options as object)).toThrow(/^learn: /);
    },
  );
});

describe("with a store", () => {
  const restarted = (store: Options["store"], learning = learn<Desk>(QUICK)) =>
    withOptions(new Desk(), { model: modelOf(), use: [learning], store });

  test("what was learned survives a restart, for the same instructions only", async () => {
    const store = memoryStore();
    const before = await trained({ store });
    const learning = learn<Desk>(QUICK);
    expect(await localAnswers(restarted(store, learning))).toBeGreaterThan(0);
    expect(learning.examples.size).toBe(before.learning.stats.asked + learning.stats.asked);
    expect(await localAnswers(withOptions(restarted(store), { system: "Be brief." }))).toBe(0);
  });

  test("stored vectors serve again for the same embedding model, and not for another", async () => {
    const store = memoryStore();
    let embedded = 0;
    const embedWith = (order: string[]) => (texts: string[]) => {
      embedded += texts.length;
      return texts.map((text) => order.map((team) => Number(team === teamOf(text))));
    };
    const { learning } = await trained({ store }, learn({ ...QUICK, embed: embedWith(TEAMS) }));
    embedded = 0;
    expect(
      await localAnswers(restarted(store, learn({ ...QUICK, embed: embedWith(TEAMS) }))),
    ).toBeGreaterThan(0);
    expect(embedded).toBeLessThan(15);
    expect(
      await send(restarted(store, learn({ ...QUICK, embed: embedWith([...TEAMS.slice(1), TEAMS[0]]) })), 10),
    ).toBe(1);
    expect(embedded).toBeGreaterThan(learning.stats.asked);
  });

  test("a failure to keep examples is a warning, and costs no answer", async () => {
    const store = memoryStore();
    const append = store.append.bind(store);
    store.append = (key, ...rest) =>
      key.startsWith("learn:") ? Promise.reject(new Error("full")) : append(key, ...rest);
    const events: RunEvent[] = [];
    expect(
      await withOptions(restarted(store), { onEvent: (event) => events.push(event) }).team("refund"),
    ).toBe("billing");
    expect(events).toContainEqual(
      expect.objectContaining({ message: "learn: an example could not be stored: full" }),
    );
  });
});
