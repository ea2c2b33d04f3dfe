import { Client, StreamableHTTPClientTransport, type ElicitResult } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { withOptions } from "llmethod";
import { serve, type RunningServer } from "llmethod/mcp";
import { scriptTool } from "llmethod/script";
import { scripted } from "llmethod/testing";
import http from "node:http";
import path from "node:path";
import { until } from "./until";
import { Bank } from "./bank";

const bank = new Bank();
const model = scripted(({ messages }) =>
  messages.length === 1 ? { calls: ["Ada", "Bob"].map((to) => ({ name: "pay", args: { to } })) } : "settled",
);
const clients: Client[] = [];
let server: RunningServer;

beforeAll(async () => {
  server = await serve(withOptions(bank, { model, inject: "teller 7" }), { port: 0 });
});
beforeEach(() => void bank.log.splice(0));
afterEach(() => Promise.all(clients.splice(0).map((client) => client.close())));
afterAll(() => server.close());

describe.each(["legacy", "modern"] as const)("over HTTP, to a %s client", (era) => {
  /** The older revision wraps whatever is not an object. */
  const structured = (value: unknown) => (era === "legacy" ? { result: value } : value);

  async function open(user?: (message: string) => ElicitResult): Promise<Client> {
    const client = new Client(
      { name: "test", version: "1" },
      {
        versionNegotiation: { mode: era === "legacy" ? "legacy" : "auto" },
        capabilities: user ? { elicitation: {} } : {},
      },
    );
    if (user) client.setRequestHandler("elicitation/create", ({ params }) => user(params.message));
    clients.push(client);
    await client.connect(new StreamableHTTPClientTransport(new URL(server.url!)));
    expect(client.getProtocolEra()).toBe(era);
    // The client checks results against the output schemas that it has listed.
    await client.listTools();
    return client;
  }

  test("lists tools with their schemas and hints", async () => {
    const client = await open();
    const { tools } = await client.listTools();
    expect(client.getInstructions()).toBe("Keeps accounts.");
    expect(tools.find(({ name }) => name === "account")).toMatchObject({
      description: "Look an account up.",
      inputSchema: { properties: { owner: { type: "string", description: "The holder's name." } } },
      outputSchema: { type: "object", required: ["owner", "opened"] },
      annotations: { readOnlyHint: true },
    });
    expect(tools.find(({ name }) => name === "pay")?.outputSchema).toBeUndefined();
  });

  test("gives whole results, with only their declared properties", async () => {
    const client = await open();
    const call = (name: string, args = {}) => client.callTool({ name, arguments: args });
    const account = { owner: "Ada", opened: "1970-01-01T00:00:00.000Z" };
    const { content, structuredContent } = await call("account", { owner: "Ada" });
    expect([content, structuredContent]).toEqual([
      [{ type: "text", text: JSON.stringify(account) }],
      account,
    ]);
    const long = await call("statement", { lines: 30_000 });
    expect(long.structuredContent).toEqual(structured(bank.statement(30_000)));
    expect(long.content).toEqual([{ type: "text", text: JSON.stringify(bank.statement(30_000)) }]);
    expect((await call("caller")).structuredContent).toEqual(structured("teller 7"));
    expect((await call("cheque")).content[1]).toMatchObject({ uri: "https://example.com/cheque.png" });
  });

  test("tells the client of bad arguments and ToolErrors, and of no other error's message", async () => {
    const client = await open();
    const logged = jest.spyOn(console, "error").mockImplementation(() => undefined);
    const failure = async (args: Record<string, unknown>) => {
      const { isError, content } = await client.callTool({ name: "account", arguments: args });
      expect(isError).toBe(true);
      return JSON.stringify(content);
    };
    expect(await failure({})).toContain("owner");
    expect(await failure({ owner: "Nobody" })).toContain("Nobody has no account.");
    expect(await failure({ owner: "Crash" })).not.toContain("hunter2");
    expect(String(logged.mock.calls[0])).toContain("is down");
    logged.mockRestore();
    await expect(client.callTool({ name: "rob" })).rejects.toThrow('There is no tool "rob"');
  });

  test("asks the client's user before a confirm tool runs", async () => {
    const asked: string[] = [];
    const client = await open((message) => {
      asked.push(message);
      return message.includes("Ada") ? { action: "accept", content: {} } : { action: "decline" };
    });
    expect((await client.callTool({ name: "pay", arguments: { to: "Ada" } })).isError).toBeFalsy();
    expect((await client.callTool({ name: "pay", arguments: { to: "\u202eEve" } })).isError).toBe(true);
    expect(asked).toEqual(['Allow pay with {"to":"Ada"}?', 'Allow pay with {"to":"\\u{202e}Eve"}?']);
    expect(bank.log).toEqual(["paid Ada"]);
  });

  test("refuses a confirm tool to a client that cannot ask", async () => {
    const result = await (await open()).callTool({ name: "pay", arguments: { to: "Ada" } });
    expect(result).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("cannot ask") }],
    });
    expect(bank.log).toEqual([]);
  });

  test("passes on a sub-agent's confirmations and a @human method's question", async () => {
    const client = await open((message) =>
      message.includes("Bob") ? { action: "cancel" } : { action: "accept", content: { answer: 12 } },
    );
    expect((await client.callTool({ name: "settle" })).structuredContent).toEqual(structured("settled"));
    expect(bank.log).toEqual(["paid Ada"]);
    expect((await client.callTool({ name: "amount" })).structuredContent).toEqual(structured(12));
  });

  test("asks about an object with a field for each property", async () => {
    const client = await open(() => ({ action: "decline" }));
    let fields: unknown;
    client.setRequestHandler("elicitation/create", ({ params }) => {
      fields = "requestedSchema" in params && params.requestedSchema;
      return { action: "accept", content: { town: "Oslo", post: "fast" } };
    });
    expect((await client.callTool({ name: "address" })).structuredContent).toEqual({
      town: "Oslo",
      post: "fast",
    });
    expect(fields).toEqual({
      type: "object",
      properties: { town: { type: "string" }, post: { type: "string", enum: ["slow", "fast"] } },
      required: ["town"],
    });
  });

  test("cancelling aborts the tool's signal", async () => {
    const controller = new AbortController();
    const call = (await open()).callTool({ name: "wait" }, { signal: controller.signal });
    await until(() => bank.log.includes("waiting"));
    controller.abort();
    await expect(call).rejects.toThrow();
    await until(() => bank.log.includes("aborted"));
  });
});

test("HTTP binds to loopback, and refuses a foreign Host or Origin", async () => {
  const status = (headers: Record<string, string>) =>
    new Promise((resolve, reject) => {
      http
        .get(server.url!.replace("/mcp", "/other"), { headers }, (response) =>
          resolve(response.resume().statusCode),
        )
        .on("error", reject);
    });
  expect(new URL(server.url!).hostname).toBe("127.0.0.1");
  expect(await status({})).toBe(404);
  expect(await status({ host: "other.example" })).toBe(403);
  expect(await status({ origin: "https://other.example" })).toBe(403);
});

test("a client's user sees the command that a script's tool would run", async () => {
  const script = await serve(scriptTool({ name: "hi", instructions: "#!echo hi" }, { confirmAll: true }), {
    port: 0,
  });
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
  const asked: string[] = [];
  client.setRequestHandler("elicitation/create", ({ params }) => {
    asked.push(params.message);
    return { action: "decline" };
  });
  await client.connect(new StreamableHTTPClientTransport(new URL(script.url!)));
  await client.callTool({ name: "hi" }).finally(() => client.close().then(script.close));
  expect(asked).toEqual([expect.stringMatching(/\n#!echo hi$/)]);
});

test("says what is wrong with its arguments", async () => {
  await expect(serve({}, { port: 0 })).rejects.toThrow("no @tool methods");
  await expect(serve([bank, new Bank()], { port: 0 })).rejects.toThrow("two tools are named");
  await expect(serve(bank, { prot: 0 } as object)).rejects.toThrow('no option "prot"');
  await expect(serve(bank, { port: Number(new URL(server.url!).port) })).rejects.toThrow("cannot listen");
});

test("llmethod mcp keeps what the program prints out of stdio", async () => {
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [path.join(__dirname, "../../dist/cli/main.js"), "mcp", path.join(__dirname, "noisy-app.ts")],
    stderr: "pipe",
  });
  let stderr = "";
  transport.stderr!.on("data", (chunk) => (stderr += chunk));
  const client = new Client({ name: "test", version: "1" });
  const errors: Error[] = [];
  client.onerror = (error) => errors.push(error);
  clients.push(client);
  await client.connect(transport);
  expect((await client.callTool({ name: "chatter" })).content).toEqual([{ type: "text", text: "done" }]);
  await until(() => stderr.includes("half a line"));
  expect(stderr).toContain("printed while loading\nprinted by a tool\n");
  expect(errors).toEqual([]);
});
