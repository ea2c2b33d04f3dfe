import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join, resolve } from "node:path";

const DOWNLOAD = `
  const { DEFAULT_SOURCE, modelFile } = require("./dist/lib/providers/local/download");
  import("node-llama-cpp")
    .then((library) => modelFile(library, DEFAULT_SOURCE, { signal: new AbortController().signal }))
    .then(console.log, (error) => console.error(error.message));
`;

/** The GGUF file to test with. Undefined, after a warning, if none can be had. */
export function findModel(): string | undefined {
  if (process.env.LLMETHOD_TEST_MODEL) return resolve(process.env.LLMETHOD_TEST_MODEL);
  // In a child, because jest must know whether to skip before anything can be awaited.
  const { stdout } = spawnSync(process.execPath, ["-e", DOWNLOAD], {
    cwd: join(__dirname, "../.."),
    stdio: ["ignore", "pipe", "inherit"],
    encoding: "utf8",
  });
  if (stdout.trim()) return stdout.trim();
  const bar = "!".repeat(80);
  process.stderr.write(
    `\n${bar}\nSKIPPED: NOTHING WAS TESTED ON A REAL MODEL, because the default one did not download.\n` +
      `Run: LLMETHOD_TEST_MODEL="$(.ci/model)" npm run test:real\n${bar}\n\n`,
  );
  return undefined;
}

export interface Server {
  url: string;
  stop(): Promise<void>;
}

/** Starts llama-server, from PATH, on a free loopback port. */
export function startServer(model: string): Promise<Server> {
  const child = spawn("llama-server", [
    ...["--model", model, "--host", "127.0.0.1", "--port", "0", "--parallel", "1", "--ctx-size", "4096"],
    ...["--temp", "0", "--n-predict", "300", "--jinja", "--reasoning", "off"],
    ...(/smollm2/i.test(model) ? ["--chat-template-file", join(__dirname, "tools.jinja")] : []),
  ]);
  return new Promise((resolve, reject) => {
    let log = "";
    const read = (chunk: Buffer): void => {
      log += chunk.toString();
      const url = /server is listening on (http:\S+)\s/.exec(log)?.[1];
      if (url) resolve({ url, stop: () => stop(child) });
    };
    child.stdout.on("data", read);
    child.stderr.on("data", read);
    child.on("error", (cause) =>
      reject(new Error("These tests need llama.cpp's llama-server on PATH.", { cause })),
    );
    child.on("exit", () => reject(new Error(`llama-server stopped:\n${log}`)));
  });
}

async function stop(child: ChildProcess): Promise<void> {
  if (child.kill("SIGKILL")) await once(child, "exit");
}
