/* eslint-disable @typescript-eslint/no-this-alias -- an alias of `this` is under test */
import { AsyncResource } from "node:async_hooks";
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
