import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { LlmethodError, messageOf } from "../errors";
import { replaceFile } from "../replace-file";

/** Apache-2.0, 24 MB, English. The revision is fixed, so that a text's vector never changes. */
const REPOSITORY = "Xenova/all-MiniLM-L6-v2";
const REVISION = "751bff37182d3f1213fa05d7196b954e230abad9";
const TIMEOUT_MS = 10 * 60_000;

export const FILES = {
  tokenizer: "tokenizer.json",
  settings: "tokenizer_config.json",
  weights: "onnx/model_quantized.onnx",
};

/** The folder of the default model. Files that it lacks are downloaded first. */
export async function defaultFolder(): Promise<string> {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  const folder = join(cache, "llmethod", "models", `all-MiniLM-L6-v2-${REVISION.slice(0, 7)}`);
  const hub = (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/*$/, "");
  try {
    for (const file of Object.values(FILES)) {
      await download(`${hub}/${REPOSITORY}/resolve/${REVISION}/${file}`, join(folder, file));
    }
    return folder;
  } catch (cause) {
    throw new LlmethodError(
      "setup",
      `embedder: could not download ${REPOSITORY} to ${folder} (${messageOf((cause as Error).cause ?? cause)}). ` +
        'Check the network, or use a copy that you have: embedder("local:FOLDER").',
      { cause },
    );
  }
}

async function download(url: string, path: string): Promise<void> {
  if (existsSync(path)) return;
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  // Otherwise a network's sign-in page would be kept in place of the file.
  if (response.headers.get("content-type")?.startsWith("text/html"))
    throw new Error("the reply is a web page");
  const bytes = Buffer.from(await response.arrayBuffer());
  await mkdir(dirname(path), { recursive: true });
  await replaceFile(path, bytes);
}
