import type * as Sdk from "@modelcontextprotocol/client";
import { LONGEST_TIMER_MS, type JsonObject } from "../internal";
import type { Connector } from "./address";
import { mendCallResult, mendList } from "./mend-result";
import { loadClient } from "./peers";

const MAX_PAGES = 1000;
const TERMINATE_TIMEOUT_MS = 2000;
/** The JSON-RPC code of the error that we put in place of a response whose stream broke. No server sends it. */
const STREAM_BROKE = -990_001;

/** One handshake with a server, and the requests made under it. */
export class Session {
  /** The reason for each tool that the list had to leave out, by name. */
  readonly leftOut = new Map<string, string>();
  #calls = 0;
  #retired = false;

  private constructor(private readonly client: Sdk.Client) {}

  /** To negotiate the protocol's revision on stdio, the SDK starts the command twice. So there, try the older first. */
  static async open(
    connector: Connector,
    mode: "legacy" | "auto" = connector.isCommand ? "legacy" : "auto",
  ): Promise<Session> {
    const { Client, ProtocolError, ProtocolErrorCode } = loadClient();
    const { version } = require("../../../package.json") as { version: string };
    const client = new Client(
      { name: "llmethod", version },
      { listMaxPages: MAX_PAGES, versionNegotiation: { mode } },
    );
    try {
      await client.connect(connector.open());
    } catch (error) {
      await client.close();
      const tooOld =
        error instanceof ProtocolError && error.code === ProtocolErrorCode.UnsupportedProtocolVersion;
      if (tooOld && mode === "legacy") return Session.open(connector, "auto");
      throw error;
    }
    const session = new Session(client);
    session.#intercept(client.transport!);
    return session;
  }

  get instructions(): string | undefined {
    return this.client.getInstructions();
  }

  async listTools(): Promise<Sdk.Tool[]> {
    // The SDK would print a line on stdout.
    if (!this.client.getServerCapabilities()?.tools) return [];
    return (await retryIfStreamBroke(true, () => this.client.listTools())).tools;
  }

  async callTool(
    tool: Sdk.Tool,
    args: JsonObject,
    options: Pick<Sdk.RequestOptions, "signal" | "onprogress">,
  ): Promise<Sdk.CallToolResult> {
    const { readOnlyHint, idempotentHint } = tool.annotations ?? {};
    // The tool's own `timeoutMs` applies, through the signal.
    const settings = { ...options, timeout: LONGEST_TIMER_MS, toolDefinition: tool };
    this.#calls++;
    try {
      return await retryIfStreamBroke(Boolean(readOnlyHint || idempotentHint), () =>
        this.client.callTool({ name: tool.name, arguments: args }, settings),
      );
    } finally {
      if (--this.#calls === 0 && this.#retired) void this.client.close();
    }
  }

  /** Whether the server turned a request away unread because it no longer knows this session. */
  hasExpired(error: unknown): boolean {
    if (!(error instanceof loadClient().SdkHttpError) || this.client.transport?.sessionId === undefined)
      return false;
    // The specification says 404, but many servers answer 400.
    return error.status === 404 || (error.status === 400 && /session/i.test(error.message));
  }

  /** Closes an expired session once the calls that are under way have had their answers. */
  retire(): void {
    this.#retired = true;
    if (this.#calls === 0) void this.client.close();
  }

  async close(): Promise<void> {
    const { transport } = this.client;
    if (transport instanceof loadClient().StreamableHTTPClientTransport) {
      // Ending the session is a courtesy, which a server that is gone or stuck must not hold up.
      const timer = setTimeout(() => void this.client.close(), TERMINATE_TIMEOUT_MS);
      await transport.terminateSession().catch(() => undefined);
      clearTimeout(timer);
    }
    await this.client.close();
  }

  /** Mends responses on their way to the SDK, and fails a request whose stream ends with no response. */
  #intercept(transport: Sdk.Transport): void {
    const [send, deliver] = [transport.send.bind(transport), transport.onmessage!];
    const awaited = new Map<unknown, string>();
    transport.send = async (message, options) => {
      if (!("method" in message)) return send(message, options);
      if (message.method === "notifications/cancelled") awaited.delete(message.params?.requestId);
      if (!("id" in message)) return send(message, options);
      const { id } = message;
      awaited.set(id, message.method);
      options?.requestSignal?.addEventListener("abort", () => awaited.delete(id));
      const onRequestStreamEnd = (): void => {
        if (awaited.delete(id)) deliver({ jsonrpc: "2.0", id, error: { code: STREAM_BROKE, message: "" } });
      };
      return send(message, { ...options, onRequestStreamEnd }).catch((error: unknown) => {
        awaited.delete(id);
        throw error;
      });
    };
    transport.onmessage = (message, extra) => {
      if ("method" in message) return deliver(message, extra);
      const method = awaited.get(message.id);
      awaited.delete(message.id);
      if (!("result" in message)) return deliver(message, extra);
      let { result } = message;
      if (method === "tools/list")
        result = mendList(result, (name, reason) => this.leftOut.set(name, reason));
      if (method === "tools/call") result = mendCallResult(result);
      deliver({ ...message, result }, extra);
    };
  }
}

/** After a broken stream the request may have been carried out, so it is sent again only if that is harmless. */
async function retryIfStreamBroke<T>(harmless: boolean, request: () => Promise<T>): Promise<T> {
  try {
    return await request();
  } catch (error) {
    if ((error as { code?: unknown } | undefined)?.code !== STREAM_BROKE) throw error;
    if (harmless) return retryIfStreamBroke(false, request);
    throw new Error(
      "the connection to the MCP server broke before its answer came, so the call may have run",
      { cause: error },
    );
  }
}
