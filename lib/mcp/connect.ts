import type * as Sdk from "@modelcontextprotocol/client";
import type * as Stdio from "@modelcontextprotocol/client/stdio";
import { LlmethodError, messageOf, missingPeer, ToolError } from "../errors";
import { digest } from "../hash";
import { Tool, type ToolParts } from "../tool/tool";
import { userArgumentsCodec } from "../schema";
import type { JsonObject } from "../schema/types";
import { checkSettings } from "../settings";
import { Received, receivedCodec } from "./content";

/** A command that speaks MCP on stdio, or the URL of a Streamable HTTP server. */
export type ServerAddress =
  | string
  | URL
  | { url: string | URL; headers?: Record<string, string> }
  | {
      command: string;
      args?: readonly string[];
      /** Added to HOME, PATH and a few more. The rest of this process's variables are not passed on. */
      env?: Record<string, string>;
      cwd?: string;
    };

export interface ConnectOptions {
  /** Goes before each tool's name, to tell two servers' tools apart. */
  prefix?: string;
  /** Ask a person before a call: always, or when the predicate says so. `name` is the server's own. */
  confirm?: boolean | ((name: string, args: JsonObject) => boolean | Promise<boolean>);
  /** For each call. Default 60,000. */
  timeoutMs?: number;
}

/** A server's tools. Put it in the `tools` option, and close it when done. */
export interface Connection extends Iterable<Tool> {
  readonly tools: readonly Tool[];
  /** What the server says of how to use it. It reaches a model only if you put it in `system`. */
  readonly instructions: string | undefined;
  close(): Promise<void>;
}

const DEFAULT_TIMEOUT_MS = 60_000;
const NO_TIMEOUT_MS = 2 ** 31 - 1;
const MAX_PAGES = 1000;
const MAX_NAME_CHARS = 64;
const FAREWELL_MS = 2000;

function loadClient(): typeof Sdk & typeof Stdio {
  try {
    return {
      ...(require("@modelcontextprotocol/client") as typeof Sdk),
      ...(require("@modelcontextprotocol/client/stdio") as typeof Stdio),
    };
  } catch (error) {
    throw missingPeer("@modelcontextprotocol/client", "connect()", error);
  }
}

/** `label` leaves out what may hold a key: a command's arguments, and all of a URL but its host. */
function route(address: ServerAddress): { label: string; open(): Sdk.Transport } {
  const sdk = loadClient();
  const given = typeof address === "string" || address instanceof URL ? { url: address } : address;
  if (given && "command" in given) {
    const { command, args = [], env, cwd } = given;
    return {
      label: command,
      open: () => new sdk.StdioClientTransport({ command, args: [...args], env, cwd }),
    };
  }
  const url = URL.canParse(String(given?.url)) ? new URL(given.url) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new LlmethodError(
      "setup",
      "connect: give an http or https URL, or { command, args } to start a server.",
    );
  }
  if (url.username || url.password) {
    throw new LlmethodError("setup", 'connect: put credentials in "headers", and not in the URL.');
  }
  const requestInit = { headers: given.headers };
  return { label: url.host, open: () => new sdk.StreamableHTTPClientTransport(url, { requestInit }) };
}

/** A name that providers accept stays as it is. Others are respelt, with a digest if that is too long or taken. */
function safeName(name: string, taken: Set<string>): string {
  const plain = name.replace(/[^\w-]/g, "_");
  const fits = plain !== "" && plain.length <= MAX_NAME_CHARS && (plain === name || !taken.has(plain));
  const safe = fits ? plain : `${plain.slice(0, MAX_NAME_CHARS - 9)}_${digest(name).slice(0, 8)}`;
  taken.add(safe);
  return safe;
}

/** One tool's broken schema must cost neither the others nor the request, so it goes as text for the server to check. */
function parametersOf(
  schema: Sdk.Tool["inputSchema"],
  description = "",
): Pick<ToolParts, "arguments" | "description"> {
  try {
    return { description, arguments: userArgumentsCodec(schema) };
  } catch {
    return {
      description: `${description}\nParameters: ${JSON.stringify(schema)}`.trim(),
      arguments: userArgumentsCodec({ type: "object" }),
    };
  }
}

function toolsOf(client: Sdk.Client, listed: Sdk.Tool[], options: ConnectOptions): Tool[] {
  const { ProtocolError } = loadClient();
  const { prefix = "", confirm, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  // Such a tool refuses an ordinary call.
  const callable = listed.filter(({ execution }) => execution?.taskSupport !== "required");
  const taken = new Set(callable.map(({ name }) => prefix + name));
  return callable.map(
    ({ name, title, description = title, inputSchema, annotations }) =>
      new Tool({
        name: safeName(prefix + name, taken),
        readOnly: annotations?.readOnlyHint,
        timeoutMs,
        ...parametersOf(inputSchema, description),
        result: receivedCodec(),
        confirm: typeof confirm === "function" ? ([args]) => confirm(name, args as JsonObject) : confirm,
        async run([args], { signal }) {
          const result = await client
            .callTool({ name, arguments: args as JsonObject }, { signal, timeout: NO_TIMEOUT_MS })
            .catch((error: unknown) => {
              // The server's refusal is for the model to hear. A broken connection ends the run.
              throw error instanceof ProtocolError ? new ToolError(error.message) : error;
            });
          const received = new Received(result);
          if (result.isError) throw new ToolError(received.text);
          return received;
        },
      }),
  );
}

async function disconnect(client: Sdk.Client): Promise<void> {
  const { transport } = client;
  if (transport instanceof loadClient().StreamableHTTPClientTransport) {
    // Ending the session is a courtesy, which a server that is gone or stuck must not hold up.
    const timer = setTimeout(() => void client.close(), FAREWELL_MS);
    await transport.terminateSession().catch(() => undefined);
    clearTimeout(timer);
  }
  await client.close();
}

/** Connects to an MCP server, and gives its tools in a form that any `@llm` method can use. */
export async function connect(address: ServerAddress, options: ConnectOptions = {}): Promise<Connection> {
  const { Client, ProtocolError, ProtocolErrorCode } = loadClient();
  checkSettings("connect", options, ["prefix", "confirm", "timeoutMs"]);
  const command = "command" in Object(address);
  if (typeof address === "object" && address && !(address instanceof URL)) {
    checkSettings(
      "connect's first argument",
      address,
      command ? ["command", "args", "env", "cwd"] : ["url", "headers"],
    );
  }
  const { label, open } = route(address);
  const { version } = require("../../../package.json") as { version: string };

  async function attempt(mode: "legacy" | "auto"): Promise<Connection> {
    const client = new Client(
      { name: "llmethod", version },
      { listMaxPages: MAX_PAGES, versionNegotiation: { mode } },
    );
    try {
      await client.connect(open());
      const tools = toolsOf(client, (await client.listTools()).tools, options);
      return {
        tools,
        instructions: client.getInstructions(),
        close: () => disconnect(client),
        [Symbol.iterator]: () => tools.values(),
      };
    } catch (error) {
      await client.close();
      const tooOld =
        error instanceof ProtocolError && error.code === ProtocolErrorCode.UnsupportedProtocolVersion;
      if (tooOld && mode === "legacy") return attempt("auto");
      const fix = command
        ? "Check that the command runs, and what it wrote to stderr."
        : "Check the URL and headers.";
      const message = `connect: the MCP server ${label} gave no tools (${messageOf(error)}). ${fix}`;
      throw new LlmethodError("setup", message, { cause: error });
    }
  }
  // To negotiate on stdio, the client starts the command twice.
  return attempt(command ? "legacy" : "auto");
}
