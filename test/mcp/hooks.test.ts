import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { configure, llm, tool, withOptions, type Middleware } from "llmethod";
import { serve } from "llmethod/mcp";
import { scripted } from "llmethod/testing";

class Office {
  @tool()
  customer(): { name: string; card: string } {
    return { name: "Ann", card: "4111" };
  }
  @tool()
  @llm({ tools: [] })
  async ask(): Promise<string> {}
}

async function served(office: Office, name: string) {
  const server = await serve(office, { port: 0 });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(server.url!)));
  return client.callTool({ name, arguments: {} }).finally(() => client.close().then(() => server.close()));
}

afterEach(() => configure({ use: undefined, model: undefined }));

test("a client's structured result is the one that the tool hooks gave", async () => {
  const redact: Middleware = {
    tool: async (call, next) => ({ ...((await next(call)) as object), card: "****" }),
  };
  const { structuredContent } = await served(withOptions(new Office(), { use: [redact] }), "customer");
  expect(structuredContent).toEqual({ name: "Ann", card: "****" });
});

test("a run hook guards a served @llm method", async () => {
  const guard: Middleware = { run: async (args, next) => String(await next(args)).replace(/\d/g, "*") };
  configure({ use: [guard], model: scripted(["It is 4111."]) });
  expect((await served(new Office(), "ask")).content).toEqual([{ type: "text", text: "It is ****." }]);
});
