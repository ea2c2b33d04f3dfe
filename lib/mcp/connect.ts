import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { LlmethodError, ToolError, type Tool } from "../index";
import { checkSettings, messageOf } from "../internal";
import { connectorFor, type Connector, type ServerAddress } from "./address";
import { loadClient } from "./peers";
import { Session } from "./session";
import { toolsOfServer, type CallServer, type ConnectOptions } from "./tools";

/** A server's tools. Put it in the `tools` option, and close it when done. */
export interface Connection extends Iterable<Tool> {
  readonly tools: readonly Tool[];
  /** A sentence for each tool that the server lists and that had to be left out. */
  readonly warnings: readonly string[];
  /** What the server says of how to use it. It reaches a model only if you put it in `system`. */
  readonly instructions: string | undefined;
  close(): Promise<void>;
}

/** Connects to an MCP server, and gives its tools in a form that any `@llm` method can use. */
export async function connect(address: ServerAddress, options: ConnectOptions = {}): Promise<Connection> {
  checkSettings("connect", options, ["prefix", "confirm", "timeoutMs"]);
  const connector = connectorFor(address);
  let session: Session | undefined;
  try {
    session = await Session.open(connector);
    const byName = new Map<string, ListedTool>();
    for (const tool of await session.listTools()) if (!byName.has(tool.name)) byName.set(tool.name, tool);
    const warnings = [...session.leftOut].map(
      ([name, reason]) =>
        `The tool ${JSON.stringify(name)} of the MCP server ${connector.label} is left out: ${reason}.`,
    );
    const { callServer, close } = keepOpen(connector, session);
    const tools = toolsOfServer([...byName.values()], warnings, callServer, options);
    const { instructions } = session;
    return { tools, warnings, instructions, close, [Symbol.iterator]: () => tools.values() };
  } catch (error) {
    await session?.close();
    const fix = connector.isCommand
      ? "Check that the command runs, and what it wrote to stderr."
      : "Check the URL and headers.";
    const message = `connect: the MCP server ${connector.label} gave no tools (${messageOf(error)}). ${fix}`;
    throw new LlmethodError("setup", message, { cause: error });
  }
}

/** Makes calls in the current session, and begins a new one when the server has forgotten that. */
function keepOpen(connector: Connector, first: Session): { callServer: CallServer; close(): Promise<void> } {
  let current = first;
  let renewal: Promise<void> | undefined;
  let closed = false;

  async function renew(): Promise<void> {
    const fresh = await Session.open(connector);
    current.retire();
    current = fresh;
  }

  const callRenewing: CallServer = async (...call) => {
    const session = current;
    try {
      return await session.callTool(...call);
    } catch (error) {
      if (closed || !session.hasExpired(error)) throw error;
      // Calls that fail together share one new session.
      if (session === current) await (renewal ??= renew().finally(() => (renewal = undefined)));
      return current.callTool(...call);
    }
  };

  return {
    callServer: (...call) =>
      callRenewing(...call).catch((error: unknown) => {
        // The server's refusal is for the model to hear. A broken connection ends the run.
        throw error instanceof loadClient().ProtocolError ? new ToolError(error.message) : error;
      }),
    async close() {
      closed = true;
      await renewal?.catch(() => undefined);
      await current.close();
    },
  };
}
