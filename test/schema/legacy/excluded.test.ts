import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Exclude, Expose } from "class-transformer";
import { defineTool, FewShot, llm, resume, task, tool, withOptions } from "llmethod";
import type { PausedError, Run, RunEvent } from "llmethod";
import { readRun } from "llmethod/client";
import { serve } from "llmethod/mcp";
import { chatHandler } from "llmethod/server";
import { scripted } from "llmethod/testing";
import { call, failure, stored, toolResults } from "../../support/runs";
import { watched } from "../ask";

class User {
  name = "Ann";
  @Exclude() password = "secret";
}

class Admin extends User {
  @Exclude({ toPlainOnly: true }) token = "secret";
}

@Exclude()
class Card {
  @Expose() name = "Ann";
  number = "secret";
}

class Bank {
  @llm() async declared(user: Admin, card: Card): Promise<string> {}
  @llm() async undeclared(user: unknown, card: Record<string, unknown>): Promise<string> {}
  @llm() async structural(user: { name: string; password: string }, card: object): Promise<string> {}
  @llm() async admin(): Promise<Admin> {}
}

test.each(["declared", "undeclared", "structural"] as const)(
  "a field marked @Exclude is not sent when its class is %s",
  async (method) => {
    const { view, requests } = watched(new Bank(), ["ok"]);
    await view[method](new Admin(), new Card() as never);
    expect(requests[0]!.messages.at(-1)!.content).toContain('{"user":{"name":"Ann"},"card":{"name":"Ann"}}');
    expect(JSON.stringify(requests)).not.toContain("secret");
  },
);

test("a model may fill a field only if it is excluded with toPlainOnly", async () => {
  const { view, requests } = watched(new Bank(), ['{"name":"Bob","token":"new"}']);
  expect(await view.admin()).toMatchObject({ name: "Bob", password: "secret", token: "new" });
  expect(Object.keys(requests[0]!.result!.properties!)).toEqual(["name", "token"]);
  expect(JSON.stringify(requests)).not.toContain("secret");
});

test("a field marked @Exclude is not in a tool's progress, which a browser may get", async () => {
  const events: RunEvent[] = [];
  const tools = [defineTool({ name: "look", run: (_, { progress }) => progress({ user: new User() }) })];
  const model = scripted([{ calls: [{ name: "look" }] }, { result: { result: "ok", message: "" } }]);
  await task("Look.", { model, tools, onEvent: (event) => void events.push(event) });
  expect(events.find(({ type }) => type === "progress")).toHaveProperty("data", { user: { name: "Ann" } });
});

test("a FewShot file from before a field was excluded still opens, without that field", async () => {
  const args = {
    user: { name: "Ann", password: "secret", token: "secret" },
    card: { name: "Ann", number: "secret" },
  };
  const context = FewShot.from(new Bank(), {
    version: 1,
    examples: [{ method: "declared", args, result: "ok" }],
  });
  const { view, requests } = watched(new Bank(), ["ok"], { context });
  await view.declared(new Admin(), new Card());
  expect(requests[0]!.messages[0]!.content).toBe('{"user":{"name":"Ann"},"card":{"name":"Ann"}}');
});

describe("a field that the model has filled, and that is excluded with toPlainOnly,", () => {
  class Login {
    readonly kind = "login";
    name!: string;
    @Exclude({ toPlainOnly: true }) password!: string;
  }
  class Hint {
    readonly kind = "hint";
    password!: string;
  }
  class Desk {
    @llm() read(message: string): Run<{ entries: (Login | Hint)[] }> {}
    @tool() @llm({ tools: [] }) async login(): Promise<Login> {}
  }
  class Reception {
    @llm() async ask(): Promise<string> {}
    @llm() async pass(message?: string): Promise<Login> {}
    @llm() vague(): Run<unknown> {}
    @llm() async twin(): Promise<{ kind: "login"; name: string; password?: string }> {}
    @tool({ handoff: true, visible: true }) @llm({ tools: [] }) async login(): Promise<Login> {}
  }
  const login = { kind: "login", name: "Ann", password: "secret" };
  const hint = { kind: "hint", password: "a pet's name" };
  const reply = { text: [...JSON.stringify({ entries: [login, hint] })] };
  const sent = JSON.stringify({ entries: [{ kind: "login", name: "Ann" }, hint] });

  test("reaches the caller, and not the browser", async () => {
    const run = watched(new Desk(), [reply]).view.read("Hi");
    const lines = (await run.toResponse().text())
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(lines.filter((line) => typeof line === "string").join("")).toBe(sent);
    expect(JSON.stringify(lines.at(-1).value)).toBe(sent);
    expect(await run).toEqual({ entries: [login, hint] });
  });

  test("does not reach a chat's client", async () => {
    const handler = chatHandler(watched(new Desk(), [reply]).view, "read", {
      session: () => ({ user: "ann" }),
    });
    const messages = [{ id: "m1", role: "user", parts: [{ type: "text", text: "Hi" }] }];
    const [headers, body] = [{ "content-type": "application/json" }, JSON.stringify({ id: "c1", messages })];
    const text = await (
      await handler(new Request("http://localhost/chat", { method: "POST", headers, body }))
    ).text();
    expect(text).toContain(`{"value":${sent},"done":true}`);
    expect(text).not.toContain("sec");
  });

  test("is not in a sub-agent's result", async () => {
    const tools = [new Desk()];
    const { view, requests } = watched(new Reception(), [call("login"), { result: login }, "ok"], { tools });
    await view.ask();
    expect(toolResults(requests[2]!)).toEqual(['{"kind":"login","name":"Ann"}']);
  });

  test("is in the answer of a hand-off", async () => {
    expect(await watched(new Reception(), [call("login"), { result: login }]).view.pass()).toEqual(login);
  });

  const handedOff = [call("login"), { result: login }];
  const shown = { kind: "login", name: "Ann" };

  test("is not in the result of a hand-off that the calling model reads", async () => {
    const { view, requests } = watched(new Reception(), [...handedOff, "ok"]);
    expect(await view.ask()).toBe("ok");
    expect(toolResults(requests[2]!)).toEqual([JSON.stringify(shown)]);
  });

  test("does not reach a chat's client as the result of a visible hand-off", async () => {
    const { view } = watched(new Reception(), handedOff);
    const handler = chatHandler(view, "pass", { session: () => ({ user: "ann" }) });
    const messages = [{ id: "m1", role: "user", parts: [{ type: "text", text: "Hi" }] }];
    const [headers, body] = [{ "content-type": "application/json" }, JSON.stringify({ id: "c1", messages })];
    const response = await handler(new Request("http://localhost/chat", { method: "POST", headers, body }));
    const text = await response.text();
    expect(text).toContain(`"output":${JSON.stringify(shown)}`);
    expect(text).not.toContain("secret");
  });

  test("is not in a hand-off's answer if the run's type would not hide it from a browser", async () => {
    const text = await watched(new Reception(), handedOff).view.vague().toResponse().text();
    expect(text).toContain(JSON.stringify(shown));
    expect(text).not.toContain("secret");
    expect(await watched(new Reception(), handedOff).view.twin()).toEqual(shown);
  });

  test("does not reach an MCP client that calls a hand-off", async () => {
    const server = await serve(watched(new Reception(), [{ result: login }]).view, { port: 0 });
    const client = new Client({ name: "test", version: "1" });
    try {
      await client.connect(new StreamableHTTPClientTransport(new URL(server.url!)));
      expect(JSON.stringify(await client.listTools())).not.toContain("password");
      const result = await client.callTool({ name: "login", arguments: {} });
      expect(result.structuredContent).toEqual(shown);
      expect(JSON.stringify(result)).not.toContain("secret");
    } finally {
      await client.close();
      await server.close();
    }
  });
});

test("a run that paused before a field was excluded can be resumed, and the tool does not get that field", async () => {
  class Office {
    hired: User[] = [];
    @llm() async staff(boss: User): Promise<string> {}
    @tool({ confirm: true }) hire(user: User, day: string): void {
      this.hired.push(user);
    }
  }
  const user = { name: "Bob", password: "chosen" };
  const office = new Office();
  const view = withOptions(office, { model: scripted([call("hire", { user, day: "Monday" }), "Hired."]) });
  const { state, pending } = await failure<PausedError>(view.staff(new User()));
  const older = { ...stored(state!), args: { json: { boss: user } } };
  expect(await resume(view, older, { [pending[0]!.id]: true })).toBe("Hired.");
  expect(office.hired).toEqual([{ name: "Bob", password: "secret" }]);
});

describe("in a union without a tag, the browser", () => {
  class Guest {
    name!: string;
    @Exclude() token?: string;
  }
  class Login {
    user!: string;
    @Exclude({ toPlainOnly: true }) password!: string;
  }
  class Door {
    @llm() read(): Run<
      Guest | { name: string; token: string } | Login | { user: string; password: string; code: number }
    > {}
  }
  const sent = (result: object) => watched(new Door(), [{ result }]).view.read().toResponse();

  test("gets a field that only another member excludes", async () => {
    expect(await readRun(sent({ name: "Ann", token: "t" }))).toEqual({ name: "Ann", token: "t" });
    expect(await readRun(sent({ user: "Ann", password: "p", code: 1 }))).toEqual({
      user: "Ann",
      password: "p",
      code: 1,
    });
  });

  test("is not streamed a field while the value may be of the member that excludes it", async () => {
    expect(await sent({ user: "Ann", password: "secret" }).text()).not.toContain("secret");
  });
});
