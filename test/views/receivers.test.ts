/* eslint-disable @typescript-eslint/no-this-alias -- an alias of `this` is under test */
import { EventEmitter } from "node:events";
import { inspect } from "node:util";
import { Chat, configure, FewShot, llm, tool, withOptions, type Run, type RunEvent } from "llmethod";
import { scripted } from "llmethod/testing";
import { call, failure, gather, tick } from "../support/runs";

const seen = new WeakSet<object>();
const COMPUTED = "byComputedName";

class Pilot extends Map<string, number> {
  #port = "Brest";
  #self?: Pilot;
  #viaField = () => this.answer("?");
  kept?: () => Promise<string>;
  stored?: Pilot;
  assigned: () => Promise<string>;
  byAssignedName!: () => Promise<string>;
  #pending?: Promise<string>;
  emitter = new EventEmitter();
  handler = () => {};

  constructor() {
    super();
    seen.add(this);
    this.bound = this.bound.bind(this);
    this.assigned = () => this.answer("?");
    for (const name of ["byAssignedName"] as const) this[name] = async () => (await tick(), this.answer("?"));
    this.emitter.on("x", this.handler);
  }

  @llm()
  async answer(question: string): Promise<string> {}

  arrow = async () => (await tick(), this.answer(this.#port));
  async bound() {
    await tick();
    return this.answer("?");
  }
  async privately() {
    await tick();
    return this.#method();
  }
  async #method() {
    await tick();
    return this.#viaField();
  }
  [COMPUTED] = async () => (await tick(), this.answer("?"));
  inDefault = async ({ ask = () => this.answer(this.#port) } = {}) => (await tick(), ask());
  inDefaultAndBody = async (first = this.answer("?")) =>
    (await first) === (await this.answer("?")) ? first : "mixed";
  get #asker() {
    return () => this.answer(this.#port);
  }
  set #question(question: string) {
    this.#pending = this.answer(question);
  }
  async byPrivateGetter() {
    const ask = this.#asker;
    await tick();
    return ask();
  }
  async byPrivateSetter() {
    this.#question = "?";
    return this.#pending;
  }
  async byAlias() {
    const self = this;
    await tick();
    return self.#method();
  }
  set question(question: string) {
    this.#question = question;
  }
  get pending() {
    return this.#pending;
  }
  get getter() {
    return () => this.answer("?");
  }
  async *each() {
    await tick();
    yield await this.answer(this.#port);
  }
  async handedOn() {
    return (async (pilot: Pilot) => (await tick(), pilot.answer("?")))(this);
  }
  derived() {
    return withOptions(this, { temperature: 1 });
  }
  keep() {
    this.kept = () => this.answer("?");
    this.stored = this.#self = this;
  }
  get self() {
    return this.#self;
  }
  samePort(other: Pilot) {
    return #port in other && other.#port === this.#port;
  }
  count() {
    super.set("n", 1);
    return this.get("n")! + this.size;
  }
  identity(other: Pilot) {
    this.emitter.off("x", this.handler);
    return [this === other, seen.has(this), this.emitter.listenerCount("x")];
  }
}

const tenant = <T extends object>(target: T) => withOptions(target, { model: scripted(() => "tenant") });

beforeEach(() => configure({ model: scripted(() => "platform") }));
afterAll(() => configure({ model: undefined }));

const binding = <T extends object>(instance: T) =>
  new Proxy(instance, {
    get(target, key) {
      const value = Reflect.get(target, key);
      return typeof value === "function" && key !== "constructor" ? value.bind(target) : value;
    },
  });

describe.each<[string, () => Pilot]>([
  ["an instance", () => new Pilot()],
  ["a frozen instance", () => Object.freeze(new Pilot()) as Pilot],
  ["a proxy that binds methods", () => binding(new Pilot())],
])("a view of %s", (_, make) => {
  test.each([
    "arrow",
    "assigned",
    "bound",
    "privately",
    "handedOn",
    COMPUTED,
    "byAssignedName",
    "inDefault",
    "inDefaultAndBody",
    "byPrivateGetter",
    "byPrivateSetter",
    "byAlias",
  ] as const)("keeps its options in %s", async (name) => {
    const pilot = make();
    expect(await tenant(pilot)[name]()).toBe("tenant");
    expect(await pilot[name]()).toBe("platform");
  });
});

test("a setter keeps the options", async () => {
  const pilot = new Pilot();
  tenant(pilot).question = "?";
  expect(await pilot.pending).toBe("tenant");
});

test("private accessors can be updated, and private classes constructed, through a view", () => {
  class Counter {
    #value = 1;
    get #count() {
      return this.#value;
    }
    set #count(value) {
      this.#value = value;
    }
    get #Kind() {
      return Set;
    }
    @tool()
    step(): number[] {
      this.#count++;
      [this.#count] = [this.#count * 10];
      this.#count += 1;
      return [this.#count, new this.#Kind([1]).size];
    }
  }
  expect(tenant(new Counter()).step()).toEqual([21, 1]);
});

test("a function from a private getter is called on `this`", () => {
  class Badge {
    name = "Ann";
    get #format() {
      return function (this: Badge, _?: TemplateStringsArray) {
        return this.name;
      };
    }
    @tool()
    show(): string {
      return this.#format() + this.#format!() + this.#format``;
    }
  }
  expect([new Badge().show(), tenant(new Badge()).show()]).toEqual(["AnnAnnAnn", "AnnAnnAnn"]);
});

test("the items of an iterable instance are not taken for its tools", async () => {
  expect(await new Pilot().set("knots", 9).answer("?")).toBe("platform");
});

test.each([{ frozen: false }, { frozen: true }])(
  "a view of an array's subclass is an array (frozen: $frozen)",
  ({ frozen }) => {
    class Scores extends Array<number> {
      @tool()
      look(): unknown[] {
        return [Array.isArray(this), JSON.stringify(this), [0].concat(this), Object.keys(this), this.length];
      }
    }
    const scores = new Scores(1, 2);
    if (frozen) Object.freeze(scores);
    expect(tenant(scores).look()).toEqual([true, "[1,2]", [0, 1, 2], ["0", "1"], 2]);
  },
);

test("a generator keeps the options until it is done", async () => {
  expect(await gather(tenant(new Pilot()).each())).toEqual(["tenant"]);
});

test("a view that a method derives from `this` and returns keeps the caller's options", async () => {
  expect(await tenant(new Pilot()).derived().answer("?")).toBe("tenant");
});

test("a closure that outlives its call is refused, and carries no key on", async () => {
  const pilot = new Pilot();
  tenant(pilot).keep();
  expect(await failure(pilot.kept!())).toMatchObject({
    code: "setup",
    message: expect.stringContaining("settled"),
  });
  expect((await failure(tenant(pilot).getter())).code).toBe("setup");
  const shots = new FewShot(tenant(pilot));
  let live!: Pilot;
  await shots.record((given) => (live = given).answer("?"));
  expect((await failure(live.answer("?"))).code).toBe("setup");
});

test("a view that is assigned to a field is stored as the instance", () => {
  const pilot = new Pilot();
  tenant(pilot).keep();
  expect([pilot.stored === pilot, pilot.self === pilot]).toEqual([true, true]);
});

test("private members, built-in bases, comparisons and listeners work through a view", () => {
  const pilot = new Pilot();
  const view = tenant(pilot);
  expect([view.samePort(tenant(new Pilot())), view.count(), view.identity(pilot)]).toEqual([
    true,
    2,
    [true, true, 0],
  ]);
  expect([view instanceof Pilot, Object.keys(view), inspect(view)]).toEqual([
    true,
    Object.keys(pilot),
    inspect(pilot),
  ]);
});

test("an undecorated subclass gets the view as `this`, and is refused where it cannot have one", async () => {
  class Sub extends Pilot {
    #own = "?";
    async plain() {
      await tick();
      return this.answer("?");
    }
    async hidden() {
      await tick();
      return this.answer(this.#own);
    }
  }
  expect(await tenant(new Sub()).plain()).toBe("tenant");
  expect((await failure(tenant(new Sub()).hidden())).code).toBe("setup");
  expect((await failure(tenant(binding(new Sub())).plain())).code).toBe("setup");
});

test("inside a tool, a private property joins the run, and a kept `this` does not outlive it", async () => {
  class Crew {
    #pilot = new Pilot();
    later?: () => Promise<string>;
    @tool()
    consult() {
      this.later = () => this.go();
      return this.#pilot.answer("?");
    }
    @llm()
    async go(): Promise<string> {}
  }
  const [crew, model] = [new Crew(), scripted([call("consult"), "inner", "outer"])];
  expect([await withOptions(crew, { model }).go(), model.requests.length]).toEqual(["outer", 3]);
  expect((await failure(crew.later!())).code).toBe("setup");
});

test("a loop that starts each turn from inside a view keeps the first options and the newest", async () => {
  class Loop {
    @llm()
    async answer(): Promise<string> {}
    async turn(left: number, done: (answer: Promise<string>) => void) {
      await Promise.resolve();
      if (left > 0) void withOptions(this, { temperature: left }).turn(left - 1, done);
      else done(this.answer());
    }
  }
  const model = scripted(() => "tenant");
  expect(await new Promise((done) => withOptions(new Loop(), { model }).turn(5_000, done))).toBe("tenant");
  expect(model.requests[0].temperature).toBe(1);
});

describe("a caller's options survive", () => {
  class Bot {
    cheap: Bot = withOptions(this, { temperature: 0 });
    job = (async () => (await tick(), this.ask())) as () => Promise<string>;
    #one = async () => (await tick(), this.ask());

    @llm({ tools: [] })
    async ask(): Promise<string> {}
    @llm({ tools: [] })
    watch(): Run<string> {}
    @llm()
    async delegate(): Promise<string> {}
    @tool()
    apart() {
      return withOptions(this, { detached: true }).ask();
    }

    viaField() {
      return this.cheap.ask();
    }
    viaQueue() {
      return { add: <T>(job: () => T) => job() }.add(this.job);
    }
    async viaMap() {
      return (await Promise.all([1].map(this.#one)))[0];
    }
    checked(): Run<string> {
      return withOptions(this, { check: async () => (await this.ask()) === "tenant" }).watch();
    }
  }

  test.each(["viaField", "viaQueue", "viaMap", "checked"] as const)("in %s", async (name) => {
    expect(await tenant(new Bot())[name]()).toBe("tenant");
  });

  test("in a detached call on a tool's `this`", async () => {
    const model = scripted([call("apart"), "inner", "outer"]);
    expect(await withOptions(new Bot(), { model }).delegate()).toBe("outer");
  });

  test("in a method's own check, which is nested and so does not wait for the chat", async () => {
    const events: RunEvent[] = [];
    const view = withOptions(tenant(new Bot()), { chat: new Chat(), onEvent: (event) => events.push(event) });
    expect(await view.checked()).toBe("tenant");
    expect(events.find(({ method }) => method === "Bot.ask")!.parentId).toBe(events[0].runId);
  });
});

test("classes in fields, WeakMap keys, helpers and lazy promises are left as they are", async () => {
  const notes = new WeakMap<object, string>();
  const noteOf = (key: object) => notes.get(key);
  class Lazy extends Promise<void> {
    override then(): never {
      throw new Error("It was started.");
    }
  }
  class Entity {}
  class Repository {
    entity = Entity;
    @tool()
    look(): unknown[] {
      return [noteOf(this), noteOf(this.entity)];
    }
    fragment() {
      return new Lazy(() => {});
    }
    @llm({ model: scripted(({ messages }) => messages[2]?.content ?? call("look")) })
    async go(): Promise<string> {}
  }
  const repository = new Repository();
  notes.set(repository, "mine").set(Entity, "table");
  expect(await repository.go()).toBe('["mine","table"]');
  expect([tenant(repository).entity === Entity, tenant(repository).fragment() instanceof Lazy]).toEqual([
    true,
    true,
  ]);
});
