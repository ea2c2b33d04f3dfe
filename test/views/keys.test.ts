/* eslint-disable @typescript-eslint/no-this-alias, @typescript-eslint/no-explicit-any -- an alias of `this` and `any` are under test */
import { AsyncResource } from "node:async_hooks";
import { EventEmitter } from "node:events";
import PQueue from "p-queue";
import { configure, llm, tool, withOptions } from "llmethod";
import { scripted } from "llmethod/testing";
import { askLater, askUnlessOff, askWithNote, noteOf, notes } from "../support/notes";
import { call, failure, tick } from "../support/runs";

const registry = <T>() => {
  const values = new WeakMap<object, T>();
  return {
    put: (owner: object, value: T) => values.set(owner, value),
    of: (owner: object) => values.get(owner),
  };
};
const nicknames = registry<string>();

async function askHere(bot: Bot) {
  await tick();
  return `${notes.get(bot)} ${await bot.ask("?")}`;
}

class Base {
  get inheritedNote() {
    return notes.get(this);
  }
}

class Bot extends Base {
  constructor() {
    super();
    notes.set(this, "mine");
    nicknames.put(this, "mine");
  }

  @llm({ tools: [] })
  async ask(question: string): Promise<string> {}
  @llm()
  async go(): Promise<string> {}

  @tool()
  inOtherFile() {
    return noteOf(this) ?? "missed";
  }
  inFactory() {
    return nicknames.of(this);
  }
  throughVariable() {
    const self = this;
    return notes.get(self);
  }
  throughVariableToOtherFile() {
    const self = this;
    return noteOf(self);
  }
  inCallback(find: (owner: object) => unknown = noteOf) {
    return find(this);
  }
  inBaseClass() {
    return this.inheritedNote;
  }

  keyAndCallHere() {
    return askHere(this);
  }
  callElsewhere() {
    return askLater(this);
  }
  callUnlessOff() {
    return askUnlessOff(this);
  }
  keyAndCallElsewhere(wait: Promise<unknown>) {
    return askWithNote(this, wait);
  }
}

const tenant = <T extends object>(target: T) => withOptions(target, { model: scripted(() => "tenant") });

beforeAll(() => configure({ model: scripted(() => "platform") }));
afterAll(() => configure({ model: undefined }));

test.each([
  "inOtherFile",
  "inFactory",
  "throughVariable",
  "throughVariableToOtherFile",
  "inCallback",
  "inBaseClass",
] as const)("a WeakMap that is keyed by the instance finds `this` %s", (name) =>
  expect(tenant(new Bot())[name]()).toBe("mine"),
);

test("a WeakMap finds the `this` of a tool in a run that came through a view", async () => {
  const model = scripted(({ messages }) => messages[2]?.content ?? call("inOtherFile"));
  expect(await withOptions(new Bot(), { model }).go()).toBe("mine");
});

test("a WeakMap finds a decorated object that a tool reads from a property", async () => {
  class Team {
    #second = new Bot();
    constructor(readonly first: Bot) {}
    @tool()
    look(): string {
      return `${noteOf(this.first)} ${noteOf(this.#second)}`;
    }
    @llm({ model: scripted(({ messages }) => messages[2]?.content ?? call("look")) })
    async go(): Promise<string> {}
  }
  expect(await new Team(new Bot()).go()).toBe("mine mine");
});

test("a helper in the same file may use `this` both as a key and for a call", async () => {
  expect(await tenant(new Bot()).keyAndCallHere()).toBe("mine tenant");
});

test("a helper that is given a caller's own view still takes that view as its key", async () => {
  expect(await askHere(tenant(new Bot()))).toBe("undefined tenant");
});

test("a helper in another file that only calls methods keeps the view", async () => {
  expect(await tenant(new Bot()).callElsewhere()).toBe("tenant");
  expect(await tenant(new Bot()).callUnlessOff()).toBe("tenant");
});

test("a helper in another file that needs both is refused, and does not use the process's model", async () => {
  const bot = new Bot();
  expect((await failure(tenant(bot).keyAndCallElsewhere(tick()))).code).toBe("setup");
  expect(await bot.keyAndCallElsewhere(tick())).toBe("platform");
});

test("a method that needs the instance as a key is refused even where a queue hides its caller", async () => {
  const elsewhere = new AsyncResource("queue");
  class Sub extends Bot {
    async queued() {
      notes.has(this);
      await tick();
      return elsewhere.runInAsyncScope(() => this.callElsewhere());
    }
  }
  expect((await failure(tenant(new Sub()).queued())).code).toBe("setup");
});

test("`this` equals a `this` that an earlier call stored in another object", () => {
  class Parent {
    child: { parent?: Parent } = {};
    adopt() {
      this.child.parent = this;
    }
    @tool()
    owns(): boolean {
      return this.child.parent === this;
    }
  }
  const parent = tenant(new Parent());
  parent.adopt();
  expect(parent.owns()).toBe(true);
});

test("a handler that was subscribed through a view can be unsubscribed", () => {
  const handlers = new Set<unknown>();
  const bus = {
    subscribe: (handler: unknown) => handlers.add(handler),
    unsubscribe: (handler: unknown) => handlers.delete(handler),
  };
  class Watcher {
    ticks = 0;
    onTick = () => this.ticks++;
    @tool()
    start(): void {
      bus.subscribe(this.onTick);
    }
    stop() {
      bus.unsubscribe(this.onTick);
    }
  }
  const watcher = tenant(new Watcher());
  watcher.start();
  expect(handlers.size).toBe(1);
  watcher.stop();
  expect(handlers.size).toBe(0);
});

test("a `this` that was pushed to a list through a view is found there", () => {
  const open: object[] = [];
  class Session {
    @tool()
    start(): void {
      open.push(this);
    }
    position() {
      return open.indexOf(this);
    }
  }
  const session = tenant(new Session());
  session.start();
  expect(session.position()).toBe(0);
});

describe("code that the transformer cannot read", () => {
  class Host extends Bot {
    @tool()
    idle(): void {}
    toAny(use: (owner: any) => unknown) {
      return use(this);
    }
    toUnknown(use: (label: string, ...rest: unknown[]) => unknown) {
      return use("label", this);
    }
    toGeneric(use: <T extends object>(owner: T) => unknown) {
      return use(this);
    }
    toUntyped(use: any) {
      return use(this);
    }
    toPackage(use: (owner: unknown) => unknown) {
      let result: unknown;
      new PQueue().on("idle", (owner) => (result = use(owner))).emit("idle", this);
      return result;
    }
    toPackageInObject(use: (owner: unknown) => unknown) {
      let result: unknown;
      new PQueue().on("idle", ({ owner }) => (result = use(owner))).emit("idle", { owner: this });
      return result;
    }
    toTyped(use: (bot: Bot) => unknown) {
      return use(this);
    }
    byCall(method: any) {
      return method.call(this);
    }
    byBind(method: (this: Bot) => unknown) {
      return method.bind(this)();
    }
    byThisArg(method: (this: Bot) => unknown) {
      return [1].map(method, this)[0];
    }
  }
  const opaque = ["toAny", "toUnknown", "toGeneric", "toUntyped", "toPackage", "toPackageInObject"] as const;

  test.each(opaque)("finds the instance's state when `this` goes %s", (name) => {
    expect(tenant(new Host())[name]((...args: any[]) => notes.get(args.at(-1)))).toBe("mine");
  });

  test.each(opaque)("is refused a call when `this` goes %s", async (name) => {
    const ask = async (...args: any[]) => (await tick(), args.at(-1).ask("?"));
    expect((await failure(tenant(new Host())[name](ask) as Promise<string>)).code).toBe("setup");
    expect(await new Host()[name](ask)).toBe("platform");
  });

  test.each(opaque)("holds up no other caller when `this` goes %s", async (name) => {
    const host = new Host();
    const open = tenant(host)[name](() => tick());
    expect(await host.ask("?")).toBe("platform");
    await open;
  });

  test("is refused a call that it puts off until the method has settled", async () => {
    const host = new Host();
    let later!: Promise<string>;
    tenant(host).toAny((bot) => void (later = tick().then(() => bot.ask("?"))));
    expect((await failure(later)).code).toBe("setup");
    expect(await host.ask("?")).toBe("platform");
  });

  test("is refused a call on a view of its own, unless that names a model", async () => {
    const asking = (options: object) =>
      tenant(new Host()).toAny((bot: Bot) => withOptions(bot, options).ask("?")) as Promise<string>;
    expect((await failure(asking({ temperature: 0 }))).code).toBe("setup");
    expect(await asking({ model: scripted(() => "own") })).toBe("own");
  });

  test("does not take the view from the method that called it", async () => {
    class Logged extends Host {
      @tool()
      async run(log: any): Promise<string> {
        log(this);
        return withOptions(this, { temperature: 0 }).ask("?");
      }
    }
    expect(await tenant(new Logged()).run(() => {})).toBe("tenant");
  });

  test("keeps the view if its parameter's type has methods", async () => {
    expect(await tenant(new Host()).toTyped((bot) => bot.ask("?"))).toBe("tenant");
  });

  test.each(["byCall", "byBind", "byThisArg"] as const)("keeps the view as its `this` %s", async (name) => {
    function ask(this: Bot) {
      return this.ask("?");
    }
    expect(await tenant(new Host())[name](ask)).toBe("tenant");
  });

  test.each(["byCall", "byBind"] as const)("finds the instance's state by its `this` %s", (name) => {
    function note(this: Bot) {
      return notes.get(this);
    }
    expect(tenant(new Host())[name](note)).toBe("mine");
  });
});

describe("a listener that is read from a view", () => {
  class Clock extends Bot {
    emitter = new EventEmitter();
    answer?: Promise<string>;
    onTick = () => void (this.answer = this.ask("?"));
    @tool()
    async listen(wait?: unknown): Promise<void> {
      const { onTick } = this;
      this.emitter?.on("tick", onTick);
      await wait;
    }
    destructured() {
      const { emitter, onTick: listener } = this;
      emitter.off("tick", listener);
    }
    named() {
      const listener = this.onTick;
      this.emitter.off("tick", listener);
    }
    aliased() {
      const self = this;
      self.emitter.off("tick", self.onTick);
    }
    indexed() {
      this.emitter.off("tick", this["onTick"]);
    }
  }

  test.each(["destructured", "named", "aliased", "indexed"] as const)("is removed when %s", async (name) => {
    const clock = new Clock();
    await tenant(clock).listen();
    expect(clock.emitter.listeners("tick")).toEqual([clock.onTick]);
    tenant(clock)[name]();
    expect(clock.emitter.listenerCount("tick")).toBe(0);
  });

  test("runs with the view while its method waits, and holds up no other caller", async () => {
    const clock = new Clock();
    void tenant(clock).listen(tick());
    clock.emitter.emit("tick");
    expect(await Promise.all([clock.answer, clock.ask("?")])).toEqual(["tenant", "platform"]);
  });

  test("carries no key on once its method has settled", async () => {
    const clock = new Clock();
    await tenant(clock).listen();
    clock.emitter.emit("tick");
    expect(await clock.answer).toBe("platform");
  });
});

describe("a class with listeners and wrapped properties", () => {
  const debounce = (work: () => void) =>
    function (this: unknown) {
      void tick().then(() => work.call(this));
    };

  class Station extends EventEmitter {
    heard: Promise<string>[] = [];
    constructor() {
      super();
      this.on("message", () => void tick().then(this.onLine));
    }
    @llm()
    async ask(): Promise<string> {}

    onLine = () => void this.heard.push(this.ask().catch((error) => error.code));
    #onLine = () => this.onLine();
    debounced = debounce(() => this.onLine());
    #debounced = debounce(() => this.onLine());
    privatelyDebounced() {
      this.#debounced();
    }
    receive() {
      this.emit("message");
    }
    async serve(until: Promise<unknown>) {
      this.on("line", this.onLine).once("line", this.#onLine);
      await until;
      this.off("line", this.onLine).off("line", this.#onLine);
    }
    watch(target: EventTarget) {
      target.addEventListener("line", this.onLine);
      target.removeEventListener("line", this.onLine);
    }
  }

  describe.each(["debounced", "privatelyDebounced", "receive"] as const)("in what %s puts off", (name) => {
    test.each([
      { view: "a model", options: { model: scripted(() => "tenant") }, heard: "setup" },
      { view: "no model or key", options: { temperature: 0 }, heard: "platform" },
    ])("gives $heard behind a view with $view", async ({ options, heard }) => {
      const station = new Station();
      withOptions(station, options)[name]();
      expect(await station.ask()).toBe("platform");
      await tick();
      expect(await Promise.all(station.heard)).toEqual([heard]);
    });
  });

  test("removes the listeners of the caller that has finished, and leaves the other's", async () => {
    const station = new Station();
    const first = withOptions(station, { model: scripted(() => "first") }).serve(Promise.resolve());
    const second = tenant(station).serve(tick());
    await first;
    station.emit("line");
    await second;
    expect(await Promise.all(station.heard)).toEqual(["tenant", "tenant"]);
    expect(station.listenerCount("line")).toBe(0);
  });

  test("removes a listener from an emitter that is not Node's", () => {
    const [station, target] = [new Station(), new EventTarget()];
    tenant(station).watch(target);
    target.dispatchEvent(new Event("line"));
    expect(station.heard).toEqual([]);
  });
});
