import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { RunEvent } from "llmethod";
import { connect, type Connection, type ConnectOptions } from "llmethod/mcp";
import { sandbox } from "llmethod/tools";
import { hear } from "./hear";
import type { Wire } from "../support/servers";

/** A server written by hand, since the SDK's own would refuse to break the specification. */
let list: object;
let answer: (params: Wire, response: ServerResponse) => object | void;
let called: Wire[];
let url: string;
const sessions = new Set<string>();
let handshakes = 0;

const http = createServer(async (request, response) => {
  if (request.method !== "POST") return void response.writeHead(405).end();
  const { id, method, params } = JSON.parse(Buffer.concat(await request.toArray()).toString());
  const send = (status: number, body: object, headers = {}) =>
    response
      .writeHead(status, { "content-type": "application/json", ...headers })
      .end(JSON.stringify({ jsonrpc: "2.0", id, ...body }));
  if (method === "initialize") {
    sessions.add(`s${++handshakes}`);
    const result = {
      protocolVersion: "2025-06-18",
      capabilities: { tools: {} },
      serverInfo: { name: "odd", version: "1" },
    };
    return send(200, { result }, { "mcp-session-id": `s${handshakes}` });
  }
  const session = request.headers["mcp-session-id"] as string;
  if (!sessions.has(session))
    return send(session ? 404 : 400, { error: { code: -32001, message: "No such session" } });
  if (id === undefined) return response.writeHead(202).end();
  if (method === "tools/list") return send(200, { result: list });
  called.push(params);
  const result = answer(params, response);
  if (result) send(200, { result });
});

const opened: Connection[] = [];
const text = (said: string) => ({ type: "text", text: said });
const boats = { name: "boats", inputSchema: { type: "object" } };

async function open(tools: unknown[], options?: ConnectOptions, rest = {}): Promise<Connection> {
  list = { tools, ...rest };
  opened.push(await connect(url, options));
  return opened.at(-1)!;
}
const callBoats = async (server: Connection) => (await hear(server, [{ name: "boats" }]))[0];

beforeAll(async () => {
  await once(http.listen(0, "127.0.0.1"), "listening");
  url = `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`;
});
beforeEach(() => {
  called = [];
  answer = () => ({ content: [text("fine")] });
});
afterEach(() => Promise.all(opened.splice(0).map((each) => each.close())));
afterAll(() => http.close().closeAllConnections());

describe("the list of tools", () => {
  test.each([
    { oddity: "no inputSchema", fields: { inputSchema: undefined } },
    { oddity: "an empty inputSchema", fields: { inputSchema: {} } },
    { oddity: "an inputSchema that is JSON text", fields: { inputSchema: '{"type":"object"}' } },
    {
      oddity: "null parts",
      fields: { description: null, annotations: null, inputSchema: { properties: null, required: null } },
    },
    { oddity: "an empty list for properties", fields: { inputSchema: { type: "object", properties: [] } } },
    {
      oddity: "an outputSchema with a dangling $ref",
      fields: { outputSchema: { type: "object", $ref: "#/$defs/Boat" } },
    },
    {
      oddity: "an outputSchema that its result ignores",
      fields: { outputSchema: { type: "object", required: ["n"] } },
    },
  ])("a tool with $oddity can be called", async ({ fields }) => {
    const server = await open([{ ...boats, ...fields }], {}, { nextCursor: null });
    expect([(await callBoats(server)).content, server.warnings]).toEqual(["fine", []]);
  });

  test("a tool that is listed twice is offered once", async () => {
    expect((await open([boats, boats])).tools).toHaveLength(1);
  });

  test("a tool that cannot be mended is left out, with a warning, and the others work", async () => {
    const server = await open([null, { name: "text", inputSchema: { type: "string" } }, boats]);
    expect(server.warnings).toEqual([
      expect.stringContaining("it has no name"),
      expect.stringMatching(/"text" of the MCP server 127\.0\.0\.1:\d+ is left out: its inputSchema/),
    ]);
    const warned: string[] = [];
    const onEvent = (event: RunEvent) => event.type === "warning" && warned.push(event.message);
    expect(await hear(server, [{ name: "boats" }], { onEvent })).toMatchObject([{ content: "fine" }]);
    expect(warned).toEqual(server.warnings);
  });

  test.each([
    { oddity: "an array with no items", given: { type: "array" }, sent: { type: "array", items: {} } },
    {
      oddity: "a type from another language",
      given: { type: "INT", default: null },
      sent: { type: "integer", default: null },
    },
    {
      oddity: "draft 4's exclusive bound",
      given: { type: "number", minimum: 0, exclusiveMinimum: true },
      sent: { type: "number", exclusiveMinimum: 0 },
    },
    {
      oddity: "draft 7's tuple",
      given: { type: "array", items: [{ type: "string" }], additionalItems: false },
      sent: { type: "array", prefixItems: [{ type: "string" }], items: {}, maxItems: 1 },
    },
    {
      oddity: "draft 3's required flag",
      given: { type: "object", properties: { a: { type: "string", required: true } } },
      sent: { type: "object", properties: { a: { type: "string" } }, required: ["a"] },
    },
    ...["^[a-z[\\]]+$", "^(?!-)", "(?i)abc"].map((pattern) => ({
      oddity: `the pattern ${pattern}`,
      given: { type: "string", pattern },
      sent: { type: "string", description: `Must match the pattern ${pattern}` },
    })),
  ])("$oddity is sent in a form that providers take", async ({ given, sent }) => {
    const { tools } = await open([
      { name: "find", inputSchema: { type: "object", properties: { value: given } } },
    ]);
    expect(tools[0].definition.parameters.properties).toEqual({ value: sent });
  });

  test("a parameter's name that a provider rejects is respelt, and the server gets its own", async () => {
    const inputSchema = {
      type: "object",
      properties: { $top: { type: "integer" }, "ids[]": {} },
      required: ["$top"],
    };
    const server = await open([{ name: "find", inputSchema }]);
    expect(server.tools[0].definition.parameters).toMatchObject({
      properties: { _top: {}, ids__: {} },
      required: ["_top"],
    });
    await hear(server, [{ name: "find", args: { _top: 3, ids__: [1] } }]);
    expect(called[0].arguments).toEqual({ $top: 3, "ids[]": [1] });
  });
});

test.each([
  {
    oddity: "a summary beside structured content",
    result: { content: [text("2 found.")], structuredContent: { boats: ["Marie"] } },
    heard: '2 found.\n{"boats":["Marie"]}',
  },
  {
    oddity: "the same JSON twice",
    result: { content: [text('{ "a": 1, "b": 2 }')], structuredContent: { a: 1, b: 2 } },
    heard: '{ "a": 1, "b": 2 }',
  },
  {
    oddity: "its text wrapped in an object",
    result: { content: [text("Marie")], structuredContent: { result: "Marie" } },
    heard: "Marie",
  },
  {
    oddity: "a block for each item",
    result: { content: [text("a"), text("b")], structuredContent: { result: ["a", "b"] } },
    heard: "a\nb",
  },
  {
    oddity: "null parts",
    result: { content: [{ ...text("Hi."), annotations: null }], structuredContent: null, isError: null },
    heard: "Hi.",
  },
  { oddity: "null content", result: { content: null }, heard: "Done." },
  { oddity: "a string as its content", result: { content: "Hi." }, heard: "Hi." },
  {
    oddity: "a block of an unknown kind",
    result: { content: [{ type: "video", data: "AAAA" }] },
    heard: '{"type":"video","data":"(left out)"}',
  },
])("the model hears a result with $oddity once", async ({ result, heard }) => {
  answer = () => result;
  const { content, isError } = await callBoats(await open([boats]));
  expect([content, isError]).toEqual([heard, undefined]);
});

test("an empty result of a tool that only reads is empty text, and a sandbox is told that results are text", async () => {
  answer = () => ({ content: [text("")] });
  const server = await open([{ ...boats, annotations: { readOnlyHint: true } }]);
  expect((await callBoats(server)).content).toBe('""');
  expect(sandbox({ tools: server.tools }).definition.description).toMatch(/boats\(.*\): string;/);
});

describe("a tool that the server marks as destructive", () => {
  const wipe = { ...boats, name: "wipe", annotations: { destructiveHint: true } };

  test("pauses the run for approval, and other tools do not", async () => {
    const server = await open([wipe, boats]);
    await expect(hear(server, [{ name: "wipe" }])).rejects.toMatchObject({ code: "paused" });
    expect(called).toEqual([]);
    expect((await callBoats(server)).content).toBe("fine");
  });

  test.each([
    { annotations: { readOnlyHint: false }, destructive: true },
    { annotations: { readOnlyHint: "false", destructiveHint: null }, destructive: true },
    { annotations: { readOnlyHint: false, destructiveHint: false }, destructive: false },
    { annotations: { readOnlyHint: true, destructiveHint: true }, destructive: false },
    { annotations: { title: "Boats" }, destructive: false },
  ])("with $annotations, being asked first is $destructive", async ({ annotations, destructive }) => {
    const outcome = await callBoats(await open([{ ...boats, annotations }])).catch((error) => error);
    expect([outcome.code === "paused", called.length]).toEqual([destructive, destructive ? 0 : 1]);
  });

  test("runs at once with confirm: false", async () => {
    expect(await hear(await open([wipe], { confirm: false }), [{ name: "wipe" }])).toMatchObject([
      { content: "fine" },
    ]);
  });

  test("is pointed out to a confirm predicate", async () => {
    const confirm = jest.fn(() => false);
    await hear(await open([wipe], { confirm }), [{ name: "wipe" }]);
    expect(confirm).toHaveBeenCalledWith("wipe", {}, { destructive: true });
  });
});

test("calls that find their session expired share one new session, and each runs once", async () => {
  const server = await open([boats]);
  const before = handshakes;
  sessions.clear();
  const heard = await Promise.all([1, 2, 3].map(() => callBoats(server)));
  expect([heard.map(({ content }) => content), called.length, handshakes - before]).toEqual([
    ["fine", "fine", "fine"],
    3,
    1,
  ]);
});

describe("when the stream breaks before the answer", () => {
  beforeEach(() => {
    answer = (_, response) =>
      called.length > 1
        ? { content: [text("fine")] }
        : void response.writeHead(200, { "content-type": "text/event-stream" }).end(": hello\n\n");
  });

  test.each(["readOnlyHint", "idempotentHint"])("a tool with %s is called again", async (hint) => {
    expect((await callBoats(await open([{ ...boats, annotations: { [hint]: true } }]))).content).toBe("fine");
  });

  test("any other tool is not called again, and the run ends", async () => {
    await expect(callBoats(await open([boats]))).rejects.toMatchObject({ code: "tool" });
    expect(called).toHaveLength(1);
  });
});
