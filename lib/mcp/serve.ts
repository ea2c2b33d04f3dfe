import { checkSettings, membersOf, refuse, resolveTools, unwrap } from "../internal";
import type { ServedTool } from "./call";
import { serveHttp, type ListenOptions, type RunningServer } from "./http";
import { Service } from "./service";
import { serveStdio } from "./stdio";

export interface ServeOptions extends ListenOptions {
  /** By default, the name of the first class. */
  name?: string;
  version?: string;
  /** By default, the doc comments of the classes. */
  instructions?: string;
}

/** Makes an MCP server of the `@tool` methods of an instance, or of a list of instances and `defineTool` results. */
export async function serve(target: object, options: ServeOptions = {}): Promise<RunningServer> {
  const http = ["host", "allowedHosts", "allowedOrigins"] as const;
  checkSettings("serve", options, ["name", "version", "instructions", "port", ...http]);
  if (options.port === undefined && http.some((key) => options[key] !== undefined))
    refuse("serve", `${http.join(", ")} are for HTTP. Give a "port" too.`);
  const sources = [target].flat() as object[];
  // This also refuses two tools of one name.
  if (resolveTools(sources).tools.length === 0)
    refuse("serve", "there are no tools. Pass an instance with @tool methods.");
  const tools = new Map<string, ServedTool>(
    sources.flatMap((source) =>
      resolveTools([source]).tools.map((tool) => [tool.name, { tool, ...unwrap(source) }] as const),
    ),
  );
  const signatures = sources.flatMap((source) =>
    [...membersOf(unwrap(source).instance).values()].slice(-1).map(({ signature }) => signature),
  );
  const {
    name = signatures[0]?.className ?? "llmethod",
    version = "0.0.0",
    instructions = signatures.flatMap(({ classDoc }) => classDoc ?? []).join("\n\n"),
  } = options;
  const service = new Service(tools, { name, version, instructions });
  const running: RunningServer =
    options.port === undefined ? serveStdio(service) : await serveHttp(service, options);
  return {
    url: running.url,
    close() {
      service.close();
      return running.close();
    },
  };
}
