import { statSync } from "node:fs";
import { resolve } from "node:path";
import type * as Library from "node-llama-cpp" with { "resolution-mode": "import" };
import { LlmethodError, messageOf } from "../../errors";

/** Apache-2.0, 1.8 GB, from its own publisher, and trained to call tools. */
export const DEFAULT_SOURCE = "hf:Qwen/Qwen3-1.7B-GGUF/Qwen3-1.7B-Q8_0.gguf";

const CONNECT_TIMEOUT_MS = 10_000;
const MEGABYTE = 1e6;

/** The path of a model's file, which is downloaded first if it is on the hub and not yet here. */
export async function modelFile(
  library: typeof Library,
  source: string,
  { directory, signal }: { directory?: string; signal: AbortSignal },
): Promise<string> {
  if (!source.startsWith("hf:")) {
    const path = resolve(source);
    if (statSync(path, { throwIfNoEntry: false })?.isFile()) return path;
    throw new LlmethodError(
      "setup",
      `There is no model file at ${path}. Give the path of a GGUF file, or hf:OWNER/REPOSITORY/FILE.gguf.`,
    );
  }
  const hub = (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/*$/, "/");
  // The library's own progress goes to stdout, which belongs to the program.
  const options = { directory, signal, cli: false, endpoints: { huggingFace: hub } };
  const kept = await library.resolveModelFile(source, { ...options, download: false }).catch(() => undefined);
  if (kept) return kept;

  const { SingleBar } = require("cli-progress") as typeof import("cli-progress");
  const bar = new SingleBar({
    format: `Downloading ${source.split("/").at(-1)} [{bar}] {value}/{total} MB`,
    barsize: 24,
    noTTYOutput: true,
    notTTYSchedule: 10_000,
  });
  try {
    await reach(hub, source);
    return await library.resolveModelFile(source, {
      ...options,
      deleteTempFileOnCancel: false,
      onProgress({ downloadedSize, totalSize }) {
        if (!bar.isActive) bar.start(Math.ceil(totalSize / MEGABYTE), 0);
        bar.update(Math.ceil(downloadedSize / MEGABYTE));
      },
    });
  } catch (error) {
    const { statusCode, cause } = error as { statusCode?: number; cause?: unknown };
    const reason = statusCode ? `HTTP ${statusCode}` : messageOf(cause ?? error).split("\n")[0];
    throw new LlmethodError(
      "setup",
      `Could not download ${source} from ${new URL(hub).host}: ${reason}. ` +
        "Check the name and the network (a gated model needs HF_TOKEN), or use a GGUF file that you have: local:PATH.",
      { cause: error },
    );
  } finally {
    bar.stop();
  }
}

/** The downloader retries an outage 150 times in silence, so ask once first. It deals with tokens and refusals. */
async function reach(hub: string, source: string): Promise<void> {
  const [owner, repository = "", ...file] = source.slice("hf:".length).split("/");
  const path = `${owner}/${repository.split(":")[0]}${file.length > 0 ? `/resolve/main/${file.join("/")}` : ""}`;
  const { status } = await fetch(hub + path, {
    method: "HEAD",
    signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS),
  });
  if (status === 429 || status >= 500) throw new Error(`HTTP ${status}`);
}
