import type * as Library from "node-llama-cpp" with { "resolution-mode": "import" };
import { LlmethodError, messageOf, missingPeer } from "../../errors";
import { modelFile } from "./download";
import { Slots } from "./slots";
import { Threads } from "./threads";

/** A model in memory, shared by every call for as long as the process lives. */
export interface Engine {
  library: typeof Library;
  model: Library.LlamaModel;
  template: Library.ChatWrapper;
  /** Its chat template has a place for tools, so it was trained on them. */
  knowsTools: boolean;
  slots: Slots;
  threads: Threads;
}

interface Backend {
  llama: Library.Llama;
  threads: Threads;
}

interface Loading {
  engine: Promise<Engine>;
  /** Callers who have not given up. When none is left, a download stops. */
  wanted: number;
  stop: AbortController;
}

const engines = new Map<string, Loading>();
let backend: Promise<Backend> | undefined;

export function loadEngine(
  source: string,
  directory: string | undefined,
  signal?: AbortSignal,
): Promise<Engine> {
  const key = JSON.stringify([source, directory]);
  const forget = (loading: Loading): boolean => engines.get(key) === loading && engines.delete(key);
  if (!engines.has(key)) {
    const stop = new AbortController();
    const started: Loading = { engine: load(source, directory, stop.signal), wanted: 0, stop };
    started.engine.catch(() => forget(started));
    engines.set(key, started);
  }
  const loading = engines.get(key)!;
  loading.wanted++;
  return new Promise((resolve, reject) => {
    const giveUp = (): void => {
      if (--loading.wanted === 0 && forget(loading)) loading.stop.abort();
      reject(signal!.reason as Error);
    };
    signal?.addEventListener("abort", giveUp);
    void loading.engine.finally(() => signal?.removeEventListener("abort", giveUp)).then(resolve, reject);
  });
}

async function importLibrary(): Promise<typeof Library> {
  // A variable, so that no bundler follows it into the native binaries.
  const name = "node-llama-cpp";
  try {
    return (await import(/* webpackIgnore: true */ /* @vite-ignore */ name)) as typeof Library;
  } catch (error) {
    throw missingPeer(name, "The embedded model", error);
  }
}

async function startBackend(library: typeof Library): Promise<Backend> {
  try {
    const llama = await library.getLlama({
      build: "never",
      logLevel: library.LlamaLogLevel.error,
      logger: (_level, message) => console.error(message.trimEnd()),
    });
    return { llama, threads: new Threads(llama) };
  } catch (error) {
    throw new LlmethodError(
      "setup",
      `node-llama-cpp has no working binary on this machine (${messageOf(error)}). ` +
        "Install it with its optional dependencies, or build one: npx node-llama-cpp source download",
      { cause: error },
    );
  }
}

async function load(source: string, directory: string | undefined, signal: AbortSignal): Promise<Engine> {
  const library = await importLibrary();
  const modelPath = await modelFile(library, source, { directory, signal });
  const { llama, threads } = await (backend ??= startBackend(library));
  let model: Library.LlamaModel | undefined;
  try {
    model = await llama.loadModel({ modelPath, loadSignal: signal });
    const { chat_template } = model.fileInfo.metadata.tokenizer;
    if (!chat_template) throw new Error("it has no chat template");
    const template = new library.JinjaTemplateChatWrapper({
      template: chat_template,
      tokenizer: model.tokenizer,
      // A grammar leaves no room to think before the answer, so a model that can is told not to.
      reasoning: false,
      functionCallMessageTemplate: "noJinja",
    });
    signal.throwIfAborted();
    const knowsTools = /\btools\b|tool_call/.test(chat_template);
    return { library, model, template, knowsTools, threads, slots: new Slots(model, threads) };
  } catch (error) {
    await model?.dispose();
    throw new LlmethodError(
      "setup",
      `Could not load ${modelPath}: ${messageOf(error).replace(/\.$/, "")}. ` +
        "It must be the whole GGUF file of an instruction-tuned model that fits in memory.",
      { cause: error },
    );
  }
}
