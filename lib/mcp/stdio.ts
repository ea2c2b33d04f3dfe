import { Writable } from "node:stream";
import { refuse } from "../internal";
import { loadServer } from "./peers";
import type { Service } from "./service";

let protocol: Writable | undefined;
let serving = false;

/** From now on, what the program prints goes to stderr. Gives the only way to the real stdout. */
export function reserveStdout(): Writable {
  if (protocol) return protocol;
  const { stdout, stderr } = process;
  const write = stdout.write.bind(stdout);
  stdout.write = stderr.write.bind(stderr);
  // Whoever was told to wait by stderr is listening on stdout.
  stderr.on("drain", () => stdout.emit("drain"));
  // A closed pipe reaches the transport through the callback.
  stdout.on("error", () => undefined);
  return (protocol = new Writable({ write: (chunk: Buffer, _encoding, done) => write(chunk, done) }));
}

export function servingStdio(): boolean {
  return serving;
}

export function serveStdio(service: Service): { close(): Promise<void> } {
  if (serving) refuse("serve", "stdio is taken by an earlier serve(). Pass one list of all the instances.");
  serving = true;
  const sdk = loadServer();
  const transport = new sdk.StdioServerTransport(process.stdin, reserveStdout());
  return sdk.serveStdio(service.create, { transport });
}
