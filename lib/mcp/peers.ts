import type * as ClientSdk from "@modelcontextprotocol/client";
import type * as ClientStdio from "@modelcontextprotocol/client/stdio";
import type * as NodeSdk from "@modelcontextprotocol/node";
import type * as Sdk from "@modelcontextprotocol/server";
import type * as Stdio from "@modelcontextprotocol/server/stdio";
import { missingPeer } from "../internal";

let server: (typeof Sdk & typeof Stdio) | undefined;
let client: (typeof ClientSdk & typeof ClientStdio) | undefined;

export function loadClient(): typeof ClientSdk & typeof ClientStdio {
  try {
    return (client ??= {
      ...(require("@modelcontextprotocol/client") as typeof ClientSdk),
      ...(require("@modelcontextprotocol/client/stdio") as typeof ClientStdio),
    });
  } catch (error) {
    throw missingPeer("@modelcontextprotocol/client", "connect()", error);
  }
}

export function loadServer(): typeof Sdk & typeof Stdio {
  try {
    return (server ??= {
      ...(require("@modelcontextprotocol/server") as typeof Sdk),
      ...(require("@modelcontextprotocol/server/stdio") as typeof Stdio),
    });
  } catch (error) {
    throw missingPeer("@modelcontextprotocol/server", "serve()", error);
  }
}

export function loadNodeAdapter(): typeof NodeSdk {
  try {
    return require("@modelcontextprotocol/node") as typeof NodeSdk;
  } catch (error) {
    throw missingPeer("@modelcontextprotocol/node", "serve() over HTTP", error);
  }
}
