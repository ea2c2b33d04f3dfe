import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, ProtocolError, Server } from "@modelcontextprotocol/server";
import { connect, type Connection } from "llmethod/mcp";
import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { hear } from "./hear";

describe("the reference server, on stdio", () => {
  let server: Connection;
  beforeAll(async () => {
    const args = [require.resolve("@modelcontextprotocol/server-everything/dist/index.js"), "stdio"];
    server = await connect({ command: process.execPath, args, env: { GIVEN: "on purpose" } });
  });
  afterAll(() => server.close());

  test("a model calls its tools, and gets text, resources and images", async () => {
    const [sum, wrong, image, links, resource, env] = await hear(server, [
      { name: "get-sum", args: { a: 2, b: 3 } },
      { name: "get-sum", args: { a: "two" } },
      { name: "get-tiny-image" },
      { name: "get-resource-links", args: { count: 1 } },
      { name: "get-resource-reference", args: { resourceType: "Blob" } },
      { name: "get-env" },
    ]);
    expect(sum.content).toBe("The sum of 2 and 3 is 5.");
    expect(wrong).toMatchObject({ isError: true, content: expect.stringContaining("did not run") });
    expect(image.media).toEqual([{ mediaType: "image/png", data: expect.stringMatching(/^iVBOR/) }]);
    expect(links.content).toContain("demo://resource/");
    expect(resource.content).toContain("This is a base64 blob");
    expect(env.content).toContain("on purpose");
    expect(env.content).not.toContain("JEST_WORKER_ID");
  });

  test("once closed, its tools end the run", async () => {
    await server.close();
    await expect(hear(server, [{ name: "echo", args: { message: "hi" } }])).rejects.toMatchObject({
      code: "tool",
    });
  });
});

describe("a server with pages and awkward names, on HTTP", () => {
  const names = [
    "files.read",
    "files_read",
    "files/read",
    "x".repeat(100),
    "x".repeat(101),
    "fail",
    "refuse",
    "hang",
  ];
  const keys = new Set<string | undefined>();
  const handler = createMcpHandler(() => {
    const server = new Server({ name: "awkward", version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/list", ({ params }) => {
      const page = Number(params?.cursor ?? 0);
      // The first tool's schema is broken.
      const path: Record<string, string> = page === 0 ? { $ref: "#/nowhere" } : { type: "string" };
      const tools = [{ name: names[page], inputSchema: { type: "object" as const, properties: { path } } }];
      return page + 1 < names.length ? { tools, nextCursor: String(page + 1) } : { tools };
    });
    server.setRequestHandler("tools/call", async ({ params: { name } }, { mcpReq }) => {
      if (name === "refuse") throw new ProtocolError(-32602, "Not on Sundays.");
      if (name === "hang") await once(mcpReq.signal, "abort");
      return { content: [{ type: "text", text: `ran ${name}` }], isError: name === "fail" };
    });
    return server;
  });
  const host = http.createServer((request, response) => {
    keys.add(request.headers.authorization);
    if (request.url!.startsWith("/mcp")) void toNodeHandler(handler)(request, response);
    else response.writeHead(404).end();
  });
  const opened: Connection[] = [];
  let url: string;

  async function open(options?: Parameters<typeof connect>[1]): Promise<Connection> {
    opened.push(await connect({ url, headers: { authorization: "Bearer k" } }, options));
    return opened.at(-1)!;
  }

  beforeAll(async () => {
    await once(host.listen(0, "127.0.0.1"), "listening");
    url = `http://127.0.0.1:${(host.address() as AddressInfo).port}/mcp`;
  });
  afterAll(async () => {
    await Promise.all(opened.map((each) => each.close()));
    host.close().closeAllConnections();
  });

  test("every page is read, and each mapped name reaches its own tool", async () => {
    const server = await open();
    const mapped = [...server].map(({ name }) => name);
    expect(mapped).toHaveLength(names.length);
    expect(mapped[1]).toBe("files_read");
    const heard = await hear(
      server,
      mapped.slice(0, 5).map((name) => ({ name })),
    );
    expect(heard.map(({ content }) => content)).toEqual(names.slice(0, 5).map((name) => `ran ${name}`));
    expect([...keys]).toEqual(["Bearer k"]);
  });

  test("the server's errors go to the model", async () => {
    expect(
      await hear(await open({ prefix: "a_" }), [{ name: "a_fail" }, { name: "a_refuse" }]),
    ).toMatchObject([
      { isError: true, content: "ran fail" },
      { isError: true, content: expect.stringContaining("Not on Sundays.") },
    ]);
  });

  test("confirm and timeoutMs apply", async () => {
    const server = await open({ confirm: (name) => name === "fail", timeoutMs: 50 });
    const [denied] = await hear(server, [{ name: "fail" }], { confirm: () => false });
    expect(denied.content).toContain("denied");
    await expect(hear(server, [{ name: "hang" }])).rejects.toMatchObject({ code: "timeout" });
  });

  test("a failure to connect names the server, and no key", async () => {
    const error = await connect(url.replace("/mcp", "/none?key=hunter2")).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "setup", message: expect.stringContaining("127.0.0.1") });
    expect(error.message).not.toContain("hunter2");
    await expect(connect({ command: "./no-such-server" })).rejects.toThrow("ENOENT");
    await expect(connect("npx some-server")).rejects.toThrow("{ command, args }");
  });
});
