import type { WebStandardStreamableHTTPServerTransport as Session } from "@modelcontextprotocol/server";
import { once } from "node:events";
import type * as Http from "node:http";
import type { AddressInfo } from "node:net";
import { LlmethodError } from "../index";
import { messageOf, newId } from "../internal";
import { loadNodeAdapter, loadServer } from "./peers";
import type { Service } from "./service";

export interface ListenOptions {
  /** Serve Streamable HTTP on this port, or on any free one for 0. Without it, stdio. */
  port?: number;
  /** The address to listen on. Default 127.0.0.1. */
  host?: string;
  /** Host names that a request may be addressed to, besides localhost and `host`. */
  allowedHosts?: readonly string[];
  /** Host names of web pages that may call, besides localhost. */
  allowedOrigins?: readonly string[];
}

export interface RunningServer {
  /** Absent on stdio. */
  readonly url?: string;
  /** Aborts the calls that are under way. */
  close(): Promise<void>;
}

const PATH = "/mcp";
const MAX_SESSIONS = 1000;

/** Clients from before the 2026 revision need a session to cancel a call or to be asked anything. */
class Sessions {
  /** Least recently used first. Few clients end theirs. */
  readonly #byId = new Map<string, Session>();

  constructor(private readonly service: Service) {}

  async fetch(request: Request): Promise<Response> {
    const id = request.headers.get("mcp-session-id");
    if (id === null) return (await this.#open()).handleRequest(request);
    const session = this.#byId.get(id);
    if (!session) {
      const error = { code: -32001, message: "This session has ended. Connect again." };
      return Response.json({ jsonrpc: "2.0", error, id: null }, { status: 404 });
    }
    this.#byId.delete(id);
    this.#byId.set(id, session);
    return session.handleRequest(request);
  }

  async #open(): Promise<Session> {
    const session: Session = new (loadServer().WebStandardStreamableHTTPServerTransport)({
      sessionIdGenerator: newId,
      onsessioninitialized: (id) => {
        if (this.#byId.size >= MAX_SESSIONS) void this.#byId.values().next().value?.close();
        this.#byId.set(id, session);
      },
    });
    session.onclose = () => this.#byId.delete(session.sessionId ?? "");
    await this.service.create({ era: "legacy" }).connect(session);
    return session;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#byId.values()].map((session) => session.close()));
  }
}

export async function serveHttp(service: Service, options: ListenOptions): Promise<RunningServer> {
  const { port, allowedHosts = [], allowedOrigins = [] } = options;
  // To Node, an empty host is every address.
  const host = options.host || "127.0.0.1";
  const sdk = loadServer();
  const node = loadNodeAdapter();
  const hostname = host.includes(":") ? `[${host}]` : host;
  const hosts = [...sdk.localhostAllowedHostnames(), hostname, ...allowedHosts];
  const hostPasses = node.hostHeaderValidation(hosts);
  const originPasses = node.originValidation([...sdk.localhostAllowedOrigins(), ...allowedOrigins]);
  const sessions = new Sessions(service);
  const modern = sdk.createMcpHandler(service.create, { legacy: "reject" });
  const handle = node.toNodeHandler({
    fetch: async (request) => ((await sdk.isLegacyRequest(request)) ? sessions : modern).fetch(request),
  });

  const server = (require("node:http") as typeof Http).createServer((request, response) => {
    if (!hostPasses(request, response) || !originPasses(request, response)) return;
    if (request.url?.split("?")[0] === PATH) void handle(request, response);
    else response.writeHead(404, { "content-type": "text/plain" }).end(`MCP is served at ${PATH}.\n`);
  });
  try {
    await once(server.listen({ port, host }), "listening");
  } catch (error) {
    const message = `serve: cannot listen on ${hostname}:${port} (${messageOf(error)}). Give another "port", or 0 for any free one.`;
    throw new LlmethodError("setup", message, { cause: error });
  }
  return {
    url: `http://${hostname}:${(server.address() as AddressInfo).port}${PATH}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      await Promise.all([sessions.close(), modern.close()]);
      server.closeAllConnections();
      await closed;
    },
  };
}
