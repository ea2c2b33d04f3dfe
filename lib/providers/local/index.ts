import { LlmethodError } from "../../errors";
import { checkCounts, checkSettings } from "../../settings";
import { withIdentity } from "../../models/identity";
import type { Model } from "../../models/model";

export interface LocalOptions {
  /** The most tokens in a request and its reply together. Default: 8,192, or the model's own limit if lower. */
  contextSize?: number;
  /** Where downloads are kept. Default: `~/.node-llama-cpp/models`. */
  directory?: string;
}

const stamps = new Map<string, number[]>();

/**
 * A model that runs in this process, through node-llama-cpp. Nothing is downloaded or loaded until the
 * first request.
 * @param source The path of a GGUF file, or `hf:OWNER/REPOSITORY/FILE.gguf`. Default: Qwen3 1.7B.
 */
export function local(source?: string, options: LocalOptions = {}): Model {
  checkSettings("local", options, ["contextSize", "directory"]);
  if (options.contextSize !== undefined) checkCounts("local", { contextSize: options.contextSize });
  if (source !== undefined && (typeof source !== "string" || !source.trim() || /^https?:/i.test(source))) {
    throw new LlmethodError(
      "setup",
      "local() takes the path of a GGUF file or hf:OWNER/REPOSITORY/FILE.gguf, not a URL or an empty name.",
    );
  }
  let contextWindow: number | undefined;
  const model: Model = {
    id: source === undefined ? "local" : `local:${source}`,
    get contextWindow() {
      return contextWindow;
    },
    async reply(request) {
      const { reply } = require("./reply") as typeof import("./reply");
      stampOf(source);
      return reply({ ...options, source, onWindow: (tokens) => (contextWindow = tokens) }, request);
    },
  };
  // Another project may have another file of this name, and training writes a new one in its place.
  return withIdentity(model, () => stampOf(source));
}

/** Taken on first use, as a process loads each file only once. */
function stampOf(source: string | undefined): unknown {
  if (source === undefined || source.startsWith("hf:")) return undefined;
  const { statSync } = require("node:fs") as typeof import("node:fs");
  const file = stamps.has(source) ? undefined : statSync(source, { throwIfNoEntry: false });
  if (file) stamps.set(source, [file.ino, file.size, file.mtimeMs]);
  return stamps.get(source);
}
