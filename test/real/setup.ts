import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join, resolve } from "node:path";

/** The GGUF file to test with: LLMETHOD_TEST_MODEL, or else SmolLM2-360M, which is fetched if need be. */
export function findModel(): string {
  if (process.env.LLMETHOD_TEST_MODEL) return resolve(process.env.LLMETHOD_TEST_MODEL);
  const script = join(__dirname, "../../.ci/model");
  return execFileSync(script, { stdio: ["ignore", "pipe", "inherit"], encoding: "utf8" }).trim();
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
