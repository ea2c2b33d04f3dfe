import { toolsOf } from "../lib/decorators/tools";
import { serve } from "../lib/mcp";
import { reserveStdout, servingStdio } from "../lib/mcp/stdio";
import { Tool } from "../lib/tool/tool";
import { exportsOf, isClass, loadFile } from "./load";

function hasTools(value: unknown): value is object {
  return value instanceof Tool || (Object(value) === value && toolsOf(value as object).size > 0);
}

/** Making an instance runs the user's code, so classes are tried only where no instance is exported. */
function servable(exported: unknown[]): object[] {
  const values = [...new Set(exported.flat())];
  const ready = values.filter(hasTools);
  if (ready.length > 0) return ready;
  const classes = values.filter(isClass).filter(({ length }) => length === 0);
  // A subclass has its parent's tools too.
  const leaves = classes.filter((parent) => !classes.some((other) => other.prototype instanceof parent));
  return leaves.map((Class) => new Class()).filter(hasTools);
}

/** Serves a file's default export, or else all that it exports with tools. */
export async function mcp(file: string, options: { port?: string }): Promise<void> {
  if (options.port !== undefined && !(/^\d+$/.test(options.port) && Number(options.port) < 2 ** 16)) {
    throw new Error(`--port must be a number from 0 to 65535, and not "${options.port}".`);
  }
  const port = options.port === undefined ? undefined : Number(options.port);
  // The file may print as it loads.
  if (port === undefined) reserveStdout();
  const loaded = await loadFile(file);
  if (servingStdio()) return;

  const exports = exportsOf(loaded);
  const chosen = servable([exports.default]);
  const sources = chosen.length > 0 ? chosen : servable(Object.values(exports));
  if (sources.length === 0) {
    throw new Error(`${file} exports nothing with @tool methods. Add: export default new YourClass();`);
  }

  const server = await serve(sources, { port });
  if (server.url) console.error(`Serving MCP at ${server.url}`);
  // The file may hold a connection open, which would keep the process after its client has gone.
  else process.stdin.once("end", () => void server.close().then(() => process.exit()));
}
