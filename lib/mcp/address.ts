import type { Transport } from "@modelcontextprotocol/client";
import { checkSettings, refuse } from "../internal";
import { loadClient } from "./peers";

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

/** How to reach a server. */
export interface Connector {
  /** For messages. It leaves out what may hold a key: a command's arguments, and all of a URL but its host. */
  label: string;
  isCommand: boolean;
  open(): Transport;
}

export function connectorFor(address: ServerAddress): Connector {
  const sdk = loadClient();
  const given = typeof address === "string" || address instanceof URL ? { url: address } : address;
  const place = "connect's first argument";
  if (typeof given === "object" && given && "command" in given) {
    checkSettings(place, given, ["command", "args", "env", "cwd"]);
    const { command, args = [], env, cwd } = given;
    const open = (): Transport => new sdk.StdioClientTransport({ command, args: [...args], env, cwd });
    return { label: command, isCommand: true, open };
  }
  if (typeof given === "object" && given) checkSettings(place, given, ["url", "headers"]);
  const url = URL.canParse(String(given?.url)) ? new URL(given.url) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    refuse("connect", "give an http or https URL, or { command, args } to start a server.");
  if (url.username || url.password) refuse("connect", 'put credentials in "headers", and not in the URL.');
  const requestInit = { headers: given.headers };
  const open = (): Transport => new sdk.StreamableHTTPClientTransport(url, { requestInit });
  return { label: url.host, isCommand: false, open };
}
