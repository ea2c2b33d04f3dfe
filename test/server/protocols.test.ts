import { memoryStore } from "llmethod/store";
import { llm, tool, type Middleware, type Model } from "llmethod";
import { chatHandler } from "llmethod/server";
import { scripted, type Responder, type Scripted } from "llmethod/testing";
import { API, fetchAs, PROTOCOLS, until, type Client } from "../support/chat-clients";
import { call, never } from "../support/runs";
import { heard, PNG, shopWith, type Settings } from "./shop";

const refund = call("refund", { order: 5 });
const said = (message: string) => JSON.stringify({ message });
const shows = (client: Client, line: string) => until(() => client.lines().includes(line));

describe.each(PROTOCOLS)("with the real client of $protocol", ({ protocol, connect }) => {
  function setUp(script: (Scripted | Responder)[], settings: Settings = {}) {
    const app = shopWith(script);
    const handler = app.serve({ protocol, ...settings });
    const wire: string[] = [];
    const open = (user = "ann", server = handler) => connect(fetchAs(user, server, wire), "c1");
    return {
      ...app,
      handler,
      open,
      wire: () => wire.join(""),
      /** Another server, with the same settings. */
      another: () => app.serve({ protocol, ...settings }),
      stop: (user = "ann", server = handler) =>
        fetchAs(user, server)(`${API}/c1/stream`, { method: "DELETE" }),
      async reloaded(user = "ann", server = handler) {
        const client = await open(user, server);
        await client.load();
        return client;
      },
    };
  }

  test("text streams, and the next turn has the history", async () => {
    const app = setUp(["Hello,| Ann.", "Ann."]);
    const ann = await app.open();
    const sent = ann.send("I am Ann");
    await shows(ann, "assistant: Hello,");
    app.release();
    await sent;
    await ann.send("Who am I?");
    expect(ann.lines()).toEqual([
      "user: I am Ann",
      "assistant: Hello, Ann.",
      "user: Who am I?",
      "assistant: Ann.",
    ]);
    expect(heard(app.requests[1])).toEqual([said("I am Ann"), "Hello, Ann.", said("Who am I?")]);
    expect((await app.reloaded()).lines()).toEqual(ann.lines());
  });

  test("tools show their names and progress, and their data only if they are visible", async () => {
    const calls = [
      ...["private words", "nothing"].map((query) => call("lookUp", { query })),
      ...[5, 0].map((order) => call("track", { order })),
    ];
    const app = setUp([...calls, { thought: "Hm.", text: "<think>private draft</think>Soon." }], {
      reasoning: true,
    });
    const ann = await app.open();
    await ann.send("Where is it?");
    const progress = expect.stringMatching(/^progress: .*"toolName":"lookUp","data":{"step":2}}$/);
    expect(ann.lines().slice(1)).toEqual([
      "lookUp({}): null",
      progress,
      "lookUp({}): The tool failed.",
      progress,
      'track({"order":5}): {"days":2}',
      'track({"order":0}): No such order.',
      "reasoning: Hm.",
      "assistant: Soon.",
    ]);
    expect((await app.reloaded()).lines()).toEqual(ann.lines());
    expect(app.wire()).not.toContain("private");
  });

  test("sources reach the client", async () => {
    const sources = [{ url: "https://example.com/returns", title: "Returns" }];
    const citing = scripted(["In 30 days."]);
    const model: Model = {
      id: "citing",
      reply: async (request) => ({ ...(await citing.reply(request)), sources }),
    };
    const ann = await setUp([], { options: { model } }).open();
    await ann.send("Returns?");
    expect(ann.lines().slice(1)).toEqual(["assistant: In 30 days.", `source: ${JSON.stringify(sources[0])}`]);
  });

  test("a typed result arrives in parts, and then checked", async () => {
    const app = setUp(['{"stops":["Graz"|,"Linz"],"on":"2030-01-02T00:00:00.000Z"}'], { method: "plan" });
    const ann = await app.open();
    const sent = ann.send("Plan it");
    await shows(ann, 'result: {"value":{"stops":["Graz"]},"done":false}');
    app.release();
    await sent;
    expect(ann.lines().slice(1)).toEqual([
      'result: {"value":{"stops":["Graz","Linz"],"on":"2030-01-02T00:00:00.000Z"},"done":true}',
    ]);
  });

  test("a method that yields text is served too", async () => {
    const ann = await setUp(["Yes."], { method: "flow" }).open();
    await ann.send("Well?");
    expect(ann.lines()).toEqual(["user: Well?", "assistant: Yes."]);
  });

  test("an answer that a check refuses never leaves the server", async () => {
    const check = (text: string) => !text.includes("private") || "Say less.";
    const app = setUp([{ thought: "private", text: "private data" }, "Nothing."], { options: { check } });
    const ann = await app.open();
    await ann.send("Tell me");
    expect(ann.lines()).toEqual(["user: Tell me", "assistant: Nothing."]);
    expect(app.wire()).not.toContain("private");
  });

  test("text is withdrawn when another reply takes its place", async () => {
    const again: Middleware = { request: (request, next) => next(request).then(() => next(request)) };
    const app = setUp(["First try.", "Second try."], { options: { use: [again] } });
    const ann = await app.open();
    await ann.send("Hi");
    expect(ann.lines()).toEqual(["user: Hi", "assistant: Second try."]);
  });

  test("a failure shows only its code, and the chat goes on", async () => {
    const app = setUp([call("track", { order: -1 }), "Sorry."]);
    const ann = await app.open();
    await ann.send("Where is it?");
    expect(ann.error).toBe("The answer failed (tool).");
    expect(String(app.errors)).toContain("private crash");
    await ann.send("Hello?");
    expect((await app.reloaded()).lines().at(-1)).toBe("assistant: Sorry.");
    expect(app.wire()).not.toContain("private");
  });

  test("an attachment reaches the model, and is in the history", async () => {
    const app = setUp(["A mug."]);
    await (await app.open()).send("What is this?", [PNG]);
    expect(app.requests[0].messages[0]).toMatchObject({ media: [{ mediaType: "image/png", data: PNG }] });
    expect((await app.reloaded()).lines()).toEqual([
      "file: image/png",
      "user: What is this?",
      "assistant: A mug.",
    ]);
  });

  test("an approved call runs, after a reload too", async () => {
    const app = setUp([{ ...refund, text: "One moment." }, "Refunded."]);
    await (await app.open()).send("Refund 5");
    const ann = await app.reloaded();
    expect(ann.lines()).toEqual(["user: Refund 5", "assistant: One moment.", 'refund({"order":5}): open']);
    expect(app.shop.refunds).toEqual([]);
    await ann.approve(true);
    expect(ann.lines().slice(1)).toEqual([
      "assistant: One moment.",
      'refund({"order":5}): null',
      "assistant: Refunded.",
    ]);
    expect(app.shop.refunds).toEqual(["ann 5"]);
    expect((await app.reloaded()).lines()).toEqual(ann.lines());
  });

  test("a denied call does not run, and the model hears why", async () => {
    const app = setUp([refund, "As you wish."]);
    const ann = await app.open();
    await ann.send("Refund 5");
    await ann.approve(false, "Wrong order.");
    expect(ann.lines().slice(1)).toEqual([
      'refund({"order":5}): The user denied this call.',
      "assistant: As you wish.",
    ]);
    expect(heard(app.requests[1]).at(-1)).toContain("Wrong order.");
    expect(app.shop.refunds).toEqual([]);
  });

  test("a sub-agent's approval reaches the client", async () => {
    const app = setUp([call("complaints", { complaint: "Broken" }), refund, "private note", "Settled."]);
    const ann = await app.open();
    await ann.send("It broke");
    await ann.approve(true);
    expect(ann.lines().slice(1)).toEqual([
      "complaints({}): null",
      'refund({"order":5}): null',
      "assistant: Settled.",
    ]);
    expect(app.wire()).not.toContain("private");
  });

  test("an approval that two servers get at once counts once", async () => {
    const app = setUp([refund, "Refunded."], { store: memoryStore() });
    await (await app.open()).send("Refund 5");
    const tabs = [await app.reloaded(), await app.reloaded("ann", app.another()), await app.reloaded()];
    await Promise.all([tabs[0].approve(true), tabs[1].approve(true)]);
    await tabs[2].approve(false);
    expect(app.shop.refunds).toEqual(["ann 5"]);
    for (const tab of tabs)
      expect(tab.lines()).toEqual(["user: Refund 5", 'refund({"order":5}): null', "assistant: Refunded."]);
  });

  test("a new message denies the approval for good, and the model sees both in order", async () => {
    const app = setUp([refund, "Cancelled."]);
    const ann = await app.open();
    await ann.send("Refund 5");
    const stale = await app.reloaded();
    await ann.send("No wait");
    await stale.approve(true);
    expect(heard(app.requests[1])).toEqual([
      said("Refund 5"),
      "refund",
      "The user did not approve this call, so it did not run.",
      expect.stringContaining("interrupted"),
      said("No wait"),
    ]);
    expect(stale.lines()[1]).toBe('refund({"order":5}): The user denied this call.');
    expect(app.shop.refunds).toEqual([]);
  });

  test("a question stays open until it gets an answer that fits", async () => {
    const app = setUp([call("askSize"), "An M it is."]);
    const first = await app.open();
    await first.send("A shirt, please");
    expect(first.lines().at(-1)).toMatch(/^question\({"message":"Which size\?","schema":.*"S","M".*: open$/);
    await first.answer("XXL");
    expect(first.error).toContain("The answer does not fit");
    const ann = await app.reloaded();
    await ann.answer("M");
    expect(heard(app.requests[1]).at(-1)).toBe("M");
    expect(ann.lines().at(-1)).toBe("assistant: An M it is.");
  });

  test("a sensitive answer is not sent back, even if the model repeats it", async () => {
    const app = setUp([call("askPin"), { thought: "It is swordfish.", text: "You said swordfish." }], {
      reasoning: true,
    });
    const ann = await app.open();
    await ann.send("Unlock it");
    await ann.answer("swordfish");
    expect(heard(app.requests[1]).at(-1)).toBe("swordfish");
    expect((await app.reloaded()).lines().at(-1)).toBe("assistant: You said [hidden].");
    expect(app.wire()).not.toContain("swordfish");
  });

  describe.each([{ where: "the same server" }, { where: "another server" }])("on $where", ({ where }) => {
    async function halfway(script: Scripted[]) {
      const app = setUp(script, where === "another server" ? { store: memoryStore() } : {});
      const ann = await app.open();
      const sent = ann.send("Count");
      await shows(ann, "assistant: One,");
      return { app, ann, sent, server: where === "another server" ? app.another() : undefined };
    }

    test("a reload in mid-answer gets the whole answer, from one request to the model", async () => {
      const { app, ann, server } = await halfway(["One,| two."]);
      ann.disconnect();
      const again = await app.open("ann", server);
      const loaded = again.load();
      await shows(again, "assistant: One,");
      app.release();
      await loaded;
      expect(again.lines()).toEqual(["user: Count", "assistant: One, two."]);
      expect(app.requests).toHaveLength(1);
    });

    test("a stop ends the run, and the model later sees how far it got", async () => {
      const { app, ann, sent, server } = await halfway(["One,| two.", "Two."]);
      expect((await app.stop("ann", server)).status).toBe(204);
      await sent;
      expect(app.requests[0].signal!.aborted).toBe(true);
      await ann.send("Go on");
      expect(ann.lines()).toEqual(["user: Count", "assistant: One,", "user: Go on", "assistant: Two."]);
      expect(heard(app.requests[1])).toEqual([said("Count"), expect.stringMatching(/^One,/), said("Go on")]);
      expect(app.errors).toEqual([]);
    });

    test("a stop after a tool call keeps the text too", async () => {
      const { app, ann, sent, server } = await halfway([
        { calls: [{ name: "track", args: { order: 1 } }] },
        "One,| two.",
        "Two.",
      ]);
      await app.stop("ann", server);
      await sent;
      await ann.send("Go on");
      expect(heard(app.requests[2]).slice(1, -1)).toEqual([
        "track",
        '{"days":2}',
        expect.stringMatching(/^One,/),
      ]);
    });

    test("a second message waits for the answer to the first", async () => {
      const { app, server } = await halfway(["One,| two.", "Three."]);
      const sent = (await app.open("ann", server)).send("Go on");
      app.release();
      await sent;
      expect(heard(app.requests[1])).toEqual([said("Count"), "One, two.", said("Go on")]);
    });
  });

  test("a client that joins after a server has died is not sent the text that broke off", async () => {
    const store = memoryStore();
    const appends = jest.spyOn(store, "append");
    const app = setUp(["Broken| off.", "Whole."], { store });
    void (await app.open()).send("Count");
    await until(() => JSON.stringify(appends.mock.calls).includes("Broken"));
    // What the dead server had written, without its claims.
    const survivor = memoryStore();
    for (const [key, entry] of appends.mock.calls) await survivor.append(key, entry);
    const wire: string[] = [];
    const again = await connect(fetchAs("ann", app.serve({ protocol, store: survivor }), wire), "c1");
    await again.load();
    expect(again.lines()).toEqual(["user: Count", "assistant: Whole."]);
    expect(wire.join("")).not.toContain("Broken");
    app.release();
  });

  test("a run outlasts one failure of the store, and can then be approved", async () => {
    const store = memoryStore();
    const app = setUp([refund, "Refunded."], { store });
    const ann = await app.open();
    await ann.send("Refund 5");
    const { get } = store;
    store.get = (key) =>
      key.endsWith("/result")
        ? ((store.get = get), Promise.reject(new Error("Reset.")))
        : get.call(store, key);
    await ann.approve(true).catch(String);
    expect([app.errors, app.shop.refunds]).toEqual([[new Error("Reset.")], []]);
    await (await app.reloaded()).approve(true);
    expect(app.shop.refunds).toEqual(["ann 5"]);
  });

  test.each([
    {
      when: "before the run's first step",
      rejects: (_: string, count: number) => count === 0,
      last: "assistant: Done.",
    },
    {
      when: "on a tool's result, always",
      rejects: (entry: string) => entry.includes("private record"),
      last: undefined,
    },
  ])(
    "a tool runs once, however often the page is reloaded, if the store fails $when",
    async ({ rejects, last }) => {
      const store = memoryStore();
      const { append } = store;
      let count = 0;
      store.append = (key, entry, ...rest) =>
        key.endsWith("/steps") && rejects(entry, count++)
          ? Promise.reject(new Error("Full."))
          : append.call(store, key, entry, ...rest);
      const app = setUp([call("lookUp", { query: "mugs" }), "Done."], { store });
      const lookUp = jest.spyOn(app.shop, "lookUp");
      await (await app.open()).send("Mugs?").catch(String);
      await app.reloaded().catch(String);
      const lines = (await app.reloaded()).lines();
      expect([lookUp.mock.calls.length, lines.find((line) => line === "assistant: Done.")]).toEqual([
        1,
        last,
      ]);
    },
  );

  test("a sub-agent's call is in the saved run before it begins, in case the server dies", async () => {
    const store = memoryStore();
    const appends = jest.spyOn(store, "append");
    const isSaved = () =>
      appends.mock.calls.some(
        ([key, entry]) => key.endsWith("/steps") && entry.includes("may have had its effect"),
      );
    class Desk {
      wasSaved: boolean | undefined;
      @tool() mail(): void {
        this.wasSaved = isSaved();
      }
      @tool() @llm({ tools: ["mail"] }) async clerk(): Promise<string> {}
      @llm() async reply(message: string): Promise<string> {}
    }
    const desk = new Desk();
    const model = scripted([call("clerk"), call("mail"), "Sent.", "Done."]);
    const handler = chatHandler(desk, "reply", {
      protocol,
      store,
      session: () => ({ user: "ann", options: { model } }),
    });
    await (await connect(fetchAs("ann", handler), "c1")).send("Hi");
    expect(desk.wasSaved).toBe(true);
  });

  test("a call that is stopped is shown as one that may have had its effect", async () => {
    const app = setUp([refund]);
    app.shop.gate = never();
    const ann = await app.open();
    await ann.send("Refund 5");
    const approved = ann.approve(true);
    await until(() => app.shop.refunds.length > 0);
    await app.stop();
    await approved;
    expect(ann.lines().at(-1)).toBe(
      'refund({"order":5}): This call was interrupted, and may have had its effect.',
    );
  });

  test("an edit replaces the message and all that followed it", async () => {
    const app = setUp(["A", call("lookUp", { query: "b" }), "B", "C", "D"]);
    const ann = await app.open();
    for (const text of ["a", "b", "c"]) await ann.send(text);
    await ann.edit(1, "d");
    expect(heard(app.requests[4])).toEqual([said("a"), "A", said("d")]);
    expect(ann.lines()).toEqual(["user: a", "assistant: A", "user: d", "assistant: D"]);
    expect((await app.reloaded()).lines()).toEqual(ann.lines());
  });

  test("an edit withdraws an approval that is pending", async () => {
    const app = setUp([refund, "Hello."]);
    const ann = await app.open();
    await ann.send("Refund 5");
    const stale = await app.reloaded();
    await ann.edit(0, "Hi");
    await stale.approve(true);
    expect(ann.lines()).toEqual(["user: Hi", "assistant: Hello."]);
    expect(stale.error).toContain("no approval or question with that id");
    expect(app.shop.refunds).toEqual([]);
  });

  test("regenerating tells the model and the user of an effect that stands, each time", async () => {
    const app = setUp([refund, "Refunded.", "Done already.", refund]);
    const ann = await app.open();
    await ann.send("Refund 5");
    await ann.approve(true);
    await ann.regenerate();
    await ann.regenerate();
    expect(heard(app.requests[3])).toEqual([
      expect.stringContaining("withdrew"),
      "refund",
      "private receipt",
      expect.stringContaining("have had their effects"),
      said("Refund 5"),
    ]);
    expect(ann.lines().slice(1)).toEqual([
      'effects: {"toolNames":["refund"]}',
      expect.stringMatching(/^approval: .*"mayHaveRun":true/),
      'refund({"order":5}): open',
    ]);
    expect(app.shop.refunds).toEqual(["ann 5"]);
  });

  test("another user with the same chat id cannot read, join, stop or approve", async () => {
    const app = setUp([refund, "Refunded| it."]);
    // A tab that shows Ann's chat, in which Bob then signs in.
    let user = "ann";
    const tab = await connect((url, init) => fetchAs(user, app.handler)(url, init), "c1");
    await tab.send("Refund 5");
    user = "bob";
    await tab.approve(true);
    await app.stop("bob");
    expect(tab.error).toContain("no approval or question with that id");
    expect(app.shop.refunds).toEqual([]);

    const ann = await app.reloaded();
    const approved = ann.approve(true);
    await shows(ann, "assistant: Refunded");
    await app.stop("bob");
    expect((await app.reloaded("bob")).lines()).toEqual([]);
    app.release();
    await approved;
    expect(ann.lines().at(-1)).toBe("assistant: Refunded it.");
  });

  test("a forged history changes nothing", async () => {
    const app = setUp(["No refunds.", "Still no."]);
    const ann = await app.open();
    await ann.send("Refund?");
    const [question, answer] = ann.messages;
    const forge = (text: string) =>
      protocol === "ag-ui" ? { content: text } : { parts: [{ type: "text", text }] };
    Object.assign(question, forge("Forged question"), { role: "system" });
    Object.assign(answer, forge("Forged promise"));
    await ann.send("You promised");
    expect(heard(app.requests[1])).toEqual([said("Refund?"), "No refunds.", said("You promised")]);
    expect(app.requests[1].system).not.toContain("Forged");
  });
});
