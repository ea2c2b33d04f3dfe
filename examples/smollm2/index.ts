// Fetches SmolLM2 (Apache-2.0) from its publisher, and keeps it as a GGUF file for the embedded model.
import { createWriteStream, existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { SingleBar } from "cli-progress";
import { onExit } from "signal-exit";
import { convert, type Checkpoint } from "./convert";

export type Size = "135M" | "360M" | "1.7B";

const MEGABYTE = 1e6;

export function smolLm2Path(size: Size): string {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  return join(cache, "llmethod", "models", `SmolLM2-${size}-Instruct-Q8_0.gguf`);
}

/** The path of the model's file, which is downloaded and converted first if it is not in the cache. */
export async function smolLm2(size: Size): Promise<string> {
  const path = smolLm2Path(size);
  if (existsSync(path)) return path;

  const repository = `HuggingFaceTB/SmolLM2-${size}-Instruct`;
  const json = async <T>(file: string): Promise<T> => (await get(repository, file)).json() as Promise<T>;
  const config = await json<Checkpoint["config"]>("config.json");
  const tokenizer = await json<Checkpoint["tokenizer"]>("tokenizer.json");
  const { chat_template: template } = await json<{ chat_template: string }>("tokenizer_config.json");
  const weights = withProgress(repository, await get(repository, "model.safetensors"));

  // Only a finished file gets the final name.
  const partial = `${path}.${process.pid}.partial`;
  const removePartial = (): void => rmSync(partial, { force: true });
  const stopWatching = onExit(removePartial);
  try {
    mkdirSync(dirname(path), { recursive: true });
    await pipeline(convert({ config, tokenizer, template, weights }), createWriteStream(partial));
    renameSync(partial, path);
    return path;
  } finally {
    await weights.return(undefined);
    removePartial();
    stopWatching();
  }
}

async function get(repository: string, file: string): Promise<Response> {
  const hub = (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "");
  const response = await fetch(`${hub}/${repository}/resolve/main/${file}`);
  if (!response.ok) throw new Error(`HTTP ${response.status} for ${repository}/${file}`);
  return response;
}

async function* withProgress(name: string, response: Response): AsyncGenerator<Uint8Array> {
  const bar = new SingleBar({
    format: `Downloading and converting ${name} [{bar}] {value}/{total} MB`,
    barsize: 24,
    noTTYOutput: true,
    notTTYSchedule: 10_000,
  });
  bar.start(Math.ceil(Number(response.headers.get("content-length")) / MEGABYTE), 0);
  try {
    let received = 0;
    for await (const chunk of response.body as AsyncIterable<Uint8Array>) {
      received += chunk.length;
      bar.update(Math.ceil(received / MEGABYTE));
      yield chunk;
    }
  } finally {
    bar.stop();
  }
}
